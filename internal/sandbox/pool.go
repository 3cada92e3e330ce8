package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"chela/internal/base/lease"
	"chela/internal/sandbox/credential"
	"chela/internal/state/config"
)

// Options configures a [Pool]. Zero values are the defaults.
type Options struct {
	Backend string // "auto", "native", "podman", "docker" or "apple"
	Dir     string // a folder in Chela's home for the pool's own files, made when needed
	Home    string // Chela's home, which is hidden if it lies under /usr
	Image   string // for containers; DefaultImage
	Log     *slog.Logger
	// OnReview, if set, is called whenever the rights of sandboxes are looked at.
	OnReview func()

	MaxAlive    int               // sandboxes alive at once, of the main group and again of all others; 16
	Patience    time.Duration     // how long an operation waits for a place before it says so; 3 seconds
	IdleTimeout time.Duration     // 10 minutes
	ReviewEvery time.Duration     // how often a live sandbox's rights are looked at unasked; 10 seconds
	Search      credential.Limits // of the search of one mount

	// For each sandbox:
	Processes   int   // processes and threads; 1,024
	Memory      int64 // bytes; half of the machine's, at most 4 GiB
	TmpSize     int64 // bytes in /tmp, and again in /dev/shm; a quarter of Memory
	DiskReserve int64 // bytes that commands leave free on a disk; DiskReserve
}

func (o Options) withDefaults() Options {
	o.Backend = cmp.Or(o.Backend, "auto")
	o.Image = cmp.Or(o.Image, config.DefaultImage)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.OnReview == nil {
		o.OnReview = func() {}
	}
	o.MaxAlive = positiveOr(o.MaxAlive, 16)
	o.Patience = positiveOr(o.Patience, 3*time.Second)
	o.Search = cmp.Or(o.Search, credential.DefaultLimits())
	o.IdleTimeout = positiveOr(o.IdleTimeout, 10*time.Minute)
	o.ReviewEvery = positiveOr(o.ReviewEvery, 10*time.Second)
	o.Processes = positiveOr(o.Processes, 1024)
	o.Memory = positiveOr(o.Memory, min(machineMemory()/2, 4<<30))
	o.TmpSize = positiveOr(o.TmpSize, o.Memory/4)
	o.DiskReserve = positiveOr(o.DiskReserve, DiskReserve)
	return o
}

var errClosed = errors.New("the sandbox was closed")

// Pool starts sandboxes, keeps a bounded number running, and ends the idle ones.
type Pool struct {
	options  Options
	backends *backends
	written  writtenFiles
	slots    lease.Pool[*slot]
	// replaced holds the keys whose sandbox was replaced to hide other files, until a command is told.
	replaced sync.Map
	guards   sync.Map // of repositories, by folder
}

// NewPool returns a pool. It starts nothing.
func NewPool(options Options) *Pool {
	options = options.withDefaults()
	return &Pool{options: options, backends: newBackends(options)}
}

// Apart returns a pool with p's options and backend, but places of its own. It
// is for a sandbox that stays busy while its user needs one of p's: enough of
// those in p would leave each other no room. Its owner must close it.
func (p *Pool) Apart() *Pool {
	return &Pool{options: p.options, backends: p.backends}
}

// Sandbox returns a handle, without any I/O. Handles share a sandbox only if
// their keys and specs are the same. Using a key with a new spec ends the
// sandbox of its old one, so nothing keeps running with rights that were taken
// away. The caller must not change spec's slices afterwards.
func (p *Pool) Sandbox(key string, spec Spec) *Sandbox {
	return &Sandbox{pool: p, key: key, spec: spec}
}

// Review ends the sandboxes that have lost a right, with all that runs in them.
// A process that a command left behind would otherwise keep the right.
func (p *Pool) Review() {
	p.options.OnReview()
	p.slots.End(func(_ string, s *slot) bool { return s.checkRevoked() })
}

// Close ends every sandbox and waits until they are gone.
func (p *Pool) Close() { p.slots.Close() }

// acquire returns a lease on a running sandbox. It waits while the pool is full of busy ones.
func (p *Pool) acquire(ctx context.Context, key string, spec Spec) (*lease.Lease[*slot], error) {
	held, err := p.awaitPlace(ctx, key, spec)
	if err != nil {
		return nil, err
	}
	if err := held.Ready(ctx); err != nil {
		held.Release()
		return nil, held.Service.explain(err)
	}
	held.Service.instance.proxy.Store(&spec.Proxy)
	return held, nil
}

func (p *Pool) awaitPlace(ctx context.Context, key string, spec Spec) (*lease.Lease[*slot], error) {
	class := lease.Class{Name: "others", MaxAlive: p.options.MaxAlive, IdleTimeout: p.options.IdleTimeout}
	if spec.Main {
		class.Name = "main"
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	held, err := p.slots.Acquire(ctx, lease.Request[*slot]{
		Key:      key,
		Class:    class,
		New:      p.newSlot(key, spec),
		Fits:     func(s *slot) bool { return s.spec.equal(spec) && s.usable() },
		Patience: p.options.Patience,
		OnWait: func() {
			p.options.Log.Warn("an operation is waiting, because every sandbox is busy", "key", key)
			tellWaiting(ctx)
		},
	})
	if errors.Is(err, lease.ErrClosed) {
		return nil, errClosed
	}
	if err != nil {
		return nil, fmt.Errorf("every sandbox is busy, and at most %d may run: %w", class.MaxAlive, err)
	}
	return held, nil
}

func (p *Pool) newSlot(key string, spec Spec) *slot {
	wrote := func(content digest) bool { return p.written.has(key, content) }
	return &slot{
		key: key, spec: spec, options: p.options, backends: p.backends,
		screen: &screen{backends: p.backends, wrote: wrote},
		git:    &gitWatch{guards: p.guardsFor(spec), log: p.options.Log},
	}
}
