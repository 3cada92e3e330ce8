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
	return a.bareCommand("version", "Show the version", asInUsage, func(context.Context, []string) error {
		return a.say("chela %s", version())
	})
}

func version() string {
	built := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		built = info.Main.Version
	}
	return cmp.Or(release, built) + ", " + runtime.Version() + ", " + runtime.GOOS + "/" + runtime.GOARCH
}
