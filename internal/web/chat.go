package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/assistant"
	"chela/internal/channel"
	"chela/internal/home"
	"chela/internal/store"
)

const (
	maxEntries = 100
	maxWindows = 8
	maxUploads = 10
)

// An entry is one message of a chat, as the page shows it.
type entry struct {
	Key      string     `json:"key"`
	At       time.Time  `json:"at"`
	Sender   string     `json:"sender"`
	Mine     bool       `json:"mine,omitempty"`
	Body     []node     `json:"body"`
	Files    []file     `json:"files,omitempty"`
	Subject  string     `json:"subject,omitempty"`
	Approval string     `json:"approval,omitempty"` // the code, while it works
	Fate     store.Fate `json:"fate,omitempty"`     // why there is no answer
}

type file struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

// A window is one chat on the page.
type window struct {
	folder   string
	lane     store.Lane
	pending  []store.Message // the first, if there is one
	entries  []entry         // as last sent
	activity *activity       // likewise
}

// activity is the part of a chat that is not stored.
type activity struct {
	Busy    bool             `json:"busy"`
	Subject string           `json:"subject"`
	Draft   []node           `json:"draft"`
	Steps   []assistant.Step `json:"steps"`
}

// serveChats streams the state of all of a page's windows, since a browser
// allows few connections. Each event is whole, so a reload misses nothing.
func (s *server) serveChats(w http.ResponseWriter, r *http.Request, _ Credential) error {
	var windows []*window
	for _, folder := range r.URL.Query()["group"] {
		windows = append(windows, &window{folder: folder})
	}
	if len(windows) > maxWindows {
		return badRequest(fmt.Errorf("at most %d chats can be open at once", maxWindows))
	}
	events := newStream(w)
	err := s.watch(r, Login, events, func(stored bool) (bool, error) {
		for _, win := range windows {
			if err := s.update(events, win, stored); err != nil {
				return true, err
			}
		}
		return false, nil
	})
	s.Log.Debug("a page stopped following its chats", "cause", err) // it finds out why when it asks again
	return nil
}

func (s *server) update(events *stream, win *window, stored bool) error {
	if stored {
		entries, err := s.readChat(win)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(entries, win.entries) {
			win.entries = entries
			events.send("entries", map[string]any{"group": win.folder, "entries": entries})
		}
	}
	run := s.Activity(win.lane.ID)
	now := &activity{Busy: len(win.pending) > 0}
	if !now.Busy {
		now.Subject, now.Steps = run.Subject, run.Steps
	} else if run.Through >= win.pending[0].ID {
		now.Steps, now.Draft = run.Steps, nodes(run.Draft)
	}
	if !reflect.DeepEqual(now, win.activity) {
		win.activity = now
		events.send("activity", map[string]any{"group": win.folder, "activity": now})
	}
	return nil
}

