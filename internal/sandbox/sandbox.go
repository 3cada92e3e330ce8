// Package sandbox runs commands and file operations where they can reach only
// the folders that they were given, and the network only through a proxy.
//
// A [Pool] owns the sandboxes. [Pool.Sandbox] returns a handle, and the
// handle's first operation starts a process: on Linux in namespaces of its own,
// or else in a container. Either way it is the server of package inside, which
// this package talks to and does not trust. Nothing ever runs unsandboxed:
// without a working backend, operations fail with [ErrUnavailable].
//
// [Rules] decides which of the owner's folders may be mounted.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"chela/internal/base/lease"
	"chela/internal/sandbox/wire"
)

// Limits of single operations.
const (
	MaxScriptSize = 4 << 20
	MaxFileSize   = wire.MaxBody

	maxAttempts     = 3
	maxPath         = 4096
	maxEnv          = 128 << 10
	defaultTimeout  = time.Minute
	defaultMaxBytes = 50 << 10
	defaultMaxLines = 2000
)

var (
	// ErrUnavailable means that no backend could start. The error that wraps
	// it names each one's cause and fix.
	ErrUnavailable = errors.New("no sandbox is available")
	// ErrTooLarge means that a file is over the limit.
	ErrTooLarge = wire.ErrTooLarge
	// ErrDiskFull means that a write would have used the disk's reserve.
	ErrDiskFull = wire.ErrDiskFull
)

// Sandbox is a handle on one sandbox. Its process starts with the first
// operation, and again with the next one after it has ended. Operations may
// run at the same time.
type Sandbox struct {
	pool *Pool
	key  string
	spec Spec
}

// Command is a bash script to run, with /dev/null as its standard input.
type Command struct {
	Script   string
	Env      []string      // NAME=value, added to the sandbox's environment
	Timeout  time.Duration // 0 is a minute
	MaxBytes int           // of Result.Output; 0 is 50 KiB
	MaxLines int           // of Result.Output; 0 is 2,000
	// Proxy, if set, stands in for [Spec.Proxy] for the connections that this
	// command opens while it runs.
	Proxy func(ctx context.Context, conn net.Conn)
	// OnOutput, if set, gets the output piece by piece while the command runs, as
	// valid UTF-8 and at most ten times a second. A piece is at most MaxBytes
	// long; what a command prints faster than that is left out.
	OnOutput func(piece string)
	// NoGaps has OnOutput get all of the output, as often as that takes. The command waits for it.
	NoGaps bool
}

// Result is how a command ended.
type Result struct {
	Output     string // the end of standard output and error, merged, as valid UTF-8
	NotUTF8    bool   // Output has U+FFFD in place of bytes that are not UTF-8
	TotalBytes int64
	TotalLines int
	Cut        bool   // Output is not all that was printed
	Spill      string // when Cut, the path inside of the full output; empty if /tmp had no room
	SpillCut   bool   // the output was too large even for Spill, which holds its start
	ExitCode   int    // 128 plus the signal's number after a signal
	Signal     string // such as "SIGKILL", when one ended the shell itself
	TimedOut   bool
	Timeout    time.Duration // how long it was allowed to run
	DiskFull   bool          // it was stopped to keep the disk's reserve free
	Note       string        // for the model: that the sandbox is new, a search gave up, or a guard of git acted
}

// Run runs a command and returns when its shell exits; what it left in the
// background lives on. A timeout or cancellation kills the command's session
// and descendants. After a cancellation, Run returns what there is of the
// result together with the context's error.
func (s *Sandbox) Run(ctx context.Context, command Command) (Result, error) {
	if len(command.Script) > MaxScriptSize {
		return Result{}, fmt.Errorf("the command is over %d MiB; write it to a file and run that", MaxScriptSize>>20)
	}
	if strings.ContainsRune(command.Script, 0) {
		return Result{}, errors.New("the command contains a NUL byte; write it as $'\\0' or with printf")
	}
	if err := checkEnv(command.Env); err != nil {
		return Result{}, err
	}
	request := wire.Request{
		Op:       wire.OpRun,
		NoGaps:   command.NoGaps,
		Timeout:  positiveOr(command.Timeout, defaultTimeout),
		MaxBytes: min(positiveOr(command.MaxBytes, defaultMaxBytes), wire.MaxBody),
		MaxLines: positiveOr(command.MaxLines, defaultMaxLines),
	}
	var reply wire.Reply
	var output []byte
	var note string
	err := s.use(ctx, func(slot *slot) (err error) {
		note = s.noteFor(slot)
		request.Env = command.Env
		if command.Proxy != nil && s.spec.Proxy != nil {
			address, remove := slot.instance.routes.add(command.Proxy)
			defer remove()
			request.Env = append(proxyEnv(address), command.Env...)
		}
		reply, output, err = slot.run(ctx, request, command)
		note = strings.TrimSpace(note + " " + slot.git.takeNote())
		return err
	})
	exit := reply.Exit
	return Result{
		Output:     text(output),
		NotUTF8:    exit.NotUTF8,
		TotalBytes: exit.Bytes,
		TotalLines: exit.Lines,
		Cut:        exit.Cut,
		Spill:      exit.Spill,
		SpillCut:   exit.SpillCut,
		ExitCode:   exit.Code,
		Signal:     exit.Signal,
		TimedOut:   exit.TimedOut,
		Timeout:    request.Timeout,
		DiskFull:   exit.DiskFull,
		Note:       note,
	}, err
}

