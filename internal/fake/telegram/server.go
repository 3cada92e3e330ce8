// Package telegram is a strict stand-in for the Telegram Bot API, for tests and
// the benchmark.
//
// A [Server] has one bot. The caller plays the people with [Server.Post], and
// sees what the bot did with [Server.Next] and [Server.Sent]. As on Telegram, a
// positive chat id is a private chat, one that starts with -100 is a supergroup,
// and the bot can write only to chats that it has been brought into.
package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"chela/internal/fake/monitor"
)

// The bot's account.
const (
	BotID    = 7000000001
	Username = "chela_test_bot"
	Token    = "7000000001:fake-token-for-tests-0123456789abcd"
)

// A Server is a Bot API server. Its methods may be called from any goroutine.
type Server struct {
	URL   string // the base of the API
	Token string

	script monitor.Script[Fault] // by method, in lower case

	mu      monitor.Monitor
	chats   map[int64]*chat
	privacy bool
	webhook bool
	menu    []Command

	localDir  string            // where it keeps files, if it was started with --local
	files     map[string][]byte // by id
	downloads map[string][]byte // by path

	queue
	sent    monitor.Log[Sent]
	actions []Action
	taps    map[string]bool // the ids of those not yet answered
}

// New returns a server that listens nowhere, for use as an [http.Handler].
func New() *Server {
	return &Server{
		Token:     Token,
		chats:     map[int64]*chat{},
		files:     map[string][]byte{},
		downloads: map[string][]byte{},
		taps:      map[string]bool{},
		queue:     queue{nextID: 5000},
	}
}

// Start returns a server that listens on loopback. The caller closes it.
func Start() *Server {
	s := New()
	s.URL = s.mu.Listen(s)
	return s
}

// Close ends every poll and stops the server.
func (s *Server) Close() { s.mu.Stop() }

// A Fault is a way for one call to go wrong.
type Fault struct {
	Code        int    // refuse the call with this status
	Description string // by default, the status's name
	RetryAfter  int    // seconds, with Code 429
	Drop        bool   // carry out the call, then drop the connection
	Hang        bool   // never answer
}

// Fail makes the next calls of a method, such as "sendMessage", go wrong: one
// call for each fault.
func (s *Server) Fail(method string, faults ...Fault) {
	s.script.Fail(strings.ToLower(method), faults...)
}

// Calls returns how often a method has been called with the right token.
func (s *Server) Calls(method string) int {
	return s.script.Calls(strings.ToLower(method))
}

// ServeHTTP answers one call.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/file/") {
		s.download(w, r)
		return
	}
	result, err := s.serve(r)
	w.Header().Set("Content-Type", "application/json")
	answer := object{"ok": true, "result": result}
	if err != nil {
		answer = object{"ok": false, "error_code": err.code, "description": err.description}
		if err.parameters != nil {
			answer["parameters"] = err.parameters
		}
		w.WriteHeader(err.code)
	}
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the caller has gone
}

func (s *Server) serve(r *http.Request) (any, *refusal) {
	method, ok := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	if !ok {
		return nil, &refusal{code: http.StatusUnauthorized, description: "Unauthorized"}
	}
	method = strings.ToLower(method)
	req, err := readRequest(r)
	if err != nil {
		return nil, badRequest(err.Error())
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.mu.Wake()
	fault := s.script.Call(method)
	switch {
	case fault.Code != 0:
		return nil, fault.refusal()
	case fault.Hang:
		s.mu.Wake()
		_ = s.mu.AwaitLocked(r.Context(), func() bool { return false }) // until the caller gives up
		monitor.Drop()
	case fault.Drop:
		s.dispatch(r.Context(), method, req)
		monitor.Drop()
	}
	return s.dispatch(r.Context(), method, req)
}

func (s *Server) dispatch(ctx context.Context, method string, req request) (any, *refusal) {
	switch method {
	case "getme":
		me := botUser()
		me["can_join_groups"] = true
		me["can_read_all_group_messages"] = !s.privacy
		return me, nil
	case "getupdates":
		return s.getUpdates(ctx, req)
	case "answercallbackquery":
		return s.answerCallbackQuery(req)
	case "getfile":
		return s.getFile(req)
	case "deletewebhook":
		s.webhook = false
		if req.params["drop_pending_updates"] == "true" {
			s.updates = nil
		}
		return true, nil
	case "setmycommands":
		return s.setMyCommands(req)
	}
	inChat, ok := map[string]func(*chat, request) (any, *refusal){
		"sendmessage":     s.sendMessage,
		"sendphoto":       s.sendPhoto,
		"sendvoice":       s.sendVoice,
		"senddocument":    s.sendDocument,
		"sendchataction":  s.sendChatAction,
		"editmessagetext": s.editMessageText,
		"deletemessage":   s.deleteMessage,
		"getchatmember":   s.getChatMember,
	}[method]
	if !ok {
		return nil, &refusal{code: http.StatusNotFound, description: "Not Found"}
	}
	c, err := s.reach(req)
	if err != nil {
		return nil, err
	}
	return inChat(c, req)
}

// An object is a JSON object.
type object = map[string]any

type refusal struct {
	code        int
	description string
	parameters  object
}

func badRequest(why string) *refusal {
	return &refusal{code: http.StatusBadRequest, description: "Bad Request: " + why}
}

func (f Fault) refusal() *refusal {
	r := &refusal{code: f.Code, description: cmp.Or(f.Description, http.StatusText(f.Code))}
	if f.RetryAfter > 0 {
		r.parameters = object{"retry_after": f.RetryAfter}
	}
	return r
}

func botUser() object {
	return object{"id": int64(BotID), "is_bot": true, "first_name": "Chela", "username": Username}
}
