package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const (
	pingInterval = 25 * time.Second // with as long again for the answer, within the minute that health allows
	maxEnvelope  = 4 << 20          // bytes
	queueLength  = 1024             // envelopes read ahead, so that pings go on while catching up
)

// An envelope is what Slack sends on the socket.
type envelope struct {
	Type        string          `json:"type"`
	ID          string          `json:"envelope_id"`
	Payload     json.RawMessage `json:"payload"`
	Reason      string          `json:"reason"`          // of a disconnect
	Connections int             `json:"num_connections"` // in a hello
}

// A socket is one connection, kept alive until it fails or is closed.
type socket struct {
	envelopes chan envelope // closed when the connection has ended
	cause     func() error

	conn    *websocket.Conn
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
}

// openSocket returns once Slack has said hello. It calls heard for each ping
// that Slack answers.
func openSocket(ctx context.Context, client *http.Client, url string, heard func()) (_ *socket, hello envelope, _ error) {
	opening, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	//nolint:bodyclose // the library closes it
	conn, _, err := websocket.Dial(opening, url, &websocket.DialOptions{HTTPClient: client})
	if err != nil {
		return nil, hello, classify(err)
	}
	conn.SetReadLimit(maxEnvelope)
	if hello, err = next(opening, conn); err != nil {
		_ = conn.CloseNow() // err says more
		return nil, hello, err
	}

	ctx, stop := context.WithCancelCause(ctx)
	s := &socket{envelopes: make(chan envelope, queueLength), conn: conn, stop: stop}
	s.cause = func() error { return context.Cause(ctx) }
	s.workers.Go(func() {
		defer close(s.envelopes)
		s.run(func() error { return s.read(ctx) })
	})
	s.workers.Go(func() { s.run(func() error { return s.keepAlive(ctx, heard) }) })
	return s, hello, nil
}

func next(ctx context.Context, conn *websocket.Conn) (envelope, error) {
	var e envelope
	switch err := wsjson.Read(ctx, conn, &e); {
	case err != nil:
		return e, fmt.Errorf("lost the connection to slack: %w", err)
	case e.Type == "disconnect" && e.Reason == "link_disabled":
		return e, errors.New("socket mode is off for the slack app; turn it on in the app's settings")
	case e.Type == "disconnect":
		return e, errors.New("slack asked for a new connection")
	}
	return e, nil
}

// run ends the connection with the outcome of work, which may be a panic.
func (s *socket) run(work func() error) {
	defer func() {
		if p := recover(); p != nil {
			s.stop(fmt.Errorf("the slack connection panicked: %v", p))
		}
	}()
	s.stop(work())
}

func (s *socket) close() {
	s.stop(nil)
	_ = s.conn.CloseNow() // it fails only if the connection has closed already
	s.workers.Wait()
}

func (s *socket) read(ctx context.Context) error {
	for {
		e, err := next(ctx, s.conn)
		if err != nil {
			return err
		}
		select {
		case s.envelopes <- e:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *socket) keepAlive(ctx context.Context, heard func()) error {
	for {
		select {
		case <-time.After(pingInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
		waiting, cancel := context.WithTimeout(ctx, pingInterval)
		err := s.conn.Ping(waiting)
		cancel()
		if err != nil {
			return errors.New("slack stopped answering pings")
		}
		heard()
	}
}

// acknowledge may fail unseen: the reader reports a broken connection, and Slack
// sends the event again.
func (s *socket) acknowledge(ctx context.Context, e envelope) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = wsjson.Write(ctx, s.conn, map[string]string{"envelope_id": e.ID})
}
