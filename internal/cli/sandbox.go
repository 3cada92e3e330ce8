package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"chela/internal/sandbox"
)

func (a *app) sandboxCommand() *cobra.Command {
	cmd := a.jsonFlag(a.command("sandbox", "Check that the sandbox works, and say how to mend it", cobra.NoArgs, a.checkSandbox))
	cmd.AddCommand(a.command("build", "Make the image for the container backend", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		return a.Sandboxes.Build(ctx, a.Stderr)
	}))
	return cmd
}

func (a *app) checkSandbox(ctx context.Context, _ []string) error {
	report, checkErr := a.Sandboxes.Check(ctx)
	if report.Backend == "" && len(report.Failures) == 0 {
		return checkErr
	}
	text := "No sandbox works, so the model can chat but not run commands or use files."
	if checkErr == nil {
		text = "The " + report.Backend + " sandbox works: it ran a command and wrote a file."
	}
	for _, failure := range report.Failures {
		text += "\n- " + failure.String()
	}
	for _, limit := range report.Unenforced {
		text += "\n- Not enforced here: " + limit
	}
	if err := a.report(report, text); err != nil {
		return err
	}
	if !a.json && slices.ContainsFunc(report.Failures, func(f sandbox.Failure) bool { return f.AppArmor }) {
		if installed, err := a.offerAppArmor(ctx); installed || err != nil {
			return err
		}
	}
	if checkErr != nil {
		return errSilent
	}
	return nil
}

func (a *app) offerAppArmor(ctx context.Context) (installed bool, err error) {
	path, profile, err := sandbox.AppArmorProfile()
	if err != nil {
		return false, err
	}
	d := dialog{a}
	d.Say("\nThis AppArmor profile, saved as " + path + ", lets this binary and no other make a sandbox:\n\n" + profile)
	if !d.confirm("Install it now?") {
		return false, nil
	}
	if err := sandbox.InstallAppArmorProfile(ctx, a.Stderr); err != nil {
		return false, err
	}
	return true, a.say("It is installed. Run chela sandbox again to check, and restart chela serve.")
}
