// Package kit is what every command is built from, in the core or in a [Part].
// Start at [Command].
package kit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/admin/backup"
	"chela/internal/assistant"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
	"chela/internal/ui/console"
)

// A Call is one run of the chela command.
type Call struct {
	Console  *console.Console
	Getenv   func(string) string
	Parts    Parts
	LogLevel slog.LevelVar

	// These are nil until the home is opened.
	State     *state.State
	Services  *runner.Services
	Assistant *assistant.Assistant

	log     logOutput
	started bool // the command line was accepted
}

// ErrSilent ends a command that has said all there is to say with status 1.
var ErrSilent = errors.New("")

// A UsageError is a command line that makes no sense.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Misuse returns a [UsageError].
func Misuse(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// An ExitStatus ends a command with that status, and no message.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

type callKey struct{}

// Execute runs the command that args name in a tree, and returns the exit status.
func (c *Call) Execute(ctx context.Context, root *cobra.Command, args []string) int {
	c.LogLevel.Set(slog.LevelWarn)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetArgs(args)
	root.SetOut(c.Console.Stdout)
	root.SetErr(c.Console.Stderr)
	cmd, err := root.ExecuteContextC(context.WithValue(ctx, callKey{}, c))
	err = errors.Join(err, c.Close())

	status, hasStatus := errors.AsType[ExitStatus](err)
	_, misused := errors.AsType[UsageError](err)
	switch {
	case err == nil:
		return 0
	case hasStatus:
		return int(status)
	case errors.Is(err, ErrSilent):
		return 1
	case misused || !c.started:
		oneLine := strings.Join(strings.Fields(err.Error()), " ")
		c.Console.Warn(fmt.Sprintf("%s; see %s --help", oneLine, cmd.CommandPath()))
		return 2
	}
	c.Console.Warn(err.Error())
	return 1
}

// CallOf returns the call that is executing a command.
func CallOf(cmd *cobra.Command) *Call { return cmd.Context().Value(callKey{}).(*Call) }

// FindHome returns the home's folder, after completing a restore that was cut short.
func (c *Call) FindHome() (home.Home, error) {
	dir, completed, err := backup.OpenHome(c.Getenv)
	if completed && err == nil {
		c.Console.Warn("a restore was cut short, and is now complete")
	}
	return dir, err
}

// Open opens the home. openConfig reads its settings.
func (c *Call) Open(openConfig config.Opener) error {
	if level := c.Getenv("CHELA_LOG"); level != "" && c.LogLevel.UnmarshalText([]byte(level)) != nil {
		return errors.New("CHELA_LOG must be debug, info, warn or error")
	}
	if _, err := c.FindHome(); err != nil {
		return err
	}
	c.LogTo(c.Console.Stderr)
	log := slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{Level: &c.LogLevel}))
	opened, err := state.Open(openConfig, c.Getenv, log)
	if err != nil {
		return err
	}
	c.State = opened
	c.Assistant = c.Parts.newAssistant(opened)
	c.Services = c.Assistant.Services
	return nil
}

// Close closes the home, if it is open.
func (c *Call) Close() error {
	if c.Assistant == nil {
		return nil
	}
	err := c.Assistant.Close()
	c.Assistant = nil
	return err
}

// When shows a time in the owner's zone.
func (c *Call) When(t time.Time) string {
	return t.In(c.State.Config.Current().Zone).Format("2006-01-02 15:04")
}

// Owner is the caller for what is typed on the command line.
func Owner() policy.Caller { return policy.Caller{Group: home.Main, Origin: store.Local} }

// UntilInterrupted returns a context that ends at Ctrl-C or a request to stop.
func UntilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
