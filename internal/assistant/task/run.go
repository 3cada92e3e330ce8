package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/agent/session"
	"chela/internal/assistant/outbox"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/runner/budget"
	"chela/internal/runner/reply"
	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

const (
	maxFailures = 3 // in a row, before a task is paused
	// outage is how long a model may be unavailable before that pauses a task.
	outage = 6 * time.Hour
	// soon is how near the next run must be for a lost one to go without a word.
	soon      = time.Hour
	maxResult = 4 << 10 // of what is stored
)

// ErrStopped ends an occurrence that a person stopped. It is not held against the task.
var ErrStopped = errors.New("it was stopped")

// Subject returns the subject under which an occurrence speaks.
func Subject(run int64) string { return fmt.Sprint("task:", run) }

// Begin starts the occurrences that are claimed.
func (s *Scheduler) Begin(tx *store.Tx) {
	for _, run := range tx.OpenTaskRuns(store.RunClaimed) {
		t, _ := tx.Task(run.Task)
		if commandOf(t) != "" {
			tx.After(func() { s.commands.Wake(run.ID) })
			continue
		}
		run.StartedAt = time.Now()
		tx.SaveTaskRun(run)
		if t.Kind == store.PromptTask {
			s.prompt(tx, t, run, "")
			continue
		}
		text := t.Body
		if time.Since(run.Due) > lateAfter {
			l := s.config.Language()
			text += "\n\n" + l.Say("task.late", local(t, run.Due, l))
		}
		s.deliver(tx, t, run, text, t.Body)
	}
}

// place returns where a task speaks: in its own chat while that is still the
// group's, or else in the group's first, or else on a board.
func (s *Scheduler) place(tx *store.Tx, t store.Task) (chat chats.Address, thread string) {
	if t.Chat != "" && tx.Chat(t.Chat).Group == t.Group {
		if s.hub.IsBoard(t.Chat) {
			return t.Chat, "" // no person reads a board's threads
		}
		return t.Chat, t.Thread
	}
	if first, _ := s.outbox.Reach(tx, t.Group, ""); first != "" {
		return first, ""
	}
	for _, other := range tx.Chats(t.Group) {
		if s.hub.IsBoard(other.Address) {
			return other.Address, ""
		}
	}
	return "", ""
}

// deliver ends an occurrence with something to say.
func (s *Scheduler) deliver(tx *store.Tx, t store.Task, run store.TaskRun, text, result string) {
	chat, thread := s.place(tx, t)
	if chat != "" && !t.Silent {
		speech := outbox.Speech{Subject: Subject(run.ID), Group: t.Group, Chat: chat, Thread: thread, Text: text}
		speech.Spoken = true
		if t.Kind == store.MessageTask && s.outbox.HasButtons(chat) {
			speech.Buttons = snoozeButtons(run, s.config.Language())
		}
		s.outbox.Say(tx, speech)
	} else if !t.Silent {
		s.Divert(tx, t.ID, result)
	}
	s.End(tx, run.ID, result, nil)
}

// Divert gives the owner the words of a task whose group has no chat.
func (s *Scheduler) Divert(tx *store.Tx, id, words string) {
	t, _ := tx.Task(id)
	s.outbox.Divert(tx, s.config.Language().Say("task.no_chat", t.ID, t.Group), words)
}

// isBackedUp reports whether a repeating task would only add to a pile of its
// own messages that nobody is getting.
func (s *Scheduler) isBackedUp(tx *store.Tx, t store.Task) bool {
	if t.Silent {
		return false
	}
	chat, _ := s.place(tx, t)
	if chat == "" {
		return tx.CountHeld() >= outbox.MaxQueued
	}
	return tx.CountQueued(chat) >= outbox.MaxQueued && tx.IsTaskQueued(t.ID, chat)
}

// tell gives news of a task to its chat, and to the owner if nobody may be reading there.
func (s *Scheduler) tell(tx *store.Tx, t store.Task, subject, news string) {
	chat, thread := s.place(tx, t)
	if chat != "" {
		s.outbox.Say(tx, outbox.Speech{Subject: subject, Group: t.Group, Chat: chat, Thread: thread, Text: news})
	}
	if chat == "" || s.hub.IsBoard(chat) {
		s.outbox.Alert(tx, subject, news, "")
	}
}

