package cli

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"chela/internal/channel"
	"chela/internal/config"
	"chela/internal/web"
)

func (a *app) serveCommand() *cobra.Command {
	return a.bareCommand("serve", "Run the channels, the tasks and, if it is on, the web page", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		a.logLevel.Set(slog.LevelInfo)
		if err := a.openWith(config.OpenToServe); err != nil {
			return err
		}
		if a.ModelName("") == "" {
			a.Log.Warn("no model is set up yet; run chela setup")
		}
		isSetUp := func(k channel.Kind) bool { return len(a.Hub.Options(k).Secrets) > 0 }
		if a.Config.Current().Web.Listen == "" && !slices.ContainsFunc(a.Channels, isSetUp) {
			a.Log.Warn("no channel is set up yet; run chela channel add telegram")
		}
		ctx, stop := untilInterrupted(ctx)
		defer context.AfterFunc(ctx, stop)() // a second Ctrl-C ends it at once
		ctx, cancel := context.WithCancel(ctx)
		var door sync.WaitGroup
		door.Go(func() { web.Serve(ctx, a.Desk) })
		defer door.Wait()
		defer cancel()
		return a.Serve(ctx)
	})
}