func (s *server) readChat(win *window) ([]entry, error) {
	var heard []store.Message
	var said []store.Part
	var since time.Time
	waiting := map[string]string{} // codes, by the subject that asks for them
	err := s.Store.Read(func(tx *store.Tx) {
		win.lane = assistant.WebLane(tx, win.folder, "")
		win.pending, since = tx.PendingMessages(win.lane.ID, 0, 1), tx.Chat(win.lane.Chat).AttachedAt
		heard, said = tx.HeardIn(win.lane.ID, maxEntries), tx.SaidIn(win.lane, "", maxEntries)
		for _, part := range said {
			if code, asks := strings.CutPrefix(part.Subject, "approval:"); asks {
				a, _ := tx.Approval(code)
				waiting[part.Subject] = a.Code
			}
		}
	})
	entries := []entry{}
	for _, m := range heard {
		e := entry{Key: fmt.Sprint("m", m.ID), At: m.StoredAt, Sender: m.SenderName, Mine: m.FromOwner, Body: []node{{Text: m.Text}}}
		if m.Fate != store.Waiting && m.Fate != store.Answered {
			e.Fate = m.Fate
		}
		for _, attachment := range m.Files {
			e.Files = append(e.Files, file{Name: attachment.Name})
		}
		entries = append(entries, e)
	}
	name := s.Config.Current().Assistant.Name
	for _, part := range said {
		entries = append(entries, entry{
			Key: fmt.Sprint("p", part.ID), At: part.CreatedAt, Sender: name, Body: nodes(part.Chunk.Markup),
			Files: filesOf("/page", win.lane, part), Subject: part.Subject, Approval: waiting[part.Subject],
		})
	}
	if win.lane.Folder == home.Main {
		since = time.Time{} // there was no earlier main, and alerts may come before the first message
	}
	// Older ones are an earlier group's of this name, or have lost their answers.
	since = slices.MaxFunc([]time.Time{since, time.Now().AddDate(0, 0, -30)}, time.Time.Compare)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.At.Before(since) })
	slices.SortStableFunc(entries, func(a, b entry) int { return a.At.Compare(b.At) })
	return entries[max(0, len(entries)-maxEntries):], err
}

// servePost takes a form of a text and files.
func (s *server) servePost(w http.ResponseWriter, r *http.Request, c Credential) error {
	r.Body = http.MaxBytesReader(w, r.Body, channel.MaxAttachment+2*maxBody)
	m, err := s.readForm(w, r)
	if err != nil {
		return badRequest(err)
	}
	id, err := s.storeOnce(r, c, func(tx *store.Tx, source string) {
		s.Post(tx, assistant.WebLane(tx, r.PathValue("group"), ""), source, m)
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
}

func (s *server) readForm(w http.ResponseWriter, r *http.Request) (store.Message, error) {
	m := store.Message{SenderName: "the owner", FromOwner: true}
	form, err := r.MultipartReader()
	if err != nil {
		return m, err
	}
	for {
		part, err := form.NextPart()
		switch {
		case errors.Is(err, io.EOF) && m.Text == "" && m.Files == nil:
			return m, errors.New("there is nothing to send")
		case errors.Is(err, io.EOF):
			return m, nil
		case err != nil:
		case part.FileName() == "":
			var text []byte
			text, err = io.ReadAll(http.MaxBytesReader(w, part, maxBody))
			m.Text = strings.TrimSpace(strings.ReplaceAll(string(home.Decode(text)), "\r\n", "\n"))
		case len(m.Files) == maxUploads:
			err = fmt.Errorf("send at most %d files at once", maxUploads)
		default:
			var kept channel.Attachment
			kept, err = s.Keep(part.FileName(), part)
			m.Files = append(m.Files, kept)
		}
		if err != nil {
			return m, err
		}
	}
}

func filesOf(door string, lane store.Lane, part store.Part) []file {
	if part.File.Name == "" {
		return nil
	}
	return []file{{part.File.Name, fmt.Sprint(door, "/groups/", lane.Folder, "/files/", part.ID)}}
}

// serveFile serves what the model sent so that it cannot run as the page: as
// a download, in a sandbox, and with no type but a plain picture's.
func (s *server) serveFile(w http.ResponseWriter, r *http.Request, c Credential) error {
	id, _ := strconv.ParseInt(r.PathValue("part"), 10, 64) // no part has the id 0
	f, err := store.Get(s.Store, func(tx *store.Tx) channel.File {
		f, ok := tx.FileSentIn(assistant.WebLane(tx, r.PathValue("group"), c.thread()), id)
		if !ok {
			tx.Fail(errNoSuchItem)
		}
		return f
	})
	if err != nil {
		return err
	}
	kind := http.DetectContentType(f.Data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		kind = "application/octet-stream"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	w.Header().Set("Content-Disposition", cmp.Or(mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(f.Name)}), "attachment"))
	_, _ = w.Write(f.Data) // there is nobody left to tell
	return nil
}
