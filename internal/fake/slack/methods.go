package slack

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A method runs under the lock.
type method struct {
	scope string
	serve func(*http.Request) object
}

func (s *Server) method(name, chat string) (method, bool) {
	kind := "channels"
	if chat == Direct {
		kind = "im"
	}
	m, ok := map[string]method{
		"apps.connections.open":        {"", s.openConnection},
		"auth.test":                    {"", authTest},
		"users.info":                   {"users:read", usersInfo},
		"conversations.info":           {kind + ":read", s.conversationsInfo},
		"conversations.history":        {kind + ":history", s.in("channel", s.history)},
		"conversations.replies":        {kind + ":history", s.in("channel", s.replies)},
		"chat.postMessage":             {"chat:write", s.in("channel", s.postMessage)},
		"chat.update":                  {"chat:write", s.onOwn(s.update)},
		"chat.delete":                  {"chat:write", s.onOwn(s.delete)},
		"assistant.threads.setStatus":  {"chat:write", s.in("channel_id", setStatus)},
		"agents.sessions.setStatus":    {"chat:write", s.in("channel_id", s.setSessionStatus)},
		"files.info":                   {"files:read", s.filesInfo},
		"files.getUploadURLExternal":   {"files:write", s.getUploadURL},
		"files.completeUploadExternal": {"files:write", s.in("channel_id", s.completeUpload)},
	}[name]
	return m, ok
}

// in finds the chat that a parameter names.
func (s *Server) in(param string, serve func(*chat, *http.Request) object) func(*http.Request) object {
	return func(r *http.Request) object {
		switch c := s.chats[r.FormValue(param)]; {
		case c == nil:
			return refuse("channel_not_found")
		case !c.member:
			return refuse("not_in_channel")
		default:
			return serve(c, r)
		}
	}
}

// onOwn finds the app's own message that a call is about.
func (s *Server) onOwn(serve func(*message, *http.Request) object) func(*http.Request) object {
	return s.in("channel", func(c *chat, r *http.Request) object {
		switch m := c.find(r.FormValue("ts")); {
		case m == nil:
			return refuse("message_not_found")
		case m.From != BotUser:
			return refuse("cant_update_message")
		default:
			return serve(m, r)
		}
	})
}

func authTest(*http.Request) object {
	return object{"user": Username, "user_id": BotUser, "bot_id": botID, "team": "Home", "team_id": "T0HOME0001"}
}

func usersInfo(r *http.Request) object {
	id := r.FormValue("user")
	name, ok := map[string]string{Person: "Person", BotUser: "Chela", otherBot: "Other"}[id]
	if !ok {
		return refuse("user_not_found")
	}
	profile := object{"display_name": "", "real_name": name}
	return object{"user": object{"id": id, "is_bot": id != Person, "profile": profile}}
}

func (s *Server) conversationsInfo(r *http.Request) object {
	switch c := s.chats[r.FormValue("channel")]; {
	case c == nil:
		return refuse("channel_not_found")
	case c.id == Direct:
		return object{"channel": object{"id": c.id, "is_im": true, "user": Person}}
	default:
		return object{"channel": object{"id": c.id, "name": c.name, "is_channel": true, "is_member": c.member}}
	}
}

// history lists a chat newest first, without the replies in its threads.
func (s *Server) history(c *chat, r *http.Request) object {
	messages := c.since(r, func(m *message) bool { return m.Thread == "" || m.Broadcast })
	slices.Reverse(messages)
	return s.page(r, nil, messages)
}

// replies lists a thread oldest first, with the parent atop each page.
func (s *Server) replies(c *chat, r *http.Request) object {
	parent := c.find(r.FormValue("ts"))
	if parent == nil {
		return refuse("thread_not_found")
	}
	return s.page(r, []*message{parent}, c.since(r, func(m *message) bool { return m.Thread == parent.ts }))
}

func (c *chat) since(r *http.Request, match func(*message) bool) []*message {
	oldest := r.FormValue("oldest")
	return slices.DeleteFunc(slices.Clone(c.messages), func(m *message) bool { return m.ts <= oldest || !match(m) })
}

// page returns at most 100 messages whatever the limit, as Slack may. A cursor is
// the timestamp to start at.
func (s *Server) page(r *http.Request, head, messages []*message) object {
	limit, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), "100"))
	if err != nil || limit < 1 || limit > 999 {
		return refuse("invalid_limit")
	}
	if cursor := r.FormValue("cursor"); cursor != "" {
		start := slices.IndexFunc(messages, func(m *message) bool { return m.ts == cursor })
		if start < 0 {
			return refuse("invalid_cursor")
		}
		messages = messages[start:]
	}
	next := ""
	limit = min(limit, 100)
	if len(messages) > limit {
		next = messages[limit].ts
		messages = messages[:limit]
	}
	page := []object{}
	for _, m := range slices.Concat(head, messages) {
		page = append(page, s.object(m, r.Host))
	}
	return object{"messages": page, "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

func (s *Server) postMessage(c *chat, r *http.Request) object {
	m := &message{
		Incoming: Incoming{Chat: c.id, From: BotUser, Thread: r.FormValue("thread_ts"), Text: r.FormValue("text")},
	}
	var refused string
	m.shown, refused = show(r, "none")
	if refused != "" {
		return refuse(refused)
	}
	if c.find(m.Thread) == nil {
		m.Thread = "" // Slack posts it in the channel
	}
	m.previews = r.FormValue("unfurl_links") != "false" || r.FormValue("unfurl_media") != "false"
	s.add(m)
	s.sent.Add(m)
	return object{"channel": c.id, "ts": m.ts}
}

func (s *Server) update(m *message, r *http.Request) object {
	shown, refused := show(r, "client")
	switch {
	case refused != "":
		return refuse(refused)
	case len(r.FormValue("text")) > 4000:
		return refuse("msg_too_long")
	}
	m.shown = shown
	// chat.update has no documented way to refuse previews.
	m.previews = m.previews || strings.Contains(r.FormValue("text"), "://")
	s.edit(m, r.FormValue("text"))
	return object{"channel": m.Chat, "ts": m.ts}
}

func (s *Server) delete(m *message, _ *http.Request) object {
	c := s.chats[m.Chat]
	c.messages = slices.DeleteFunc(c.messages, func(other *message) bool { return other == m })
	m.deleted = true
	s.publish(object{
		"type": "message", "subtype": "message_deleted", "hidden": true, "channel": m.Chat, "deleted_ts": m.ts,
	})
	return object{"channel": m.Chat, "ts": m.ts}
}

func setStatus(c *chat, r *http.Request) object {
	if c.find(r.FormValue("thread_ts")) == nil {
		return refuse("invalid_thread_ts")
	}
	return object{}
}

// setSessionStatus keeps the status until it is set again, whatever the app posts.
func (s *Server) setSessionStatus(c *chat, r *http.Request) object {
	parent := c.find(r.FormValue("thread_ts"))
	status := r.FormValue("status")
	switch {
	case !s.agent:
		return refuse("not_authorized")
	case parent == nil || !slices.Contains([]string{"active", "processing", "suspended", "closed"}, status):
		return refuse("invalid_arguments")
	}
	parent.session = status
	return object{"status": status}
}

// DeclareAgent turns on the Agents feature in the app's settings.
func (s *Server) DeclareAgent() { s.mu.Change(func() { s.agent = true }) }

// Session returns the status of the agent's session in a thread.
func (s *Server) Session(chat, thread string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chats[chat].find(thread).session
}
