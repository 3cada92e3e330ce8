package runner

import (
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"chela/internal/agent"
	"chela/internal/runner/memory"
	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/home"
)

// A memoryWatch keeps the versions of a group's memory files around a run, so
// that what the run changes can be undone.
type memoryWatch struct {
	state  *state.State
	caller policy.Caller
	alert  func(occasion, text string) // may be nil
	emit   func(agent.Event)           // set where the owner is on this machine, and may have no chat for an alert

	first   sync.Once
	touched bool

	mu     sync.Mutex    // a background job records when it ends
	global memory.Stamps // as last seen
}

// beforeChange comes before the run may change a file. The first time, it saves
// what the owner has changed by hand.
func (w *memoryWatch) beforeChange() {
	w.first.Do(func() {
		w.touched = true
		w.record(false)
	})
}

// afterRun saves what the run has changed, if it can have changed anything.
func (w *memoryWatch) afterRun() {
	if !w.touched {
		return
	}
	if news := w.record(true); news != "" && w.emit != nil {
		w.emit(agent.Event{Type: agent.Notice, Text: news})
	}
}

// record returns what the owner is told of the global memory, or "".
func (w *memoryWatch) record(afterRun bool) (news string) {
	w.recordGroup(w.caller.Group, afterRun, nil)
	if !w.caller.IsMain() {
		return ""
	}
	changes := w.recordGlobal(afterRun)
	if len(changes) == 0 {
		return ""
	}
	language := w.state.Config.Language()
	news = language.Say("memory.global_changed", changes.In(language))
	if w.alert != nil {
		w.alert("global "+rand.Text(), news)
	}
	return news
}

func (w *memoryWatch) recordGroup(group string, afterRun bool, changed func(name, before, after string)) {
	history := memory.History{
		Store: w.state.Store, Home: w.state.Home, Group: group,
		AfterRun: afterRun, Emptied: w.reportLoss, Changed: changed,
	}
	if err := history.Record(); err != nil {
		w.state.Log.Warn("cannot record the history of memory", "group", group, "error", err)
	}
}

// recordGlobal returns what has changed in the global folder. That includes a change
// from before the run, which may be the work of a process that an earlier run left behind.
func (w *memoryWatch) recordGlobal(afterRun bool) memory.Changes {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := memory.Changes{}
	w.recordGroup(home.Global, afterRun, changes.Add)
	stamps := memory.StampsOf(w.state.Home.Group(home.Global))
	if afterRun {
		changes.AddOthers(w.global, stamps)
	}
	w.global = stamps
	return changes
}

// reportLoss tells the owner that most of a file is gone. That may be the work
// of another run, or of a process that one left behind.
func (w *memoryWatch) reportLoss(loss memory.Loss) {
	news := w.state.Config.Language().Say("memory.lost", loss.Group, loss.Name)
	w.state.Log.Warn(news)
	if w.alert != nil {
		// Once an hour, so that a guest cannot flood the owner, and again after an undo.
		w.alert(fmt.Sprintln("memory", loss.Group, time.Now().Truncate(time.Hour).Unix(), loss.Undos), news)
	}
}
