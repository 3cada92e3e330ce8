// Package cli is the chela command: one file for each subcommand.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/assistant"
	"chela/internal/backup"
	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/harness"
	"chela/internal/home"
	"chela/internal/store"
)

// Env is the process as the commands see it.
type Env struct {
	Args           []string
	Getenv         func(string) string
	Stdin          *os.File
	Stdout, Stderr *os.File
	Channels       []channel.Kind
}

// An app is one invocation.
type app struct {
	Env
	input    *bufio.Reader // of Stdin
	logLevel slog.LevelVar
	json     bool
	started  bool // the command line was accepted

	*assistant.Assistant // nil unless the command opened the home
}

// errSilent ends a command that has said all there is to say with status 1.
var errSilent = errors.New("")

// A usageError is a command line that makes no sense.
type usageError struct{ error }

// Main runs a command line and returns the exit status.
func Main(ctx context.Context, env Env) int {
	a := &app{Env: env, input: bufio.NewReader(env.Stdin)}
	a.logLevel.Set(slog.LevelWarn)
	root := a.commands()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(env.Args)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if a.Assistant != nil {
		err = errors.Join(err, a.Close())
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errSilent):
		return 1
	case misused || !a.started:
		a.warn(fmt.Sprintf("%s; see %s --help", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath()))
		return 2
	}
	a.warn(err.Error())
	return 1
}

// commands returns the tree of commands. For the two command lines whose start
// is waited for, it builds only the one that runs.
func (a *app) commands() *cobra.Command {
	root := a.chatCommand()
	switch {
	case len(a.Args) == 2 && a.Args[0] == "-p":
		return root
	case len(a.Args) == 1 && a.Args[0] == "serve":
		root.AddCommand(a.serveCommand())
		return root
	}
	section := func(title string, members ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, member := range members {
			member.GroupID = title
		}
		root.AddCommand(members...)
	}
	section("Getting started:", a.setupCommand(), a.serveCommand(), a.serviceCommand(), a.channelCommand(), a.webCommand())
	section("People and work:", a.groupCommand(), a.ownerCommand(), a.taskCommand(), a.sessionCommand(), a.memoryCommand())
	section("Finding out:", a.whyCommand(), a.usageCommand(), a.doctorCommand(), a.guardCommand(), a.sandboxCommand())
	section("Settings and additions:", a.configCommand(), a.authCommand(), a.trustCommand(), a.mcpCommand(), a.skillCommand(), a.packageCommand())
	section("Moving in and out:", a.importCommand(), a.backupCommand(), a.restoreCommand())
	root.AddCommand(a.versionCommand())
	root.Version = version()
	a.addCompletions(root)
	return root
}

// action is the body of a command.
type action func(ctx context.Context, args []string) error

// command returns a command that works in the open home.
func (a *app) command(use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return a.bareCommand(use, short, args, func(ctx context.Context, args []string) error {
		if err := a.open(); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

// bareCommand returns a command that works even when the settings are broken.
func (a *app) bareCommand(use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		a.started = true
		return run(cmd.Context(), args)
	}}
}

// family returns a command that only has subcommands.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(members...)
	return cmd
}

// home returns the home as files, which works even when its settings are broken.
func (a *app) home() (home.Home, error) {
	dir, err := home.Open(a.Getenv)
	if err != nil {
		return "", err
	}
	finished, err := backup.Finish(dir)
	if finished && err == nil {
		a.warn("a restore was cut short, and is now complete")
	}
	return dir, err
}

func (a *app) open() error {
	if level := a.Getenv("CHELA_LOG"); level != "" && a.logLevel.UnmarshalText([]byte(level)) != nil {
		return errors.New("CHELA_LOG must be debug, info, warn or error")
	}
	if _, err := a.home(); err != nil {
		return err
	}
	h, err := harness.Open(a.Getenv, slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: &a.logLevel})))
	if err == nil {
		a.Assistant = assistant.New(h, a.Channels)
	}
	return err
}

// owner is the caller for what is typed on the command line.
func owner() harness.Caller { return harness.Caller{Folder: home.Main, Origin: store.Local} }

// groupFlag adds --group to a command.
func groupFlag(cmd *cobra.Command, folder *string, byDefault string) *cobra.Command {
	cmd.Flags().StringVar(folder, "group", byDefault, "the group's `FOLDER`")
	return cmd
}

// scope returns a group's folder in its stored letter case, or "" for "".
func scope(tx *store.Tx, folder string) string {
	if folder == "" {
		return ""
	}
	return harness.MustGroup(tx, folder).Folder
}

// jsonFlag adds --json to a command that calls report.
func (a *app) jsonFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// report prints data as JSON if that was asked for, and otherwise text.
func (a *app) report(data any, text string) error {
	if !a.json {
		return a.say("%s", text)
	}
	return a.printJSON(data)
}

func (a *app) printJSON(data any) error {
	if v := reflect.ValueOf(data); v.Kind() == reflect.Slice && v.IsNil() {
		data = []any{}
	}
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(data)
}

// say prints a line, which may hold other people's words.
func (a *app) say(format string, args ...any) error {
	_, err := io.WriteString(a.Stdout, clip.Printable(fmt.Sprintf(format, args...))+"\n")
	return err
}

func (a *app) warn(text string) { fmt.Fprintln(a.Stderr, "chela:", clip.Printable(text)) }
