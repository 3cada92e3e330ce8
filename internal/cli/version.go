package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (a *app) versionCommand() *cobra.Command {
	return a.bareCommand("version", "Show the version", cobra.NoArgs, func(context.Context, []string) error {
		version := "(devel)"
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
			version = info.Main.Version
		}
		return a.say("chela %s, %s, %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	})
}
