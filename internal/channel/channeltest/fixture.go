package channeltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/channel"
)

// patience ends a test that waits for something that will never come.
const patience = time.Minute

// An Inbox keeps in memory what an adapter stores. Like the real one, it drops
// repeats. The zero value is ready to use.
type Inbox struct {
	mu     sync.Mutex
	stored channel.Batch
	seen   map[identity]bool
	heard  int
}

type identity struct {
	chat     channel.Address
	id, edit string
}

// Store implements [channel.Inbox].
func (in *Inbox) Store(_ context.Context, batch channel.Batch) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.seen == nil {
		in.seen = map[identity]bool{}
	}
	for _, m := range batch.Messages {
		key := identity{chat: m.Chat, id: m.ID}
		if m.Edited {
			key.edit = m.Text
		}
		if !in.seen[key] {
			in.seen[key] = true
			in.stored.Messages = append(in.stored.Messages, m)
		}
	}
	in.stored.Moves = append(in.stored.Moves, batch.Moves...)
	in.stored.Joins = append(in.stored.Joins, batch.Joins...)
	in.stored.Cursor = cmp.Or(batch.Cursor, in.stored.Cursor)
	return nil
}

// Heard implements [channel.Inbox].
func (in *Inbox) Heard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.heard++
}

// Stored returns every batch so far as one.
func (in *Inbox) Stored() channel.Batch {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.stored
}

// TimesHeard returns how often the service has answered.
func (in *Inbox) TimesHeard() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.heard
}

// Fill receives from c, starting at the stored cursor, until the inbox holds n
// messages in all. It returns them.
func (in *Inbox) Fill(t *testing.T, c channel.Channel, n int) []channel.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	err := c.Receive(ctx, in.Stored().Cursor, hooks{heard: in.Heard, store: func(batch channel.Batch) error {
		err := in.Store(ctx, batch)
		if len(in.Stored().Messages) >= n {
			cancel()
		}
		return err
	}})
	messages := in.Stored().Messages
	if len(messages) != n {
		t.Fatalf("received %d messages, want %d (%v): %+v", len(messages), n, err, messages)
	}
	return messages
}

// hooks is an inbox made of two functions.
type hooks struct {
	store func(channel.Batch) error
	heard func()
}

func (h hooks) Store(_ context.Context, batch channel.Batch) error { return h.store(batch) }
func (h hooks) Heard()                                             { h.heard() }

// A fixture is one test's adapter, service and inbox.
type fixture struct {
	*testing.T
	kind    channel.Kind
	service Service
	adapter channel.Channel
	inbox   Inbox
	keys    atomic.Int64
}

// restart replaces the adapter with one that remembers nothing.
func (f *fixture) restart() {
	f.Helper()
	var err error
	if f.adapter, err = f.kind.New(f.service.Options()); err != nil {
		f.Fatal(err)
	}
}

// next returns the one message that is waiting to be received.
func (f *fixture) next() channel.Message {
	f.Helper()
	n := len(f.inbox.Stored().Messages)
	return f.inbox.Fill(f.T, f.adapter, n+1)[n]
}

// hear posts p and returns it as the adapter reports it.
func (f *fixture) hear(p Post) channel.Message {
	f.Helper()
	f.service.Post(p)
	return f.next()
}

// answer addresses a chunk to where m was written.
func (f *fixture) answer(m channel.Message, chunk channel.Chunk) channel.Outgoing {
	return channel.Outgoing{Chat: m.Chat, Thread: m.Thread, Key: fmt.Sprint("key-", f.keys.Add(1)), Chunk: chunk}
}

// greeting returns a short message for the private chat.
func (f *fixture) greeting() channel.Outgoing {
	f.Helper()
	return f.answer(f.hear(Post{Text: "hello"}), f.adapter.Render("hello again")[0])
}

// send returns what the person gets for out.
func (f *fixture) send(out channel.Outgoing) Delivery {
	f.Helper()
	before := len(f.service.Delivered())
	id, err := f.adapter.Send(f.Context(), out)
	delivered := f.service.Delivered()[before:]
	if err != nil || id == "" || len(delivered) != 1 {
		f.Fatalf("Send returned id %q and error %v, and delivered %d messages", id, err, len(delivered))
	}
	return delivered[0]
}

// checkError requires a failure that shows no secret, and returns its class.
func (f *fixture) checkError(err error) channel.Error {
	f.Helper()
	if err == nil {
		f.Fatal("got no error")
	}
	for name, secret := range f.service.Options().Secrets {
		if strings.Contains(err.Error(), secret) {
			f.Errorf("the error shows the secret %q: %v", name, err)
		}
	}
	if class, ok := errors.AsType[*channel.Error](err); ok {
		return *class
	}
	return channel.Error{Err: err}
}
