// Package lane answers the messages of one chat, thread or isolated task, in order.
//
// A lane takes some waiting messages to their answer in a turn (turn.go), and ends
// each turn in one commit (finish.go). A turn can be taken again after a crash
// without repeating anything.
package lane

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"chela/internal/assistant/command"
	"chela/internal/assistant/hub"
	"chela/internal/assistant/media"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/assistant/task"
	"chela/internal/assistant/toolkit"
	"chela/internal/base/worker"
	"chela/internal/runner"
	"chela/internal/runner/approval"
	"chela/internal/runner/clients"
	"chela/internal/runner/library"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// A turn holds its session in memory, so those that would only wait for the model
// wait before they open it. People go ahead of tasks.
const (
	maxTurns     = 56
	maxTaskTurns = 16
)

// Parts is what every lane works with.
type Parts struct {
	Home      home.Home
	Config    config.Source
	Store     *store.Store
	Log       *slog.Logger
	Models    *clients.Models
	Library   *library.Library
	Runner    *runner.Runner
	Hub       *hub.Hub
	Outbox    *outbox.Outbox
	Inbox     *media.Inbox
	Queue     *queue.Queue
	Scheduler *task.Scheduler
	Commands  *command.Commands
	Toolkit   *toolkit.Toolkit
	Waiters   *approval.Waiters
}

// A Pool is the lanes of the process that serves.
type Pool struct {
	parts   *Parts
	running context.Context // ends when runs must be parked
	crashes *crashGuard
	turns   *worker.Gate
	idle    idleLanes
}

// NewPool returns a pool whose runs go on until running ends. The caller must hold the home's lock.
func NewPool(running context.Context, parts Parts) (*Pool, error) {
	var inherited int64
	err := parts.Store.WriteUnsynced(func(tx *store.Tx) {
		inherited = tx.LastMessageID()
		parts.Outbox.RetractAbandoned(tx)
	})
	if err != nil {
		return nil, err
	}
	return &Pool{
		parts:   &parts,
		running: running,
		crashes: &crashGuard{store: parts.Store, inherited: inherited},
		turns:   worker.NewGate(maxTurns, maxTaskTurns),
	}, nil
}

// Work is a [queue.Work].
func (p *Pool) Work(ctx context.Context, id int64, woken <-chan struct{}) {
	l := &lane{id: id, parts: p.parts, log: sessionLog{home: p.parts.Home, store: p.parts.Store, log: p.parts.Log}}
	l.woken = woken
	defer l.log.close()
	for ctx.Err() == nil {
		var worked bool
		// What fails here is the disk. The messages stay pending until it is back.
		worker.Persist(ctx, p.parts.Log, "cannot answer a message yet", func() (err error) {
			worked, err = p.step(l)
			if err != nil {
				l.log.close()
			}
			return err
		})
		if worked {
			continue
		}
		// A task's next run has a new session, so its lane has nothing to keep open.
		if l.isolated || !p.idle.wait(ctx, woken) {
			return
		}
	}
}

// A lane is what lasts from one turn to the next.
type lane struct {
	id       int64
	parts    *Parts
	log      sessionLog
	woken    <-chan struct{} // a turn may take from it, since another step follows each
	isolated bool            // it is one task's
	counted  int64           // the message whose crash has been counted
}

// step answers the lane's next messages, and reports whether it had any.
func (p *Pool) step(l *lane) (worked bool, err error) {
	// /stop must be able to reach the run from before its messages are read.
	ctx, end := p.parts.Queue.BeginRun(p.running, l.id)
	defer end()
	t, attached, err := l.nextTurn()
	if t == nil || err != nil {
		return false, err
	}
	if !attached {
		return true, t.finish(ctx, outcome{failure: command.ErrDetached})
	}
	release, err := p.crashes.admit(t.first, &l.counted)
	if errors.Is(err, errSetAside) {
		return true, t.finish(ctx, outcome{failure: err})
	}
	if err != nil {
		return true, err
	}
	defer release()

	result := p.take(ctx, t)
	switch {
	case store.IsDiskFull(result.failure):
		return true, result.failure
	case errors.Is(result.failure, runner.ErrParked):
		return true, t.park()
	}
	return true, t.finish(ctx, result)
}

// take takes a turn, once there is room for it.
func (p *Pool) take(ctx context.Context, t *turn) (result outcome) {
	if t.first.Kind != store.FromCommand {
		leave, err := p.turns.Enter(ctx, !t.isForTask())
		if err != nil {
			return outcome{failure: err}
		}
		leave = sync.OnceFunc(leave)
		defer leave()
		if !t.isForTask() {
			t.atWork = leave // a tool may take minutes, which other chats must not wait for
		}
	}
	result.failure = worker.Contain(func() (err error) {
		result.text, err = t.answer(ctx, p.crashes.isInherited(t.first))
		return err
	})
	return result
}

// nextTurn returns nil if no message waits.
func (l *lane) nextTurn() (t *turn, attached bool, err error) {
	err = l.parts.Store.Read(func(tx *store.Tx) {
		pending := tx.PendingMessages(l.id, 0, 1)
		if len(pending) == 0 {
			return
		}
		stored, _ := tx.Lane(l.id)
		l.isolated = stored.Task != ""
		t = newTurn(l.parts, stored, &l.log, pending[0])
		t.arrived = l.woken
		attached = tx.IsAttached(stored)
	})
	return t, attached, err
}
