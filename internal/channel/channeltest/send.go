package channeltest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// deliver sends Markdown in both of its forms, and returns the deliveries of each.
func (f *fixture) deliver(to channel.Message, markdown string) [2][]Delivery {
	f.Helper()
	var forms [2][]Delivery
	for _, chunk := range f.adapter.Render(markdown) {
		// With no plain form to fall back on, markup that is refused fails the test.
		rich := chats.Chunk{Markup: chunk.Markup}
		if rich.Markup == "" {
			rich = chunk
		}
		forms[0] = append(forms[0], f.send(f.answer(to, rich)))
		forms[1] = append(forms[1], f.send(f.answer(to, chats.Chunk{Plain: chunk.Plain})))
	}
	return forms
}

func deliversLongMarkdown(f *fixture) {
	var markdown strings.Builder
	var words, links []string
	word := func() string {
		words = append(words, fmt.Sprintf("w%dx", len(words)))
		return words[len(words)-1]
	}
	for i := range 300 {
		links = append(links, fmt.Sprintf("https://example.com/_a_/%d?b=c&d=e", i))
		fmt.Fprintf(&markdown, "## %s\n\n**%s** 😀 <%s> & [%s](%s)\n\n- `%s`\n  - _%s_\n\n> %s\n\n",
			word(), word(), word(), word(), links[i], word(), word(), word())
	}
	markdown.WriteString("```go\n")
	for range 3000 {
		fmt.Fprintf(&markdown, "if a < b && %s {}\n", word())
	}

	for _, deliveries := range f.deliver(f.hear(Post{Text: "hello"}), markdown.String()) {
		var text strings.Builder
		for _, d := range deliveries {
			text.WriteString(d.Text + "\n")
			for _, target := range d.Links {
				if !strings.Contains(d.Text, target) {
					f.Errorf("the link to %s is hidden behind other words", target)
				}
			}
		}
		f.checkInOrder(text.String(), words)
		f.checkInOrder(text.String(), links)
	}
}

func (f *fixture) checkInOrder(text string, parts []string) {
	f.Helper()
	for _, part := range parts {
		var found bool
		_, text, found = strings.Cut(text, part)
		if !found {
			f.Fatalf("%q is missing or out of order", part)
		}
	}
}

func deliversHostileMarkdown(f *fixture) {
	to := f.hear(Post{Text: "hello"})
	for _, c := range []struct{ unit, kept string }{
		{"👩‍👩‍👧", "👩‍👩‍👧"},
		{"語", "語"},
		{"e\u0301", "e\u0301"},
		{"&", "&"},
		{`"`, `"`},
		{`'`, `'`},
		{"</b>< ", "</b><"},
		{"**Q", "Q"},
		{"*Q* ", "Q"},
		{"[Q](", "Q"},
		{"> Q", "Q"},
		{"`Q\n", "Q"},
		{"@Q ", "Q"},
		{"Q\xff\x00", "Q"},
	} {
		const n = 9000
		for _, deliveries := range f.deliver(to, strings.Repeat(c.unit, n)) {
			got := 0
			for _, d := range deliveries {
				got += strings.Count(d.Text, c.kept)
			}
			if got != n {
				f.Errorf("%d of %d times %q arrived", got, n, c.unit)
			}
		}
	}
}

func rendersNothingForBlank(f *fixture) {
	if chunks := f.adapter.Render(" \n\t\n"); len(chunks) > 0 {
		f.Errorf("got %q", chunks)
	}
}

// pings tries to notify people in every service's way.
const pings = "@everyone @here @room @channel (@someone) <!channel> <@U123> <@&123> @user:example.com\n\n" +
	"**@**someone &#64;someone \\@someone `@someone` http://@someone [you](tg://user?id=42) <a " +
	"href=\"tg://user?id=42\">you</a>\n\n" +
	"[you](https://matrix.to/#/@user:example.com)\n\n```\n@someone\n```"

func pingsNobody(f *fixture) {
	forms := f.deliver(f.hear(Post{Text: "hello", Group: true}), pings)
	for _, d := range slices.Concat(forms[:]...) {
		if len(d.Pings) > 0 || !strings.Contains(d.Text, "everyone") {
			f.Errorf("%q pings %q", d.Text, d.Pings)
		}
	}
}

func sendsFiles(f *fixture) {
	out := f.answer(f.hear(Post{Text: "hello"}), chats.Chunk{})
	const content = "\x00\xff\r\n--"
	out.File = chats.NewFile(`résumé "1".bin`, []byte(content))
	got := f.send(out).File
	if got == nil {
		f.Fatal("no file arrived")
	}
	data, err := io.ReadAll(got.Open())
	if err != nil || got.Name != out.File.Name || string(data) != content {
		f.Errorf("got %q holding %q, %v", got.Name, data, err)
	}
}

