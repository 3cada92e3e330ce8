package discord

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxContent  = 2000
	maxFile     = 10 << 20
	maxNonce    = 25
	silentFlag  = 1 << 12
	nonceLife   = 3 * time.Minute
	urlLifetime = 24 * time.Hour
)

func (s *Server) route() {
	s.routes = http.NewServeMux()
	s.routes.HandleFunc("GET /gateway/{$}", s.serveGateway)
	s.routes.HandleFunc("GET /attachments/{id}", s.serveFile)
	s.handle(Other, "GET", "/gateway/bot", s.getGateway)
	s.handle(Other, "GET", "/users/@me", func(*request) any { return user(BotID) })
	s.handle(Other, "GET", "/applications/@me", s.getApplication)
	s.handle(Other, "GET", "/guilds/"+Guild.String()+"/roles", getRoles)
	s.handle(Other, "GET", "/guilds/"+Guild.String()+"/threads/active", s.getActiveThreads)
	s.handle(Other, "GET", "/channels/{channel}", s.in(func(c *channel, _ *request) any { return c.object() }))
	s.handle(Other, "GET", "/channels/{channel}/threads/archived/public", s.in(s.getArchivedThreads))
	s.handle(Other, "GET", "/channels/{channel}/users/@me/threads/archived/private", s.in(s.getPrivateThreads))
	s.handle(Other, "PUT", "/applications/"+AppID.String()+"/commands", s.setCommands)
	s.handle(Other, "POST", "/interactions/{id}/{token}/callback", s.answerTap)
	s.handle(Typing, "POST", "/channels/{channel}/typing", s.in(func(*channel, *request) any { return nil }))
	s.handle(History, "GET", "/channels/{channel}/messages", s.in(s.getMessages))
	s.handle(Write, "POST", "/channels/{channel}/messages", s.in(s.createMessage))
	s.handle(Other, "GET", "/channels/{channel}/messages/{message}", s.on(func(m *message, r *request) any {
		return s.object(m, r.Host)
	}))
	s.handle(Write, "PATCH", "/channels/{channel}/messages/{message}", s.on(s.editMessage))
	s.handle(Other, "DELETE", "/channels/{channel}/messages/{message}", s.on(s.deleteMessage))
}

// A request is a call with its body read.
type request struct {
	*http.Request
	file *File
	list json.RawMessage // the body, if that is an array
	body struct {
		Content      string `json:"content"`
		Nonce        string `json:"nonce"`
		EnforceNonce bool   `json:"enforce_nonce"`
		Flags        int    `json:"flags"`
		Rows         []row  `json:"components"`
		Type         int    `json:"type"` // of the answer to a tap
		Answer       struct {
			Content string `json:"content"`
			Flags   int    `json:"flags"`
		} `json:"data"` // to a command
		Reference *struct {
			ID        string `json:"message_id"`
			MustExist *bool  `json:"fail_if_not_exists"`
		} `json:"message_reference"`
		Allowed *struct {
			Parse []string `json:"parse"`
		} `json:"allowed_mentions"`
	}
}

func readRequest(r *http.Request) (*request, bool) {
	req := &request{Request: r}
	if file, header, err := r.FormFile("files[0]"); err == nil {
		defer file.Close()
		data, err := io.ReadAll(file)
		req.file = &File{Name: header.Filename, Data: data}
		return req, err == nil && json.Unmarshal([]byte(r.FormValue("payload_json")), &req.body) == nil
	}
	data, err := io.ReadAll(r.Body)
	if len(data) == 0 {
		return req, err == nil
	}
	var into any = &req.body
	if data[0] == '[' {
		into = &req.list
	}
	return req, r.Header.Get("Content-Type") == "application/json" && json.Unmarshal(data, into) == nil
}

func parseID(s string) ID {
	n, _ := strconv.ParseUint(s, 10, 64) // nothing has the id 0
	return ID(n)
}

// in finds the channel that a call is about.
func (s *Server) in(serve func(*channel, *request) any) endpoint {
	return func(r *request) any {
		c := s.channels[parseID(r.PathValue("channel"))]
		if c == nil {
			return &refusal{status: http.StatusNotFound, Code: 10003, Message: "Unknown Channel"}
		}
		return serve(c, r)
	}
}

// on finds the message that a call is about.
func (s *Server) on(serve func(*message, *request) any) endpoint {
	return s.in(func(c *channel, r *request) any {
		m := c.find(parseID(r.PathValue("message")))
		switch {
		case m == nil:
			return &refusal{status: http.StatusNotFound, Code: 10008, Message: "Unknown Message"}
		case r.Method != http.MethodGet && m.From != BotID:
			return &refusal{status: http.StatusForbidden, Code: 50013, Message: "Missing Permissions"}
		}
		return serve(m, r)
	})
}

func (s *Server) getApplication(*request) any {
	app := object{"id": AppID, "name": "Chela", "flags": 0}
	if s.content {
		app["flags"] = 1 << 19
	}
	return app
}

func getRoles(*request) any {
	return []object{
		{"id": Guild, "name": "@everyone"}, {"id": BotRole, "name": "Chela", "tags": object{"bot_id": BotID}},
	}
}

