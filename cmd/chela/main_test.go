package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"chela/docs/docstest"
	"chela/internal/ui/cli"
)

func TestTheManualIsCurrent(t *testing.T) {
	root := cli.Tree(parts, nil)
	var tables strings.Builder
	for _, section := range append(root.Groups(), &cobra.Group{Title: "Other"}) {
		tables.WriteString("\n## " + strings.TrimSuffix(section.Title, ":") + "\n\n")
		tables.WriteString(docstest.Row("Command", "What it does") + "|---|---|\n")
		for _, cmd := range root.Commands() {
			if cmd.GroupID == section.ID {
				tables.WriteString(rowsOf(cmd))
			}
		}
	}
	docstest.Check(t, "../../docs/commands.md", tables.String()+"\n")
}

// rowsOf returns the manual's rows for a command and those under it.
func rowsOf(cmd *cobra.Command) string {
	var rows strings.Builder
	if isFamily := cmd.DisableFlagsInUseLine; !isFamily && !cmd.Hidden {
		usage := strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), "chela "), " [flags]")
		rows.WriteString(docstest.Row("`"+usage+"`", cmd.Short))
	}
	for _, member := range cmd.Commands() {
		rows.WriteString(rowsOf(member))
	}
	return rows.String()
}

func TestArgumentsFollowTheUsageLine(t *testing.T) {
	for line, want := range map[string]string{
		"config get": "", "config get a": "", "config get a canary": "takes only [KEY]",
		"config set a":      "needs KEY VALUE",
		"guard check a b c": "", "mcp add a": "needs NAME URL|COMMAND", "mcp add a b": "",
		"why canary": "takes no arguments",
		"sevre":      "try serve", "group lst": "try list",
	} {
		cmd, args, err := cli.Tree(parts, nil).Find(strings.Fields(line))
		if err == nil {
			err = cmd.ValidateArgs(args)
		}
		if (err == nil) != (want == "") || err != nil &&
			(!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary")) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
