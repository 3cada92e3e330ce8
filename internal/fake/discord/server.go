// Package discord is a strict stand-in for Discord's REST API and gateway.
//
// A [Server] has one bot and one person, who share a direct conversation and a
// server with one text channel. The caller plays the people with [Server.Post],
// and sees what the bot did with [Server.Sent] and [Server.Next].
package discord

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"chela/internal/fake/monitor"
)

// An ID is a snowflake.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }

// MarshalText makes an id a string in JSON.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// Who and what exists from the start.
const (
	BotID ID = 900000000000000001 + iota
	AppID
	BotRole
	Person
	OtherBot
	Guild
	Direct
	General
)

// The bot's account.
const (
	Username = "chela_test_bot"
	Token    = "fake.token.for-tests-0123456789"
)

// BasePath is where the REST API lies.
const BasePath = "/api/v10"

// A Server is Discord. Its methods may be called from any goroutine.
type Server struct {
	monitor.Script[Fault] // by group of calls

	URL string // the base of the API

	routes *http.ServeMux

	mu       monitor.Monitor
	lastID   ID
	channels map[ID]*channel
	files    map[ID]File
	taps     map[ID]*tap
	menu     []Command
	sent     monitor.Log[*message]
	gateway
}

// New returns a server that listens nowhere, for use as an [http.Handler].
func New() *Server {
	s := &Server{
		files: map[ID]File{},
		taps:  map[ID]*tap{},
		channels: map[ID]*channel{
			Direct:  {id: Direct, kind: 1},
			General: {id: General, name: "general"},
		},
		gateway: gateway{sessions: map[string]*session{}, starts: 1000, content: true},
	}
	s.route()
	return s
}

// Start returns a server that listens on loopback. The caller closes it.
func Start() *Server {
	s := New()
	s.URL = s.mu.Listen(s) + BasePath
	return s
}

// Close ends every connection and stops the server.
func (s *Server) Close() { s.mu.Stop() }

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// newID returns an id made age ago.
func (s *Server) newID(age time.Duration) ID {
	id := ID(time.Now().Add(-age).UnixMilli()-1420070400000)<<22 + 1
	if age > 0 {
		return id
	}
	s.lastID = max(id, s.lastID+1)
	return s.lastID
}

// A Fault is a way for one call to go wrong.
type Fault struct {
	Status     int           // refuse the call with this status
	RetryAfter time.Duration // with status 429
	Drop       bool          // carry out the call, then drop the connection
	Hang       bool          // never answer
}

// Groups of calls, for [Server.Fail] and [Server.Calls].
const (
	Write   = "write"   // sending or editing a message
	History = "history" // reading a channel's messages
	Typing  = "typing"
	Other   = "other"
)

// An object is a JSON object.
type object = map[string]any

// A refusal is the answer to a call that is not carried out.
type refusal struct {
	status     int
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after,omitempty"`
}

func invalidForm() *refusal {
	return &refusal{status: http.StatusBadRequest, Code: 50035, Message: "Invalid Form Body"}
}

// An endpoint runs under the lock. It returns the answer's body, which may be a
// *refusal, or nil for none.
type endpoint func(*request) any

func (s *Server) handle(group, method, path string, serve endpoint) {
	s.routes.HandleFunc(method+" "+BasePath+path, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.UserAgent(), "DiscordBot ("):
			http.Error(w, "blocked", http.StatusForbidden)
		case r.Header.Get("Authorization") != "Bot "+Token:
			answer(w, &refusal{status: http.StatusUnauthorized, Message: "401: Unauthorized"})
		default:
			answer(w, s.attempt(group, r, serve))
		}
	})
}

func (s *Server) attempt(group string, r *http.Request, serve endpoint) (result any) {
	req, ok := readRequest(r)
	if !ok {
		return invalidForm()
	}
	var fault Fault
	s.mu.Change(func() {
		fault = s.Call(group)
		if fault.Status != 0 {
			result = &refusal{
				status: fault.Status, Message: http.StatusText(fault.Status), RetryAfter: fault.RetryAfter.Seconds(),
			}
		} else if !fault.Hang {
			result = serve(req)
		}
	})
	if fault.Hang {
		s.mu.Hang(r)
	}
	if fault.Drop {
		monitor.Drop()
	}
	return result
}

func answer(w http.ResponseWriter, body any) {
	if body == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if r, ok := body.(*refusal); ok {
		w.WriteHeader(cmp.Or(r.status, http.StatusBadRequest))
	}
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
