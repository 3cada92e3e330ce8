package assistant

import (
	"context"
	"crypto/rand"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"chela/internal/agent/session"
	"chela/internal/assistant/command"
	"chela/internal/assistant/job"
	"chela/internal/assistant/toolkit"
	"chela/internal/channel"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/runner/sites"
	"chela/internal/sandbox"
	"chela/internal/state/config"
	"chela/internal/state/store"
)

// terminalThread names the lane that holds what was said at the terminal, for recall.
const terminalThread = "terminal"

// Local is the assistant for an entry point on this machine, such as the
// terminal. Whoever uses it is an owner.
type Local struct {
	config    config.Source
	store     *store.Store
	log       *slog.Logger
	runner    *runner.Runner
	toolkit   *toolkit.Toolkit
	commands  *command.Commands
	approvals *command.Approvals
	jobs      *job.Jobs
}

// Run runs a request with the assistant's tools.
func (l *Local) Run(ctx context.Context, q runner.Request, entry toolkit.Local) (runner.Answer, error) {
	waiting := sync.OnceFunc(func() { l.log.Warn("waiting for a sandbox, since all are busy") })
	q = l.toolkit.Equip(q, toolkit.Audience{Subject: "local:" + rand.Text(), Local: entry, Waiting: waiting})
	asked := time.Now()
	answer, err := l.runner.Run(sandbox.WhenWaiting(ctx, waiting), q)
	if err == nil && q.Session.Path() != "" {
		l.keepForRecall(q, asked, answer)
	}
	return answer, err
}

func (l *Local) keepForRecall(q runner.Request, asked time.Time, answer runner.Answer) {
	err := l.store.WriteUnsynced(func(tx *store.Tx) {
		lane := tx.EnsureLane(store.Lane{Group: q.Caller.Group, Thread: terminalThread}).ID
		conversation := tx.EnsureConversation(lane, filepath.Base(q.Session.Path()))
		if q.Input.Typed != "" { // otherwise it is news, such as a job's output
			tx.AddMessage("", store.Message{
				Lane: lane, Conversation: conversation, State: store.Done, Kind: store.FromPerson, StoredAt: asked,
				SenderName: "the owner", Text: q.Input.Content.Text(),
			})
		}
		tx.AddMessage("", store.Message{
			Lane: lane, Conversation: conversation, State: store.Done, Kind: store.FromAssistant,
			SenderName: l.config.Current().Assistant.Name, Text: answer.Visible(),
		})
	})
	if err != nil {
		l.log.Warn("cannot keep the exchange for recall", "error", err)
	}
}

// Sample returns a request that has the caller's tools, for [runner.Runner.ToolNames]
// and its like. It is not for running.
func (l *Local) Sample(c policy.Caller) runner.Request {
	return l.toolkit.Equip(runner.Request{Caller: c, Session: session.InMemory()}, toolkit.Audience{})
}

// Command answers a command.
func (l *Local) Command(ctx context.Context, q runner.Request, c command.Command, arg string) (string, error) {
	if c.Waits() {
		return l.commands.InTurn(ctx, c, q, arg)
	}
	var answer string
	err := l.store.Write(func(tx *store.Tx) {
		answer = l.commands.Now(tx, c, command.Invocation{Caller: q.Caller, Arg: arg, Owner: true, Private: true})
	})
	return answer, err
}

// Menu returns the commands that a person may want to choose from.
func (l *Local) Menu() []channel.MenuItem { return l.commands.Menu() }

// Approve answers a request with CODE or CODE CHOICE, and returns the reply for the owner. If q's
// session made the request and is not waiting for the answer, it returns the input that wakes that.
func (l *Local) Approve(q runner.Request, answer string) (reply string, wake *runner.Input, err error) {
	var answered command.Answered
	err = l.store.Write(func(tx *store.Tx) { answered = l.approvals.Approve(tx, answer, "") })
	if err != nil {
		return "", nil, err
	}
	if answered.News != "" && answered.Lane == 0 && answered.Session == q.Session.ID() {
		wake = runner.Note(answered.News)
		wake.OpensWeb = answered.News == sites.WebOpened
	}
	return answered.Reply, wake, nil
}

// KeepApprovals lets the session that /new has started use what the one before it asked for.
func (l *Local) KeepApprovals(before string, now *session.Session) error {
	return l.store.Write(func(tx *store.Tx) { tx.MoveApprovals(before, now.ID()) })
}

// HasJobs reports whether this process is running a background command.
func (l *Local) HasJobs() bool { return len(l.jobs.Lanes()) > 0 }

// TerminalSession returns the name of the session that a group's terminal goes
// on with. fresh starts another.
func (l *Local) TerminalSession(group string, fresh bool) (name string, err error) {
	err = l.store.WriteUnsynced(func(tx *store.Tx) {
		lane := tx.EnsureLane(store.Lane{Group: group, Thread: terminalThread})
		name = lane.Session
		if name == "" || fresh {
			name = session.NewName()
			tx.SetSession(lane.ID, name)
		}
	})
	return name, err
}
