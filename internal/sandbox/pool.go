package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// Options configures a [Pool]. Zero values are the defaults.
type Options struct {
	Backend string // "auto", "native", "podman", "docker" or "apple"
	Dir     string // a folder in Chela's home for the pool's own files, made when needed
	Home    string // Chela's home, which is hidden if it lies under /usr
	Image   string // for containers; DefaultImage
	Log     *slog.Logger

	MaxWarm     int           // sandboxes alive at once; 16
	IdleTimeout time.Duration // 10 minutes

	// For each sandbox:
	Processes   int   // processes and threads; 1,024
	Memory      int64 // bytes; half of the machine's, at most 4 GiB
	TmpSize     int64 // bytes in /tmp, and again in /dev/shm; a quarter of Memory
	DiskReserve int64 // bytes that commands leave free on a disk; DiskReserve
}

func (o Options) withDefaults() Options {
	o.Backend = cmp.Or(o.Backend, "auto")
	o.Image = cmp.Or(o.Image, DefaultImage)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.MaxWarm = positiveOr(o.MaxWarm, 16)
	o.IdleTimeout = positiveOr(o.IdleTimeout, 10*time.Minute)
	o.Processes = positiveOr(o.Processes, 1024)
	o.Memory = positiveOr(o.Memory, min(machineMemory()/2, 4<<30))
	o.TmpSize = positiveOr(o.TmpSize, o.Memory/4)
	o.DiskReserve = positiveOr(o.DiskReserve, DiskReserve)
	return o
}

var errClosed = errors.New("the sandbox was closed")

// Pool starts sandboxes, keeps a bounded number warm, and ends the idle ones.
type Pool struct {
	options  Options
	backends *backends
	owners   sync.WaitGroup // one goroutine for each slot

	mu      sync.Mutex
	slots   []*slot
	changed chan struct{} // closed and replaced when a slot is described, released or freed
	closed  bool
}

// slot is the place of one sandbox in the pool, from its start to its end.
type slot struct {
	key string
	end context.CancelFunc

	ready    chan struct{} // closed once instance or err is set
	instance *instance
	err      error

	// Guarded by Pool.mu.
	spec      *Spec // nil while Warm is still working it out
	users     int
	retired   bool // takes no new users, and ends with its last
	idleSince time.Time
	idleTimer *time.Timer
}

// NewPool returns a pool. It starts nothing.
func NewPool(options Options) *Pool {
	options = options.withDefaults()
	return &Pool{options: options, backends: newBackends(options), changed: make(chan struct{})}
}

// Apart returns a pool with p's options and backend, but places of its own. It
// is for a sandbox that stays busy while its user needs one of p's: enough of
// those in p would leave each other no room. Its owner must close it.
func (p *Pool) Apart() *Pool {
	return &Pool{options: p.options, backends: p.backends, changed: make(chan struct{})}
}

// Sandbox returns a handle, without any I/O. Handles share a sandbox only if
// their keys and specs are the same. Using a key with a new spec ends the
// sandbox of its old one, so nothing keeps running with rights that were taken
// away. The caller must not change spec's slices afterwards.
func (p *Pool) Sandbox(key string, spec Spec) *Sandbox {
	return &Sandbox{pool: p, key: key, spec: spec}
}

// Warm begins to start a key's sandbox, or to make room for it, unless it has
// one. It calls describe meanwhile. The first operation reports any failure.
func (p *Pool) Warm(key string, describe func() (Spec, error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed || slices.ContainsFunc(p.slots, func(s *slot) bool { return s.key == key }):
	case len(p.slots) >= p.options.MaxWarm:
		p.makeRoom()
	default:
		p.rest(p.open(key, describe))
	}
}

// Close ends every sandbox and waits until they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, slot := range p.slots {
		slot.end()
	}
	p.mu.Unlock()
	p.owners.Wait()
}

// Revoke ends at once, with whatever runs in them, the sandboxes that lost accepts.
func (p *Pool) Revoke(lost func(key string, spec Spec) bool) {
	p.mu.Lock()
	slots := slices.DeleteFunc(slices.Clone(p.slots), func(s *slot) bool { return s.spec == nil }) // nothing runs in those
	p.mu.Unlock()
	slots = slices.DeleteFunc(slots, func(s *slot) bool { return !lost(s.key, *s.spec) })
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range slots {
		s.retired = true
		s.end()
	}
}

