package importer

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// Part returns the importers as a part of the chela command.
func Part() kit.Part { return kit.Part{Command: importCommand, Heading: kit.Moving} }

func importCommand() *cobra.Command {
	return kit.Family("import", "Move in from OpenClaw, Hermes, NanoClaw, PicoClaw or Pi",
		importFrom("openclaw PATH", "Take persona, memory, skills, models, channels and MCP servers from ~/.openclaw",
			OpenClaw),
		importFrom("hermes PATH", "Take persona, memory, skills, models, channels and MCP servers from ~/.hermes",
			Hermes),
		importFrom("nanoclaw PATH", "Take groups, memory, tasks, messages and mounts from a NanoClaw 1 checkout",
			NanoClaw),
		importFrom("picoclaw PATH", "Take settings, models, channels, jobs, memory and skills from ~/.picoclaw",
			PicoClaw),
		importFrom("pi PATH", "Take settings, models, keys, skills, prompts and sessions from ~/.pi/agent", Pi))
}

func importFrom(use, short string, source Source) *cobra.Command {
	var dryRun bool
	cmd := kit.Command(use, short, func(ctx context.Context, call *kit.Call, args []string) error {
		ctx, stop := kit.UntilInterrupted(ctx)
		defer stop()
		report, err := Run(ctx, call.Assistant, call.Parts.Channels(), source, args[0], dryRun)
		if err != nil {
			return err
		}
		head := "The import is done."
		carried := "Carried:"
		if dryRun {
			head = "This was a dry run: nothing was changed."
			carried = "Would be carried:"
		}
		if report.Already > 0 {
			head += fmt.Sprintf(" Here already or imported before: %d.", report.Already)
		}
		return call.Console.Report(report,
			head+console.Section(carried, report.Carried)+console.Section("Not carried:", report.Left))
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would happen, and change nothing")
	return kit.WithJSON(cmd)
}
