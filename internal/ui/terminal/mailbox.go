package terminal

import (
	"sync"

	"chela/internal/runner"
)

// A mailbox holds the news of jobs that have ended until the conversation is free.
type mailbox struct {
	mu    sync.Mutex
	news  *runner.Input
	woken chan struct{} // holds a value while there is news
}

func newMailbox() *mailbox { return &mailbox{woken: make(chan struct{}, 1)} }

func (m *mailbox) put(input *runner.Input) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.news == nil {
		m.news = &runner.Input{}
	}
	m.news.Append(*input)
	select {
	case m.woken <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() *runner.Input {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.woken:
	default:
	}
	news := m.news
	m.news = nil
	return news
}

func (m *mailbox) isEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.news == nil
}
