package lane

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"chela/internal/agent"
	"chela/internal/agent/session"
	"chela/internal/assistant/command"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/task"
	"chela/internal/assistant/toolkit"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// errFailedBefore is the outcome of a message whose run the log shows to have ended long ago, unanswered.
var errFailedBefore = errors.New("my work on it ended without an answer, and I did not repeat it")

// A Watcher is a board that shows runs as they go.
type Watcher interface {
	// Follow takes in an event of a lane's run. through is the last message that the run has taken in.
	Follow(l store.Lane, subject string, through int64, e agent.Event)
	// Ended says that a lane's turn is over, and its outcome stored.
	Ended(l store.Lane)
}

// A turn takes a lane from some pending messages to their answer.
type turn struct {
	parts    *Parts
	lane     store.Lane
	log      *sessionLog
	first    store.Message
	subject  string           // under which it speaks; the same after a crash
	watcher  Watcher          // nil unless the chat is on a board
	progress *outbox.Progress // nil if none is shown
	arrived  <-chan struct{}  // receives when the lane has a new message

	atWork func() // if set, is called when a tool call starts

	through int64 // the last message that it has taken in
	heard   bool  // its messages, and their context, have reached the session
	silent  bool  // only send_message speaks
	notices []string
}

func newTurn(parts *Parts, l store.Lane, log *sessionLog, first store.Message) *turn {
	t := &turn{parts: parts, lane: l, log: log, first: first, through: first.ID, subject: "message:" + first.Key}
	if first.Kind == store.FromTask {
		t.subject = task.Subject(first.TaskRun)
	}
	if board, ok := parts.Hub.Board(l.Chat); ok {
		t.watcher, _ = board.(Watcher)
	}
	return t
}

func (t *turn) isForTask() bool { return t.first.Kind == store.FromTask || t.lane.Task != "" }

// answer returns the model's last words, or a command's. inherited means that an
// earlier process stored the first message.
func (t *turn) answer(ctx context.Context, inherited bool) (string, error) {
	if t.first.Kind == store.FromCommand {
		return t.runCommand(ctx)
	}
	opened, err := t.log.open(t.lane)
	if err != nil {
		return "", err
	}
	earlier, resumed, err := t.findRun(opened, inherited)
	if err != nil {
		return "", err
	}
	q := t.request(opened)
	if t.isForTask() {
		if err := t.becomeTask(&q.Caller, resumed); err != nil {
			return "", err
		}
	} else {
		q.Steer = func() (*runner.Input, error) { return t.nextInput(ctx, t.through) }
		t.progress = t.parts.Outbox.ShowProgress(ctx, t.lane, t.arrived)
		defer t.progress.End()
	}
	if !resumed {
		q.Input, err = t.nextInput(ctx, 0)
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if q.Input == nil || err != nil {
			return "", err
		}
	}
	t.heard = true
	if resumed && !earlier.Latest {
		return pastAnswer(earlier)
	}
	return t.converse(ctx, q)
}

// findRun finds the run that has taken in the first message already, if one has.
// Only a database that is older than the log, as after a restore, can have a
// message pending that is in a run before the latest.
func (t *turn) findRun(opened *session.Session, inherited bool) (run session.Run, found bool, err error) {
	if !inherited && !slices.Contains(opened.State().Inputs, t.first.Key) {
		return session.Run{}, false, nil
	}
	run, found, err = opened.FindRun(t.first.Key)
	if !found || err != nil {
		return run, false, err
	}
	t.through, err = store.Get(t.parts.Store, func(tx *store.Tx) int64 {
		return tx.LastOpenMessage(t.lane.ID, run.Keys)
	})
	return run, true, err
}

func pastAnswer(run session.Run) (string, error) {
	if !run.Answered {
		return "", errFailedBefore
	}
	return run.Answer.Content.Text(), nil
}

func (t *turn) request(opened *session.Session) runner.Request {
	return runner.Request{
		Caller: policy.LaneCaller(t.lane), Session: opened, Lasting: true,
		Lane: t.lane.ID, Show: t.show, Waiters: t.parts.Waiters, Emit: t.follow, Alert: t.parts.Outbox.AlertOnce,
		LiveOutput: t.watcher != nil && t.lane.Thread == "", // only the owner reads there
	}
}

func (t *turn) converse(ctx context.Context, q runner.Request) (string, error) {
	waiting := t.waitingNotice()
	q = t.parts.Toolkit.Equip(q, toolkit.Audience{
		Subject: t.subject, Lane: t.lane.ID, Message: t.first.ID, Waiting: waiting,
	})
	answer, err := t.parts.Runner.Run(sandbox.WhenWaiting(ctx, waiting), q)
	if err == nil && answer.CutOff() {
		t.notices = append(t.notices, runner.CutOffNotice(t.parts.Config.Language()))
	}
	return answer.Text(), err
}

// waitingNotice returns a function that tells the chat, once, that a command
// waits for a sandbox. A background job may call it after the turn has ended.
func (t *turn) waitingNotice() func() {
	speech := t.speech(t.parts.Config.Language().Say("run.no_sandbox"))
	speech.Subject = "waiting:" + t.subject // it is not part of the answer
	nobodyWaits := t.isForTask()
	return sync.OnceFunc(func() {
		if nobodyWaits {
			return
		}
		if err := t.parts.Outbox.SayNow(speech); err != nil {
			t.parts.Log.Warn("cannot tell a chat that it waits", "error", err)
		}
	})
}

// speech returns words for the turn's chat.
func (t *turn) speech(text string) outbox.Speech {
	return outbox.Speech{
		Subject: t.subject, Group: t.lane.Group, Chat: t.lane.Chat, Thread: t.lane.Thread, Lane: t.lane.ID, Text: text,
	}
}

// runCommand answers a command that waited for its turn.
func (t *turn) runCommand(ctx context.Context) (string, error) {
	cmd, arg, _ := command.Parse(t.first.Text) // the router wrote it
	opened, err := t.log.open(t.lane)
	if err != nil && cmd.Name != command.New {
		return "", err
	}
	if err != nil {
		opened = session.InMemory() // /new is the way out of a session that cannot be opened
	}
	q := t.request(opened)
	q.Emit = nil
	answer, err := t.parts.Commands.InTurn(ctx, cmd, q, arg)
	if err != nil || cmd.Name != command.New {
		return answer, err
	}
	return answer, t.parts.Store.Write(func(tx *store.Tx) {
		tx.SetSession(t.lane.ID, session.NewName())
		tx.DropContext(t.lane.ID, t.first.ID)
	})
}

// becomeTask gives the turn the rights and the voice of the task that it is for.
func (t *turn) becomeTask(c *policy.Caller, resumed bool) error {
	stored, err := store.Get(t.parts.Store, func(tx *store.Tx) store.Task {
		run, _ := tx.TaskRun(t.first.TaskRun)
		stored, _ := tx.Task(cmp.Or(run.Task, t.lane.Task))
		return stored
	})
	if err != nil {
		return err
	}
	c.Origin = stored.Origin
	c.Task = stored.ID
	c.Tools = stored.Tools
	t.silent = stored.Silent
	if stored.Status == store.Cancelled && !resumed {
		return task.ErrStopped
	}
	return nil
}

func (t *turn) follow(e agent.Event) {
	if e.Type == agent.Notice {
		t.notices = append(t.notices, e.Text)
	}
	if e.Type == agent.CallStarted && t.atWork != nil {
		t.atWork()
	}
	if t.watcher != nil {
		t.watcher.Follow(t.lane, t.subject, t.through, e)
	}
	if t.progress != nil {
		t.progress.Follow(t.through, e)
	}
}

// show puts a request for approval to the chat, and to the owner if they may not see it there.
func (t *turn) show(tx *store.Tx, a store.Approval, question string) {
	onBoard := t.parts.Hub.IsBoard(t.lane.Chat)
	hasPeople := t.lane.Chat != "" && (!onBoard || t.lane.Thread == "")
	if hasPeople {
		t.parts.Outbox.Ask(tx, a, t.speech(question))
	}
	mayBeClosed := onBoard && t.first.Kind != store.FromPerson
	if !hasPeople || mayBeClosed || t.lane.Group != home.Main {
		t.parts.Outbox.AskOwner(tx, a, question)
	}
}
