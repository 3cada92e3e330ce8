package sandbox

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"chela/internal/base/worker"
	"chela/internal/sandbox/wire"
)

// ErrRevoked means that a sandbox was ended, or not started, as [Spec.Revoked] said.
var ErrRevoked = errors.New("the sandbox was ended, because its group has lost a right that it had")

// A slot is one sandbox of a pool, from its start to its end.
type slot struct {
	key      string
	spec     Spec
	options  Options
	backends *backends
	screen   *screen
	git      *gitWatch

	instance *instance // may be read once started is set
	started  atomic.Bool
	revoked  atomic.Bool
	refresh  sync.Once
}

// Start searches the mounts for credentials, and starts the sandbox.
func (s *slot) Start(ctx context.Context) error {
	if s.checkRevoked() { // while its operation waited for a place
		return ErrRevoked
	}
	if err := s.spec.check(); err != nil {
		return err
	}
	screened, err := s.screen.apply(ctx, s.spec, s.options.Search)
	if err != nil {
		return err
	}
	if s.screen.notes != "" {
		s.options.Log.Warn("a mounted folder was not searched in full", "key", s.key, "effect", s.screen.notes)
	}
	p, err := screened.plan(s.options)
	if err != nil {
		return err
	}
	s.instance, err = s.backends.start(ctx, p)
	s.started.Store(err == nil)
	return err
}

// Run serves the sandbox until ctx ends, it loses a right or it dies.
func (s *slot) Run(ctx context.Context) {
	ctx, end := context.WithCancel(ctx)
	var reviewer sync.WaitGroup
	if s.spec.Revoked != nil {
		reviewer.Go(func() {
			s.awaitRevoked(ctx)
			end()
		})
	}
	s.options.Log.Debug("sandbox started", "key", s.key)
	s.instance.serve(ctx)
	s.git.close()
	s.options.Log.Debug("sandbox ended", "key", s.key, "stderr", &s.instance.stderr)
	end()
	reviewer.Wait()
}

// awaitRevoked returns when the sandbox has lost a right, or ctx ends. It finds the changes
// that this process is not told of: an edit by hand, or any change if another process serves.
func (s *slot) awaitRevoked(ctx context.Context) {
	for worker.Sleep(ctx, s.options.ReviewEvery, nil) {
		s.options.OnReview()
		s.git.review()
		if s.checkRevoked() {
			return
		}
	}
}

// checkRevoked reports whether the sandbox has lost a right, and remembers that.
func (s *slot) checkRevoked() bool {
	if s.spec.Revoked != nil && s.spec.Revoked() {
		s.revoked.Store(true)
	}
	return s.revoked.Load()
}

// explain replaces an operation's error if the true cause is a lost right.
func (s *slot) explain(err error) error {
	if s.revoked.Load() {
		return ErrRevoked
	}
	return err
}

// perform runs an operation, unless a credential file has come or gone since the
// sandbox started. Then it returns [wire.ErrStale]: the operation needs a new sandbox.
func (s *slot) perform(ctx context.Context, operation func(*slot) error) error {
	current, err := s.screen.current(ctx)
	if err != nil {
		return err
	}
	if !current {
		return wire.ErrStale
	}
	defer s.screen.ignoreOwnGit()
	return operation(s)
}

// run runs a command while the guards of the sandbox's repositories watch.
func (s *slot) run(ctx context.Context, request wire.Request, command Command) (wire.Reply, []byte, error) {
	end := s.git.begin()
	s.refresh.Do(func() {
		if script := refreshScript(s.screen.applied); script != nil {
			refresh := wire.Request{Op: wire.OpRun, Timeout: gitTimeout, MaxBytes: maxAnswer, MaxLines: 1}
			_, _, _ = s.instance.call(ctx, refresh, script) // a fault of the sandbox's will show in the command
		}
	})
	request.Census = len(s.git.guards) > 0
	reply, output, err := s.instance.callLive(ctx, request, []byte(command.Script), command.OnOutput)
	if reply.Exit.Alone {
		end(nothing)
	} else {
		end(something)
	}
	return reply, output, err
}

// usable reports whether the sandbox is starting or in working order.
func (s *slot) usable() bool {
	if s.revoked.Load() {
		return false
	}
	return !s.started.Load() || s.instance.usable()
}
