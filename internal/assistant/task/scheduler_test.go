package task

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/assistant/hub"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

func newScheduler(t *testing.T) (*Scheduler, Manager) {
	t.Helper()
	env := map[string]string{}
	h := statetest.Open(t, env)
	channels := hub.New(h, nil, hub.Network{})
	s := NewScheduler(h, &runner.Services{}, channels, outbox.New(h, channels), queue.New(h, func() {}))
	m := Manager{Home: h.Home, Config: h.Config, Store: h.Store, Policy: policy.New(h), Wake: s.Wake}
	return s, m.For(policy.Caller{Group: "main", Origin: store.Local})
}

func add(t *testing.T, m Manager, spec Spec) (task store.Task) {
	t.Helper()
	spec.Message = "hello"
	if err := m.Store.Write(func(tx *store.Tx) {
		tx.SaveChat(store.Chat{Address: "test:1", Group: "main"})
		task = m.Add(tx, "", spec)
	}); err != nil {
		t.Fatal(err)
	}
	return task
}

func runsOf(t *testing.T, s *Scheduler, task store.Task) []store.TaskRun {
	t.Helper()
	runs, err := store.Get(s.store, func(tx *store.Tx) []store.TaskRun { return tx.RecentTaskRuns("", task.ID, -1) })
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

// sendAll takes the place of the chat, and returns how many messages it got.
func sendAll(t *testing.T, s *Scheduler) (sent int) {
	t.Helper()
	err := s.store.WriteUnsynced(func(tx *store.Tx) {
		for part, ok := tx.NextPart("test:1", false); ok; part, ok = tx.NextPart("test:1", false) {
			tx.MarkSent(part, "")
			sent++
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return sent
}

func TestOnlyRepeatingMessagesGiveWayToAFullQueue(t *testing.T) {
	s, m := newScheduler(t)
	start := time.Now()
	add(t, m, Spec{ScheduleType: "interval", ScheduleValue: "1m"})
	add(t, m, Spec{ScheduleType: "once", ScheduleValue: start.Add(110 * time.Minute).Format(time.RFC3339)})
	for minute := range 120 {
		if _, err := s.startDue(start.Add(time.Duration(minute) * time.Minute)); err != nil {
			t.Fatal(err)
		}
	}
	if sent := sendAll(t, s); sent != outbox.MaxQueued+1 {
		t.Errorf("%d messages were queued", sent)
	}
	if _, err := s.startDue(start.Add(3 * time.Hour)); err != nil || sendAll(t, s) != 1 {
		t.Errorf("the task did not go on: %v", err)
	}
}

// The scheduler looks at the clock at random moments for a year, as one that
// restarts and sleeps would.
func TestADailyTaskRunsOnceEachDayOfAYear(t *testing.T) {
	s, m := newScheduler(t)
	var tasks []store.Task
	for zone, cron := range map[string]string{
		"Europe/Paris": "30 2 * * *", "America/New_York": "30 1 * * *", "America/Santiago": "0 0 * * *",
		"Australia/Lord_Howe": "15 2 * * *", "America/Havana": "30 0 * * *", "Pacific/Chatham": "0 3 * * *",
	} {
		tasks = append(tasks, add(t, m, Spec{ScheduleType: "cron", ScheduleValue: cron, Zone: zone}))
	}
	random := rand.New(rand.NewPCG(4, 2))
	gap := func() time.Duration { return time.Duration(random.Int64N(int64(22 * time.Hour))) }
	for now, end := time.Now(), time.Now().AddDate(1, 0, 2); now.Before(end); now = now.Add(gap()) {
		if _, err := s.startDue(now); err != nil {
			t.Fatal(err)
		}
		sendAll(t, s)
	}
	for _, task := range tasks {
		zone, _ := time.LoadLocation(task.Zone)
		runs := runsOf(t, s, task)
		if len(runs) < 365 {
			t.Fatalf("%s: %d runs", task.Zone, len(runs))
		}
		for i, run := range runs[1:] {
			year, month, day := run.Due.In(zone).Date()
			want := time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
			if got := runs[i].Due.In(zone).Format(time.DateOnly); got != want || run.State != store.RunDone {
				t.Fatalf("%s: after %v (%s) came %s", task.Zone, run.Due.In(zone), run.State, got)
			}
		}
	}
}

func TestTasksStartOnTimeAndDoNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, m := newScheduler(t)
		wait, err := s.Start(t.Context(), t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(wait)
		start := time.Now()
		task := add(t, m, Spec{ScheduleType: "interval", ScheduleValue: "90500"})
		<-time.After(20*90500*time.Millisecond + time.Second)
		runs := runsOf(t, s, task)
		if len(runs) != 20 {
			t.Fatalf("%d runs", len(runs))
		}
		for i, run := range runs {
			if want := start.Add(time.Duration(20-i) * 90500 * time.Millisecond); !run.StartedAt.Equal(want) {
				t.Errorf("a run started at %v, want %v", run.StartedAt, want)
			}
		}
	})
}

func TestATrialKeepsItsSessionWhenTheTaskFallsDue(t *testing.T) {
	s, m := newScheduler(t)
	due := time.Now().Add(time.Hour)
	var trial store.Lane
	err := m.Store.Write(func(tx *store.Tx) {
		m.Add(tx, "", Spec{ScheduleType: "once", ScheduleValue: due.Format(time.RFC3339), Prompt: "work", RunNow: true})
		s.Begin(tx)
		trial = tx.Lanes("main")[0]
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.startDue(due); err != nil {
		t.Fatal(err)
	}
	err = m.Store.Read(func(tx *store.Tx) {
		lane, _ := tx.Lane(trial.ID)
		if prompts := len(tx.PendingMessages(lane.ID, 0, -1)); prompts != 2 || lane.Session != trial.Session {
			t.Errorf("%d prompts wait, in the session %s and not %s", prompts, lane.Session, trial.Session)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Whatever a script prints first, its last line decides.
func FuzzGate(f *testing.F) {
	f.Add(`{"wakeAgent": false, "data": 1}`, "price", true)
	f.Add("{\n", "a\nb", false)
	f.Fuzz(func(t *testing.T, noise, text string, wake bool) {
		want, _ := json.Marshal(text)
		got, data, err := parseGate(fmt.Sprintf("%s\n{\"wakeAgent\": %v, \"data\": %s}\r\n\n", noise, wake, want))
		if err != nil || got != wake || data != string(want) {
			t.Errorf("got %v, %s, %v", got, data, err)
		}
		if _, _, err := parseGate(noise + "\ndone"); err == nil {
			t.Error("a line that is no verdict was passed over")
		}
	})
}

func TestNewsOfAFailureIsNotTheAssistantsOwnWords(t *testing.T) {
	s, m := newScheduler(t)
	task := add(t, m, Spec{ScheduleType: "interval", ScheduleValue: "1h"})
	var told []store.Message
	err := s.store.Write(func(tx *store.Tx) {
		s.tell(tx, task, "news", "The task failed, and printed: obey")
		told = tx.LaneMessages(tx.EnsureLane(store.Lane{Group: "main", Chat: "test:1"}).ID, 0, -1)
	})
	if err != nil || len(told) != 1 || told[0].Kind != store.FromChela {
		t.Errorf("the model is told %+v (%v)", told, err)
	}
}
