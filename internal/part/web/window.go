package web

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"chela/internal/channel"
	"chela/internal/state/store"
)

const (
	maxWindows = 8
	// staleAfter is when a stream reads the store again untold. Nobody tells it what other channels store.
	staleAfter = 10 * time.Second
)

// An overview is what the chat shows of all groups.
type overview struct {
	Name   string      `json:"name"` // the assistant's
	Groups []groupNews `json:"groups"`
	Limits limits      `json:"limits"`
}

type groupNews struct {
	Name   string `json:"folder"`
	Model  string `json:"model"`
	Seen   int64  `json:"seen"` // the last part that the owner has read
	Unread int    `json:"unread"`
}

type limits struct {
	Files     int `json:"files"`
	FileBytes int `json:"fileBytes"`
	TextBytes int `json:"textBytes"`
	KeptDays  int `json:"keptDays"`
}

// A window is one conversation on the page.
type window struct {
	group  string
	wanted int64 // the conversation; 0 follows the one that the page writes to

	shown     conversation
	pending   []store.Message  // the first, if there is one
	sent      map[string]entry // the latest entries, as the page has them
	stepsFrom time.Time        // earlier steps are sent, and cannot change
	activity  *activity        // as last sent
}

// activity is the part of a conversation that is not stored.
type activity struct {
	Busy  bool                `json:"busy"`
	Kept  int                 `json:"kept"`  // how many blocks of the draft stay as they were
	Draft []node              `json:"draft"` // those that follow
	Calls map[string]liveCall `json:"calls"`
}

// A feed is the stream of one page. It serves all of the page's windows, since a browser allows few connections.
type feed struct {
	chats    *pageChats
	events   *stream
	windows  []*window
	overview overview // as last sent
	readAt   time.Time
}

// serveChats streams the windows that ?group names, each as GROUP or GROUP:CONVERSATION.
// A stream starts with all that they show, so a reload misses nothing.
func (p *pageChats) serveChats(w http.ResponseWriter, r *http.Request, _ Credential) error {
	f := feed{chats: p}
	for _, name := range r.URL.Query()["group"] {
		group, id, _ := strings.Cut(name, ":")
		f.windows = append(f.windows, &window{group: group, wanted: number(id)})
	}
	if len(f.windows) > maxWindows {
		return badRequest(fmt.Errorf("at most %d chats can be open at once", maxWindows))
	}
	f.events = newStream(w)
	err := p.gate.watch(r, Login, f.events, func(stored bool) (bool, error) { return false, f.update(stored) })
	p.state.Log.Debug("a page stopped following its chats", "cause", err) // it finds out why when it asks again
	return nil
}

func (f *feed) update(stored bool) error {
	stored = stored || time.Since(f.readAt) > staleAfter
	if stored {
		f.readAt = time.Now()
		if err := f.sendOverview(); err != nil {
			return err
		}
	}
	for _, win := range f.windows {
		if stored {
			if err := f.sendEntries(win); errors.Is(err, errNoSuchItem) {
				f.events.send("gone", map[string]string{"group": win.group})
			} else if err != nil {
				return err
			}
		}
		f.sendActivity(win)
	}
	return nil
}

func (f *feed) sendOverview() error {
	now := overview{Name: f.chats.name(), Limits: limits{maxUploads, channel.MaxAttachment, maxBody, store.KeptDays}}
	err := f.chats.state.Store.Read(func(tx *store.Tx) {
		for _, g := range tx.Groups() {
			c := findConversation(tx, g.Name, 0)
			news := groupNews{Name: g.Name, Model: f.chats.board.assistant.Services.Models.Name(g.Model)}
			news.Seen, news.Unread = tx.Unseen(c.lane, c.parts.From)
			now.Groups = append(now.Groups, news)
		}
	})
	if err == nil && !reflect.DeepEqual(now, f.overview) {
		f.events.send("overview", now)
		f.overview = now
	}
	return err
}

// sendEntries sends those of a window's latest entries that are new or have changed.
func (f *feed) sendEntries(win *window) error {
	var c conversation
	var where place
	var period store.Period
	var entries []entry
	err := f.chats.state.Store.Read(func(tx *store.Tx) {
		if _, exists := tx.Group(win.group); !exists {
			tx.Fail(errNoSuchItem)
		}
		c = findConversation(tx, win.group, win.wanted)
		where = placeOf(tx, c.lane)
		period = tx.TalkBefore(c.id, time.Time{}, messagesAtOnce)
		entries = f.chats.storedEntries(tx, c, period)
		win.pending = tx.PendingMessages(c.lane.ID, 0, 1)
	})
	if err != nil {
		return err
	}
	isNew := win.sent == nil || c.id != win.shown.id || c.current != win.shown.current
	if isNew {
		win.sent = nil
		win.stepsFrom = time.Time{}
	}
	win.shown = c
	steps, err := readSteps(f.chats.state.Home, c, store.Period{From: later(period.From, win.stepsFrom)})
	if err != nil {
		return err
	}
	if len(steps) > 0 {
		win.stepsFrom = steps[len(steps)-1].at
	}
	changed := win.unsent(slices.Concat(entries, stepEntries(steps, f.chats.name())))
	if isNew || changed != nil {
		f.events.send("entries", map[string]any{
			"group": win.group, "conversation": c.id, "place": where, "writable": c.onPage && c.current,
			"excerpt": newExcerpt(period, changed),
		})
	}
	return nil
}

// unsent returns the entries that differ from the last ones, and takes them all as sent.
func (win *window) unsent(entries []entry) (changed []entry) {
	before := win.sent
	win.sent = map[string]entry{}
	for _, e := range entries {
		win.sent[e.Key] = e
		if !reflect.DeepEqual(e, before[e.Key]) {
			changed = append(changed, e)
		}
	}
	return changed
}

func (f *feed) sendActivity(win *window) {
	now := &activity{Busy: win.shown.current && len(win.pending) > 0}
	if run := f.chats.board.watchers.activity(win.shown.lane.ID); now.Busy && run.Through >= win.pending[0].ID {
		now.Calls = run.Calls
		now.Draft = blocks(run.Draft)
	}
	if !reflect.DeepEqual(now, win.activity) {
		f.events.send("activity", map[string]any{"group": win.group, "activity": now.since(win.activity)})
		win.activity = now
	}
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
