package lane

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/assistant/command"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/task"
	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/runner/budget"
	"chela/internal/runner/reply"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// An outcome is how a turn's work ended.
type outcome struct {
	text    string // as the model or the command wrote it
	failure error
}

// finish marks the turn's messages done and queues what the chat is owed, in one commit.
func (t *turn) finish(ctx context.Context, result outcome) error {
	if t.watcher != nil {
		defer t.watcher.Ended(t.lane)
	}
	shown, replaceable := t.endProgress()
	stopped := errors.Is(result.failure, task.ErrStopped)
	err := t.parts.Store.Write(func(tx *store.Tx) {
		var replaces string
		if replaceable {
			replaces = shown.Draft
		}
		// /stop settles the messages itself. If it came too late for them, they run again.
		isOwed := t.isStillPending(tx) && (!stopped || ctx.Err() == nil)
		spoke := isOwed && t.settle(tx, result, replaces)
		if spoke && replaceable {
			tx.SetDraft(shown.ID, "")
		} else {
			t.parts.Outbox.Retract(tx, shown)
		}
	})
	if result.failure != nil && !stopped {
		t.parts.Log.Warn("a run failed", "group", t.lane.Group, "chat", t.lane.Chat, "error", result.failure)
	}
	return err
}

// endProgress returns the lane with the draft that its chat shows now. See [outbox.Progress.End].
func (t *turn) endProgress() (shown store.Lane, replaceable bool) {
	shown = t.lane
	if t.progress != nil {
		shown.Draft, replaceable = t.progress.End()
	}
	return shown, replaceable
}

// park leaves the turn's messages to the next process.
func (t *turn) park() error {
	shown, _ := t.endProgress()
	return t.parts.Store.Write(func(tx *store.Tx) {
		tx.SetAttempts(t.first.ID, 0) // this is no crash
		t.parts.Outbox.Retract(tx, shown)
	})
}

func (t *turn) isStillPending(tx *store.Tx) bool {
	pending := tx.PendingMessages(t.lane.ID, 0, 1)
	return len(pending) > 0 && pending[0].ID == t.first.ID
}

// settle records the turn's outcome, and reports whether it queued anything for the chat.
func (t *turn) settle(tx *store.Tx, result outcome, draft string) (queued bool) {
	t.lane, _ = tx.Lane(t.lane.ID) // the chat may have moved
	if !tx.IsAttached(t.lane) {
		result.failure = command.ErrDetached
	}
	if errors.Is(result.failure, errSetAside) {
		tx.SetSession(t.lane.ID, session.NewName()) // the cause of the crashes may be in the session
	}
	fate, speech := t.judge(tx, result)
	speech.Postscript = t.postscript(tx, fate.Fate, speech.Text)
	speech.Replaces = draft
	if !tx.Chat(t.lane.Chat).Private {
		speech.Quotes = tx.OvertakenMessage(t.lane.ID, t.through)
	}
	if t.lane.Chat != "" {
		queued = t.parts.Outbox.Say(tx, speech)
	} else if t.lane.Task != "" && speech.Text != "" {
		t.parts.Scheduler.Divert(tx, t.lane.Task, speech.Text)
	}
	tx.Settle(t.lane.ID, t.through, fate)
	if t.first.Kind == store.FromTask {
		t.parts.Scheduler.End(tx, t.first.TaskRun, strings.TrimSpace(result.text), result.failure)
	} else if t.heard {
		tx.DropContext(t.lane.ID, t.through)
	}
	return queued
}

// judge decides what became of the turn's messages, and what to say.
func (t *turn) judge(tx *store.Tx, result outcome) (store.Outcome, outbox.Speech) {
	spoke := tx.Delivery(t.subject) != store.Delivery{}
	// A run that resumes after a crash does not know that it has spoken.
	nothingLeftToSay := spoke && errors.Is(result.failure, runner.ErrEmptyReply)
	if result.failure != nil && !nothingLeftToSay {
		return t.judgeFailure(result.failure)
	}
	fate := store.Outcome{Fate: store.Answered, Reply: t.subject}
	speech := t.speech("")
	if !t.silent {
		speech.Text = reply.Visible(result.text)
		speech.Spoken = t.first.Kind != store.FromCommand
	}
	if t.first.Kind == store.FromCommand && t.first.Text != "/"+command.New {
		speech.Lane = 0 // the model has not seen the answer
	}
	if speech.Text == "" && !spoke {
		fate.Fate = store.Silence
	}
	return fate, speech
}

func (t *turn) judgeFailure(failure error) (store.Outcome, outbox.Speech) {
	detail := clip.Short(strings.ReplaceAll(failure.Error(), string(t.parts.Home)+"/", ""), 1000)
	fate := store.Outcome{Fate: store.Failed, Detail: detail, Reply: t.subject}
	l := t.parts.Config.Language()
	speech := t.speech(l.Say("run.failed", detail))
	speech.Lane = 0 // the model has not seen why it failed
	spent, isSpent := errors.AsType[*budget.SpentError](failure)
	modelError, fromModel := errors.AsType[*llm.Error](failure)
	switch {
	case isSpent:
		fate.Fate = store.BudgetSpent
		speech.Subject = fmt.Sprint("budget:", spent.Day, ":", spent.Budget) // once for each day and budget
		speech.Text = l.Say("run.budget_spent", spent.In(l))
	case errors.Is(failure, command.ErrDetached):
		fate.Fate = store.NotAttached
		speech.Text = ""
	case t.first.Kind == store.FromTask:
		speech.Text = "" // the scheduler decides when to tell
	case errors.Is(failure, errSetAside):
		fate.Fate = store.SetAside
	case fromModel:
		fate.Fate = store.ModelError
		speech.Text = explainModelError(modelError.Kind, detail, l)
	}
	return fate, speech
}

// explainModelError puts what a person can do before the detail, which is in English.
func explainModelError(kind llm.ErrorKind, detail string, l phrase.Language) string {
	switch kind {
	case llm.Unavailable:
		return l.Say("run.model_unavailable", detail)
	case llm.Exhausted:
		return l.Say("run.model_exhausted", detail)
	case llm.Filtered:
		return l.Say("run.model_filtered", detail)
	}
	return l.Say("run.failed", detail)
}

// postscript returns what Chela itself adds to the turn's answer. A change that
// the run has stored is confirmed even if the model says nothing.
func (t *turn) postscript(tx *store.Tx, fate store.Fate, answer string) string {
	notices := tx.Notices(t.first.ID)
	if answer != "" || fate == store.Answered {
		notices = strings.TrimSpace(notices + " " + strings.Join(t.notices, " "))
	}
	if notices == "" || fate == store.NotAttached {
		return ""
	}
	return "(" + notices + ")"
}
