package slack

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/slack"
)

// A world is an adapter and the fake, joined by pipes so that they share a false clock.
type world struct {
	*testing.T
	*app
	server   *fake.Server
	options  channel.Options
	inbox    channeltest.Inbox
	attached []channel.Address
	logged   strings.Builder

	stop  context.CancelFunc
	ended chan error
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, server: fake.New(), stop: func() {}}
		listener := make(pipes)
		server := &http.Server{Handler: w.server}
		go func() { _ = server.Serve(listener) }() // until it is closed
		w.options = channel.Options{
			Secrets: maps.Clone(tokens),
			APIURL:  "http://slack.test" + fake.BasePath,
			HTTP:    &http.Client{Transport: &http.Transport{DialContext: listener.dial}},
			Log:     slog.New(slog.NewTextHandler(&w.logged, nil)),
			Roster:  w,
		}
		w.restart()
		defer server.Close()
		defer w.server.Close()
		test(w)
	})
}

func (w *world) IsOwner(channel.Person) (bool, error) { return false, nil }
func (w *world) Attached() ([]channel.Address, error) { return w.attached, nil }

// restart stops receiving, and replaces the adapter with one that remembers nothing.
func (w *world) restart() {
	w.Helper()
	w.stop()
	synctest.Wait()
	adapter, err := Kind().New(w.options)
	if err != nil {
		w.Fatal(err)
	}
	w.app = adapter.(*app)
}

// connect starts receiving into an inbox, and returns once nothing more happens.
func (w *world) connect(in channel.Inbox) {
	ctx, stop := context.WithCancel(w.Context())
	ended := make(chan error, 1)
	w.stop, w.ended = stop, ended
	go func() { ended <- w.Receive(ctx, w.inbox.Stored().Cursor, in) }()
	synctest.Wait()
}

// pass moves the clock on.
func (w *world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// failure waits for Receive to end, and requires its error to hold text.
func (w *world) failure(text string) channel.Error {
	w.Helper()
	select {
	case err := <-w.ended:
		return w.classOf(err, text)
	case <-time.After(2 * time.Minute):
		w.Fatal("Receive goes on")
		return channel.Error{}
	}
}

func (w *world) classOf(err error, text string) channel.Error {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Fatalf("got the error %v, want one with %q", err, text)
	}
	if class, ok := errors.AsType[*channel.Error](err); ok {
		return *class
	}
	return channel.Error{Err: err}
}

// hear posts a message and returns it as stored.
func (w *world) hear(in fake.Incoming) channel.Message {
	w.Helper()
	before := len(w.inbox.Stored().Messages)
	w.server.Post(in)
	synctest.Wait()
	messages := w.inbox.Stored().Messages[before:]
	if len(messages) != 1 {
		w.Fatalf("got %+v for %+v", messages, in)
	}
	return messages[0]
}

// expect requires the inbox to hold these texts and no others.
func (w *world) expect(want ...string) {
	w.Helper()
	synctest.Wait()
	var got []string
	for _, m := range w.inbox.Stored().Messages {
		got = append(got, m.Text)
	}
	if !slices.Equal(got, want) {
		w.Fatalf("stored %q, want %q", got, want)
	}
}

// pipes is a listener in memory.
type pipes chan net.Conn

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }
