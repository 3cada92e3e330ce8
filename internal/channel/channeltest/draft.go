package channeltest

import (
	"fmt"
	"strings"

	"chela/internal/channel"
)

// revision addresses Markdown to where m was written, in the place of a draft.
func (f *fixture) revision(m channel.Message, draft, markdown string) channel.Outgoing {
	out := f.answer(m, f.adapter.Render(markdown)[0])
	out.Replaces = draft
	return out
}

// draft shows Markdown in the place of an earlier draft, if any, and returns the id.
func (f *fixture) draft(m channel.Message, earlier, markdown string) string {
	f.Helper()
	id, err := as[channel.Drafter](f).Draft(f.Context(), f.revision(m, earlier, markdown))
	if id == "" || err != nil {
		f.Fatalf("Draft returned %q, %v", id, err)
	}
	return id
}

// finish sends out, which says "done", and requires it to be all that the person sees.
func (f *fixture) finish(out channel.Outgoing) Delivery {
	f.Helper()
	f.ready()
	id, err := f.adapter.Send(f.Context(), out)
	seen := f.service.Delivered()
	if id == "" || err != nil || len(seen) != 1 || !strings.Contains(seen[0].Text, "done") ||
		strings.Contains(seen[0].Text, "so far") {
		f.Fatalf("Send returned %q, %v, and the person sees %+v", id, err, seen)
	}
	return seen[0]
}

func (f *fixture) retract(m channel.Message, draft string) {
	f.Helper()
	if err := as[channel.Drafter](f).Retract(f.Context(), m.Chat, m.Thread, draft); err != nil {
		f.Fatal(err)
	}
}

func replacesDraft(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	id := f.draft(m, f.draft(m, "", "so far"), "so far, **so good**")
	if seen := f.service.Delivered(); len(seen) != 1 || !strings.Contains(seen[0].Text, "so good") {
		f.Errorf("the person sees %+v", seen)
	}
	f.finish(f.revision(m, id, "**done**"))
	if next := f.hear(Post{Text: "next"}); next.Text != "next" {
		f.Errorf("the adapter reported its own edit: %+v", next)
	}
}

// Where a service limits edits, one must be left for the final text.
func replacesWornDraft(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	var id string
	for i := range 30 {
		id = f.draft(m, id, fmt.Sprint("so far ", i))
	}
	f.finish(f.revision(m, id, "done"))
}

func keepsEqualDraft(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	f.finish(f.revision(m, f.draft(m, "", "**done**"), "**done**"))
}

func replacesDraftLater(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	out := f.revision(m, f.draft(m, "", "so far"), "done")
	f.service.Fail(Outage)
	if _, err := f.adapter.Send(f.Context(), out); f.checkError(err).Permanent {
		f.Errorf("Send gave up for good: %v", err)
	}
	f.restart()
	f.finish(out)
}

func draftsInThread(f *fixture) {
	m := f.hear(Post{Text: "hello", InThread: true})
	if got := f.finish(f.revision(m, f.draft(m, "", "so far"), "done")); got.Chat != m.Chat || got.Thread != m.Thread {
		f.Errorf("%+v is not in thread %q of %s", got, m.Thread, m.Chat)
	}
}

func draftPingsNobody(f *fixture) {
	m := f.hear(Post{Text: "hello", Group: true})
	var id string
	for _, markdown := range []string{pings, pings + "\n\nand more"} {
		id = f.draft(m, id, markdown)
		if seen := f.service.Delivered(); len(seen) != 1 || len(seen[0].Pings) > 0 {
			f.Errorf("the person sees %+v", seen)
		}
	}
}

func retractsDraft(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	f.retract(m, f.draft(m, f.draft(m, "", "so far"), "so far, so good"))
	if seen := f.service.Delivered(); len(seen) > 0 {
		f.Errorf("the person sees %+v", seen)
	}
}

func outlivesDraft(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	id := f.draft(m, "", "so far")
	f.retract(m, id)
	f.finish(f.revision(m, id, "done"))
}

func draftsSilently(f *fixture) {
	m := f.hear(Post{Text: "hello"})
	out := f.revision(m, "", "so far")
	out.Silent = true
	if _, err := as[channel.Drafter](f).Draft(f.Context(), out); err != nil {
		f.Fatal(err)
	}
	if f.send(f.revision(m, "", "done")).Silent || f.service.Delivered()[0].Silent != f.kind.Discreet {
		f.Errorf("the person sees %+v", f.service.Delivered())
	}
}
