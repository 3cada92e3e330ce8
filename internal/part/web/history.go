package web

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/runner/recall"
	"chela/internal/state/store"
)

const (
	rowsAtOnce   = 40
	maxRowBytes  = 160
	maxLeadBytes = 40 // of a row, before the word that was searched for
)

// A place is where a conversation was held. The terminal has no channel.
type place struct {
	Channel string `json:"channel"`
	Chat    string `json:"chat"`
	Thread  bool   `json:"thread"`
}

func placeOf(tx *store.Tx, l store.Lane) place {
	return place{Channel: l.Chat.Channel(), Chat: tx.Chat(l.Chat).Name, Thread: l.Thread != ""}
}

// A row is a conversation in the list of them, or a message that a search has found.
type row struct {
	Conversation int64  `json:"conversation"`
	Place        place  `json:"place"`
	Text         string `json:"text"`
	At           int64  `json:"at"`
}

// number reads a whole number of a request. Anything else counts as 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return max(0, n)
}

// instant reads Unix milliseconds. 0 is the zero time.
func instant(text string) time.Time {
	if number(text) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(number(text))
}

// serveConversations lists a group's conversations, or with ?search the messages that have some words.
func (p *pageChats) serveConversations(w http.ResponseWriter, r *http.Request, _ Credential) error {
	words := strings.TrimSpace(r.FormValue("search"))
	skip := int(min(number(r.FormValue("skip")), math.MaxInt32))
	if words != "" {
		if err := recall.IndexMessages(r.Context(), p.state.Store); err != nil {
			return err
		}
	}
	rows, err := store.Get(p.state.Store, func(tx *store.Tx) []row {
		group := tx.MustGroup(r.PathValue("group"))
		if words == "" {
			return listConversations(tx, group, skip)
		}
		return searchMessages(tx, group, words, skip)
	})
	if err != nil {
		return err
	}
	more := len(rows) == rowsAtOnce
	return writeJSON(w, http.StatusOK, map[string]any{"rows": append([]row{}, rows...), "more": more})
}

func listConversations(tx *store.Tx, group store.Group, skip int) (rows []row) {
	for _, o := range tx.Openings(group.Name, skip, rowsAtOnce) {
		lane, _ := tx.Lane(o.Lane)
		title := clip.Line(o.Text, maxRowBytes)
		rows = append(rows, row{o.Conversation, placeOf(tx, lane), title, o.LastAt.UnixMilli()})
	}
	return rows
}

func searchMessages(tx *store.Tx, group store.Group, words string, skip int) (rows []row) {
	keys := recall.Keys(group.ID, words)
	if keys == nil {
		return nil
	}
	for _, id := range tx.MatchMessages(keys, store.IDRange{First: 1, Last: math.MaxInt64}, -1) {
		if len(rows) == skip+rowsAtOnce {
			break
		}
		m, _ := tx.Message(id)
		if m.Conversation == 0 {
			continue
		}
		lane, _ := tx.Lane(m.Lane)
		rows = append(rows, row{m.Conversation, placeOf(tx, lane), around(m.Text, words), m.StoredAt.UnixMilli()})
	}
	return rows[min(skip, len(rows)):]
}

// around returns a line of a text that shows the first of some words, if the text has it letter for letter.
func around(text, words string) string {
	word := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(strings.Fields(words)[0], "")))
	if found := word.FindStringIndex(text); found != nil && found[0] > maxLeadBytes {
		text = "…" + clip.Tail(text[:found[0]], maxLeadBytes) + text[found[0]:]
	}
	return clip.Line(text, maxRowBytes)
}

// serveExcerpt serves the part of a conversation that ends at ?to, or starts at ?from.
func (p *pageChats) serveExcerpt(w http.ResponseWriter, r *http.Request, _ Credential) error {
	var c conversation
	var period store.Period
	var entries []entry
	err := p.state.Store.Read(func(tx *store.Tx) {
		c = findConversation(tx, r.PathValue("group"), number(r.PathValue("id")))
		if from := instant(r.FormValue("from")); from.IsZero() {
			period = tx.TalkBefore(c.id, instant(r.FormValue("to")), messagesAtOnce)
		} else {
			period = tx.TalkFrom(c.id, from, messagesAtOnce)
		}
		entries = p.storedEntries(tx, c, period)
	})
	if err != nil {
		return err
	}
	steps, err := readSteps(p.state.Home, c, period)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, newExcerpt(period, slices.Concat(entries, stepEntries(steps, p.name()))))
}

// serveCall serves the whole of a tool call. ?at is the time of its step, by which it is found quickly.
func (p *pageChats) serveCall(w http.ResponseWriter, r *http.Request, _ Credential) error {
	c, err := store.Get(p.state.Store, func(tx *store.Tx) conversation {
		return findConversation(tx, r.PathValue("group"), number(r.PathValue("id")))
	})
	if err != nil {
		return err
	}
	at := instant(r.FormValue("at"))
	steps, err := readSteps(p.state.Home, c, store.Period{From: at, To: at.Add(time.Millisecond)})
	if err != nil {
		return err
	}
	for _, s := range steps {
		for _, call := range s.reply.Calls() {
			if call.ID == r.FormValue("call") {
				return writeJSON(w, http.StatusOK, s.whole(call))
			}
		}
	}
	return errNoSuchItem
}

// serveSeen records that the owner has read a group's chat up to a part.
func (p *pageChats) serveSeen(w http.ResponseWriter, r *http.Request, _ Credential) error {
	var in struct {
		Part int64 `json:"part"`
	}
	if err := readJSON(w, r, &in); err != nil {
		return err
	}
	err := p.state.Store.WriteUnsynced(func(tx *store.Tx) {
		tx.MarkSeen(r.PathValue("group"), in.Part)
		tx.After(p.board.watchers.announce)
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct{}{})
}
