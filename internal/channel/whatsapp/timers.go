package whatsapp

import (
	"sync"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/channel/state"
	"chela/internal/state/chats"
)

// timers know after how many seconds each chat's messages disappear. It is up to
// the sender to mark a message so, and nothing tells a device a private chat's
// timer but the messages in it.
type timers struct {
	path string

	mu      sync.Mutex
	seconds map[chats.Address]uint32 // nil until loaded
}

func (t *timers) load() {
	if t.seconds == nil {
		loadState(t.path, &t.seconds)
	}
	if t.seconds == nil {
		t.seconds = map[chats.Address]uint32{}
	}
}

// set takes 0 for a chat whose messages stay.
func (t *timers) set(chat chats.Address, seconds uint32) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load()
	if t.seconds[chat] == seconds {
		return nil
	}
	t.seconds[chat] = seconds
	if seconds == 0 {
		delete(t.seconds, chat)
	}
	return state.Save(t.path, t.seconds)
}

// mark makes a message of the assistant's disappear as the others in its chat do.
func (t *timers) mark(chat chats.Address, m *waE2E.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load()
	seconds := t.seconds[chat]
	if seconds == 0 {
		return
	}
	info := &waE2E.ContextInfo{Expiration: &seconds}
	switch {
	case m.ImageMessage != nil:
		m.ImageMessage.ContextInfo = info
	case m.AudioMessage != nil:
		m.AudioMessage.ContextInfo = info
	case m.DocumentMessage != nil:
		m.DocumentMessage.ContextInfo = info
	default:
		contextOf(m).Expiration = &seconds
	}
}
