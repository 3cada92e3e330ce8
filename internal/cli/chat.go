package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/config"
	"chela/internal/harness"
	"chela/internal/home"
	"chela/internal/llm"
	"chela/internal/llm/provider"
	"chela/internal/mcp"
	"chela/internal/store"
)

// maxPrompt bounds what -p reads from standard input.
const maxPrompt = 4 << 20

type chatFlags struct {
	prompt, folder, dir, model, thinking, session string
	tools, files                                  []string
	resume, unstored                              bool
}

func (a *app) chatCommand() *cobra.Command {
	var f chatFlags
	var cmd *cobra.Command
	cmd = a.command("chela", "Chela is a personal assistant that you reach by chat, and that works in a sandbox.\nWith no command, it chats with you here.", nil,
		func(ctx context.Context, _ []string) error {
			c, err := a.newConversation(ctx, f, cmd.Flags().Changed("print"))
			if err != nil {
				return err
			}
			defer c.closeSession()
			if c.oneShot {
				return c.answerOnce(ctx, f.prompt)
			}
			return c.converse(ctx)
		})
	flags := groupFlag(cmd, &f.folder, home.Main).Flags()
	flags.StringVarP(&f.prompt, "print", "p", "", "answer `TEXT` in a new session and exit; - reads standard input")
	flags.BoolVarP(&f.resume, "continue", "c", false, "go on with the latest session of the terminal")
	flags.StringVar(&f.session, "session", "", "go on with the session that has this `ID` or path")
	flags.BoolVar(&f.unstored, "no-session", false, "store nothing of the conversation")
	flags.StringVar(&f.dir, "cwd", "", "work in the project folder `DIR`")
	flags.StringVar(&f.model, "model", "", "use this `PROVIDER/ID`")
	flags.StringVar(&f.thinking, "thinking", "", "think at this `LEVEL`, from off to max")
	flags.StringSliceVar(&f.tools, "tools", nil, "offer only these tools")
	flags.StringArrayVar(&f.files, "file", nil, "attach this `FILE` to the first message")
	cmd.MarkFlagsMutuallyExclusive("continue", "session", "no-session")
	return cmd
}

func (a *app) newConversation(ctx context.Context, f chatFlags, oneShot bool) (*conversation, error) {
	group, err := a.Group(f.folder)
	if err != nil {
		return nil, err
	}
	c := &conversation{app: a, flags: f, oneShot: oneShot, files: f.files, woken: make(chan struct{}, 1)}
	c.request = harness.Request{
		Caller: harness.Caller{Folder: group.Folder, Origin: store.Local, Tools: f.tools},
		Model:  f.model, Thinking: llm.Level(f.thinking), Emit: c.follow, Show: c.keepQuestion,
	}
	if err := config.CheckLevel(c.request.Thinking); err != nil {
		return nil, usageError{fmt.Errorf("--thinking: %w", err)}
	}
	if err := a.checkTools(group.Folder, f.tools); err != nil {
		return nil, err
	}
	if f.dir != "" {
		if !c.request.Caller.IsMain() {
			return nil, usageError{errors.New("--cwd works only with the group main; chela group mount gives another group a folder")}
		}
		project, err := a.Mounts.Project(f.dir)
		if err != nil {
			return nil, err
		}
		c.request.Caller.Project = project.Source
	}
	if f.model == "" && a.ModelName(group.Model) == "" {
		if oneShot || !isTerminal(a.Stdin) {
			return nil, provider.ErrNoModel
		}
		if err := a.setUpModel(ctx); err != nil {
			return nil, err
		}
	}
	return c, c.openSession(false)
}

func (a *app) checkTools(folder string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	known, err := a.ToolNames(folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		_, serverTool := mcp.Split(a.MCP.Granted(folder, a.Log), name)
		if !slices.Contains(known, name) && serverTool == "" {
			return usageError{fmt.Errorf("%s has no tool %q; it has %s", folder, name, strings.Join(known, ", "))}
		}
	}
	return nil
}

func (c *conversation) answerOnce(ctx context.Context, prompt string) error {
	if prompt == "-" {
		data, err := io.ReadAll(io.LimitReader(c.input, maxPrompt+1))
		if err != nil {
			return err
		}
		if len(data) > maxPrompt {
			return fmt.Errorf("standard input is larger than %d MiB; attach it with --file", maxPrompt>>20)
		}
		prompt = string(home.Decode(data))
	}
	if strings.TrimSpace(prompt) == "" {
		return usageError{errors.New("-p needs some text")}
	}
	if err := c.handle(ctx, prompt); err != nil {
		return err
	}
	return c.awaitJobs(ctx)
}

// setUpModel asks for the least that gives a first answer.
func (a *app) setUpModel(ctx context.Context) error {
	d, builtins := dialog{a}, provider.Builtins()
	var names []string
	for _, b := range builtins {
		names = append(names, b.Name)
	}
	d.Say("Chela needs a model. The providers are " + strings.Join(names, ", ") + ".")
	name, err := d.Ask("Provider ["+names[0]+"]", false)
	if err != nil {
		return err
	}
	i := slices.Index(names, strings.ToLower(name))
	if i < 0 && name != "" {
		return fmt.Errorf("there is no built-in provider %q; define your own under providers in %s", name, config.Path(a.Home))
	}
	chosen := builtins[max(i, 0)]
	if chosen.KeyVariable != "" {
		key, err := d.Ask("API key (not shown)", true)
		if err != nil {
			return err
		}
		if err := a.Auth.Set(chosen.Name, key); err != nil {
			return err
		}
	}
	if chosen.DefaultModel != "" {
		return nil
	}
	id, err := d.Ask("Model", false)
	if err == nil {
		_, _, err = a.Model(ctx, chosen.Name+"/"+id)
	}
	if err != nil {
		return err
	}
	return config.Set(a.Home, "agents.defaults.model", chosen.Name+"/"+id)
}
