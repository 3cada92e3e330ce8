package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"chela/internal/worker"
)

// maxResumes is how often in a row a stream is taken up again without bringing anything new.
const maxResumes = 5

func lost(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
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
	events := &events{retry: time.Second}
	answer, err := e.scan(ctx, version, id, events, body)
	for fruitless := 0; err != nil && !errors.Is(err, errTooLarge) && events.lastID != ""; {
		if fruitless++; fruitless > maxResumes || !worker.Sleep(ctx, events.retry, nil) {
			break
		}
		header, last := e.header(version), events.lastID
		header.Set("Last-Event-Id", last)
		if response, failed := e.authorized(ctx, http.MethodGet, header, nil); failed == nil {
			if isStream(response) {
				answer, err = e.scan(ctx, version, id, events, response.Body)
			}
			response.Body.Close()
		}
		if events.lastID != last {
			fruitless = 0
		}
	}
	return answer, err
}

func (e *endpoint) scan(ctx context.Context, version, id string, events *events, body io.Reader) (message, error) {
	for lines := bufio.NewReader(body); ; {
		data, err := events.next(lines)
		if err != nil {
			return message{}, lost(err)
		}
		if m, ok := parseMessage(data); ok && m.isRequest() {
			_, _ = e.exchange(ctx, version, m.reply()) // the answer may come even so
		} else if ok && m.answers() == id {
			return m, nil
		}
	}
}

// events is the state of a stream of server-sent events, which outlasts a connection.
type events struct {
	lastID string
	retry  time.Duration // before the next connection
}

// next returns the data of the next whole event.
func (s *events) next(lines *bufio.Reader) (data []byte, err error) {
	for id := s.lastID; ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return nil, err
		}
		line = strings.TrimRight(line, "\r\n")
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			s.lastID = id
			return data, nil
		case field == "data":
			data = append(append(data, value...), '\n')
		case field == "id":
			id = value
		case field == "retry":
			if ms, err := strconv.ParseUint(value, 10, 32); err == nil {
				s.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}
