// Package explain reports what became of messages and tasks, and what they
// cost. People and the model get the same facts, as JSON or as lines of
// Markdown in which everything that someone else wrote stays text.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/assistant/hub"
	"chela/internal/base/clip"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// lateAfter is the delay in hearing of a message that means something was down.
const lateAfter = time.Minute

// A Reporter gathers the facts.
type Reporter struct {
	Home   home.Home
	Config config.Source
	Store  *store.Store
	Hub    *hub.Hub

	scope string
	limit int
}

// About returns the reporter for a group, or if scope is empty for all, with so many rows in each list.
func (r Reporter) About(scope string, rows int) Reporter {
	r.scope = scope
	r.limit = rows
	return r
}

// Rows returns how many rows each list has.
func (r Reporter) Rows() int { return r.limit }

// Why is everything that can explain a silence.
type Why struct {
	Health   Health   `json:"health"`
	Messages Messages `json:"messages"`
	Runs     Runs     `json:"task_runs"`
}

// Why gathers the recent past.
func (r Reporter) Why(tx *store.Tx) Why {
	runs := r.Runs(tx, "")
	for i := range runs {
		if runs[i].State == store.RunDone {
			runs[i].Result = "" // it explains nothing, and a silent task's is not for a chat
		}
	}
	return Why{r.Health(tx), r.Messages(tx), runs}
}

func (w Why) String() string { return w.In(phrase.English) }

// In returns the report in a language.
func (w Why) In(l phrase.Language) string {
	return l.Say("why.report", w.Health.in(l), w.Messages.in(l), w.Runs.in(l))
}

func (r Reporter) local(t time.Time) time.Time { return t.In(r.Config.Current().Zone) }

const minute = "2006-01-02 15:04"

// list returns a Markdown list with a line for each row.
func list[T any](rows []T, l phrase.Language, line func(T) string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = "- " + line(row)
	}
	return cmp.Or(strings.Join(lines, "\n"), l.Say("why.none"))
}

// clauses joins the parts that are not empty.
func clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}

// quoted shows someone else's words, if there are any.
func quoted(s string, limit int) string {
	if s == "" {
		return ""
	}
	return clip.Code(s, limit)
}

// Health is whether Chela and its channels are up, and when they were not.
type Health struct {
	Serving  bool          `json:"serving"`
	Channels []hub.Health  `json:"channels"`
	Events   []store.Event `json:"events"`
}

// Health reports on the channels that are set up; for a group, on its own.
func (r Reporter) Health(tx *store.Tx) Health {
	own := tx.Chats(r.scope)
	concerns := func(name string) bool {
		isOnChannel := func(c store.Chat) bool { return c.Address.Channel() == name }
		return r.scope == "" || name == "chela" || slices.ContainsFunc(own, isOnChannel)
	}
	h := Health{Serving: r.Home.Serving()}
	h.Channels = slices.DeleteFunc(r.Hub.Health(tx), func(c hub.Health) bool {
		return c.State == "not set up" || !concerns(c.Name)
	})
	for _, e := range tx.Events("", max(r.limit/2, 4)) {
		e.At = r.local(e.At)
		if concerns(e.Subject) {
			h.Events = append(h.Events, e)
		}
	}
	return h
}

func (h Health) String() string { return h.in(phrase.English) }

func (h Health) in(l phrase.Language) string {
	lines := []string{l.Say("why.serving")}
	if !h.Serving {
		lines[0] = l.Say("why.not_serving")
	}
	for _, c := range h.Channels {
		lines = append(lines, clauses(l.Say("why.channel", c.Name, inWords(c.State, l)), quoted(c.Detail, 300)))
	}
	for _, e := range h.Events {
		lines = append(lines, e.At.Format(minute)+" "+e.Subject+": "+quoted(e.Text, 300))
	}
	return list(lines, l, func(line string) string { return line })
}

// A Message is what became of one message.
type Message struct {
	At         time.Time     `json:"at"`
	Chat       chats.Address `json:"chat"`
	ChatName   string        `json:"chat_name"`
	Sender     chats.Person  `json:"sender,omitempty"`
	SenderName string        `json:"sender_name,omitempty"`
	Text       string        `json:"text,omitempty"`
	Fate       store.Fate    `json:"fate"`
	Detail     string        `json:"detail,omitempty"`
	Delay      string        `json:"delay,omitempty"`
	Delivery   string        `json:"delivery,omitempty"`
}

// Messages are listed the newest first.
type Messages []Message

