package job

import (
	"strings"
	"sync"
)

// maxTail is how many bytes of a running job's output are kept.
const maxTail = 1000

// A tail is the end of what a job has printed.
type tail struct {
	mu   sync.Mutex
	text string
}

func (t *tail) add(piece string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text + piece
	t.text = strings.ToValidUTF8(text[max(0, len(text)-maxTail):], "") // the cut may split a character
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.text)
}
