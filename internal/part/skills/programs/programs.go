// Package programs is the programs of the built-in skills. They are part of Chela's
// own executable, which becomes one of them when a sandbox starts it under that name.
package programs

import (
	"fmt"
	"os"
	_ "time/tzdata" // a sandbox may have no zone files

	"github.com/spf13/cobra"

	"chela/internal/part/skills/calendar"
	"chela/internal/part/skills/github"
)

// The names of the programs.
const (
	Calendar = "chela-calendar"
	GitHub   = "chela-github"
)

// RunIfNamed runs the program that this process was started as, and exits. It
// returns if the process has any other name.
func RunIfNamed() {
	var cmd *cobra.Command
	switch os.Args[0] {
	case Calendar:
		cmd = calendar.Command()
	case GitHub:
		cmd = github.Command()
	default:
		return
	}
	cmd.SilenceUsage = true
	cmd.SilenceErrors = true
	cmd.CompletionOptions.DisableDefaultCmd = true
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
