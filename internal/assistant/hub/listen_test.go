package hub

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

// receiver is a channel that can only receive.
type receiver struct {
	channel.Channel
	receive func(context.Context, channel.Inbox)
	failure error
}

func (r receiver) Receive(ctx context.Context, _ string, in channel.Inbox) error {
	r.receive(ctx, in)
	return r.failure
}

type alerts struct {
	mu   sync.Mutex
	news []string
}

func (*alerts) Take(*store.Tx, string, channel.Batch) {}

func (a *alerts) Down(_ *store.Tx, name string, cause error) {
	news := name + ": " + cause.Error()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.news = append(a.news, news)
}

func TestOnlyAChannelThatStaysDownIsReportedAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := map[string]string{"TOKEN": "x"}
		h := statetest.Open(t, env)
		panics := 0
		var kinds []channel.Kind
		for name, receive := range map[string]func(context.Context, channel.Inbox){
			"panicking": func(context.Context, channel.Inbox) { panics++; panic("a bug") },
			"silent":    func(ctx context.Context, _ channel.Inbox) { <-ctx.Done() },
			"flaky": func(ctx context.Context, in channel.Inbox) {
				in.Heard()
				worker.Sleep(ctx, time.Minute, nil)
			},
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
		_, wait := New(h, kinds, Network{}).Listen(ctx, &told)
		<-ctx.Done()
		wait()
		news := strings.Join(told.news, "\n")
		if len(told.news) != 2 || !strings.Contains(news, "panicking: internal error: a bug") ||
			!strings.Contains(news, "silent: the service has gone silent") {
			t.Errorf("the owner was told:\n%s", news)
		}
		if panics < 20 || panics > 50 {
			t.Errorf("%d connections in an hour, want them to back off", panics)
		}
	})
}

// A listening hub has one channel, which is woken every second.
type listening struct {
	token       atomic.Value
	connections atomic.Int32
}

func listen(t *testing.T, r receiver) *listening {
	l := new(listening)
	l.token.Store("first")
	h := statetest.OpenWith(t, func(name string) string {
		return map[string]string{"TOKEN": l.token.Load().(string)}[name]
	})
	refresh, wait := New(h, []channel.Kind{{Name: "test", Secrets: []channel.Secret{{Name: "test", Env: "TOKEN"}},
		New: func(channel.Options) (channel.Channel, error) {
			return &receiver{failure: r.failure, receive: func(ctx context.Context, in channel.Inbox) {
				l.connections.Add(1)
				r.receive(ctx, in)
			}}, nil
		},
	}}, Network{}).Listen(t.Context(), new(alerts))
	var waker sync.WaitGroup
	waker.Go(func() {
		for worker.Sleep(t.Context(), time.Second, nil) {
			refresh()
		}
	})
	t.Cleanup(func() {
		waker.Wait()
		wait()
	})
	return l
}

func TestAChannelHasOneConnectionHoweverOftenItDropsOrChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		l := listen(t, receiver{receive: func(ctx context.Context, _ channel.Inbox) {
			if open.Add(1) > 1 {
				t.Error("two connections are open")
			}
			worker.Sleep(ctx, 3*time.Minute, nil)
			<-time.After(time.Second) // hanging up takes a while
			open.Add(-1)
		}})
		for _, token := range []string{"second", "third"} {
			<-time.After(10 * time.Minute)
			l.token.Store(token)
		}
		<-time.After(time.Minute)
		if n := l.connections.Load(); n != 9 {
			t.Errorf("%d connections, want four with each old token and one with the new", n)
		}
	})
}

func TestOnlyANewSecretCutsAPauseShort(t *testing.T) {
	for _, permanent := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			banned := &channel.Error{Err: errors.New("banned"), Permanent: permanent, RetryAfter: time.Hour}
			l := listen(t, receiver{receive: func(context.Context, channel.Inbox) {}, failure: banned})
			<-time.After(10 * time.Minute)
			before := l.connections.Load()
			l.token.Store("second")
			<-time.After(time.Minute)
			if after := l.connections.Load(); before != 1 || after != 2 {
				t.Errorf("permanent %t: %d connections before the new secret, and %d after", permanent, before, after)
			}
		})
	}
}
