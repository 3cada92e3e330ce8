// Package terminal is the conversation that chela holds when it is given no
// command: in a terminal, for one prompt, or through a protocol.
package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/agent/llm/provider"
	"chela/internal/runner"
	"chela/internal/runner/clients"
	"chela/internal/runner/policy"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/models"
	"chela/internal/state/store"
	"chela/internal/state/trust"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
	"chela/internal/ui/setup"
)

type chatFlags struct {
	prompt, mode, group, dir, theme string
	provider, model, thinking       string
	tools, excluded, files          []string
	extensions                      extensionFlags
	oneShot                         bool // -p was given

	session, sessionID, sessionDir, fork, name string
	approve, noApprove                         bool
	resume, unstored                           bool
}

// Command returns the root command. args are those of the command line, which
// may hold flags that only an extension knows.
func Command(args []string) *cobra.Command {
	const about = "Chela is a personal assistant that you reach by chat, and that works in a sandbox.\n" +
		"With no command, it chats with you here."
	var f chatFlags
	var cmd *cobra.Command
	cmd = kit.Command("chela", about, func(ctx context.Context, call *kit.Call, _ []string) error {
		f.oneShot = cmd.Flags().Changed("print")
		return chat(ctx, call, f)
	})
	flags := kit.GroupFlag(cmd, &f.group, home.Main).Flags()
	flags.StringVarP(&f.prompt, "print", "p", "", "answer `TEXT` in a new session and exit; - reads standard input")
	flags.BoolVarP(&f.resume, "continue", "c", false, "go on with the latest session of the terminal")
	flags.StringVar(&f.session, "session", "", "go on with the session that has this `ID` or path")
	flags.BoolVar(&f.unstored, "no-session", false, "store nothing of the conversation")
	flags.StringVar(&f.dir, "cwd", "", "work in the project folder `DIR`")
	flags.StringVar(&f.model, "model", "", "use this `PROVIDER/ID`")
	flags.StringVar(&f.thinking, "thinking", "", "think at this `LEVEL`, from off to max")
	flags.StringSliceVar(&f.tools, "tools", nil, "offer only these `TOOLS`, such as read,recall")
	flags.StringArrayVar(&f.files, "file", nil, "attach this `FILE` to the first message")
	flags.StringSliceVar(&f.excluded, "exclude-tools", nil, "do not offer these `TOOLS`")
	flags.StringVar(&f.provider, "provider", "", "take the model from this `PROVIDER`")
	flags.StringVar(&f.mode, "mode", modeText,
		"the `MODE`: text, json (the events of -p) or rpc (commands on standard input)")
	flags.StringVar(&f.sessionID, "session-id", "", "go on with the session that has exactly this `ID`, or start it")
	flags.StringVar(&f.sessionDir, "session-dir", "", "keep sessions in `DIR`")
	flags.StringVar(&f.fork, "fork", "", "go on in a copy of the session that has this `ID` or path")
	flags.StringVar(&f.name, "name", "", "give the session this `NAME`")
	flags.StringVar(&f.theme, "theme", "", "colour the terminal with the theme `NAME`")
	flags.BoolVar(&f.approve, "approve", false, "trust the project's .chela folder, this once")
	flags.BoolVar(&f.noApprove, "no-approve", false, "load nothing from the project's .chela folder")
	cmd.MarkFlagsMutuallyExclusive("approve", "no-approve")
	cmd.MarkFlagsMutuallyExclusive("continue", "session", "session-id", "fork", "no-session")
	f.extensions.addTo(cmd, args)
	return cmd
}

func (f *chatFlags) check() (err error) {
	const idCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-"
	switch {
	case f.mode != modeText && f.mode != modeJSON && f.mode != modeRPC:
		return errors.New("--mode must be text, json or rpc")
	case f.mode == modeJSON && !f.oneShot:
		return errors.New("--mode json needs -p")
	case f.mode == modeRPC && (f.oneShot || f.files != nil):
		return errors.New("--mode rpc takes its messages on standard input, not from -p or --file")
	case strings.Trim(strings.ToLower(f.sessionID), idCharacters) != "":
		return errors.New("--session-id may have only letters, digits, dots and hyphens")
	}
	if err := config.CheckLevel(models.Level(f.thinking)); err != nil {
		return fmt.Errorf("--thinking: %w", err)
	}
	if f.sessionDir != "" {
		f.sessionDir, err = filepath.Abs(f.sessionDir)
	}
	return err
}

// attended reports whether a person is there to answer questions.
func (f *chatFlags) attended(c *console.Console) bool {
	return !f.oneShot && f.mode != modeRPC && c.Attended()
}

