package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/budget"
	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/llm"
	"chela/internal/outbox"
	"chela/internal/sandbox"
	"chela/internal/session"
	"chela/internal/store"
	"chela/internal/tool"
	"chela/internal/worker"
)

const (
	maxFailures = 3 // in a row, before a task is paused
	// outage is how long a model may be unavailable before that pauses a task.
	outage    = 6 * time.Hour
	maxResult = 4 << 10  // of what is stored
	maxOutput = 16 << 10 // of a command or a script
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
			text += "\n\n(Late: this was due " + local(t, run.Due) + ".)"
		}
		s.deliver(tx, t, run, text, t.Body)
	}
}

// execute runs an occurrence's command or script, at most once.
func (s *Scheduler) execute(ctx context.Context, id int64, _ <-chan struct{}) {
	var t store.Task
	var run store.TaskRun
	claimed := false
	running, stop := context.WithCancel(s.running)
	defer stop()
	s.stops.Store(id, stop)
	defer s.stops.Delete(id)
	recorded := s.persist(ctx, func(tx *store.Tx) {
		run, _ = tx.TaskRun(id)
		t, _ = tx.Task(run.Task)
		if claimed = run.State == store.RunClaimed; claimed {
			run.State, run.StartedAt = store.RunExecuting, time.Now()
			tx.SaveTaskRun(run)
		}
	})
	if !recorded || !claimed {
		return
	}
	result, err := s.harness.Exec(running, CallerOf(t), sandbox.Command{Script: commandOf(t), MaxBytes: maxOutput})
	if text, ok := tool.Describe(result); s.running.Err() != nil {
		err = errInterrupted
	} else if err == nil && !ok {
		err = errors.New(text)
	}
	wake, data := false, ""
	if err == nil && t.Script != "" {
		wake, data, err = parseGate(result.Output)
	}
	s.persist(ctx, func(tx *store.Tx) {
		switch now, _ := tx.TaskRun(id); {
		case now.State != store.RunExecuting: // it was stopped
		case err != nil:
			s.End(tx, id, "", err)
		case t.Kind == store.CommandTask && strings.TrimSpace(result.Output) == "":
			s.End(tx, id, "", nil)
		case t.Kind == store.CommandTask:
			s.deliver(tx, t, run, clip.Fenced(result.Output), strings.TrimSpace(result.Output))
		case wake:
			s.prompt(tx, t, run, data)
		default:
			run.State = store.RunGated
			tx.SaveTaskRun(run)
			s.End(tx, id, "", nil)
		}
	})
}

// StopIn ends the commands and scripts of the tasks that speak in a lane's
// chat, and reports whether there were any.
func (s *Scheduler) StopIn(tx *store.Tx, lane store.Lane) bool {
	return s.stop(tx, func(t store.Task) bool {
		chat, thread := s.place(tx, t)
		return chat == lane.Chat && thread == lane.Thread
	})
}

func (s *Scheduler) stop(tx *store.Tx, want func(store.Task) bool) (stopped bool) {
	for _, run := range slices.Concat(tx.OpenTaskRuns(store.RunClaimed), tx.OpenTaskRuns(store.RunExecuting)) {
		if t, _ := tx.Task(run.Task); !want(t) {
			continue
		}
		stopped = true
		s.End(tx, run.ID, "", ErrStopped)
		tx.After(func() {
			if stop, ok := s.stops.Load(run.ID); ok {
				stop.(context.CancelFunc)()
			}
		})
	}
	return stopped
}

// persist waits out a full disk.
func (s *Scheduler) persist(ctx context.Context, change func(*store.Tx)) bool {
	return worker.Persist(ctx, s.harness.Log, "cannot record a task's run", func() error { return s.harness.Store.Write(change) })
}

// parseGate reads a script's verdict from the last line that it printed.
func parseGate(output string) (wake bool, data string, err error) {
	output = strings.TrimSpace(output)
	var verdict struct {
		Wake *bool           `json:"wakeAgent"`
		Data json.RawMessage `json:"data"`
	}
	// jq and the like print one object over several lines.
	for _, text := range []string{output[strings.LastIndexByte(output, '\n')+1:], output} {
		if json.Unmarshal([]byte(text), &verdict) == nil && verdict.Wake != nil {
			return *verdict.Wake, string(verdict.Data), nil
		}
	}
	return false, "", fmt.Errorf(`the script's last line is not {"wakeAgent": true or false, "data": …} within %d bytes; it printed: %s`, maxOutput, clip.Line(output, 300))
}

// place returns where a task speaks: in its own chat while that is still the
// group's, or else in the group's first.
func (s *Scheduler) place(tx *store.Tx, t store.Task) (chat channel.Address, thread string) {
	if t.Chat != "" && tx.Chat(t.Chat).Folder == t.Folder {
		if t.Chat.Channel() == channel.Web {
			return t.Chat, "" // nobody reads a token's thread
		}
		return t.Chat, t.Thread
	}
	chat, _ = s.outbox.Reach(tx, t.Folder, "")
	if page := channel.Address(channel.Web + ":" + t.Folder); tx.Chat(page).Folder != "" {
		chat = cmp.Or(chat, page)
	}
	return chat, ""
}

