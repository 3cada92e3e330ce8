package outbox

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/channel"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// The channel of these tests is not discreet, and its Typing panics, which must be harmless.

func bashCall() agent.Event {
	call := llm.Block{ID: "1", Name: "bash", Arguments: []byte(`{"command": "make /srv/site"}`)}
	return agent.Event{Type: agent.CallStarted, Call: call}
}

func (w *world) lane() (l store.Lane) {
	w.write(func(tx *store.Tx) { l = tx.EnsureLane(store.Lane{Group: home.Main, Chat: oldChat}) })
	return l
}

// shownWithin returns the changes of the draft until the false clock has gone on by d.
func (w *world) shownWithin(d time.Duration) (shown []string) {
	for end := time.After(d); ; {
		select {
		case text := <-w.drafts:
			shown = append(shown, text)
		case <-end:
			return shown
		}
	}
}

func TestAStatusThatCannotBeSilentComesLateAndChangesSeldom(t *testing.T) {
	inWorld(t, func(w *world) {
		progress := w.ShowProgress(w.Context(), w.lane(), nil)
		progress.Follow(1, bashCall())
		want := []string{"⏳ Running a command · 30 s", "⏳ Running a command · 1 min", "⏳ Running a command · 2 min"}
		if shown := w.shownWithin(150 * time.Second); !slices.Equal(shown, want) {
			w.Errorf("the chat was shown %q", shown)
		}
		if draft, replaceable := progress.End(); draft == "" || replaceable {
			w.Errorf("End returned %q, %v", draft, replaceable)
		}
	})
}

func TestAMessageIsAcknowledgedWithoutWaitingForTheNextUpdate(t *testing.T) {
	inWorld(t, func(w *world) {
		lane := w.lane()
		arrived := make(chan struct{}, 1)
		var first int64
		write := func(tx *store.Tx) int64 {
			return tx.AddMessage("", store.Message{Lane: lane.ID, Kind: store.FromPerson, State: store.Pending})
		}
		w.write(func(tx *store.Tx) { first = write(tx) })
		progress := w.ShowProgress(w.Context(), lane, arrived)
		defer progress.End()
		progress.Follow(first, bashCall())
		w.shownWithin(channel.DraftInterval + time.Second)
		for _, want := range []int{1, 0} { // a flood of messages brings no flood of answers
			w.write(func(tx *store.Tx) { write(tx) })
			arrived <- struct{}{}
			if shown := w.shownWithin(time.Millisecond); len(shown) != want {
				w.Errorf("the chat was shown %q", shown)
			}
		}
	})
}

func TestOnlyADraftThatBeganAsTheAnswerCanBecomeIt(t *testing.T) {
	long := agent.Event{Type: agent.Writing, Delta: llm.Delta{Kind: llm.TextDelta, Text: strings.Repeat("a", minDraft)}}
	for want, events := range map[bool][]agent.Event{true: {long}, false: {long, bashCall(), long}} {
		inWorld(t, func(w *world) {
			progress := w.ShowProgress(w.Context(), w.lane(), nil)
			for _, e := range events {
				progress.Follow(1, e)
				<-w.drafts
				synctest.Wait()
			}
			if _, replaceable := progress.End(); replaceable != want {
				w.Errorf("after %d events, replaceable is %v", len(events), replaceable)
			}
		})
	}
}

func TestARetractionThatKeepsFailingLetsTheChatGoOn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.retractErr = errors.New("an internal error")
		lane := w.lane()
		lane.Draft = "draft"
		w.write(func(tx *store.Tx) { w.Outbox.Retract(tx, lane) })
		w.say("next")
		if tries := len(w.shownWithin(time.Minute)); tries != maxRetractions {
			w.Errorf("it was tried %d times", tries)
		}
		w.begun("next")
	})
}

func TestASharedChatSeesNoCommandOrPath(t *testing.T) {
	for remark, want := range map[string]string{
		"This takes a while.": "This takes a while.\n\n⏳ Running a command · 5 s",
		"I will run `make`.":  "⏳ Running a command · 5 s",
		"It is in /srv/site.": "⏳ Running a command · 5 s",
	} {
		now := activity{remark: remark}
		now.follow(bashCall())
		if got := now.describe(phrase.English, 5*time.Second, false); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
