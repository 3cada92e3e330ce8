package web

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"

	"chela/internal/assistant/media"
	"chela/internal/channel"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

type file struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

// filesOf returns the file that a part carries, if it does.
func filesOf(prefix string, lane store.Lane, part store.Part) []file {
	if part.File.Name == "" {
		return nil
	}
	return []file{{part.File.Name, fmt.Sprint(prefix, "/groups/", lane.Group, "/files/", part.ID)}}
}

// attachments returns the files of a person's message. One has an address while the group's inbox has it.
func (p *pageChats) attachments(l store.Lane, m store.Message) (files []file) {
	for i, attachment := range m.Files {
		f := file{Name: attachment.Name}
		if !p.state.Home.Group(l.Group).Lacks(inboxPath(m, i)) {
			f.URL = fmt.Sprint("/page/groups/", l.Group, "/attachments/", m.ID, "/", i)
		}
		files = append(files, f)
	}
	return files
}

func inboxPath(m store.Message, i int) string {
	return media.File{Name: m.Files[i].Name, Tag: media.Tag(m.Key, i)}.Path()
}

// serveAttachment serves a file that a person sent, as it now is in the group's inbox.
func (p *pageChats) serveAttachment(w http.ResponseWriter, r *http.Request, _ Credential) error {
	var m store.Message
	var l store.Lane
	err := p.state.Store.Read(func(tx *store.Tx) {
		m, _ = tx.Message(number(r.PathValue("message")))
		l, _ = tx.Lane(m.Lane)
	})
	if err != nil {
		return err
	}
	i := int(number(r.PathValue("index")))
	if l.Group != r.PathValue("group") || i >= len(m.Files) {
		return errNoSuchItem
	}
	data, more, err := p.state.Home.Group(l.Group).Read(inboxPath(m, i), channel.MaxAttachment)
	if err != nil || more {
		return errNoSuchItem
	}
	download(w, *chats.NewFile(m.Files[i].Name, data))
	return nil
}

// serveFile serves a file that the model sent.
func (p *pageChats) serveFile(w http.ResponseWriter, r *http.Request, c Credential) error {
	f, err := store.Get(p.state.Store, func(tx *store.Tx) chats.File {
		f, ok := tx.FileSentIn(laneOf(tx, r.PathValue("group"), c.thread()), number(r.PathValue("part")))
		if !ok {
			tx.Fail(errNoSuchItem)
		}
		return f
	})
	if err != nil {
		return err
	}
	download(w, f)
	return nil
}

// download serves a file so that it cannot run as the page: as a download, in a
// sandbox, and with no type but a plain picture's.
func download(w http.ResponseWriter, f chats.File) {
	kind := f.MediaType()
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		kind = "application/octet-stream"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(f.Name)})
	w.Header().Set("Content-Disposition", cmp.Or(disposition, "attachment"))
	w.Header().Set("Content-Length", fmt.Sprint(f.Size()))
	_, _ = io.Copy(w, f.Open()) // there is nobody left to tell
}
