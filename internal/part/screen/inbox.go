package screen

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"

	"chela/internal/agent"
	"chela/internal/ui/kit"
)

// An inbox is the [kit.View] of the screen. It never makes a sender wait, so a run goes on while
// Bubble Tea's loop stands still for $EDITOR.
type inbox struct {
	queue queue // goes the other way

	mu       sync.Mutex
	messages mail
	filled   chan struct{}
}

// What an inbox holds, besides events, questions and the outcomes of work.
type (
	mail    []any    // all that has come since the last mail
	said    string   // Markdown
	aside   string   // a remark
	news    struct{} // the chat has some to answer
	steered []string // the run has taken these messages
)

func newInbox() *inbox { return &inbox{filled: make(chan struct{}, 1)} }

func (in *inbox) put(message any) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = append(in.messages, message)
	select {
	case in.filled <- struct{}{}:
	default:
	}
}

func (in *inbox) take() mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.messages
	in.messages = nil
	return taken
}

// deliver passes mail, news and signals on until ctx ends.
func (in *inbox) deliver(ctx context.Context, program *tea.Program, woken <-chan struct{}, signals <-chan os.Signal) {
	for {
		select {
		case <-woken:
			in.put(news{})
		case <-in.filled:
			program.Send(in.take())
		case received := <-signals:
			program.Send(received)
		case <-ctx.Done():
			return
		}
	}
}

// Follow implements [kit.View].
func (in *inbox) Follow(e agent.Event) { in.put(e) }

// Say implements [kit.View].
func (in *inbox) Say(markdown string) error {
	in.put(said(markdown))
	return nil
}

// Aside implements [kit.View].
func (in *inbox) Aside(text string) { in.put(aside(text)) }

// Ask implements [kit.View].
func (in *inbox) Ask(q kit.Question) { in.put(q) }

// Steer implements [kit.View].
func (in *inbox) Steer() []string {
	texts := in.queue.takeMessages()
	if len(texts) > 0 {
		in.put(steered(texts))
	}
	return texts
}

// Write takes a line of the log.
func (in *inbox) Write(line []byte) (int, error) {
	in.Aside(strings.TrimSpace(string(line)))
	return len(line), nil
}

// A queue holds what the owner has sent and the chat has not yet taken.
type queue struct {
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	text      string
	isCommand bool // it cannot steer a run, and waits for its end
}

func (q *queue) add(e entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries = append(q.entries, e)
}

// takeMessages takes what comes before the first command.
func (q *queue) takeMessages() (texts []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) > 0 && !q.entries[0].isCommand {
		texts = append(texts, q.entries[0].text)
		q.entries = q.entries[1:]
	}
	return texts
}

func (q *queue) takeFirst() (text string, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return "", false
	}
	text = q.entries[0].text
	q.entries = q.entries[1:]
	return text, true
}

func (q *queue) list() []entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.entries)
}