// deliver ends an occurrence with something to say.
func (s *Scheduler) deliver(tx *store.Tx, t store.Task, run store.TaskRun, text, result string) {
	chat, thread := s.place(tx, t)
	if chat == "" && t.Kind == store.MessageTask {
		s.End(tx, run.ID, "", fmt.Errorf("it was not sent, because %s has no chat: %s", t.Folder, t.Body))
		return
	}
	if chat != "" && !t.Silent {
		s.outbox.Say(tx, outbox.Speech{Subject: Subject(run.ID), Folder: t.Folder, Chat: chat, Thread: thread, Text: text, Spoken: true})
	}
	s.End(tx, run.ID, result, nil)
}

// tell gives news of a task to its chat, and to the owner if nobody may be reading there.
func (s *Scheduler) tell(tx *store.Tx, t store.Task, subject, news string) {
	chat, thread := s.place(tx, t)
	if chat != "" {
		s.outbox.Say(tx, outbox.Speech{Subject: subject, Folder: t.Folder, Chat: chat, Thread: thread, Text: news, Spoken: true})
	}
	if chat == "" || chat.Channel() == channel.Web {
		s.outbox.Alert(tx, subject, news, "")
	}
}

// prompt hands an occurrence to a lane: its chat's, or its own with a new session.
func (s *Scheduler) prompt(tx *store.Tx, t store.Task, run store.TaskRun, data string) {
	lane := store.Lane{Folder: t.Folder}
	if lane.Chat, lane.Thread = s.place(tx, t); t.Isolated || lane.Chat == "" {
		lane.Task = t.ID
	}
	if lane = tx.EnsureLane(lane); lane.Task != "" {
		tx.SetSession(lane.ID, session.NewName())
		if lane.Session != "" { // only the latest is kept; every result is in the store
			tx.After(func() { os.Remove(filepath.Join(s.harness.Home.Sessions(t.Folder), lane.Session)) })
		}
	}
	run.State = store.RunPrompted
	tx.SaveTaskRun(run)
	s.enqueue(tx, store.Message{Lane: lane.ID, Kind: store.FromTask, TaskRun: run.ID, Text: promptText(t, run, data)})
}

func promptText(t store.Task, run store.TaskRun, data string) string {
	escape := strings.NewReplacer("<", "&lt;").Replace
	var b strings.Builder
	fmt.Fprintf(&b, "<task id=%q due=%q>\nThis scheduled task is due now; no person is writing. Do it, and do not schedule it again. ", t.ID, local(t, run.Due))
	if t.Silent {
		b.WriteString("Your reply is not sent; only send_message speaks. ")
	} else {
		b.WriteString("Your reply goes to the chat, so if there is nothing worth saying, put all of it in <internal></internal>. ")
	}
	b.WriteString("If the task has served its purpose for good, cancel it.\n")
	if time.Since(run.Due) > lateAfter {
		b.WriteString("It is running late; say so.\n")
	}
	if t.LastResult != "" {
		fmt.Fprintf(&b, "<previous-result>%s</previous-result>\n", escape(t.LastResult))
	}
	if data != "" {
		fmt.Fprintf(&b, "<script-output>%s</script-output>\n", escape(data))
	}
	fmt.Fprintf(&b, "<instructions>%s</instructions>\n</task>", escape(t.Body))
	return b.String()
}

// End records how an occurrence ended, and pauses a task that keeps failing.
func (s *Scheduler) End(tx *store.Tx, id int64, result string, failure error) {
	run, ok := tx.TaskRun(id)
	if !ok || !run.EndedAt.IsZero() {
		return
	}
	t, _ := tx.Task(run.Task)
	run.EndedAt, run.Reply, run.Result = time.Now(), Subject(id), clip.Short(outbox.Visible(result), maxResult)
	_, spent := errors.AsType[*budget.SpentError](failure)
	switch {
	case failure == nil:
		t.Failures, t.LastResult = 0, cmp.Or(clip.Short(result, maxResult), t.LastResult)
		if run.State != store.RunGated {
			run.State = store.RunDone
		}
	case errors.Is(failure, ErrStopped), spent && t.Status != store.Completed:
		run.State, run.Result = store.RunFailed, failure.Error()
	default:
		run.State, run.Result = store.RunFailed, clip.Short(failure.Error(), maxResult)
		s.countFailure(tx, &t, run, failure)
	}
	tx.SaveTaskRun(run)
	tx.SaveTask(t)
}

func (s *Scheduler) countFailure(tx *store.Tx, t *store.Task, run store.TaskRun, failure error) {
	t.Failures++
	limit := maxFailures
	if e, ok := errors.AsType[*llm.Error](failure); ok && e.Kind == llm.Unavailable || errors.Is(failure, errInterrupted) {
		if sched, err := scheduleOf(*t); err == nil && sched.Shortest() > 0 {
			limit = max(limit, int(outage/sched.Shortest()))
		}
	}
	what, why := t.ID+" ("+clip.Code(t.Body, 60)+")", clip.Fenced(clip.Short(run.Result, 500))
	switch {
	case t.Status == store.Active && t.Failures >= limit:
		t.Status = store.Paused
		s.tell(tx, *t, run.Reply, fmt.Sprintf("I paused task %s after %d failures in a row. Ask me to resume it once this is mended:\n%s", what, t.Failures, why))
	case run.Trial || t.Status == store.Completed: // no later run will make up for it
		s.tell(tx, *t, run.Reply, fmt.Sprintf("Task %s failed:\n%s", what, why))
	}
}
