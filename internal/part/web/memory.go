package web

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"chela/internal/base/textfile"
	"chela/internal/runner/memory"
	"chela/internal/state"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

var errFileChanged = refusal{http.StatusConflict, "the file has changed since it was opened, so nothing was written"}

// memoryControl lets the owner read and write the files that chela memory keeps the history of.
type memoryControl struct{ state *state.State }

func (c memoryControl) actions() map[string]action {
	return map[string]action{
		"GET /page/groups/{group}/memory":       c.list,
		"GET /page/groups/{group}/memory/file":  c.open,
		"PUT /page/groups/{group}/memory/file":  withInput(c.save),
		"POST /page/groups/{group}/memory/undo": withInput(c.undo),
		"GET /page/versions/{id}":               reading(c.state.Store, version),
	}
}

// historyOf returns the history of the request's group, with every change so far in it.
func (c memoryControl) historyOf(r *http.Request) (memory.History, error) {
	h := memory.History{Store: c.state.Store, Home: c.state.Home, Group: r.PathValue("group")}
	if h.Group != home.Global {
		g, err := c.state.Store.Group(h.Group)
		if err != nil {
			return h, err
		}
		h.Group = g.Name
	}
	return h, h.Record()
}

// list returns the names of the files, with those that are deleted and can be brought back.
func (c memoryControl) list(r *http.Request) (any, error) {
	h, err := c.historyOf(r)
	if err != nil {
		return nil, err
	}
	var names []string
	files, _ := c.state.Home.Group(h.Group).Files(memory.IsTracked) // of a huge folder, a part
	for _, f := range files {
		names = append(names, f.Name)
	}
	err = c.state.Store.Read(func(tx *store.Tx) {
		for _, v := range tx.CurrentVersions(h.Group) {
			names = append(names, v.Name)
		}
	})
	names = slices.DeleteFunc(names, func(name string) bool { return name == memory.MainFile })
	slices.Sort(names)
	return slices.Insert(slices.Compact(names), 0, memory.MainFile), err
}

// A memoryFile is a file as the editor gets it.
type memoryFile struct {
	Name     string          `json:"name"`
	Text     string          `json:"text"`
	Digest   string          `json:"digest"` // of its bytes
	Missing  bool            `json:"missing,omitempty"`
	Problem  string          `json:"problem,omitempty"` // why it cannot be edited
	Versions []store.Version `json:"versions"`

	data []byte
}

func (c memoryControl) read(h memory.History, name string) (memoryFile, error) {
	if !fs.ValidPath(name) || strings.Contains(name, "/.") || !memory.IsTracked(name) {
		return memoryFile{}, fmt.Errorf("%q is not a memory file; name a note like notes/garden.md", name)
	}
	data, more, readErr := c.state.Home.Group(h.Group).Read(name, memory.MaxVersionBytes)
	text, decodeErr := textfile.Decode(data)
	f := memoryFile{Name: name, Text: string(text), Digest: hash(string(data)), data: data}
	switch {
	case errors.Is(readErr, fs.ErrNotExist):
		f.Missing = true
	case readErr != nil:
		f.Problem = readErr.Error()
	case more:
		f.Problem = tooLarge(name).Error()
	case decodeErr != nil:
		f.Problem = name + " " + decodeErr.Error()
	}
	err := c.state.Store.Read(func(tx *store.Tx) { f.Versions = tx.Versions(h.Group, name) })
	return f, err
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than the %d MB that can be edited here", name, memory.MaxVersionBytes>>20)
}

func (c memoryControl) open(r *http.Request) (any, error) {
	h, err := c.historyOf(r)
	if err != nil {
		return nil, err
	}
	return c.read(h, r.URL.Query().Get("name"))
}

// A memoryEdit names a file, with the digest that it had when the owner saw it.
type memoryEdit struct{ Name, Digest, Text string }

// change runs write if the file is still as the owner saw it, and returns what the file is then.
func (c memoryControl) change(
	r *http.Request, in memoryEdit, write func(memory.History, memoryFile) error,
) (any, error) {
	h, err := c.historyOf(r)
	if err != nil {
		return nil, err
	}
	old, err := c.read(h, in.Name)
	if err != nil {
		return nil, err
	}
	if old.Digest != in.Digest {
		return nil, errFileChanged
	}
	if err := write(h, old); err != nil {
		return nil, err
	}
	if err := h.Record(); err != nil {
		return nil, err
	}
	return c.read(h, in.Name)
}

// save keeps the file's encoding and line ends.
func (c memoryControl) save(r *http.Request, in memoryEdit) (any, error) {
	return c.change(r, in, func(h memory.History, old memoryFile) error {
		if old.Problem != "" {
			return errors.New(old.Problem)
		}
		text := strings.ReplaceAll(in.Text, "\r\n", "\n")
		if strings.Contains(old.Text, "\r\n") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		data := textfile.EncodeLike(old.data, []byte(text))
		if len(data) > memory.MaxVersionBytes {
			return tooLarge("the new text")
		}
		return c.state.Home.Group(h.Group).Write(in.Name, data)
	})
}

func (c memoryControl) undo(r *http.Request, in memoryEdit) (any, error) {
	return c.change(r, in, func(h memory.History, _ memoryFile) error {
		_, err := h.Undo(in.Name)
		return err
	})
}

func version(tx *store.Tx, r *http.Request) any {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // no version has the id 0
	content, ok := tx.VersionContent(id)
	if !ok {
		tx.Fail(errors.New("that version is no longer kept"))
	}
	text, _ := textfile.Decode(content) // what can be read of it
	return string(text)
}