// Messages reports the fate of the latest messages.
func (r Reporter) Messages(tx *store.Tx) Messages {
	all := Messages{}
	for _, m := range tx.RecentMessages(r.scope, r.limit) {
		lane, _ := tx.Lane(m.Lane)
		fate := Message{
			At: r.local(m.SentAt), Chat: lane.Chat, ChatName: tx.Chat(lane.Chat).Name,
			Sender: m.Sender, SenderName: m.SenderName,
			Text: clip.Line(m.Text, 50), Fate: m.Fate, Detail: m.Detail, Delivery: delivery(tx, m.Reply),
		}
		if delay := m.StoredAt.Sub(m.SentAt); delay > lateAfter {
			fate.Delay = fmt.Sprintf("heard %v late, as Chela or the channel was down", delay.Round(time.Minute))
		}
		all = append(all, fate)
	}
	for _, chat := range r.ignored(tx, r.limit) {
		if !chat.IgnoredAt.IsZero() {
			all = append(all, Message{
				At: r.local(chat.IgnoredAt), Chat: chat.Address, ChatName: chat.Name, Fate: store.NotAttached,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b Message) int { return b.At.Compare(a.At) })
	return all
}

func (r Reporter) ignored(tx *store.Tx, limit int) []store.Chat {
	if r.scope != "" {
		return nil
	}
	return tx.IgnoredChats(limit)
}

func (all Messages) String() string { return all.in(phrase.English) }

func (all Messages) in(l phrase.Language) string {
	return list(all, l, func(m Message) string {
		who := named(m.ChatName, string(m.Chat))
		if m.Sender != "" && string(m.Sender) != string(m.Chat) {
			who += ", " + named(m.SenderName, string(m.Sender))
		}
		head := strings.TrimSpace(m.At.Format(minute) + " " + who + " " + quoted(m.Text, 60))
		return head + ": " + clauses(inWords(m.Fate, l), quoted(m.Detail, 300), m.Delay, inWords(m.Delivery, l))
	})
}

func named(name, id string) string {
	return clip.Code(strings.TrimSpace(clip.Line(name, 40)+" "+id), 300)
}

func delivery(tx *store.Tx, subject string) string {
	switch d := tx.Delivery(subject); {
	case d.Failed > 0:
		return "undeliverable: " + quoted(d.Problem, 300)
	case d.Queued > 0:
		return clauses("waiting to be sent", quoted(d.Problem, 300))
	case d.Sent > 0:
		return "delivered"
	}
	return ""
}

// A Run is an occurrence of a task, with how it was delivered.
type Run struct {
	store.TaskRun
	DurationMS int64  `json:"duration_ms"`
	Delivery   string `json:"delivery,omitempty"`
}

// Runs are listed the newest first.
type Runs []Run

// Runs reports the latest occurrences of a task, or of all.
func (r Reporter) Runs(tx *store.Tx, task string) Runs {
	all := Runs{}
	for _, occurrence := range tx.RecentTaskRuns(r.scope, task, r.limit) {
		run := Run{TaskRun: occurrence, Delivery: delivery(tx, occurrence.Reply)}
		run.Due = r.local(run.Due)
		if !run.StartedAt.IsZero() && !run.EndedAt.IsZero() {
			run.DurationMS = run.EndedAt.Sub(run.StartedAt).Milliseconds()
		}
		all = append(all, run)
	}
	return all
}

func (all Runs) String() string { return all.in(phrase.English) }

func (all Runs) in(l phrase.Language) string {
	return list(all, l, func(r Run) string {
		state := l.Say("why.run", r.Due.Format(minute), r.Task, inWords(r.State, l))
		if r.DurationMS > 0 {
			state += l.Say("why.duration", time.Duration(r.DurationMS)*time.Millisecond)
		}
		return clauses(state, quoted(r.Result, 200), inWords(r.Delivery, l))
	})
}

// Chats are the attached ones, and then the others that Chela has heard of.
type Chats []store.Chat

// Chats reports the chats that are known.
func (r Reporter) Chats(tx *store.Tx) (all Chats) {
	for _, g := range tx.Groups() {
		if r.scope == "" || r.scope == g.Name {
			all = append(all, tx.Chats(g.Name)...)
		}
	}
	return append(all, r.ignored(tx, 200)...)
}

func (all Chats) String() string {
	return list(all, phrase.English, func(c store.Chat) string {
		if c.Group == "" {
			return named(c.Name, string(c.Address)) + ": not attached"
		}
		return named(c.Name, string(c.Address)) + ": in " + c.Group + "; " + Rules(c)
	})
}

// Rules says who is heard in an attached chat, and when.
func Rules(c store.Chat) string {
	trigger := cmp.Or(quoted(c.Trigger, 100), "its name")
	senders := ""
	if c.Group == home.Main {
		senders = "hears only owners"
	} else if len(c.Senders) > 0 {
		senders = "hears only " + quoted(strings.Trim(fmt.Sprint(c.Senders), "[]"), 1000)
	}
	if c.Group == home.Main || c.Private || c.NoTrigger {
		trigger = "every message"
	}
	return clauses("wakes at "+trigger, senders)
}
