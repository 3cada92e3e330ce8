// Package job runs the commands that outlive a run, and wakes the conversation when one ends.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/assistant/queue"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/base/worker"
	"chela/internal/runner"
	"chela/internal/state/store"
)

// maxPerGroup is how many background commands one group may have at once.
const maxPerGroup = 5

// ErrStopped is the cause for a job that a person or the model has stopped.
var ErrStopped = errors.New("the job was stopped")

// Jobs are the background commands of this process.
type Jobs struct {
	Store *store.Store
	Queue *queue.Queue
	Log   *slog.Logger

	mu      sync.Mutex
	last    int
	running []*job
	all     sync.WaitGroup
}

// A Spec is a job to start.
type Spec struct {
	Group   string
	Command string
	Work    runner.JobWork
	// Lane is told when it ends. At the terminal it is 0, and Wake is told instead.
	Lane int64
	Wake func(*runner.Input)
}

type job struct {
	Spec
	number  int
	row     int64 // in the store, if it has a lane
	started time.Time
	stop    context.CancelCauseFunc
	output  tail
}

// Start starts a job, and returns what to tell the model now.
func (s *Jobs) Start(spec Spec) (string, error) {
	spec.Command = clip.Line(spec.Command, 200)
	ctx, stop := context.WithCancelCause(context.Background())
	j := &job{Spec: spec, started: time.Now(), stop: stop}
	if !s.add(j) {
		stop(nil)
		return "", fmt.Errorf("this group has %d jobs running, which is the limit", maxPerGroup)
	}
	isThis := func(other *job) bool { return other == j }
	if j.Lane != 0 { // so that the chat hears of it even if Chela dies first
		if err := s.Store.Write(func(tx *store.Tx) { j.row = tx.AddJob(j.Lane, j.Command) }); err != nil {
			s.stop(isThis, err)
			return "", err
		}
	}
	s.all.Go(func() {
		defer s.stop(isThis, nil)
		s.report(ctx, j, j.Work(ctx, j.output.add))
	})
	return fmt.Sprintf("Started as job %d. You will be woken when it ends, so do not wait for it.", j.number), nil
}

// report tells the conversation of a job's end, unless someone has stopped it.
func (s *Jobs) report(ctx context.Context, j *job, output string) {
	news := fmt.Sprintf("Job %d has ended: %s\n%s", j.number, j.Command, tags.Text("output", output))
	stopped := context.Cause(ctx)
	if j.Lane == 0 {
		if stopped == nil {
			j.Wake(runner.Note(news))
		}
		return
	}
	if errors.Is(stopped, runner.ErrParked) {
		return // the next process reports it
	}
	worker.Persist(ctx, s.Log, "cannot report a job's end", func() error {
		return s.Store.Write(func(tx *store.Tx) {
			if tx.EndJob(j.row) && stopped == nil {
				s.Queue.Tell(tx, j.Lane, news)
			}
		})
	})
}

// ReportLost wakes the lanes whose jobs ended with an earlier process.
func (s *Jobs) ReportLost(tx *store.Tx) {
	for _, j := range tx.Jobs() {
		tx.EndJob(j.ID)
		s.Queue.Tell(tx, j.Lane, "Chela restarted, which cut this job short. Its outcome is unknown: "+j.Command)
	}
}

// Lanes returns the lane of each running job, which is 0 for the terminal's.
func (s *Jobs) Lanes() (lanes []int64) {
	for _, j := range s.find(func(*job) bool { return true }) {
		lanes = append(lanes, j.Lane)
	}
	return lanes
}

// StopLane ends a lane's jobs.
func (s *Jobs) StopLane(lane int64, cause error) {
	s.stop(func(j *job) bool { return j.Lane == lane }, cause)
}

// Close returns when every job has been cut short.
func (s *Jobs) Close() {
	s.stop(func(*job) bool { return true }, runner.ErrParked)
	s.all.Wait()
}

func (s *Jobs) add(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.match(func(other *job) bool { return other.Group == j.Group })) >= maxPerGroup {
		return false
	}
	s.last++
	j.number = s.last
	s.running = append(s.running, j)
	return true
}

// match needs the lock.
func (s *Jobs) match(want func(*job) bool) (found []*job) {
	for _, j := range s.running {
		if want(j) {
			found = append(found, j)
		}
	}
	return found
}

func (s *Jobs) find(want func(*job) bool) []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.match(want)
}

// stop ends and forgets some jobs, and reports whether there were any.
func (s *Jobs) stop(want func(*job) bool, cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.match(want)
	for _, j := range found {
		j.stop(cause)
	}
	s.running = slices.DeleteFunc(s.running, want)
	return found != nil
}

// A Summary is a running job, as it is shown.
type Summary struct {
	Number  int
	Command string
	Age     time.Duration
	Output  string // the end of what it has printed
}

// List returns a group's running jobs, the oldest first.
func (s *Jobs) List(group string) (list []Summary) {
	for _, j := range s.find(func(j *job) bool { return j.Group == group }) {
		age := time.Since(j.started).Round(time.Second)
		list = append(list, Summary{Number: j.number, Command: j.Command, Age: age, Output: j.output.String()})
	}
	return list
}

// Tool returns the tool with which a group's model sees and stops its jobs.
func (s *Jobs) Tool(group string) agent.Tool {
	type args struct {
		Stop int `json:"stop"`
	}
	const schema = `{"type": "object", "properties": {"stop": {"type": "integer"}}}`
	run := func(_ context.Context, _ agent.Call, a args) (llm.Content, error) {
		named := func(j *job) bool { return j.Group == group && j.number == a.Stop }
		if a.Stop != 0 && !s.stop(named, ErrStopped) {
			return nil, fmt.Errorf("job %d is not running", a.Stop)
		}
		return llm.Text(s.describe(group)), nil
	}
	return agent.Define("jobs", "Show background jobs and their output, or stop one.", schema, run).InOrder()
}

func (s *Jobs) describe(group string) string {
	var lines []string
	for _, j := range s.List(group) {
		output := "It has printed nothing yet."
		if j.Output != "" {
			output = tags.Text("latest-output", j.Output)
		}
		lines = append(lines, fmt.Sprintf("%d, for %v: %s", j.Number, j.Age, j.Command), output)
	}
	return cmp.Or(strings.Join(lines, "\n"), "No job is running.")
}
