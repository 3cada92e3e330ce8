package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/agent/session"
	"chela/internal/runner"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/models"
	"chela/internal/state/trust"
	"chela/internal/ui/kit"
)

// But for explain, these commands do not open the home, since they must work when its settings are broken.
func configCommand() *cobra.Command {
	set := kit.FileCommand("set KEY VALUE", "Change a setting in config.json, or with null bring its default back",
		setSetting)
	set.Flags().SetInterspersed(false)
	return kit.Family("config", "Read and change the settings", set, explainCommand(),
		kit.FileCommand("get [KEY]", "Show a setting of the home, or all", getSetting),
		kit.WithJSON(kit.FileCommand("check [FILE]", "Check config.json, or another file and what it would change",
			checkSettings)))
}

func getSetting(_ context.Context, call *kit.Call, dir home.Home, args []string) error {
	settings, err := config.Read(config.Path(dir), call.Getenv)
	if err != nil {
		return err
	}
	value, err := settings.Get(strings.Join(args, ""))
	if err != nil {
		return err
	}
	if text, ok := value.(string); ok {
		return call.Console.Say("%s", text)
	}
	return call.Console.PrintJSON(value)
}

func setSetting(_ context.Context, call *kit.Call, dir home.Home, args []string) error {
	key := strings.ToLower(args[0])
	if err := config.Set(dir, key, args[1]); err != nil {
		return err
	}
	dir.Wake()
	text := key + " is saved."
	if config.NeedsRestart(key) && dir.Serving() {
		text += " The running Chela keeps the old value until it starts again; " +
			"chela service install restarts the service."
	}
	if effective, err := config.Read(config.Path(dir), call.Getenv); err == nil {
		if origins := effective.Origins(key); len(origins) > 1 {
			text += "\n" + origins[len(origins)-1].Place + " is set too, and comes after the file."
		}
	}
	return call.Console.Say("%s", text)
}

// checkSettings compares another file with config.json, and config.json with having none.
func checkSettings(_ context.Context, call *kit.Call, dir home.Home, args []string) error {
	path := config.Path(dir)
	against := "the defaults"
	old, err := config.Parse(path, nil, call.Getenv)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if _, err := os.Stat(args[0]); err != nil {
			return err
		}
		if current, err := config.Read(path, call.Getenv); err == nil {
			old = current
			against = "config.json"
		}
		path = args[0]
	}
	next, err := config.Read(path, call.Getenv)
	if err != nil {
		return err
	}
	dir.Wake() // after an edit by hand, a channel or the page may have a new address
	changes := config.Changes(old, next)
	text := "The settings are valid."
	if len(changes) > 0 {
		text += " Compared with " + against + ":"
	}
	lines := []string{text}
	for _, change := range changes {
		lines = append(lines, change.String())
	}
	return call.Console.Report(changes, strings.Join(lines, "\n  "))
}

// runFlags are those flags of a conversation that change its settings.
type runFlags struct{ group, dir, session, model, thinking string }

func explainCommand() *cobra.Command {
	var f runFlags
	cmd := kit.Command("explain KEY", "Show a setting as it applies to a run, and the layer that it came from",
		func(ctx context.Context, call *kit.Call, args []string) error {
			settings, err := settingsFor(ctx, call, f)
			if err != nil {
				return err
			}
			explained, err := settings.Explain(args[0])
			if err != nil {
				return err
			}
			var lines []string
			for _, s := range explained {
				value, _ := json.Marshal(s.Value) // it was read from JSON
				lines = append(lines, fmt.Sprintf("%s = %s", s.Key, value))
				label := "from"
				for _, o := range slices.Backward(s.Origins) {
					lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s %s", label, o.Layer, o.Place), " "))
					label = "over"
				}
				if s.Key == "agents.defaults.model" && s.Value == "" {
					lines = append(lines, "  which means "+
						cmp.Or(call.Services.Models.Name(""), "none, until a provider has a key"))
				}
				if s.Meaning != "" {
					lines = append(lines, "  ("+s.Meaning+")")
				}
			}
			return call.Console.Report(explained, strings.Join(lines, "\n"))
		})
	flags := kit.WithJSON(kit.GroupFlag(cmd, &f.group, home.Main)).Flags()
	flags.StringVar(&f.dir, "cwd", "", "in the project folder `DIR`")
	flags.StringVar(&f.session, "session", "", "going on with the session that has this `ID` or path")
	flags.StringVar(&f.model, "model", "", "with this `PROVIDER/ID`")
	flags.StringVar(&f.thinking, "thinking", "", "with this `LEVEL`")
	return cmd
}

// settingsFor returns the settings of a run with these flags.
func settingsFor(ctx context.Context, call *kit.Call, f runFlags) (*config.Config, error) {
	group, err := call.State.Store.Group(f.group)
	if err != nil {
		return nil, err
	}
	caller := kit.Owner()
	caller.Group = group.Name
	caller.Project, err = kit.FindProject(call.Services.Policy.Mounts(), caller, f.dir)
	if err != nil {
		return nil, err
	}
	if err := kit.DecideTrust(call, caller, trust.Deciders{}); err != nil {
		return nil, err
	}
	settings := call.Services.Policy.Settings(caller, group)
	if f.session != "" {
		path, err := kit.FindSession(call.State.Home, group.Name, f.session)
		if err != nil {
			return nil, err
		}
		s, err := session.Peek(path)
		if err != nil {
			return nil, err
		}
		restored := runner.Request{Caller: caller, Session: s}
		if err := call.Services.Runner.Restore(ctx, &restored); err != nil {
			call.Console.Warn(err.Error())
		}
		settings = settings.With(config.Choice{
			Layer: "session", Place: s.ID(), Model: restored.Model, Thinking: restored.Thinking,
		})
	}
	level := models.Level(f.thinking)
	return settings.With(config.Choice{Layer: "run", Model: f.model, Thinking: level}), config.CheckLevel(level)
}
