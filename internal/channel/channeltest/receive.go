package channeltest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/channel"
)

func reportsPrivateMessage(f *fixture) {
	const text = "héllo <b>&amp; *you* 小助手 👩‍👩‍👧\nsecond line"
	m := f.hear(Post{Text: text})
	if m.Text != text || !m.Private || m.Thread != "" || m.Quote != nil || m.Forwarded || m.Edited {
		f.Errorf("got %+v", m)
	}
	if m.ID == "" || m.SenderName == "" || m.Time.IsZero() || m.Chat.Channel() != f.kind.Name ||
		!strings.HasPrefix(string(m.Sender), f.kind.Name+":") {
		f.Errorf("the message does not say who wrote it, where and when: %+v", m)
	}
	if person, err := f.kind.Parse(m.Chat); err != nil || person != "" && person != m.Sender {
		f.Errorf("Parse(%q) = %q, %v; the sender is %q", m.Chat, person, err, m.Sender)
	}
}

func reportsGroupMessage(f *fixture) {
	private, m := f.hear(Post{Text: "to you"}), f.hear(Post{Text: "to all", Group: true})
	if m.Private || m.Addressed || m.ChatName == "" || m.Chat == private.Chat || m.Sender != private.Sender {
		f.Errorf("got %+v after %+v", m, private)
	}
	if person, err := f.kind.Parse(m.Chat); err != nil || person != "" {
		f.Errorf("Parse(%q) = %q, %v", m.Chat, person, err)
	}
}

func keepsOrder(f *fixture) {
	const n = 250 // more than one page on any service
	for i := range n {
		f.service.Post(Post{Text: fmt.Sprint(i)})
	}
	for i, m := range f.inbox.Fill(f.T, f.adapter, n) {
		if m.Text != fmt.Sprint(i) {
			f.Fatalf("message %d is %q", i, m.Text)
		}
	}
}

// lose offers a message to an inbox that fails with what fail returns, and then
// requires it to come again under the same id.
func (f *fixture) lose(fail func(stop context.CancelFunc) error) {
	f.hear(Post{Text: "stored"})
	f.service.Post(Post{Text: "not stored"})
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	var lost channel.Message
	err := f.adapter.Receive(ctx, f.inbox.Stored().Cursor, hooks{heard: func() {}, store: func(batch channel.Batch) error {
		for _, m := range batch.Messages {
			if m.Text == "not stored" {
				lost = m
				return fail(cancel)
			}
		}
		return f.inbox.Store(ctx, batch)
	}})
	if err == nil || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		f.Fatalf("Receive did not end with the failure to store: %v", err)
	}
	f.restart()
	if m := f.next(); m.ID != lost.ID || m.Text != lost.Text {
		f.Errorf("got %+v, want %+v again", m, lost)
	}
}

func redeliversAfterFailedStore(f *fixture) {
	f.lose(func(context.CancelFunc) error { return errors.New("disk full") })
}

func redeliversAfterCrash(f *fixture) {
	f.lose(func(stop context.CancelFunc) error {
		stop()
		return context.Canceled
	})
}

func resumesAfterRestart(f *fixture) {
	f.hear(Post{Text: "before"})
	f.service.Post(Post{Text: "while down"})
	f.restart()
	if m := f.next(); m.Text != "while down" {
		f.Errorf("got %+v", m)
	}
}

func ignoresEchoes(f *fixture) {
	f.send(f.greeting())
	if m := f.hear(Post{Text: "next"}); m.Text != "next" {
		f.Errorf("got %+v", m)
	}
}

func ignoresBots(f *fixture) {
	f.service.Post(Post{Text: "beep", Group: true, FromBot: true})
	if m := f.hear(Post{Text: "next", Group: true}); m.Text != "next" {
		f.Errorf("got %+v", m)
	}
}

func carriesThreads(f *fixture) {
	first, second := f.hear(Post{Text: "one", InThread: true}), f.hear(Post{Text: "two", InThread: true})
	if first.Thread == "" || second.Thread != first.Thread {
		f.Fatalf("the threads are %q and %q", first.Thread, second.Thread)
	}
	out := f.answer(second, f.adapter.Render("three")[0])
	text := f.send(out)
	out = f.answer(second, channel.Chunk{})
	out.File = &channel.File{Name: "four.txt", Data: []byte("four")}
	for _, got := range []Delivery{text, f.send(out)} {
		if got.Chat != first.Chat || got.Thread != first.Thread {
			f.Errorf("%+v is not in thread %q of %s", got, first.Thread, first.Chat)
		}
	}
}

func carriesReplies(f *fixture) {
	f.send(f.greeting())
	m := f.hear(Post{Text: "yes", Reply: true})
	if m.Text != "yes" || !m.Addressed || m.Quote == nil || !strings.Contains(m.Quote.Text, "hello again") {
		f.Errorf("got %+v quoting %+v", m, m.Quote)
	}
}

func noticesMentions(f *fixture) {
	if m := f.hear(Post{Text: "😀 thanks", Group: true, Mention: true}); !m.Addressed || !strings.HasPrefix(m.Text, "😀 thanks") {
		f.Errorf("got %+v", m)
	}
}

func reportsEdits(f *fixture) {
	original := f.hear(Post{Text: "at six"})
	f.service.Edit("at seven")
	if m := f.next(); !m.Edited || m.ID != original.ID || m.Chat != original.Chat || m.Text != "at seven" {
		f.Errorf("got %+v for an edit of %+v", m, original)
	}
}

func marksForwarded(f *fixture) {
	if m := f.hear(Post{Text: "/approve 1234", Forwarded: true}); !m.Forwarded {
		f.Errorf("got %+v", m)
	}
}

func stopsReceiving(f *fixture) {
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	err := f.adapter.Receive(ctx, "", hooks{heard: cancel, store: func(channel.Batch) error { return nil }})
	if !errors.Is(err, context.Canceled) {
		f.Errorf("Receive, cancelled once the service had answered, returned %v", err)
	}
}

func failsWhenUnreachable(f *fixture) {
	out := f.greeting()
	f.service.Close()
	var inbox Inbox
	if class := f.checkError(f.adapter.Receive(f.Context(), "", &inbox)); class.Permanent || inbox.TimesHeard() > 0 {
		f.Errorf("Receive returned %+v and called Heard %d times", class, inbox.TimesHeard())
	}
	if _, err := f.adapter.Send(f.Context(), out); f.checkError(err).Permanent {
		f.Errorf("Send gave up for good: %v", err)
	}
}
