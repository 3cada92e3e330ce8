package terminal

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"chela/internal/state/chats"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// The values of --mode.
const (
	modeText = "text"
	modeJSON = "json"
	modeRPC  = "rpc"
)

// takeStdout returns the real standard output. Anything else that writes to that
// from now on, a library included, reaches standard error.
func takeStdout(c *console.Console) (*os.File, error) {
	fd, err := unix.FcntlInt(c.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Dup2(int(c.Stderr.Fd()), int(c.Stdout.Fd())); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "standard output"), nil
}

// answerInEvents is a one-shot run that prints the protocol's events.
func (m lineMode) answerInEvents(ctx context.Context, protocol kit.Protocol, out *os.File) error {
	ctx, broken := context.WithCancelCause(ctx)
	defer broken(nil)
	c := m.chat
	c.events = protocol.Events(out, c.request.Session, broken)
	c.request.Emit = c.events.Follow
	err := m.answerOnce(ctx, c.flags.prompt)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// serveRPC hands the conversation to the protocol. A signal ends it with the
// status that a shell would give, which Pi's clients expect.
func (c *conversation) serveRPC(ctx context.Context, protocol kit.Protocol, out *os.File) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer signal.Stop(signals) // a second one kills
		select {
		case received := <-signals:
			end(kit.ExitStatus(128 + int(received.(syscall.Signal))))
		case <-ctx.Done():
		}
	}()

	keep := func(files []chats.File) ([]string, error) { return keepSent(c.call.State.Home, files) }
	start := kit.Conversation{Request: c.request, Keep: keep}
	start.Request.Emit = nil
	if !c.flags.unstored {
		start.Sessions = c.sessions.dir
	}
	c.request.Session = nil // the protocol closes it
	return protocol.Serve(ctx, c.call, out, start)
}
