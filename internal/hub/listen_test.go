package hub

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/channel"
	"chela/internal/harness"
	"chela/internal/store"
	"chela/internal/worker"
)

// receiver is a channel that can only receive.
type receiver struct {
	channel.Channel
	receive func(context.Context, channel.Inbox)
}

func (r receiver) Receive(ctx context.Context, _ string, in channel.Inbox) error {
	r.receive(ctx, in)
	return nil
}

type alerts struct {
	mu   sync.Mutex
	news []string
}

func (*alerts) Take(*store.Tx, string, channel.Batch) {}

func (a *alerts) Down(_ *store.Tx, _, news string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.news = append(a.news, news)
}

func TestOnlyAChannelThatStaysDownIsReportedAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := map[string]string{"CHELA_HOME": t.TempDir(), "TOKEN": "x"}
		h, err := harness.Open(func(name string) string { return env[name] }, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer h.Close()
		panics := 0
		var kinds []channel.Kind
		for name, receive := range map[string]func(context.Context, channel.Inbox){
			"panicking": func(context.Context, channel.Inbox) { panics++; panic("a bug") },
			"silent":    func(ctx context.Context, _ channel.Inbox) { <-ctx.Done() },
			"flaky":     func(ctx context.Context, in channel.Inbox) { in.Heard(); worker.Sleep(ctx, time.Minute, nil) },
			"steady": func(ctx context.Context, in channel.Inbox) {
				for worker.Sleep(ctx, 30*time.Second, nil) {
					in.Heard()
				}
			},
		} {
			kinds = append(kinds, channel.Kind{
				Name: name, Secrets: []channel.Secret{{Name: name, Env: "TOKEN"}},
				New: func(channel.Options) (channel.Channel, error) { return &receiver{receive: receive}, nil },
			})
		}
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		var told alerts
		_, wait := New(h, kinds).Listen(ctx, &told)
		<-ctx.Done()
		wait()
		news := strings.Join(told.news, "\n")
		if len(told.news) != 2 || !strings.Contains(news, "panicking: internal error: a bug") || !strings.Contains(news, "silent: the service has gone silent") {
			t.Errorf("the owner was told:\n%s", news)
		}
		if panics < 20 || panics > 50 {
			t.Errorf("%d connections in an hour, want them to back off", panics)
		}
	})
}