func (s *Server) getActiveThreads(*request) any {
	return s.threads(func(c *channel) bool { return !c.archived() })
}

// getArchivedThreads returns a page of the public ones, those archived last first.
func (s *Server) getArchivedThreads(parent *channel, r *request) any {
	if parent.id == Direct {
		return &refusal{Code: 50024, Message: "Cannot execute action on this channel type"}
	}
	before, err := time.Parse(time.RFC3339, cmp.Or(r.FormValue("before"), "9999-01-01T00:00:00Z"))
	if err != nil {
		return invalidForm()
	}
	lastFirst := func(a, b *channel) int { return b.archivedAt.Compare(a.archivedAt) }
	threads := []object{}
	for _, c := range slices.SortedFunc(maps.Values(s.channels), lastFirst) {
		if c.parent == parent.id && c.kind == publicThread && c.archived() && c.archivedAt.Before(before) {
			threads = append(threads, c.object())
		}
	}
	const limit = 50
	return object{
		"threads": threads[:min(limit, len(threads))], "members": []object{}, "has_more": len(threads) > limit,
	}
}

func (s *Server) getPrivateThreads(parent *channel, _ *request) any {
	return s.threads(func(c *channel) bool { return c.parent == parent.id && c.kind == privateThread && c.archived() })
}

func (s *Server) threads(match func(*channel) bool) object {
	threads := []object{}
	for _, id := range slices.Sorted(maps.Keys(s.channels)) {
		if c := s.channels[id]; c.parent != 0 && match(c) {
			threads = append(threads, c.object())
		}
	}
	return object{"threads": threads, "members": []object{}, "has_more": false}
}

// getMessages returns the messages that are closest to "after" or "before", newest first.
func (s *Server) getMessages(c *channel, r *request) any {
	limit, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), "50"))
	if err != nil || limit < 1 || limit > 100 {
		return invalidForm()
	}
	page := []object{}
	for _, m := range c.messages {
		early := !r.Form.Has("before") || m.id < parseID(r.FormValue("before"))
		if early && m.id > parseID(r.FormValue("after")) {
			page = append(page, s.object(m, r.Host))
		}
		if len(page) == limit && r.Form.Has("after") {
			break
		}
	}
	slices.Reverse(page)
	return page[:min(limit, len(page))]
}

func (r *request) check() *refusal {
	switch {
	case utf8.RuneCountInString(r.body.Content) > maxContent, len(r.body.Nonce) > maxNonce, !validRows(r.body.Rows):
		return invalidForm()
	case r.file != nil && len(r.file.Data) > maxFile:
		return &refusal{status: http.StatusRequestEntityTooLarge, Code: 40005, Message: "Request entity too large"}
	case r.file == nil && strings.TrimSpace(r.body.Content) == "":
		return &refusal{Code: 50006, Message: "Cannot send an empty message"}
	}
	return nil
}

// apply sets what a send and an edit both give. Mentions are allowed unless each says otherwise.
func (r *request) apply(m *message) {
	m.Text = r.body.Content
	m.flags = r.body.Flags
	if r.body.Rows != nil { // an edit that names none keeps them
		m.rows = r.body.Rows
	}
	m.mayPing = r.body.Allowed == nil || len(r.body.Allowed.Parse) > 0
}

func (s *Server) createMessage(c *channel, r *request) any {
	if refused := r.check(); refused != nil {
		return refused
	}
	for _, m := range s.sent.All {
		if r.body.EnforceNonce && m.nonce != "" && m.nonce == r.body.Nonce && time.Since(m.at) < nonceLife {
			return s.object(m, r.Host)
		}
	}
	m := &message{Incoming: Incoming{Channel: c.id, From: BotID}, nonce: r.body.Nonce}
	m.silent = r.body.Flags&silentFlag != 0
	if reference := r.body.Reference; reference != nil {
		if original := c.find(parseID(reference.ID)); original != nil {
			m.ReplyTo = original.id
		} else if parseID(reference.ID) == 0 || reference.MustExist == nil || *reference.MustExist {
			return invalidForm()
		}
	}
	if r.file != nil {
		m.Files = []File{*r.file}
	}
	r.apply(m)
	s.add(m)
	s.sent.Add(m)
	return s.object(m, r.Host)
}

func (s *Server) editMessage(m *message, r *request) any {
	if refused := r.check(); refused != nil {
		return refused
	}
	r.apply(m)
	m.editedAt = time.Now()
	s.publish("MESSAGE_UPDATE", m)
	return s.object(m, r.Host)
}

func (s *Server) deleteMessage(m *message, _ *request) any {
	c := s.channels[m.Channel]
	c.messages = slices.DeleteFunc(c.messages, func(other *message) bool { return other == m })
	m.deleted = true
	return nil
}

// serveFile stands for another host, which must not be given the token.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	file, ok := s.files[parseID(r.PathValue("id"))]
	s.mu.Unlock()
	expiry, _ := strconv.ParseInt(r.FormValue("ex"), 16, 64) // a bad one has passed
	if !ok || time.Now().Unix() > expiry || r.Header.Get("Authorization") != "" {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(file.Data) // it fails only if the caller has gone
}
