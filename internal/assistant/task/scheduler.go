package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"chela/internal/assistant/hub"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/runner"
	"chela/internal/runner/approval"
	"chela/internal/runner/workspace"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/schedule"
	"chela/internal/state/store"
)

const (
	claimBatch = 100
	lateAfter  = 2 * time.Minute
	// maxStaleness is the latest that a repeating task, or a command, still starts.
	maxStaleness = 6 * time.Hour
)

// A Scheduler starts tasks when they are due.
type Scheduler struct {
	home       home.Home
	config     config.Source
	store      *store.Store
	log        *slog.Logger
	workspaces *workspace.Workspaces
	waiters    *approval.Waiters
	hub        *hub.Hub
	outbox     *outbox.Outbox
	queue      *queue.Queue

	clock    *worker.Set[struct{}]
	commands *worker.Set[int64] // by run
	stops    sync.Map           // run id → context.CancelFunc
	running  context.Context    // outlasts the sets' by the time given for finishing
}

// NewScheduler returns a scheduler that is not yet started. A prompt goes to its
// lane through q, and the lane must call [Scheduler.End] when it is answered.
func NewScheduler(
	open *state.State, services *runner.Services, channels *hub.Hub, out *outbox.Outbox, q *queue.Queue,
) *Scheduler {
	s := &Scheduler{
		home: open.Home, config: open.Config, store: open.Store, log: open.Log,
		workspaces: services.Workspaces, waiters: services.Waiters, hub: channels, outbox: out, queue: q,
	}
	s.clock = worker.New(s.tick, open.Home.Wake)
	execute := func(ctx context.Context, run int64, _ <-chan struct{}) { s.execute(ctx, s.running, run) }
	s.commands = worker.New(execute, open.Home.Wake)
	return s
}

// Start lets occurrences begin until ctx ends, and go on until running does.
// None begins before [Scheduler.Wake] or [Scheduler.Begin].
func (s *Scheduler) Start(ctx, running context.Context) (wait func(), err error) {
	s.running = running
	s.clock.Start(ctx)
	s.commands.Start(ctx)
	wait = func() {
		s.clock.Wait()
		s.commands.Wait()
	}
	return wait, s.store.WriteUnsynced(func(tx *store.Tx) {
		for _, run := range tx.OpenTaskRuns(store.RunExecuting) {
			s.End(tx, run.ID, "", errInterrupted)
		}
	})
}

//nolint:staticcheck // it starts with a name
var errInterrupted = errors.New("Chela stopped while the command ran; its outcome is unknown, and it was not repeated")

// Wake makes the scheduler look at the tasks again.
func (s *Scheduler) Wake() { s.clock.Wake(struct{}{}) }

func (s *Scheduler) tick(ctx context.Context, _ struct{}, woken <-chan struct{}) {
	for {
		next, err := s.startDue(time.Now())
		if err != nil {
			s.log.Error("cannot start tasks", "error", err)
			next = time.Now().Add(5 * time.Second)
		}
		// Timers stop while a laptop sleeps, so look at the wall clock each minute.
		if next.IsZero() || !worker.Sleep(ctx, min(time.Until(next), time.Minute), woken) {
			return
		}
	}
}

// startDue begins what is due, and returns when something next will be.
func (s *Scheduler) startDue(now time.Time) (next time.Time, err error) {
	err = s.store.Write(func(tx *store.Tx) {
		s.stop(tx, func(t store.Task) bool { return t.Status == store.Cancelled })
		retry := s.retryDue(tx, now)
		for _, t := range tx.DueTasks(now, claimBatch) {
			s.claim(tx, t, now)
		}
		s.Begin(tx)
		next = earlier(retry, tx.NextDue())
	})
	return next, err
}

// claim records a task's latest occurrence, and moves the task past now.
func (s *Scheduler) claim(tx *store.Tx, t store.Task, now time.Time) {
	l := s.config.Language()
	sched, err := scheduleOf(t)
	if err != nil {
		t.Status = store.Paused
		tx.SaveTask(t)
		s.tell(tx, t, "paused:"+t.ID, l.Say("task.broken", t.ID, err))
		return
	}
	miss := func(due time.Time, why string) {
		tx.AddTaskRun(store.TaskRun{Task: t.ID, Due: due, State: store.RunMissed, EndedAt: now, Result: why})
	}
	due := sched.Latest(t.NextRun, now)
	if due.After(t.NextRun) {
		miss(t.NextRun, "Chela was down or asleep for every occurrence before "+local(t, due, phrase.English))
	}
	next, again := sched.Next(t.Anchor, now)
	t.NextRun = next
	if !again {
		t.Status = store.Completed
		t.NextRun = time.Time{}
	}
	tx.SaveTask(t)

	switch late := now.Sub(due); {
	case tx.IsTaskRunning(t.ID) && sched.Repeats():
		miss(due, "the run before had not ended")
	case sched.Repeats() && s.isBackedUp(tx, t):
		miss(due, "its earlier messages were still waiting to be delivered")
	case isStale(t, sched, late):
		miss(due, fmt.Sprintf("Chela was down or asleep, and %v late it was too stale to run", late.Round(time.Minute)))
		if !sched.Repeats() {
			s.tell(tx, t, "missed:"+t.ID, l.Say("task.missed_once", local(t, due, l), t.ID))
		} else {
			s.tellOfLoss(tx, t, l.Say("task.missed",
				local(t, due, l), t.ID, clip.Code(t.Body, 60), local(t, t.NextRun, l)))
		}
	default:
		tx.AddTaskRun(store.TaskRun{Task: t.ID, Due: due, State: store.RunClaimed})
	}
}

// isStale reports whether an occurrence is too late to be useful. A reminder
// never is, nor is a prompt that will not come round again.
func isStale(t store.Task, sched schedule.Schedule, late time.Duration) bool {
	if !sched.Repeats() {
		return t.Kind == store.CommandTask && late > maxStaleness
	}
	return t.Kind != store.MessageTask && late > lateAfter && late > min(sched.Shortest()/2, maxStaleness)
}