func chat(ctx context.Context, call *kit.Call, f chatFlags) (err error) {
	if err := f.check(); err != nil {
		return kit.UsageError{Err: err}
	}
	protocol := call.Parts.Protocol()
	var out *os.File
	if f.mode != modeText {
		if protocol == nil {
			return fmt.Errorf("this build has no --mode %s; build without the tag no_rpc", f.mode)
		}
		out, err = takeStdout(call.Console)
		if err != nil {
			return err
		}
	}
	lines, err := newLineMode(ctx, call, f)
	if err != nil {
		return err
	}
	c := lines.chat
	defer c.closeSession()
	if err := c.resumeSession(ctx); err != nil {
		return err
	}
	switch {
	case f.mode == modeRPC:
		return c.serveRPC(ctx, protocol, out)
	case f.mode == modeJSON:
		return lines.answerInEvents(ctx, protocol, out)
	case f.oneShot:
		return lines.answerOnce(ctx, f.prompt)
	case !call.Console.Attended() || !console.IsTerminal(call.Console.Stdout):
		return lines.answerLines(ctx)
	}
	screen := call.Parts.Screen()
	if screen == nil || isDumb(call) {
		return lines.converse(ctx)
	}
	c.request.Waiters = call.Services.Waiters
	c.request.LiveOutput = true
	return screen(ctx, call, c, lines.display.styles)
}

// newLineMode opens the conversation that the flags ask for.
func newLineMode(ctx context.Context, call *kit.Call, f chatFlags) (*lineMode, error) {
	group, err := call.State.Store.Group(f.group)
	if err != nil {
		return nil, err
	}
	model, err := modelOf(ctx, call.Services.Models, f)
	if err != nil {
		return nil, err
	}
	caller, err := callerOf(ctx, call, f, group)
	if err != nil {
		return nil, err
	}
	settings := call.Services.Policy.Settings(caller, group)
	styles, err := loadTheme(call, caller, cmp.Or(f.theme, settings.Resources.Theme))
	if err != nil {
		return nil, err
	}
	if model == "" && call.Services.Models.Name(settings.Agents.Defaults.Model) == "" {
		if !f.attended(call.Console) {
			return nil, provider.ErrNoModel
		}
		if err := setup.ChooseModel(ctx, call); err != nil {
			return nil, err
		}
	}

	c := &conversation{
		call: call, services: call.Services, local: call.Assistant.Local, flags: f, files: f.files, news: newMailbox(),
		sessions: sessionChooser{
			home: call.State.Home, local: call.Assistant.Local, flags: f, caller: caller,
			dir: cmp.Or(f.sessionDir, call.State.Home.Sessions(group.Name)),
		},
		request: runner.Request{Caller: caller, Model: model, Thinking: models.Level(f.thinking), Lasting: !f.oneShot},
	}
	plain := &display{console: call.Console, styles: styles, oneShot: f.oneShot}
	c.ShowOn(plain)
	c.request.Session, err = c.sessions.open()
	return &lineMode{chat: c, console: call.Console, display: plain}, err
}

// callerOf settles the project, its trust, the extensions and the tool list.
func callerOf(ctx context.Context, call *kit.Call, f chatFlags, group store.Group) (c policy.Caller, err error) {
	c = policy.Caller{Group: group.Name, Origin: store.Local, Tools: f.tools}
	c.Project, err = kit.FindProject(call.Services.Policy.Mounts(), c, f.dir)
	if err != nil {
		return c, err
	}
	if err := f.extensions.load(call.Services.Library); err != nil {
		return c, err
	}
	if err := kit.DecideTrust(call, c, deciders(call.Console, f)); err != nil {
		return c, err
	}
	if err := f.extensions.check(call.Services.Library, c); err != nil {
		return c, err
	}
	c.Tools, err = kit.NarrowTools(ctx, call, c, f.excluded)
	return c, err
}

// modelOf returns the model that the flags name, as provider/id. As in Pi, they
// may give the two parts separately, or only one that a known model has.
func modelOf(ctx context.Context, known *clients.Models, f chatFlags) (string, error) {
	switch {
	case f.provider != "" && f.model != "":
		return f.provider + "/" + strings.TrimPrefix(f.model, f.provider+"/"), nil
	case f.provider == "" && (f.model == "" || strings.Contains(f.model, "/")):
		return f.model, nil
	}
	for _, m := range known.Available(ctx) {
		if m.Provider == f.provider || m.ID == f.model {
			return m.String(), nil
		}
	}
	return "", fmt.Errorf("no model that is set up matches %q; give --model as provider/id", f.provider+f.model)
}

// deciders returns what the flags say of trust and, if someone is there, the question.
func deciders(c *console.Console, f chatFlags) (d trust.Deciders) {
	switch {
	case f.approve:
		d.Flag = trust.Yes
	case f.noApprove:
		d.Flag = trust.No
	case f.attended(c):
		d.Ask = func(offer *trust.Offer) trust.Answer { return askTrust(c, offer) }
	}
	return d
}

func askTrust(c *console.Console, offer *trust.Offer) trust.Answer {
	about := " can change the settings, instruct the model and start programs in the sandbox."
	if offer.Changed {
		about = " has changed since you trusted it, perhaps by the model's hand."
	}
	c.Warn(offer.Dir() + about + " It holds:\n" + kit.DescribeOffer(offer))
	answer, err := c.Ask("Trust it? [y/N]", false)
	switch {
	case err != nil:
		return trust.Undecided
	case console.IsYes(answer):
		return trust.Yes
	}
	return trust.No
}
