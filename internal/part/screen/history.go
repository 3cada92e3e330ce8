package screen

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"chela/internal/state/home"
)

const (
	maxHistory    = 1000     // messages
	maxRemembered = 32 << 10 // bytes of one that is stored
)

// A history is what the owner has sent, the oldest first. Its file has one JSON string to a line.
type history struct {
	path  string // empty if nothing is stored
	texts []string

	back  int    // how far the editor has gone back
	draft string // what it held before that
}

func (h *history) load() error {
	if h.path == "" {
		return nil
	}
	data, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range bytes.Lines(data) {
		var text string
		if json.Unmarshal(line, &text) == nil { // a crash may have cut a line short
			h.texts = append(h.texts, text)
		}
	}
	if len(h.texts) > 2*maxHistory {
		err = home.Rewrite(h.path, func(old []byte) ([]byte, error) {
			lines := slices.Collect(bytes.Lines(old))
			return slices.Concat(lines[max(0, len(lines)-maxHistory):]...), nil
		})
	}
	h.texts = last(h.texts, maxHistory)
	return err
}

// add stops storing after an error, so that the error is told once.
func (h *history) add(text string) error {
	h.rewind()
	if slices.Contains(last(h.texts, 1), text) {
		return nil
	}
	h.texts = append(h.texts, text)
	if h.path == "" || len(text) > maxRemembered {
		return nil
	}
	err := appendJSON(h.path, text)
	if err != nil {
		h.path = ""
	}
	return err
}

func appendJSON(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(f)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(text)
	return errors.Join(err, f.Close())
}

func (h *history) rewind() { h.back = 0 }

// goBack returns the text that lies some steps before the one in the editor, which is current.
func (h *history) goBack(steps int, current string) (text string, ok bool) {
	back := h.back + steps
	if back < 0 || back > len(h.texts) {
		return "", false
	}
	if h.back == 0 {
		h.draft = current
	}
	h.back = back
	if back == 0 {
		return h.draft, true
	}
	return h.texts[len(h.texts)-back], true
}

func (h *history) picker() *picker {
	var items []item
	seen := map[string]bool{}
	for _, text := range slices.Backward(h.texts) {
		if !seen[text] {
			items = append(items, item{label: text, value: text})
		}
		seen[text] = true
	}
	p := newPicker("Search what you have sent", items)
	p.edits = true
	return p
}
