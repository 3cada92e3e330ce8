package sandbox

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"chela/internal/sandbox/repo"
)

// maxReported bounds the changes that one note lists.
const maxReported = 10

// What may still be running after an operation.
type leftovers int

const (
	asBefore leftovers = iota // the operation started no process
	nothing
	something
)

// A gitWatch tells the guards of one sandbox's repositories when it is at work.
// An operation that leaves a process behind counts as work until a later one
// finds that nothing runs, or the sandbox ends.
type gitWatch struct {
	guards []*repo.Guard
	log    *slog.Logger

	mu       sync.Mutex
	lasting  int // the operations so far that left a process behind
	finished int // those of them that are known to be over
	closed   bool
	done     []string // what the guards did, until the model is told
}

// guardsFor returns the guards of a spec's mounts. Sandboxes that have the same folder share one.
func (p *Pool) guardsFor(spec Spec) []*repo.Guard {
	var guards []*repo.Guard
	for _, m := range spec.Mounts {
		if m.Git != nil {
			guard, _ := p.guards.LoadOrStore(fmt.Sprint(m.Source, m.Hide), repo.NewGuard(m.Source, m.Hide, *m.Git))
			guards = append(guards, guard.(*repo.Guard))
		}
	}
	return guards
}

// begin comes before an operation that may change files. The function that it returns comes after.
func (w *gitWatch) begin() (end func(leftovers)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, guard := range w.guards {
		guard.Begin()
	}
	earlier := w.lasting
	return func(left leftovers) {
		w.mu.Lock()
		defer w.mu.Unlock()
		ended := 1
		switch {
		case left == something && !w.closed:
			w.lasting++
			ended = 0
		case left == nothing && earlier > w.finished:
			ended += earlier - w.finished
			w.finished = earlier
		}
		w.check(ended)
	}
}

// review checks what background processes have done.
func (w *gitWatch) review() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lasting > w.finished {
		w.check(0)
	}
}

// close comes once the sandbox's processes are gone.
func (w *gitWatch) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.lasting > w.finished {
		w.check(w.lasting - w.finished)
		w.finished = w.lasting
	}
}

func (w *gitWatch) check(ended int) {
	for _, guard := range w.guards {
		for _, change := range guard.Check(ended) {
			w.log.Warn("git could have run a program from the sandbox on the host", "action", change)
			if len(w.done) < maxReported {
				w.done = append(w.done, change)
			}
		}
	}
}

// takeNote returns what to tell the model, or "".
func (w *gitWatch) takeNote() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.done) == 0 {
		return ""
	}
	list := strings.Join(w.done, "; ")
	w.done = nil
	return "Nothing from the sandbox may run when the owner uses git, so Chela " + list + ". Tell the owner."
}
