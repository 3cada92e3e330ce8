package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/assistant/outbox"
	"chela/internal/runner/approval"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// messagesAtOnce is about how many messages an excerpt has.
const messagesAtOnce = 50

// A conversation is one of a group's, on any channel.
type conversation struct {
	id      int64 // 0 for the page's first, until something is said there
	lane    store.Lane
	session string
	current bool         // its lane's next message joins it
	parts   store.Period // in which the outbox's parts for the page belong to it
	onPage  bool
}

// findConversation returns a conversation of a group. The id 0 means the one that the page writes to.
func findConversation(tx *store.Tx, group string, id int64) conversation {
	page := laneOf(tx, group, "")
	c := conversation{id: cmp.Or(id, tx.CurrentConversation(page.ID)), lane: page, current: true}
	if c.id != 0 {
		stored, _ := tx.Conversation(c.id)
		c.lane, _ = tx.Lane(stored.Lane)
		c.session = stored.Session
		c.parts = stored.Period
		c.current = c.id == tx.CurrentConversation(stored.Lane)
	}
	if c.lane.Group != page.Group {
		tx.Fail(errNoSuchItem)
	}
	c.onPage = c.lane.ID == page.ID
	// The outbox may hold what an earlier group of this name was told. There was no earlier main.
	if chat := tx.Chat(page.Chat); page.Group != home.Main && chat.Group != page.Group {
		c.parts.From = time.Now()
	} else if page.Group != home.Main {
		c.parts.From = later(c.parts.From, chat.AttachedAt)
	}
	return c
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// An excerpt is all the entries of a conversation from one time to just before
// another. Times are Unix milliseconds, and an open end is 0.
type excerpt struct {
	From    int64   `json:"from"`
	To      int64   `json:"to"`
	Entries []entry `json:"entries"`
}

func newExcerpt(p store.Period, entries []entry) excerpt {
	shown := append([]entry{}, entries...)
	// Within one millisecond, a question comes before the work on it, and that before the answer.
	slices.SortStableFunc(shown, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.rank(), b.rank()))
	})
	for i, e := range shown {
		if e.markdown != "" {
			shown[i].Body = blocks(e.markdown)
		}
	}
	return excerpt{From: max(0, p.From.UnixMilli()), To: max(0, p.To.UnixMilli()), Entries: shown}
}

// An entry is a message or a step, as the page shows it.
type entry struct {
	Key     string         `json:"key"`
	At      int64          `json:"at"`
	Sender  string         `json:"sender"`
	Person  bool           `json:"person,omitempty"`
	Mine    bool           `json:"mine,omitempty"`
	Text    string         `json:"text,omitempty"` // of a person, shown as it is
	Body    []node         `json:"body,omitempty"` // made of markdown, only when the entry is sent
	Files   []file         `json:"files,omitempty"`
	Calls   []call         `json:"calls,omitempty"`
	Part    int64          `json:"part,omitempty"` // its id in the outbox
	Request bool           `json:"request,omitempty"`
	Choices []chats.Button `json:"choices,omitempty"` // of a request, while it waits
	Fate    store.Fate     `json:"fate,omitempty"`    // why there is no answer

	markdown string
}

func (e entry) rank() int {
	switch {
	case e.Person:
		return 0
	case e.Calls != nil:
		return 1
	default:
		return 2
	}
}

// storedEntries returns what the store has of a period of a conversation.
//
// On the page an answer is shown from the outbox, which also has files, requests and Chela's own
// notes. Once the outbox has dropped it, it is shown from the messages, as in any other chat.
func (p *pageChats) storedEntries(tx *store.Tx, c conversation, period store.Period) (entries []entry) {
	oldestPart, hasParts := tx.FirstSaid(c.lane)
	hasParts = hasParts && c.onPage
	partsFrom := later(oldestPart.CreatedAt, c.parts.From)
	for _, m := range tx.Talk(c.id, period) {
		inOutbox := hasParts && m.Kind == store.FromAssistant && !m.StoredAt.Before(partsFrom)
		if !inOutbox {
			entries = append(entries, p.messageEntry(c.lane, m))
		}
	}
	if !hasParts {
		return entries
	}
	for _, part := range tx.SaidDuring(c.lane, period) {
		if c.parts.Holds(part.CreatedAt) {
			entries = append(entries, p.partEntry(tx, c.lane, part))
		}
	}
	return entries
}

func (p *pageChats) name() string { return p.state.Config.Current().Assistant.Name }

func (p *pageChats) messageEntry(l store.Lane, m store.Message) entry {
	e := entry{Key: fmt.Sprint("m", m.ID), At: m.StoredAt.UnixMilli(), Sender: m.SenderName}
	if m.Kind == store.FromAssistant {
		e.markdown = m.Text
		return e
	}
	e.Person = true
	e.Mine = m.FromOwner && l.Chat.Channel() == Name || l.Chat == "" // a channel can have several owners
	e.Text = m.Text
	e.Files = p.attachments(l, m)
	if !slices.Contains([]store.Fate{store.Waiting, store.Answered, store.NoTrigger, store.Imported}, m.Fate) {
		e.Fate = m.Fate
	}
	return e
}

func (p *pageChats) partEntry(tx *store.Tx, l store.Lane, part store.Part) entry {
	e := entry{
		Key: fmt.Sprint("p", part.ID), At: part.CreatedAt.UnixMilli(), Sender: p.name(), Part: part.ID,
		markdown: part.Chunk.Markup, Files: filesOf("/page", l, part),
	}
	var code string
	code, e.Request = strings.CutPrefix(part.Subject, outbox.RequestSubject)
	if !e.Request {
		return e
	}
	if a, waits := tx.Approval(code); waits {
		e.Choices = approval.Buttons(a, p.state.Config.Language())
	}
	return e
}
