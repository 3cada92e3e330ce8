package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"chela/internal/assistant/route"
)

const (
	maxBody      = 128 << 10
	writeTimeout = 30 * time.Second
)

// A refusal is an error that the client must fix.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func badRequest(err error) error {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		text := fmt.Sprintf("the request is larger than %d KiB; send less", tooLarge.Limit>>10)
		return refusal{http.StatusRequestEntityTooLarge, text}
	}
	return refusal{http.StatusBadRequest, err.Error()}
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	status := http.StatusInternalServerError
	if refused, ok := errors.AsType[refusal](err); ok {
		status = refused.status
	} else if errors.Is(err, route.ErrBacklog) {
		status = http.StatusTooManyRequests
	}
	switch status {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "60")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(w, status, map[string]string{"error": err.Error()}) // a map of strings always encodes
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, badRequest(err)
	}
	return data, nil
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	return decodeJSON(http.MaxBytesReader(w, r.Body, maxBody), into)
}

func decodeJSON(body io.Reader, into any) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return badRequest(err)
	}
	if json.Unmarshal(data, into) != nil {
		return badRequest(errors.New("the body is not a JSON object with the expected fields"))
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // there is nobody left to tell
	return nil
}

// A stream is a response of server-sent events. A failed write ends the
// request's context, and so whatever writes to it.
type stream struct{ w http.ResponseWriter }

func newStream(w http.ResponseWriter) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &stream{w}
	s.write("retry: 1000\n\n")
	return s
}

func (s *stream) send(event string, value any) {
	data, _ := json.Marshal(value) // events hold only what encodes
	s.write("event: " + event + "\ndata: " + string(data) + "\n\n")
}

func (s *stream) write(text string) {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = io.WriteString(s.w, text)
	_ = control.Flush()
}
