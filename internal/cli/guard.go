package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/harness"
	"chela/internal/home"
	"chela/internal/store"
)

func (a *app) guardCommand() *cobra.Command {
	var folder string
	var remote bool
	check := a.command("check COMMAND", "Say whether a command would be allowed; run nothing", cobra.MinimumNArgs(1), func(_ context.Context, args []string) error {
		group, err := a.Group(folder)
		if err != nil {
			return err
		}
		caller := harness.Caller{Folder: group.Folder, Origin: store.Local}
		if remote {
			caller.Origin = store.Remote
		}
		if err := a.CheckCommand(caller, group, strings.Join(args, " ")); err != nil {
			dialog{a}.Say("blocked: " + err.Error())
			return errSilent
		}
		return a.say("allowed")
	})
	check.Flags().BoolVar(&remote, "remote", false, "judge it as if it came from a chat")
	check.Flags().SetInterspersed(false) // the command's own flags are not ours
	return family("guard", "Ask the command policy", groupFlag(check, &folder, home.Main))
}
