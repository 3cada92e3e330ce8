package channeltest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"chela/internal/channel"
)

// barWaysOut restarts the adapter with ways out that all fail, and counts their uses.
func (f *fixture) barWaysOut() *atomic.Int64 {
	var uses atomic.Int64
	refuse := func() error {
		uses.Add(1)
		return errors.New("the proxy is down")
	}
	f.options.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, refuse() }
	f.options.HTTP = &http.Client{Transport: &http.Transport{DialContext: f.options.Dial}}
	f.restart()
	return &uses
}

func startsWithoutIO(f *fixture) {
	before, _ := os.ReadDir(f.options.Dir) // it need not exist
	uses := f.barWaysOut()
	f.shutDown()
	if after, _ := os.ReadDir(f.options.Dir); uses.Load() > 0 || len(after) != len(before) {
		f.Errorf("the adapter went out %d times and left %v", uses.Load(), after)
	}
}

func usesWaysOut(f *fixture) {
	out := f.greeting()
	uses := f.barWaysOut()
	f.checkCutOff(out)
	if uses.Load() == 0 || len(f.service.Delivered()) > 0 {
		f.Errorf("the adapter used the ways out %d times and delivered %+v", uses.Load(), f.service.Delivered())
	}
}

func verifies(f *fixture) {
	if account, err := as[channel.Verifier](f).Verify(f.Context()); account == "" || err != nil {
		f.Errorf("got %q, %v", account, err)
	}
}

func stopsReceiving(f *fixture) {
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	err := f.adapter.Receive(ctx, "", hooks{heard: cancel, store: func(channel.Batch) error { return nil }})
	if !errors.Is(err, context.Canceled) {
		f.Errorf("Receive, cancelled once the service had answered, returned %v", err)
	}
}

func failsWhenUnreachable(f *fixture) {
	out := f.greeting()
	f.service.Close()
	select {
	case <-f.conn.done:
	case <-time.After(patience):
		f.Fatal("Receive did not notice that the service had gone")
	}
	if f.checkError(f.conn.err).Permanent {
		f.Errorf("Receive gave up for good: %v", f.conn.err)
	}
	f.checkCutOff(out)
}

// checkCutOff requires receiving and sending to fail for the time being.
func (f *fixture) checkCutOff(out channel.Outgoing) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	var inbox Inbox
	class := f.checkError(f.adapter.Receive(ctx, f.inbox.Stored().Cursor, &inbox))
	if class.Permanent || inbox.TimesHeard() > 0 || ctx.Err() != nil {
		f.Errorf("Receive returned %+v and called Heard %d times", class, inbox.TimesHeard())
	}
	if _, err := f.adapter.Send(ctx, out); f.checkError(err).Permanent {
		f.Errorf("Send gave up for good: %v", err)
	}
}
