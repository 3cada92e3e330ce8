package outbox

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/assistant/hub"
	"chela/internal/channel"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

const oldChat, newChat chats.Address = "test:old", "test:new"

// A service is a channel whose messages hold one word, and whose sends end as the test says.
type service struct {
	channel.Channel
	sends    chan channel.Outgoing // those that were begun
	outcomes chan error
	drafts   chan string // what was shown, and "" for a retraction

	retractErr error
}

func (*service) Render(markdown string) (chunks []chats.Chunk) {
	if strings.Contains(markdown, "⏳") { // a status stays whole
		return []chats.Chunk{{Markup: markdown}}
	}
	for word := range strings.FieldsSeq(markdown) {
		chunks = append(chunks, chats.Chunk{Markup: word, Plain: word})
	}
	return chunks
}

func (s *service) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	s.sends <- out
	select {
	case err := <-s.outcomes:
		return "id", err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (*service) Typing(context.Context, chats.Address, string) error { panic("a bug") }

func (s *service) Draft(_ context.Context, out channel.Outgoing) (string, error) {
	s.drafts <- out.Chunk.Markup
	return "draft", nil
}

func (s *service) Retract(context.Context, chats.Address, string, string) error {
	s.drafts <- ""
	return s.retractErr
}

// A world is a running outbox on a false clock.
type world struct {
	*testing.T
	*Outbox
	service
	setUp   atomic.Bool
	restart func()
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, service: service{
			sends: make(chan channel.Outgoing, 10), outcomes: make(chan error),
			drafts: make(chan string, 10),
		}}
		w.setUp.Store(true)
		h := statetest.OpenWith(t, func(name string) string {
			if name == "TOKEN" && w.setUp.Load() {
				return "x"
			}
			return ""
		})
		channels := hub.New(h, []channel.Kind{{
			Name: "test", Secrets: []channel.Secret{{Name: "test", Env: "TOKEN"}},
			New: func(channel.Options) (channel.Channel, error) { return &w.service, nil },
		}}, hub.Network{})
		stop := func() {}
		defer func() { stop() }()
		w.restart = func() {
			stop()
			w.Outbox = New(h, channels)
			ctx, cancel := context.WithCancel(t.Context())
			wait := w.Start(ctx)
			stop = func() { cancel(); wait() }
			w.resume()
		}
		w.restart()
		test(w)
	})
}

func (w *world) write(change func(*store.Tx)) {
	w.Helper()
	if err := w.store.Write(change); err != nil {
		w.Fatal(err)
	}
	synctest.Wait()
}

func (w *world) say(text string) {
	w.write(func(tx *store.Tx) { w.Say(tx, Speech{Subject: "run", Chat: oldChat, Text: text}) })
}

// sayUnrendered queues a text just before its channel is set up.
func (w *world) sayUnrendered(text string) {
	w.setUp.Store(false)
	w.say(text)
	w.setUp.Store(true)
}

func (w *world) move() {
	w.write(func(tx *store.Tx) { tx.MoveChat(oldChat, newChat) })
	w.resume()
}

func (w *world) resume() {
	if err := w.Resume(); err != nil {
		w.Fatal(err)
	}
}

// begun waits for the next send, which must be of text.
func (w *world) begun(text string) channel.Outgoing {
	w.Helper()
	select {
	case out := <-w.sends:
		if out.Chunk.Markup != text {
			w.Fatalf("sent %+v, want %q", out, text)
		}
		return out
	case <-time.After(time.Hour):
		w.Fatalf("%q was not sent", text)
		return channel.Outgoing{}
	}
}

func (w *world) expectNoSendFor(d time.Duration) {
	w.Helper()
	select {
	case out := <-w.sends:
		w.Fatalf("sent %+v", out)
	case <-time.After(d):
	}
}

func TestAPartIsSentOnceWhenItsChatMovesDuringTheSend(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("one two")
		w.begun("one")
		w.move()
		w.expectNoSendFor(time.Second)
		w.outcomes <- nil
		if out := w.begun("two"); out.Chat != newChat {
			w.Errorf("sent %+v", out)
		}
		w.outcomes <- nil
		w.expectNoSendFor(time.Hour)
	})
}