// prompt hands an occurrence to a lane: its chat's, or its own with a new session.
func (s *Scheduler) prompt(tx *store.Tx, t store.Task, run store.TaskRun, data string) {
	lane := store.Lane{Group: t.Group}
	lane.Chat, lane.Thread = s.place(tx, t)
	if t.Isolated || lane.Chat == "" {
		lane.Task = t.ID
	}
	// A trial may still be at work in the session when a task that runs once falls due.
	// A run that is tried again keeps its session, which shows what it has done.
	lane = tx.EnsureLane(lane)
	if lane.Task != "" && run.RetryAt.IsZero() && tx.PendingMessages(lane.ID, 0, 1) == nil {
		tx.SetSession(lane.ID, session.NewName())
		if lane.Session != "" { // only the latest is kept; every result is in the store
			tx.After(func() { os.Remove(filepath.Join(s.home.Sessions(t.Group), lane.Session)) })
		}
	}
	run.State = store.RunPrompted
	tx.SaveTaskRun(run)
	text := promptText(t, run, data)
	s.queue.Enqueue(tx, store.Message{Lane: lane.ID, Kind: store.FromTask, TaskRun: run.ID, Text: text})
}

func promptText(t store.Task, run store.TaskRun, data string) string {
	var b strings.Builder
	b.WriteString("\nThis scheduled task is due now; no person is writing. Do it, and do not schedule it again. ")
	if t.Silent {
		b.WriteString("Your reply is not sent; only send_message speaks. ")
	} else {
		b.WriteString("Your reply goes to the chat, so if there is nothing worth saying, " +
			"put all of it in <internal></internal>. ")
	}
	b.WriteString("If the task has served its purpose for good, cancel it.\n")
	if !run.RetryAt.IsZero() {
		b.WriteString("An outage cut the try above short. Go on from there, and repeat nothing that it did.\n")
	}
	if time.Since(run.Due) > lateAfter {
		b.WriteString("It is running late; say so.\n")
	}
	if t.LastResult != "" {
		b.WriteString(tags.Text("previous-result", t.LastResult) + "\n")
	}
	if data != "" {
		b.WriteString(tags.Text("script-output", data) + "\n")
	}
	b.WriteString(tags.Text("instructions", t.Body) + "\n")
	return tags.Element("task", b.String(), "id", t.ID, "due", local(t, run.Due, phrase.English))
}

// End records how an occurrence ended, and pauses a task that keeps failing.
func (s *Scheduler) End(tx *store.Tx, id int64, result string, failure error) {
	run, ok := tx.TaskRun(id)
	if !ok || !run.EndedAt.IsZero() {
		return
	}
	t, _ := tx.Task(run.Task)
	if s.postpone(tx, t, run, failure) {
		return
	}
	run.EndedAt = time.Now()
	run.Reply = Subject(id)
	run.Result = clip.Short(reply.Visible(result), maxResult)
	_, spent := errors.AsType[*budget.SpentError](failure)
	switch {
	case failure == nil:
		t.Failures = 0
		t.LastResult = cmp.Or(clip.Short(result, maxResult), t.LastResult)
		if run.State != store.RunGated {
			run.State = store.RunDone
		}
	case errors.Is(failure, ErrStopped), spent && t.Status != store.Completed:
		run.State = store.RunFailed
		run.Result = failure.Error()
	default:
		run.State = store.RunFailed
		run.Result = clip.Short(failure.Error(), maxResult)
		s.countFailure(tx, &t, run, failure)
	}
	tx.SaveTaskRun(run)
	tx.SaveTask(t)
}

func (s *Scheduler) countFailure(tx *store.Tx, t *store.Task, run store.TaskRun, failure error) {
	t.Failures++
	limit := maxFailures
	if isOutage(failure) || errors.Is(failure, errInterrupted) {
		if sched, err := scheduleOf(*t); err == nil && sched.Repeats() {
			limit = max(limit, int(outage/sched.Shortest()))
		}
	}
	l := s.config.Language()
	what := t.ID + " (" + clip.Code(t.Body, 60) + ")"
	why := clip.Fenced(clip.Short(run.Result, 500))
	switch {
	case t.Status == store.Active && t.Failures >= limit:
		t.Status = store.Paused
		s.tell(tx, *t, run.Reply, l.Say("task.keeps_failing", what, t.Failures, why))
	case run.Trial || t.Status == store.Completed: // no later run will make up for it
		s.tell(tx, *t, run.Reply, l.Say("task.failed", what, why))
	default:
		s.tellOfLoss(tx, *t, l.Say("task.failed_this_time", what, local(*t, t.NextRun, l), why))
	}
}

// tellOfLoss gives news of a repeating task's lost run, unless the next will soon
// make up for it. It does so once a day at most.
func (s *Scheduler) tellOfLoss(tx *store.Tx, t store.Task, news string) {
	sched, err := scheduleOf(t)
	if err != nil || t.Status != store.Active {
		return
	}
	if sched.Shortest() <= soon && time.Until(t.NextRun) <= soon {
		return
	}
	subject := "lost:" + t.ID + " " + time.Now().Format(time.DateOnly)
	if tx.Delivery(subject) == (store.Delivery{}) {
		s.tell(tx, t, subject, news)
	}
}
