package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker when a release is built.
var release string

func (a *app) versionCommand() *cobra.Command {
	return a.bareCommand("version", "Show the version", cobra.NoArgs, func(context.Context, []string) error {
		version := "(devel)"
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
			version = info.Main.Version
		}
		return a.say("chela %s, %s, %s/%s", cmp.Or(release, version), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	})
}