func TestASendOfUnknownOutcomeKeepsItsKeyWhenTheChatMoves(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("one")
		first := w.begun("one")
		w.move()
		w.outcomes <- errors.New("the connection dropped")
		if again := w.begun("one"); again.Chat != newChat || again.Key != first.Key {
			w.Errorf("sent %+v after %+v", again, first)
		}
	})
}

func TestAPauseThatTheServiceAsksForHoldsUpTheChat(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("one")
		w.begun("one")
		w.outcomes <- &channel.Error{Err: errors.New("slow down"), RetryAfter: 90 * time.Second}
		w.say("two")
		w.expectNoSendFor(89 * time.Second)
		w.begun("one")
		w.outcomes <- nil
		w.begun("two")
	})
}

func TestWhatWaitedForItsChannelGoesOnAfterAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.sayUnrendered("one two three")
		w.begun("one")
		w.outcomes <- nil
		first := w.begun("two")
		w.outcomes <- errors.New("an outage")
		if again := w.begun("two"); again.Key != first.Key {
			w.Errorf("sent %+v after %+v", again, first)
		}
		w.outcomes <- nil
		if last := w.begun("three"); last.Key == first.Key {
			w.Error("two chunks have one key")
		}
		w.outcomes <- nil
		w.expectNoSendFor(time.Hour)
	})
}

func TestWhatWaitedForItsChannelIsSentOnceAcrossARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		w.sayUnrendered("one two three")
		w.begun("one")
		w.outcomes <- nil
		w.begun("two")
		w.restart()
		w.say("one two three") // as the replay of its run does
		for _, word := range []string{"two", "three"} {
			w.begun(word)
			w.outcomes <- nil
		}
		w.expectNoSendFor(time.Hour)
	})
}

func TestARefusedTokenKeepsMessagesAndIsSeldomTried(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("one two")
		pauses := []time.Duration{
			4 * time.Second, 49 * time.Second, 8 * time.Minute, 50 * time.Minute, 50 * time.Minute,
		}
		for _, pause := range pauses {
			w.begun("one")
			w.outcomes <- channel.BadToken("sign in again")
			w.expectNoSendFor(pause)
		}
		w.resume() // as new secrets make serve do
		synctest.Wait()
		if len(w.sends) != 1 {
			w.Fatal("nothing was sent at once")
		}
		w.begun("one")
		w.outcomes <- nil
		w.begun("two")
	})
}

func TestAMessageWaitsForItsChannelHoweverLong(t *testing.T) {
	inWorld(t, func(w *world) {
		w.say("pills")
		for start := time.Now(); time.Since(start) < overdue+time.Hour; {
			w.begun("pills")
			w.outcomes <- errors.New("the service is down")
		}
		w.begun("pills")
		w.outcomes <- nil
		w.begun("(Late:")
	})
}

func TestAMessageThatAloneKeepsFailingGoesToTheOwner(t *testing.T) {
	inWorld(t, func(w *world) {
		const owner = "test:owner"
		w.write(func(tx *store.Tx) { tx.SaveChat(store.Chat{Address: owner, Group: home.Main, Private: true}) })
		w.say("pills")
		out := w.begun("pills")
		for ; out.Chat != owner; out = <-w.sends {
			w.write(func(tx *store.Tx) { tx.SaveChannel(store.Channel{Name: "test", HeardAt: time.Now()}) })
			w.outcomes <- errors.New("an internal error")
		}
		for ; out.Chunk.Markup != "pills"; out = <-w.sends { // the fake's messages hold one word each
			w.outcomes <- nil
		}
		if out.Chat != owner {
			w.Errorf("sent %+v", out)
		}
	})
}

func TestTheModelIsNotShownWhereATextToForgetStands(t *testing.T) {
	inWorld(t, func(w *world) {
		var shown []store.Message
		w.write(func(tx *store.Tx) {
			tx.SaveChat(store.Chat{Address: oldChat, Group: home.Main})
			w.AskOwner(tx, store.Approval{Code: "AAAAAAAA", Kind: store.ForForgetting}, "excerpts")
			w.AskOwner(tx, store.Approval{Code: "BBBBBBBB", Kind: store.ForMail}, "letter")
			shown = tx.LaneMessages(tx.EnsureLane(store.Lane{Group: home.Main, Chat: oldChat}).ID, 0, -1)
		})
		if len(shown) != 1 || !strings.HasPrefix(shown[0].Text, "letter") {
			w.Errorf("the model is shown %+v", shown)
		}
	})
}
