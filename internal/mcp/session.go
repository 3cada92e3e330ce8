package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// handshakeVersion is the last version of the protocol that begins with
	// "initialize". It is tried first, as some servers exit at any other opening.
	handshakeVersion = "2025-11-25"
	// statelessVersion has no opening: each request says who sends it.
	statelessVersion = "2026-07-28"

	// farewell is the time for a last word, be it Chela's or a server's.
	farewell = time.Second
)

var errStopped = errors.New("it was stopped")

// A transport carries messages to one server.
type transport interface {
	// exchange sends a message of a version of the protocol, and waits for the answer if it is a request.
	exchange(ctx context.Context, version string, m message) (message, error)
	// ended is closed if the server is known to have gone.
	ended() <-chan struct{}
	// close ends the server's side of the session, and waits for that.
	close(version string)
}

// A session is a conversation with one server, which lasts until life ends.
type session struct {
	transport
	life    context.Context
	version string
	lastID  atomic.Int64
}

func (c *Client) connect(life context.Context) (s *session, err error) {
	ctx, cancel := within(life, startTimeout)
	defer cancel()
	s = &session{life: life}
	if c.Server.URL != "" {
		s.transport, err = c.dial()
	} else {
		s.transport, err = c.start(ctx)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	err = s.shakeHands(ctx)
	if _, refused := errors.AsType[*refusal](err); refused && s.isStateless(ctx) {
		err = nil
	}
	if err != nil {
		s.close(s.version)
		return nil, err
	}
	return s, nil
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %v", limit))
}

func clientInfo() any { return map[string]string{"name": "chela", "version": "1"} }

func (s *session) shakeHands(ctx context.Context) error {
	var result struct{ ProtocolVersion string }
	if err := s.request(ctx, "initialize", params{Version: handshakeVersion, Capabilities: struct{}{}, ClientInfo: clientInfo()}, &result); err != nil {
		return err
	}
	s.version = result.ProtocolVersion
	if !slices.Contains([]string{"2024-11-05", "2025-03-26", "2025-06-18", handshakeVersion, statelessVersion}, s.version) {
		return fmt.Errorf("it speaks version %q of the protocol, which Chela does not", s.version)
	}
	_, err := s.exchange(ctx, s.version, message{Method: "notifications/initialized"})
	return cmp.Or(context.Cause(ctx), err)
}

func (s *session) isStateless(ctx context.Context) bool {
	s.version = statelessVersion
	var result struct{ SupportedVersions []string }
	return s.request(ctx, "server/discover", params{}, &result) == nil && slices.Contains(result.SupportedVersions, s.version)
}

// request sends one request, once, and decodes its result.
func (s *session) request(ctx context.Context, method string, p params, result any) error {
	if s.version == statelessVersion {
		const prefix = "io.modelcontextprotocol/"
		p.Meta = map[string]any{prefix + "protocolVersion": s.version, prefix + "clientInfo": clientInfo(), prefix + "clientCapabilities": struct{}{}}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errStopped) })()

	id := strconv.AppendInt(nil, s.lastID.Add(1), 10)
	answer, err := s.exchange(ctx, s.version, message{ID: id, Method: method, Params: p})
	switch {
	case err != nil && ctx.Err() != nil && method == "tools/call":
		last, stop := within(s.life, farewell)
		defer stop()
		_, _ = s.exchange(last, s.version, message{Method: "notifications/cancelled", Params: params{RequestID: id}}) // it may go on regardless
		return context.Cause(ctx)
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	case answer.Error != nil:
		return answer.Error
	}
	decoder := json.NewDecoder(bytes.NewReader(answer.Result))
	decoder.UseNumber() // a float would round a long id
	if err := decoder.Decode(result); err != nil {
		return fmt.Errorf("its answer to %s cannot be read: %w", method, err)
	}
	return nil
}

// A listing is a tool as its server lists it.
type listing struct {
	Name, Description string
	InputSchema       json.RawMessage
}

// list returns the server's tools, without those that cannot be read.
func (s *session) list(ctx context.Context) (tools []listing, err error) {
	ctx, cancel := within(ctx, listTimeout)
	defer cancel()
	cursor, size := "", 0
	for pages := 0; pages < maxPages && size <= maxMessage; pages++ {
		var page struct {
			Tools      []json.RawMessage
			NextCursor string
		}
		if err := s.request(ctx, "tools/list", params{Cursor: cursor}, &page); err != nil {
			return nil, err
		}
		for _, data := range page.Tools {
			var t listing
			if size += len(data); json.Unmarshal(data, &t) == nil && t.Name != "" && len(t.Name) <= 2*maxName {
				tools = append(tools, t)
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("its list of tools has more than %d pages or %d MiB", maxPages, maxMessage>>20)
}

// call has a tool do its work once. A busy server may put that off, and have the client ask again.
func (s *session) call(ctx context.Context, tool listing, arguments json.RawMessage) (r result, err error) {
	ctx, cancel := within(ctx, callTimeout)
	defer cancel()
	for range maxDeferrals {
		p := params{Name: tool.Name, Arguments: arguments, RequestState: r.RequestState, schema: tool.InputSchema}
		r = result{}
		if err := s.request(ctx, "tools/call", p, &r); err != nil || r.ResultType != "input_required" {
			return r, err
		}
		if len(r.InputRequests) > 0 {
			return r, errors.New("it asks for input, which Chela does not give")
		}
	}
	return r, errors.New("it is too busy")
}
