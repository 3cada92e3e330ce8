package setup

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"chela/internal/sandbox"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// SandboxCommand returns chela sandbox.
func SandboxCommand() *cobra.Command {
	const short = "Check that the sandbox and the browser work, and say how to fix them"
	cmd := kit.WithJSON(kit.Command("sandbox", short, checkSandbox))
	cmd.AddCommand(
		kit.Command("build", "Make the image for the container backend", buildImage),
		kit.Command("install", "Install agent-browser for the built-in sandbox", installBrowser))
	return cmd
}

func buildImage(ctx context.Context, call *kit.Call, _ []string) error {
	ctx, stop := kit.UntilInterrupted(ctx)
	defer stop()
	if err := call.Services.Sandboxes.Build(ctx, call.Console.Stderr); err != nil {
		return err
	}
	return checkSandbox(ctx, call, nil)
}

func checkSandbox(ctx context.Context, call *kit.Call, _ []string) error {
	report, failure := call.Services.Sandboxes.Check(ctx)
	if report.Backend == "" && len(report.Failures) == 0 {
		return failure
	}
	works := failure == nil
	text := describeSandbox(report, works)
	browsing := kit.BrowserReport{Data: map[string]bool{"works": false}}
	if browser := call.Parts.Browser(); works && browser != nil {
		var err error
		browsing, err = browser.Check(ctx, call, report.Backend)
		if err != nil {
			return err
		}
		text += "\n" + browsing.Text
	}
	full := struct {
		sandbox.Report
		Browser any `json:"browser"`
	}{report, browsing.Data}
	if err := call.Console.Report(full, text); err != nil {
		return err
	}

	mayOffer := !call.Console.JSON
	if mayOffer && slices.ContainsFunc(report.Failures, func(f sandbox.Failure) bool { return f.AppArmor }) {
		if installed, err := offerAppArmor(ctx, call.Console); installed || err != nil {
			return err
		}
	}
	if !works {
		return kit.ErrSilent
	}
	if mayOffer && browsing.Installable && call.Console.Confirm("Install agent-browser with npm now?") {
		return installBrowser(ctx, call, nil)
	}
	return nil
}

func describeSandbox(report sandbox.Report, works bool) string {
	text := "No sandbox works, so the model can chat but not run commands or use files."
	if works {
		text = "The " + report.Backend + " sandbox works: it ran a command and wrote a file."
	}
	for _, failure := range report.Failures {
		text += "\n- " + failure.String()
	}
	for _, limit := range report.Unenforced {
		text += "\n- Not enforced here: " + limit
	}
	if works && !report.Poppler {
		text += "\n- To read and search all PDFs, " + report.PopplerFix() + "."
	}
	return text
}

func installBrowser(ctx context.Context, call *kit.Call, _ []string) error {
	browser := call.Parts.Browser()
	if browser == nil {
		return errors.New("this build has no browser; build without the tag no_browser")
	}
	installing, stop := kit.UntilInterrupted(ctx)
	err := browser.Install(installing, call)
	stop()
	if err != nil {
		return err
	}
	return checkSandbox(ctx, call, nil)
}

func offerAppArmor(ctx context.Context, out *console.Console) (installed bool, err error) {
	path, profile, err := sandbox.AppArmorProfile()
	if err != nil {
		return false, err
	}
	out.Tell("\nThis AppArmor profile, saved as %s, lets this binary and no other make a sandbox:\n\n%s", path, profile)
	if !out.Confirm("Install it now?") {
		return false, nil
	}
	if err := sandbox.InstallAppArmorProfile(ctx, out.Stderr); err != nil {
		return false, err
	}
	return true, out.Say("It is installed. Run chela sandbox again to check, and restart chela serve.")
}
