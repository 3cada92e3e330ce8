package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/config"
	"chela/internal/home"
)

// These commands do not open the home, since they must work when its settings are broken.
func (a *app) configCommand() *cobra.Command {
	inHome := func(use, short string, args cobra.PositionalArgs, run func(home.Home, []string) error) *cobra.Command {
		return a.bareCommand(use, short, args, func(_ context.Context, args []string) error {
			dir, err := home.Open(a.Env.Getenv)
			if err != nil {
				return err
			}
			return run(dir, args)
		})
	}
	set := inHome("set KEY VALUE", "Change a setting in config.json, keeping the comments", cobra.ExactArgs(2), func(dir home.Home, args []string) error {
		if err := config.Set(dir, args[0], args[1]); err != nil {
			return err
		}
		dir.Wake()
		return a.say("%s is saved.", args[0])
	})
	set.Flags().SetInterspersed(false)
	return family("config", "Read and change the settings", set,
		inHome("get [KEY]", "Show a setting as it applies, or all", cobra.MaximumNArgs(1), a.getSetting),
		inHome("check [FILE]", "Check config.json, or another file", cobra.MaximumNArgs(1), a.checkSettings))
}

func (a *app) getSetting(dir home.Home, args []string) error {
	source, err := config.Open(dir, a.Env.Getenv)
	if err != nil {
		return err
	}
	value, err := source.Current().Get(strings.Join(args, ""))
	if text, ok := value.(string); ok {
		return a.say("%s", text)
	} else if err != nil {
		return err
	}
	return a.printJSON(value)
}

func (a *app) checkSettings(dir home.Home, args []string) error {
	path := config.Path(dir)
	if len(args) > 0 {
		path = args[0]
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	data, err := home.ReadText(path)
	if err == nil {
		_, err = config.Parse(path, data, a.Env.Getenv)
	}
	if err != nil {
		return err
	}
	return a.say("The settings are valid.")
}