// noteFor returns the [Result.Note] of a command that is about to run.
func (s *Sandbox) noteFor(slot *slot) string {
	const replaced = "Credential files or git's settings in a mounted folder have changed, " +
		"so Chela started a new sandbox. " +
		"Earlier background processes and /tmp are gone. Make a file such as .env with the write tool, " +
		"or Chela hides it."
	if _, found := s.pool.replaced.LoadAndDelete(s.key); found {
		return strings.TrimSpace(replaced + " " + slot.screen.notes)
	}
	return slot.screen.notes
}

// ReadFile returns a regular file's content, or [ErrTooLarge] if that is over
// limit or [MaxFileSize]. Here and below, a relative path starts at Spec.Dir
// and "~" is /home/agent.
func (s *Sandbox) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	request := wire.Request{Op: wire.OpReadFile, Path: path, MaxBytes: int(min(max(limit, 0), MaxFileSize))}
	_, content, err := s.call(ctx, request, nil)
	return content, err
}

// Lines is a part of a file.
type Lines struct {
	Text    string // the file's own bytes, which need not be UTF-8
	Count   int    // lines in Text
	Skipped int    // lines before Text; all of the file's when first is past its end
	More    bool   // the file goes on after Text
	Cut     bool   // Text ends within a line that is too long to return whole
}

// ReadLines reads a regular file of any size from line first, counted from 1.
// Limits of 0 are those of [Command].
func (s *Sandbox) ReadLines(ctx context.Context, path string, first, maxLines, maxBytes int) (Lines, error) {
	reply, content, err := s.call(ctx, wire.Request{
		Op:        wire.OpReadLines,
		Path:      path,
		FirstLine: max(first, 1),
		MaxLines:  positiveOr(maxLines, defaultMaxLines),
		MaxBytes:  min(positiveOr(maxBytes, defaultMaxBytes), wire.MaxBody),
	}, nil)
	page := reply.Page
	return Lines{Text: string(content), Count: page.Count, Skipped: page.Skipped, More: page.More, Cut: page.Cut}, err
}

// WriteFile creates a file and its parents, or replaces one and keeps its
// mode. If it fails, the old content is intact.
func (s *Sandbox) WriteFile(ctx context.Context, path string, data []byte) error {
	if len(data) > MaxFileSize {
		return wire.TooLarge(path, MaxFileSize)
	}
	s.pool.written.add(s.key, data)
	if err := checkPath(path); err != nil {
		return err
	}
	return s.use(ctx, func(slot *slot) error {
		end := slot.git.begin()
		_, _, err := slot.instance.call(ctx, wire.Request{Op: wire.OpWriteFile, Path: path}, data)
		end(asBefore)
		if err != nil {
			return err
		}
		if note := slot.git.takeNote(); note != "" {
			return fmt.Errorf("%s was written. %s", path, note)
		}
		return nil
	})
}

// call performs an operation that has one reply.
func (s *Sandbox) call(ctx context.Context, request wire.Request, body []byte) (wire.Reply, []byte, error) {
	if err := checkPath(request.Path); err != nil {
		return wire.Reply{}, nil, err
	}
	var reply wire.Reply
	var out []byte
	err := s.use(ctx, func(slot *slot) (err error) {
		reply, out, err = slot.instance.call(ctx, request, body)
		return err
	})
	return reply, out, err
}

// use performs one operation in the running sandbox.
func (s *Sandbox) use(ctx context.Context, operation func(*slot) error) error {
	held, err := s.begin(ctx, operation)
	if err != nil {
		return err
	}
	held.Release()
	return nil
}

// begin is [Sandbox.use], but after a success the caller must release the lease.
// An operation is tried again only if it was not begun, never when its outcome
// is unknown.
func (s *Sandbox) begin(ctx context.Context, operation func(*slot) error) (*lease.Lease[*slot], error) {
	for range maxAttempts {
		held, err := s.pool.acquire(ctx, s.key, s.spec)
		if err != nil {
			return nil, err
		}
		err = held.Service.perform(ctx, operation)
		if err == nil {
			return held, nil
		}
		if !errors.Is(err, wire.ErrStale) {
			held.Release()
			return nil, held.Service.explain(err)
		}
		held.Discard()
		s.pool.replaced.Store(s.key, true)
	}
	return nil, wire.ErrStale
}

func checkPath(path string) error {
	if len(path) > maxPath {
		return fmt.Errorf("the path is too long: the limit is %d bytes", maxPath)
	}
	return nil
}

// text makes bytes from the server valid UTF-8. The server is not trusted to have done so.
func text(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }

func positiveOr[T ~int | ~int64](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}
