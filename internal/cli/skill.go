package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/clip"
	"chela/internal/harness"
	"chela/internal/home"
	"chela/internal/resource"
)

func (a *app) skillCommand() *cobra.Command {
	var folder string
	of := func(use, short string, args cobra.PositionalArgs, run func(set *resource.Set, args []string) error) *cobra.Command {
		return groupFlag(a.command(use, short, args, func(_ context.Context, args []string) error {
			group, err := a.Group(folder)
			if err != nil {
				return err
			}
			return run(a.Loaded(harness.Caller{Folder: group.Folder}), args)
		}), &folder, home.Main)
	}
	return family("skill", "See a group's skills and prompt templates",
		a.jsonFlag(of("list", "List them, and the files that could not be loaded", cobra.NoArgs, a.listSkills)),
		of("show NAME", "Print a skill's SKILL.md", cobra.ExactArgs(1), a.showSkill))
}

func (a *app) listSkills(set *resource.Set, _ []string) error {
	list := struct {
		Commands    []resource.Command    `json:"commands"`
		Diagnostics []resource.Diagnostic `json:"diagnostics"`
	}{append([]resource.Command{}, set.Commands()...), append([]resource.Diagnostic{}, set.Diagnostics...)}
	var lines []string
	for _, c := range list.Commands {
		lines = append(lines, fmt.Sprintf("%s (%s): %s", strings.TrimSpace("/"+c.Name+" "+c.Hint), c.Source, clip.Line(c.Description, 160)))
	}
	for _, d := range list.Diagnostics {
		lines = append(lines, d.String())
	}
	return a.report(list, cmp.Or(strings.Join(lines, "\n"),
		"There are no skills. Put one in "+a.Home.Path("skills", "NAME", "SKILL.md")+", or use chela package add."))
}

func (a *app) showSkill(set *resource.Set, args []string) error {
	skill, err := set.Skill(strings.TrimPrefix(strings.TrimPrefix(args[0], "/"), "skill:"))
	if err != nil {
		return err
	}
	text, err := skill.Text()
	if err != nil {
		return err
	}
	// The model would read what is invisible, so a reviewer must see it.
	return a.say("%s", clip.Exact(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))))
}