func sendsConcurrently(f *fixture) {
	to := f.hear(Post{Text: "hello"})
	ids := make([]string, 8)
	var senders sync.WaitGroup
	for i := range ids {
		senders.Go(func() {
			var err error
			ids[i], err = f.adapter.Send(f.Context(), f.answer(to, f.adapter.Render(fmt.Sprint("**hi** ", i))[0]))
			if err != nil {
				f.Error(err)
			}
		})
	}
	senders.Wait()
	slices.Sort(ids)
	if n := len(f.service.Delivered()); n != len(ids) || len(slices.Compact(ids)) != n {
		f.Errorf("%d messages arrived, with ids %q", n, ids)
	}
}

func sendsOffline(f *fixture) {
	out := f.greeting()
	f.restart()
	if got := f.send(out); got.Chat != out.Chat || !strings.Contains(got.Text, "hello again") {
		f.Errorf("got %+v", got)
	}
}

func showsTyping(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	err := as[channel.Typist](f).Typing(f.Context(), m.Chat, m.Thread)
	if err != nil || len(f.service.Delivered()) > 0 {
		f.Errorf("got %v and delivered %+v", err, f.service.Delivered())
	}
}

// fail sends a message that meets a failure, and returns it with the error's class.
func (f *fixture) fail(failure Failure) (channel.Outgoing, channel.Error) {
	f.Helper()
	out := f.greeting()
	f.service.Fail(failure)
	_, err := f.adapter.Send(f.Context(), out)
	f.disconnect() // the failure may have ended the connection
	return out, f.checkError(err)
}

func classifiesOutage(f *fixture) {
	out, class := f.fail(Outage)
	if class.Permanent || len(f.service.Delivered()) > 0 {
		f.Errorf("got %+v and delivered %+v", class, f.service.Delivered())
	}
	f.send(out)
}

func classifiesRateLimit(f *fixture) {
	if _, class := f.fail(RateLimit); class.Permanent || class.RetryAfter != Pause || len(f.service.Delivered()) > 0 {
		f.Errorf("got %+v and delivered %+v", class, f.service.Delivered())
	}
}

func classifiesRefusal(f *fixture) {
	if _, class := f.fail(Refusal); !channel.Refused(&class) {
		f.Errorf("got %+v", class)
	}
}

func refusesBadAddress(f *fixture) {
	out := f.greeting()
	out.Chat = chats.Address(f.kind.Name + ":")
	if _, err := f.kind.Parse(out.Chat); err == nil {
		f.Errorf("Parse took %q", out.Chat)
	}
	if _, err := f.adapter.Send(f.Context(), out); !f.checkError(err).Permanent {
		f.Errorf("Send to %q may be tried again: %v", out.Chat, err)
	}
}

func makesOneAttempt(f *fixture) {
	if _, class := f.fail(LostReply); class.Permanent || len(f.service.Delivered()) != 1 {
		f.Errorf("got %+v and delivered %+v", class, f.service.Delivered())
	}
}

func dropsRepeats(f *fixture) {
	out, _ := f.fail(LostReply)
	f.restart()
	f.ready()
	if _, err := f.adapter.Send(f.Context(), out); err != nil || len(f.service.Delivered()) != 1 {
		f.Errorf("got %v and delivered %+v", err, f.service.Delivered())
	}
}

func stopsSending(f *fixture) {
	out := f.greeting()
	f.service.Fail(Stall)
	ctx, cancel := context.WithTimeout(f.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := f.adapter.Send(ctx, out); f.checkError(err).Permanent || !errors.Is(err, context.DeadlineExceeded) {
		f.Errorf("got %v", err)
	}
}

func quotesMessage(f *fixture)  { f.quote(Post{Text: "hello", Group: true}) }
func quotesInThread(f *fixture) { f.quote(Post{Text: "hello", Group: true, InThread: true}) }

func (f *fixture) quote(p Post) {
	m := f.hear(p)
	f.hear(p)
	out := f.answer(m, f.adapter.Render("hello again")[0])
	out.Quotes = channel.Original{ID: m.ID, Sender: m.Sender, Text: m.Text}
	if got := f.send(out); got.Quotes != m.ID || got.Thread != m.Thread || len(got.Pings) > 0 {
		f.Errorf("%+v is no reply to %s in thread %q", got, m.ID, m.Thread)
	}
}
