package cli

import (
	"context"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"chela/internal/channel"
)

func (a *app) serveCommand() *cobra.Command {
	return a.bareCommand("serve", "Run the channels and the tasks", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		a.logLevel.Set(slog.LevelInfo)
		if err := a.open(); err != nil {
			return err
		}
		if a.ModelName("") == "" {
			a.Log.Warn("no model is set up yet; run chela auth set anthropic")
		}
		if !slices.ContainsFunc(a.Channels, func(k channel.Kind) bool { return len(a.Hub.Options(k).Secrets) > 0 }) {
			a.Log.Warn("no channel is set up yet; run chela channel add telegram")
		}
		ctx, stop := untilInterrupted(ctx)
		defer context.AfterFunc(ctx, stop)() // a second Ctrl-C ends it at once
		return a.Serve(ctx)
	})
}
