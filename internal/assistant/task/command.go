package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/runner/approval"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox"
	"chela/internal/state/store"
	"chela/internal/tool"
)

const maxOutput = 16 << 10 // of a command or a script

// Execute runs a claimed occurrence's command or script in this process, which need not serve.
func (s *Scheduler) Execute(ctx context.Context, id int64) { s.execute(ctx, ctx, id) }

// execute runs an occurrence's command or script, at most once, and until lifetime ends.
func (s *Scheduler) execute(ctx, lifetime context.Context, id int64) {
	running, stop := context.WithCancel(lifetime)
	defer stop()
	s.stops.Store(id, stop)
	defer s.stops.Delete(id)

	t, run, ok := s.markExecuting(ctx, id)
	if !ok {
		return
	}
	output, failure := s.runCommand(running, t)
	if lifetime.Err() != nil {
		failure = errInterrupted
	}
	s.persist(ctx, func(tx *store.Tx) {
		now, _ := tx.TaskRun(id)
		switch {
		case now.State != store.RunExecuting: // it was stopped
		case failure != nil:
			s.End(tx, id, "", failure)
		case t.Kind != store.CommandTask:
			s.obeyScript(tx, t, run, output)
		case strings.TrimSpace(output) == "":
			s.End(tx, id, "", nil)
		default:
			s.deliver(tx, t, run, clip.Fenced(output), strings.TrimSpace(output))
		}
	})
}

// markExecuting records that an occurrence's command starts, and reports whether it may.
func (s *Scheduler) markExecuting(ctx context.Context, id int64) (t store.Task, run store.TaskRun, ok bool) {
	var claimed bool
	recorded := s.persist(ctx, func(tx *store.Tx) {
		run, _ = tx.TaskRun(id)
		t, _ = tx.Task(run.Task)
		claimed = run.State == store.RunClaimed
		if claimed {
			run.State = store.RunExecuting
			run.StartedAt = time.Now()
			tx.SaveTaskRun(run)
		}
	})
	return t, run, recorded && claimed
}

func (s *Scheduler) runCommand(ctx context.Context, t store.Task) (output string, err error) {
	command := sandbox.Command{Script: commandOf(t), MaxBytes: maxOutput}
	asker := approval.Asker{
		Store: s.store, Session: "task " + t.ID, Show: s.outbox.AskOwner, Waiters: s.waiters,
		Language: s.config.Language(),
	}
	result, err := s.workspaces.Exec(ctx, callerOf(t), command, asker)
	if err != nil {
		return "", err
	}
	if text, succeeded := tool.Describe(result); !succeeded {
		return "", errors.New(text)
	}
	return result.Output, nil
}

// obeyScript wakes the model, or ends the occurrence, as a script's output says.
func (s *Scheduler) obeyScript(tx *store.Tx, t store.Task, run store.TaskRun, output string) {
	wake, data, err := parseGate(output)
	switch {
	case err != nil:
		s.End(tx, run.ID, "", err)
	case wake:
		s.prompt(tx, t, run, data)
	default:
		run.State = store.RunGated
		tx.SaveTaskRun(run)
		s.End(tx, run.ID, "", nil)
	}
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
	open := slices.Concat(
		tx.OpenTaskRuns(store.RunClaimed), tx.OpenTaskRuns(store.RunExecuting), tx.OpenTaskRuns(store.RunWaiting))
	for _, run := range open {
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
	return worker.Persist(ctx, s.log, "cannot record a task's run", func() error { return s.store.Write(change) })
}

// parseGate reads a script's verdict from the last line that it printed.
func parseGate(output string) (wake bool, data string, err error) {
	output, _, _ = strings.Cut(output, workspace.NetworkNote) // the script may have done without that connection
	output = strings.TrimSpace(output)
	// jq and the like print one object over several lines.
	for _, text := range []string{output[strings.LastIndexByte(output, '\n')+1:], output} {
		var verdict struct {
			Wake *bool           `json:"wakeAgent"`
			Data json.RawMessage `json:"data"`
		}
		if json.Unmarshal([]byte(text), &verdict) == nil && verdict.Wake != nil {
			return *verdict.Wake, string(verdict.Data), nil
		}
	}
	return false, "", fmt.Errorf(`the script's last line is not {"wakeAgent": true or false, "data": …} `+
		"within %d bytes; it printed: %s", maxOutput, clip.Line(output, 300))
}
