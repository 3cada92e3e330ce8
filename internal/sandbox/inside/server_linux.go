package inside

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"chela/internal/sandbox/wire"
)

// server carries out the host's requests. Its goroutines end with the process.
type server struct {
	shells *shells
	disks  *disks
	spills spills
	ports  []port                 // nil when there is no way out
	covers map[string]os.FileInfo // what each hidden path showed at the start

	programs    sync.Map // those not yet waited for, by id
	lastProgram atomic.Uint32
}

// newServer makes this process a sandbox. Nothing runs unless every step works.
func newServer(setup *wire.Setup) (*server, error) {
	if err := detach(setup.Root); err != nil {
		return nil, err
	}
	if err := isolate(setup.Root); err != nil {
		return nil, err
	}
	if err := provideHelpers(setup.Trust); err != nil {
		return nil, err
	}
	if err := writeFiles(setup.Files); err != nil {
		return nil, err
	}
	if err := confine(setup.Writable); err != nil {
		return nil, err
	}
	if err := os.Chdir(setup.Dir); err != nil {
		return nil, err
	}

	s := &server{covers: make(map[string]os.FileInfo)}
	for _, path := range setup.Hidden {
		s.covers[path], _ = os.Lstat(path) // nil for one that does not exist
	}
	var err error
	s.shells, err = newShells(setup)
	if err != nil {
		return nil, err
	}
	if setup.SharedLimit {
		reserveThreads() // while the first shell starts
	}
	if setup.Proxy {
		s.ports, err = openPorts(setup.HostPorts)
		if err != nil {
			return nil, err
		}
	}
	s.disks = &disks{dirs: setup.Writable, reserve: setup.DiskReserve, shells: s.shells}
	return s, nil
}

// isolate builds the built-in sandbox. In a container it checks what a
// runtime could have left open with no warning.
func isolate(root *wire.Root) error {
	if root != nil {
		return enterRoot(root)
	}
	return checkNoNetwork()
}

func (s *server) serve(session *wire.Session) {
	slots := make(chan struct{}, wire.MaxProxied)
	for _, p := range s.ports {
		go p.relay(session, slots)
	}
	for {
		stream, err := session.Accept(context.Background())
		if err != nil {
			return
		}
		go func() {
			s.answer(stream)
			stream.Close()
			session.Flush() // the reply must not wait for the next shell to start
			s.shells.restock()
		}()
	}
}

// reserveThreads leaves the Go runtime some idle threads. It dies if it cannot
// get one, and commands may use up a process limit that it shares with them.
// Waiting for signals takes two for good, and on a busy machine so does, for a
// moment, each goroutine that is in a system call.
func reserveThreads() {
	const threads = 16
	var locked sync.WaitGroup
	locked.Add(threads)
	for range threads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

func (s *server) answer(stream *wire.Stream) {
	var request wire.Request
	body, err := wire.Receive(stream, &request, wire.MaxBody)
	if err != nil {
		return
	}
	if request.Op == wire.OpSpawn {
		s.spawn(stream, request, body)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, stream) // returns when the host ends its direction
	}()

	reply, body, err := s.perform(ctx, stream, request, body)
	if err != nil {
		reply = wire.Failure(err)
		body = nil
	}
	_ = wire.Send(stream, reply, body) // fails only when the host no longer listens
}

func (s *server) perform(
	ctx context.Context, stream io.Writer, request wire.Request, in []byte,
) (reply wire.Reply, out []byte, err error) {
	if request.Op != wire.OpWait && s.uncovered() {
		return reply, nil, wire.ErrStale
	}
	switch request.Op {
	case wire.OpRun:
		reply.Exit, out, err = s.run(ctx, stream, request, in)
	case wire.OpWait:
		reply.Exit, out, err = s.wait(ctx, request.Process)
	case wire.OpReadFile:
		out, err = readFile(request.Path, request.MaxBytes)
	case wire.OpCopyFile:
		err = copyFile(stream, request.Path, request.MaxSize)
	case wire.OpReadLines:
		reply.Page, out, err = readLines(ctx, request)
	case wire.OpWriteFile:
		err = writeFile(request.Path, in, s.disks)
	default:
		err = fmt.Errorf("unknown operation %q", request.Op)
	}
	return reply, out, err
}

// uncovered reports whether a hidden entry shows. The kernel drops the mount
// that covers an entry when the host replaces it, as editors do on saving.
func (s *server) uncovered() bool {
	for path, cover := range s.covers {
		if info, err := os.Lstat(path); err == nil && !os.SameFile(info, cover) {
			return true
		}
	}
	return false
}
