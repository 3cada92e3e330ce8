package web

import (
	"maps"
	"strings"
	"sync"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/reply"
	"chela/internal/state/store"
)

// maxLiveBytes is how much of the end of a running command's output is shown.
const maxLiveBytes = 8 << 10

// watchers lets any number of readers follow the web's chats. They are told
// only that something has changed, so a slow one holds up nobody.
type watchers struct {
	mu      sync.Mutex
	changed chan struct{} // nil while nobody waits
	version int
	runs    map[int64]*watchedRun // by lane: the latest
}

// progress is how far a lane's latest run has got.
type progress struct {
	Subject string              // under which it speaks
	Through int64               // the last message that it has taken in
	Draft   string              // the reply that is being written
	Calls   map[string]liveCall // of the latest reply, by id
}

// A liveCall is a call whose result the session may not have yet.
type liveCall struct {
	State  callState `json:"state"`
	Output string    `json:"output"`
}

type watchedRun struct {
	progress
	draft reply.Draft
}

// watch returns a channel that is closed at the next change, and a number that
// differs once the store or a session may hold something new.
func (w *watchers) watch() (changed <-chan struct{}, version int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed, w.version
}

// activity returns how far a lane's latest run has got.
func (w *watchers) activity(lane int64) (a progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if run := w.runs[lane]; run != nil {
		a = run.progress
		a.Draft = run.draft.String()
		a.Calls = maps.Clone(a.Calls)
	}
	return a
}

func (w *watchers) announce() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.version++
	w.signal()
}

func (w *watchers) signal() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// follow takes in an event of a lane's run.
func (w *watchers) follow(l store.Lane, subject string, through int64, e agent.Event) {
	if l.Task != "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs == nil {
		w.runs = map[int64]*watchedRun{}
	}
	run := w.runs[l.ID]
	if run == nil || run.Subject != subject {
		// The chat itself is the owner's page, and its threads are the tokens'.
		run = &watchedRun{progress: progress{Subject: subject}, draft: reply.Draft{Private: l.Thread == ""}}
		w.runs[l.ID] = run
		w.version++
	}
	run.Through = through
	run.follow(e)
	if e.Type == agent.CallStarted || e.Type == agent.Asking {
		w.version++ // the session has the call, or its result
	}
	w.signal()
}

func (r *watchedRun) follow(e agent.Event) {
	r.draft.Follow(e)
	switch e.Type {
	case agent.Replied:
		r.Calls = nil
	case agent.CallStarted, agent.CallOutput:
		r.setCall(e.Call, callRunning, e.Text)
	case agent.CallEnded:
		r.setCall(e.Call, stateOf(e.Message), e.Message.Content.Text())
	}
}

func (r *watchedRun) setCall(call llm.Block, state callState, output string) {
	if r.Calls == nil {
		r.Calls = map[string]liveCall{}
	}
	r.Calls[call.ID] = liveCall{state, strings.Clone(clip.Tail(output, maxLiveBytes))}
}
