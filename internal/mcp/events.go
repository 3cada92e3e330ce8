package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"chela/internal/sse"
	"chela/internal/worker"
)

// maxResumes is how often in a row a stream is taken up again without bringing anything new.
const maxResumes = 5

func lost(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok || errors.Is(err, sse.ErrTooLarge) {
		return errTooLarge
	}
	return fmt.Errorf("its answer was cut off: %w", err)
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// await reads events until one answers a request. A server that numbers them
// may hang up meanwhile, and is then asked for the rest.
func (e *endpoint) await(ctx context.Context, version, id string, body io.Reader) (message, error) {
	at := &sse.Position{Retry: time.Second}
	answer, err := e.scan(ctx, version, id, at, body)
	for fruitless := 0; err != nil && !errors.Is(err, errTooLarge) && at.LastID != ""; {
		if fruitless++; fruitless > maxResumes || !worker.Sleep(ctx, at.Retry, nil) {
			break
		}
		header, last := e.header(version), at.LastID
		header.Set("Last-Event-Id", last)
		if response, failed := e.authorized(ctx, http.MethodGet, header, nil); failed == nil {
			if isStream(response) {
				answer, err = e.scan(ctx, version, id, at, response.Body)
			}
			response.Body.Close()
		}
		if at.LastID != last {
			fruitless = 0
		}
	}
	return answer, err
}

// scan reads one connection's events, and moves at along.
func (e *endpoint) scan(ctx context.Context, version, id string, at *sse.Position, body io.Reader) (message, error) {
	events := sse.NewReader(body, maxMessage)
	events.Position = *at
	for {
		data, err := events.Next()
		*at = events.Position
		for m := range messages(data) { // some servers end their last event with no blank line
			if m.isRequest() {
				_, _ = e.exchange(ctx, version, m.reply()) // the answer may come even so
			} else if m.answers() == id {
				return m, nil
			}
		}
		if err != nil {
			return message{}, lost(err)
		}
	}
}
