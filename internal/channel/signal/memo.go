package signal

import "sync"

const memoSize = 4096

// A memo is a map that forgets everything when it is full, so that strangers
// cannot make it grow. The zero value is ready to use.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *memo[K, V]) get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *memo[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) == memoSize {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
