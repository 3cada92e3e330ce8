package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/state/store"
)

func TestJobsAndStatusShowWhatIsRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	job := args{"command": "echo step $((1+1)) of 9; sleep 1000", "background": true}
	w.useFrom(fromOwner("start"), "bash", job)
	w.eventually("the job's output", func() bool {
		listed, _ := w.useFrom(fromOwner("how far is it?"), "jobs", args{})
		return strings.Contains(listed, "step 2 of 9")
	})
	w.want(w.ask(fromOwner("／status")), "working in the background", "Job 1", "sleep 1000")

	w.useFrom(inFamily(guestID, "@Andy start"), "bash", job)
	shared := w.ask(inFamily(guestID, "/status"))
	w.want(shared, "Job 2")
	w.wantNot(shared, "Job 1", "sleep")
}

func TestACommandThatRunsOutOfTimeNamesTheLimitAndTheWayOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.want(w.use("bash", args{"command": "sleep 1000", "timeout": 0.2}), "after 200ms", "set background")
	w.configure(`{"tools": {"exec": {"timeout_seconds": 1}}}`)
	w.want(w.bash("sleep 1000"), "after 1s", "limit in the foreground", "set background")
}

func TestATrialReturnsItsOutcome(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	trial := func(kind, body string) args {
		return args{"schedule_type": "cron", "schedule_value": "0 7 1 1 *", "run_now": true, kind: body}
	}
	w.want(w.use("schedule_task", trial("command", "echo no such $((6*7)); exit 3")), "FAILED", "no such 42")

	w.household()
	result, _ := w.useFrom(fromOwner("go"), "schedule_task", trial("command", "echo price $((6*7))"))
	w.want(result, "The trial worked", "price 42")
	broken := trial("script", "echo not JSON")
	broken["prompt"] = "tell me"
	result, _ = w.useFrom(fromOwner("go"), "schedule_task", broken)
	w.want(result, "FAILED", "wakeAgent")
}

func TestAReminderAfterADelayCanBeSnoozedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.want(w.chela("task", "add", "--once", "1s", "--message", "Take the bread out"), "next")
	reminder := w.next()
	if reminder.Text != "Take the bread out" || len(reminder.Buttons) != 3 {
		t.Fatalf("the reminder is %+v", reminder)
	}
	w.telegram.Tap(guestID, reminder, reminder.Buttons[0]) // who is not heard in main
	w.telegram.Tap(ownerID, reminder, reminder.Buttons[1])
	w.telegram.Tap(ownerID, reminder, reminder.Buttons[2])
	w.eventually("the buttons to go", func() bool { return len(w.telegram.Visible()[1].Buttons) == 1 })
	w.want(w.telegram.Visible()[1].Buttons[0].Label, "Snoozed until")

	var waits []time.Duration
	for _, task := range decode[[]store.Task](w, w.chela("task", "list", "--json")) {
		if task.Status == store.Active && task.Body == reminder.Text {
			waits = append(waits, time.Until(task.NextRun).Round(time.Hour))
		}
	}
	if !slices.Equal(waits, []time.Duration{time.Hour}) {
		t.Errorf("the reminder comes again after %v", waits)
	}
}

func TestModelListsTheChoicesAndTakesAPartOfAName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.want(w.ask(fromOwner("/model")), "anthropic:", "claude-haiku", "claude-opus", "high")
	w.want(w.ask(fromOwner("/model claude")), "models match", "claude-haiku")
	w.want(w.ask(fromOwner("/model zebra")), "no model that is set up")
	w.want(w.ask(fromOwner("／model HAIKU-5")), "is anthropic/claude-haiku-5-5")
	w.ask(fromOwner("hello"))
	w.want(w.lastRequest().Model, "claude-haiku")
}
