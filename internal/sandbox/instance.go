package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/sandbox/wire"
)

const (
	startTimeout = time.Minute // a container's virtual machine may have to boot
	fileTimeout  = time.Minute
	// grace is how long a server gets to obey a cancellation, or to exit.
	grace = 5 * time.Second
)

var errDied = errors.New("the sandbox ended during the operation, perhaps for lack of memory; " +
	"it restarts at the next one")

// instance is one run of the inner server, and the connection to it.
type instance struct {
	launch  *launch
	pipes   wire.Pipes
	stderr  firstBytes
	session *wire.Session
	sources map[string]os.FileInfo // the folders that were mounted
	proxy   atomic.Pointer[func(context.Context, net.Conn)]
	routes  routes
}

// startInstance returns once bash runs in the new sandbox.
func startInstance(ctx context.Context, b backend, p plan) (*instance, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	prepared, err := b.prepare(ctx, p)
	if err != nil {
		return nil, err
	}
	in := &instance{launch: prepared, sources: p.sources}
	in.proxy.Store(&p.proxy)
	if err := in.spawn(); err != nil {
		prepared.release(false)
		return nil, err
	}
	if err := in.greet(ctx, prepared.setup); err != nil {
		in.stop()
		return nil, in.startError(ctx, err)
	}
	return in, nil
}

func (in *instance) spawn() error {
	cmd := in.launch.cmd
	cmd.Stderr = &in.stderr
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	in.pipes = wire.Pipes{ReadCloser: stdout, WriteCloser: stdin}
	return cmd.Start()
}

func (in *instance) greet(ctx context.Context, setup wire.Setup) error {
	defer context.AfterFunc(ctx, func() { in.pipes.Close() })()
	if err := wire.Send(in.pipes, setup, nil); err != nil {
		return err
	}
	var reply wire.Reply
	_, err := wire.Receive(in.pipes, &reply, 0)
	if err != nil {
		return err
	}
	if reply.Error != nil {
		return reply.Error
	}
	in.session = wire.NewSession(in.pipes, wire.Host)
	return nil
}

// startError prefers the server's own words, then its runtime's, to a broken pipe.
func (in *instance) startError(ctx context.Context, err error) error {
	if _, reported := errors.AsType[*wire.Error](err); reported {
		return err
	}
	if said := in.stderr.String(); said != "" {
		return errors.New(said)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("it did not start within %v", startTimeout)
	}
	return fmt.Errorf("it ended at once with %v", in.launch.cmd.ProcessState)
}

// stop closes the pipes, which ends the server, and waits until it is gone.
func (in *instance) stop() {
	in.pipes.Close()
	kill := time.AfterFunc(grace, func() { _ = in.launch.cmd.Process.Kill() })
	_ = in.launch.cmd.Wait() // how it ended changes nothing
	killed := !kill.Stop()
	in.launch.release(killed)
}

// usable reports whether the server lives and its mounts are still the folders
// that their paths name.
func (in *instance) usable() bool {
	for path, mounted := range in.sources {
		if current, err := os.Lstat(path); err != nil || !os.SameFile(current, mounted) {
			return false
		}
	}
	select {
	case <-in.session.Done():
		return false
	default:
		return true
	}
}

// call performs one operation. A server that ignores the end of ctx, or the
// operation's time limit, is ended.
func (in *instance) call(ctx context.Context, request wire.Request, body []byte) (wire.Reply, []byte, error) {
	return in.callLive(ctx, request, body, nil)
}

// callLive is call, with a function for the partial replies. It may be nil.
func (in *instance) callLive(
	ctx context.Context, request wire.Request, body []byte, onPiece func(string),
) (wire.Reply, []byte, error) {
	limit := fileTimeout
	switch request.Op {
	case wire.OpRun:
		// The server keeps the time itself. The sum may overflow.
		limit = max(request.Timeout, request.Timeout+grace)
	case wire.OpWait:
		limit = math.MaxInt64
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(grace):
			in.session.Close()
		}
	})()

	reply, out, err := in.exchange(ctx, request, body, onPiece)
	// A file operation that succeeded is done, even if ctx has ended since. A process was killed.
	succeeded := err == nil && reply.Error == nil
	hasProcess := request.Op == wire.OpRun || request.Op == wire.OpWait
	switch {
	case ctx.Err() != nil && (hasProcess || !succeeded):
		return reply, out, ctx.Err()
	case err != nil:
		in.session.Close()
		return wire.Reply{}, nil, errDied
	case reply.Error != nil:
		return wire.Reply{}, nil, reply.Error
	}
	return reply, out, nil
}

func (in *instance) exchange(
	ctx context.Context, request wire.Request, body []byte, onPiece func(string),
) (wire.Reply, []byte, error) {
	stream := in.session.Open()
	defer stream.Close()
	request.Live = onPiece != nil
	if err := wire.Send(stream, request, body); err != nil {
		return wire.Reply{}, nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.CloseWrite() })() // the reply can still be read
	for {
		var reply wire.Reply
		out, err := wire.Receive(stream, &reply, request.MaxBytes)
		if err != nil || !reply.Partial || !request.Live {
			return reply, out, err
		}
		onPiece(text(out))
	}
}

// firstBytes keeps the start of what a process writes to standard error.
type firstBytes struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (f *firstBytes) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept.Write(p[:min(len(p), 1024-f.kept.Len())])
	return len(p), nil
}

// String returns the text on one line.
func (f *firstBytes) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(strings.Fields(text(f.kept.Bytes())), " ")
}