// acquire returns a running sandbox for s, which lives at least until release.
// It waits while the pool is full of busy ones.
func (p *Pool) acquire(ctx context.Context, s *Sandbox) (*slot, error) {
	for ctx.Err() == nil {
		slot, changed, err := p.claim(s)
		if err != nil {
			return nil, err
		}
		if slot == nil {
			select {
			case <-changed:
			case <-ctx.Done():
				return nil, fmt.Errorf("every sandbox is busy, and at most %d may run: %w", p.options.MaxWarm, ctx.Err())
			}
			continue
		}
		select {
		case <-slot.ready:
			err = slot.err
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			p.release(slot, false)
			return nil, err
		}
		slot.instance.proxy.Store(&s.spec.Proxy)
		return slot, nil
	}
	return nil, ctx.Err()
}

// claim finds or makes a slot for s. If it cannot yet, it returns a channel
// that is closed when it may.
func (p *Pool) claim(s *Sandbox) (*slot, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, errClosed
	}
	for _, slot := range p.slots {
		if slot.key != s.key || slot.retired {
			continue
		}
		if slot.spec == nil {
			return nil, p.changed, nil
		}
		if slot.spec.equal(s.spec) && slot.usable() {
			slot.users++
			return slot, nil, nil
		}
		slot.retire()
	}
	if len(p.slots) >= p.options.MaxWarm {
		p.makeRoom()
		return nil, p.changed, nil
	}
	slot := p.open(s.key, func() (Spec, error) { return s.spec, nil })
	slot.users++
	slot.spec = &s.spec
	return slot, nil, nil
}

// open adds a slot, and starts its sandbox.
func (p *Pool) open(key string, describe func() (Spec, error)) *slot {
	ctx, end := context.WithCancel(context.Background())
	s := &slot{key: key, end: end, ready: make(chan struct{})}
	p.slots = append(p.slots, s)
	planned := sync.OnceValues(func() (plan, error) {
		spec, err := describe()
		if err != nil {
			return plan{}, err
		}
		p.mu.Lock()
		s.spec = cmp.Or(s.spec, &spec)
		p.announce()
		p.mu.Unlock()
		return spec.plan(p.options.DiskReserve)
	})
	p.owners.Go(func() { p.own(ctx, s, planned) })
	return s
}

// makeRoom ends the sandbox that has been idle longest, unless one is ending.
func (p *Pool) makeRoom() {
	var oldest *slot
	for _, slot := range p.slots {
		switch {
		case slot.users > 0 || slot.spec == nil:
		case slot.retired:
			return
		case oldest == nil || slot.idleSince.Before(oldest.idleSince):
			oldest = slot
		}
	}
	if oldest != nil {
		oldest.retire()
	}
}

func (p *Pool) release(slot *slot, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.announce()
	slot.users--
	if retire || slot.retired {
		slot.retire()
	} else {
		p.rest(slot)
	}
}

// rest begins a slot's idle time.
func (p *Pool) rest(slot *slot) {
	slot.idleSince = time.Now()
	if slot.idleTimer == nil {
		slot.idleTimer = time.AfterFunc(p.options.IdleTimeout, func() { p.expire(slot) })
	} else {
		slot.idleTimer.Reset(p.options.IdleTimeout)
	}
}

func (p *Pool) expire(slot *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slot.users == 0 {
		slot.retire()
	}
}

// own runs a slot's sandbox until ctx ends or it dies, and then frees the slot.
func (p *Pool) own(ctx context.Context, s *slot, planned planner) {
	s.instance, s.err = p.backends.start(ctx, planned)
	close(s.ready)
	if s.err == nil {
		p.options.Log.Debug("sandbox started", "key", s.key)
		s.instance.serve(ctx)
		p.options.Log.Debug("sandbox ended", "key", s.key, "stderr", &s.instance.stderr)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	s.retire()
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	p.announce()
}

func (p *Pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (s *slot) retire() {
	s.retired = true
	if s.users == 0 {
		s.end()
	}
}

// usable reports whether the sandbox is starting or in working order.
func (s *slot) usable() bool {
	select {
	case <-s.ready:
		return s.err == nil && s.instance.usable()
	default:
		return true
	}
}
