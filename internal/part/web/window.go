package web

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"chela/internal/assistant/outbox"
	"chela/internal/runner/approval"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const (
	maxEntries = 100
	maxWindows = 8
)

// An entry is one message of a chat, as the page shows it.
type entry struct {
	Key     string         `json:"key"`
	At      time.Time      `json:"at"`
	Sender  string         `json:"sender"`
	Mine    bool           `json:"mine,omitempty"`
	Body    []node         `json:"body,omitempty"` // only the first time that a stream has the entry
	Files   []file         `json:"files,omitempty"`
	Subject string         `json:"subject,omitempty"`
	Choices []chats.Button `json:"choices,omitempty"` // of a request, while it waits
	Fate    store.Fate     `json:"fate,omitempty"`    // why there is no answer

	text       string
	isMarkdown bool
}

// A window is one chat on the page.
type window struct {
	group    string
	lane     store.Lane
	pending  []store.Message // the first, if there is one
	entries  []entry         // as last sent
	activity *activity       // likewise
}

// activity is the part of a chat that is not stored.
type activity struct {
	Busy    bool   `json:"busy"`
	Subject string `json:"subject"`
	Kept    int    `json:"kept"`  // how many nodes of the draft stay as they were
	Draft   []node `json:"draft"` // those that follow
	Steps   []step `json:"steps"`
}

// serveChats streams the state of all of a page's windows, since a browser
// allows few connections. A stream starts with all of it, so a reload misses nothing.
func (p *pageChats) serveChats(w http.ResponseWriter, r *http.Request, _ Credential) error {
	var windows []*window
	for _, group := range r.URL.Query()["group"] {
		windows = append(windows, &window{group: group})
	}
	if len(windows) > maxWindows {
		return badRequest(fmt.Errorf("at most %d chats can be open at once", maxWindows))
	}
	events := newStream(w)
	err := p.gate.watch(r, Login, events, func(stored bool) (bool, error) {
		for _, win := range windows {
			if err := p.update(events, win, stored); err != nil {
				return true, err
			}
		}
		return false, nil
	})
	p.state.Log.Debug("a page stopped following its chats", "cause", err) // it finds out why when it asks again
	return nil
}

func (p *pageChats) update(events *stream, win *window, stored bool) error {
	if stored {
		entries, err := p.readChat(win)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(entries, win.entries) {
			events.send("entries", map[string]any{"group": win.group, "entries": withNewBodies(entries, win.entries)})
			win.entries = entries
		}
	}
	run := p.board.watchers.activity(win.lane.ID)
	now := &activity{Busy: len(win.pending) > 0}
	if !now.Busy {
		now.Subject = run.Subject
		now.Steps = run.Steps
	} else if run.Through >= win.pending[0].ID {
		now.Steps = run.Steps
		now.Draft = nodes(run.Draft)
	}
	if !reflect.DeepEqual(now, win.activity) {
		events.send("activity", map[string]any{"group": win.group, "activity": now.since(win.activity)})
		win.activity = now
	}
	return nil
}

// withNewBodies returns the entries with a body for each that has not been sent.
func withNewBodies(entries, sent []entry) []entry {
	entries = slices.Clone(entries)
	for i, e := range entries {
		switch {
		case slices.ContainsFunc(sent, func(old entry) bool { return old.Key == e.Key }):
		case e.isMarkdown:
			entries[i].Body = nodes(e.text)
		default:
			entries[i].Body = []node{{Text: e.text}}
		}
	}
	return entries
}

// since returns the activity without the start of the draft that sent has too. sent may be nil.
func (a activity) since(sent *activity) activity {
	if sent == nil {
		return a
	}
	for a.Kept < min(len(a.Draft), len(sent.Draft)) && reflect.DeepEqual(a.Draft[a.Kept], sent.Draft[a.Kept]) {
		a.Kept++
	}
	a.Draft = a.Draft[a.Kept:]
	return a
}

func (p *pageChats) readChat(win *window) ([]entry, error) {
	var heard []store.Message
	var said []store.Part
	var since time.Time
	choices := map[string][]chats.Button{} // by the subject of a request that waits
	err := p.state.Store.Read(func(tx *store.Tx) {
		win.lane = laneOf(tx, win.group, "")
		win.pending = tx.PendingMessages(win.lane.ID, 0, 1)
		since = tx.Chat(win.lane.Chat).AttachedAt
		heard = tx.HeardIn(win.lane.ID, maxEntries)
		said = tx.SaidIn(win.lane, "", maxEntries)
		for _, part := range said {
			code, asks := strings.CutPrefix(part.Subject, outbox.RequestSubject)
			if !asks {
				continue
			}
			if a, waits := tx.Approval(code); waits {
				choices[part.Subject] = approval.Buttons(a, p.state.Config.Language())
			}
		}
	})
	entries := []entry{}
	for _, m := range heard {
		entries = append(entries, heardEntry(m))
	}
	name := p.state.Config.Current().Assistant.Name
	for _, part := range said {
		entries = append(entries, entry{
			Key: fmt.Sprint("p", part.ID), At: part.CreatedAt, Sender: name, text: part.Chunk.Markup, isMarkdown: true,
			Files: filesOf("/page", win.lane, part), Subject: part.Subject, Choices: choices[part.Subject],
		})
	}
	if win.lane.Group == home.Main {
		since = time.Time{} // there was no earlier main, and alerts may come before the first message
	}
	// Older ones are an earlier group's of this name, or have lost their answers.
	since = slices.MaxFunc([]time.Time{since, time.Now().AddDate(0, 0, -30)}, time.Time.Compare)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.At.Before(since) })
	slices.SortStableFunc(entries, func(a, b entry) int { return a.At.Compare(b.At) })
	return entries[max(0, len(entries)-maxEntries):], err
}

// heardEntry returns the entry of a message to the assistant.
func heardEntry(m store.Message) entry {
	e := entry{Key: fmt.Sprint("m", m.ID), At: m.StoredAt, Sender: m.SenderName, Mine: m.FromOwner, text: m.Text}
	if m.Fate != store.Waiting && m.Fate != store.Answered {
		e.Fate = m.Fate
	}
	for _, attachment := range m.Files {
		e.Files = append(e.Files, file{Name: attachment.Name})
	}
	return e
}
