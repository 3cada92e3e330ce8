package inside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

var errTooManyProcesses = errors.New("the sandbox had too many processes, and all were killed; run the command again")

// run runs a script until its shell exits, its time is up or ctx is cancelled.
func (s *server) run(
	ctx context.Context, host io.Writer, request wire.Request, script []byte,
) (wire.Exit, []byte, error) {
	sh, err := s.shells.take()
	if errors.Is(err, unix.EAGAIN) { // not even a command that kills them could start
		s.shells.killAll()
		return wire.Exit{}, nil, errTooManyProcesses
	}
	if err != nil {
		return wire.Exit{}, nil, err
	}
	// Processes left in the background still hold the pipe, and would die of
	// SIGPIPE or block if nobody read it.
	defer func() { go discard(sh.output) }()
	if err := s.shells.limit(sh, s.disks.admit()); err != nil {
		sh.abandon()
		return wire.Exit{}, nil, fmt.Errorf("limit the command: %w", err)
	}
	stops := s.disks.stops.Load()

	timedOut := make(chan bool, 1)
	go func() {
		late := sh.await(ctx, request.Timeout)
		_ = sh.output.SetReadDeadline(time.Now()) // interrupts collect
		timedOut <- late
	}()
	sh.feed(script, request.Env)
	out := output{maxBytes: request.MaxBytes, maxLines: request.MaxLines, spills: &s.spills}
	switch {
	case request.Live && request.NoGaps:
		full := &fullOutput{host: host, maxBytes: request.MaxBytes}
		collect(io.MultiWriter(&out, full), sh.output)
		full.finish()
	case request.Live:
		live := startLiveOutput(host, request.MaxBytes)
		collect(io.MultiWriter(&out, live), sh.output)
		live.finish()
	default:
		collect(&out, sh.output)
	}
	s.shells.reap() // the shell has usually exited by now, though its signal has not arrived

	tail, exit := out.finish()
	exit.TimedOut = <-timedOut
	s.describeEnd(&exit, sh, stops)
	exit.Alone = request.Census && s.shells.alone()
	return exit, tail, nil
}

// describeEnd says how a shell ended, given the disks' stops at its start.
func (s *server) describeEnd(exit *wire.Exit, sh *shell, stops int32) {
	exit.Code = sh.status.ExitStatus()
	if sh.status.Signaled() {
		exit.Code = 128 + int(sh.status.Signal())
		exit.Signal = unix.SignalName(sh.status.Signal())
	}
	exit.DiskFull = s.disks.stops.Load() != stops || exit.Code == 128+int(unix.SIGXFSZ)
}

// await returns once the shell has exited, and reports whether it was killed
// for running out of time.
func (sh *shell) await(ctx context.Context, timeout time.Duration) (timedOut bool) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-sh.exited:
		return false
	case <-timer.C:
		timedOut = true
	case <-ctx.Done():
	}
	killFamily(sh.pid)
	<-sh.exited
	return timedOut
}

// collect copies the pipe until it ends or its read deadline passes, and then
// what it held at that moment.
func collect(out io.Writer, pipe *os.File) {
	buffer := make([]byte, 16<<10)
	_, err := io.CopyBuffer(out, struct{ io.Reader }{pipe}, buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	var pending uint32
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pending, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	}
	// A command can open the pipe through /proc and take those bytes first.
	_ = pipe.SetReadDeadline(time.Now().Add(time.Second))
	rest, _ := io.ReadAll(io.LimitReader(pipe, int64(pending))) // first, as writing may outlast the deadline
	_, _ = out.Write(rest)
}

func discard(pipe *os.File) {
	defer pipe.Close()
	_ = pipe.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, pipe)
}
