package matrix

import (
	"cmp"
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"time"
)

// NewRoom returns the id of a new room that the members have joined.
func (s *Server) NewRoom(name string, members ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newRoom(name, members...).id
}

// Rooms returns the rooms in which the user has a membership, such as "invite".
func (s *Server) Rooms(user, membership string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roomsOf(user, membership)
}

// SetMember has the sender change a user's membership to "invite", "join" or "leave".
func (s *Server) SetMember(room, sender, user, membership string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setMember(s.rooms[room], sender, user, membership)
}

// SetPreview adds events to the room's invitations, as another server may, unchecked.
func (s *Server) SetPreview(room string, events ...Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rooms[room].preview = events
}

// Encrypt turns on a room's encryption.
func (s *Server) Encrypt(room string) {
	s.Post(Incoming{
		Room: room, Type: "m.room.encryption", StateKey: new(""), Content: Object{"algorithm": "m.megolm.v1.aes-sha2"},
	})
}

// Incoming is an event to post. It is not checked, like one from another server.
type Incoming struct {
	Room     string
	Sender   string // default Owner
	Type     string // default m.room.message
	StateKey *string
	Content  any
	Age      time.Duration
}

// Text returns the content of a plain message.
func Text(body string) Object { return Object{"msgtype": "m.text", "body": body} }

// Post adds an event to a room and returns its id.
func (s *Server) Post(in Incoming) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(s.rooms[in.Room], Event{
		Type: cmp.Or(in.Type, messageType), Sender: cmp.Or(in.Sender, Owner), StateKey: in.StateKey,
		Timestamp: time.Now().Add(-in.Age).UnixMilli(), Content: encode(in.Content),
	})
}

// Events returns a room's events, oldest first.
func (s *Server) Events(room string) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	var events []Event
	for _, e := range s.rooms[room].events {
		events = append(events, *e)
	}
	return events
}

// File returns the file with an mxc URI, as it is stored.
func (s *Server) File(uri string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.media[uri]
}

// Sent is an unencrypted message of Bot's as a client shows it.
type Sent struct {
	ID, Thread string
	ReplyTo    string
	Text       string
	Links      []string
	Pings      []string // by the default push rules, for the message and its edits
	FileURI    string   // Text is then the file's name
}

// Sent returns Bot's unencrypted messages in a room, as edited, without deleted ones.
func (s *Server) Sent(room string) []Sent {
	tag := regexp.MustCompile(`<[^>]*>`)
	link := regexp.MustCompile(`<a href="([^"]*)"`)
	var all []Sent
	for _, e := range s.Events(room) {
		relation := e.Field(`m\.relates_to.rel_type`).Str
		if e.Sender != Bot || e.Type != messageType || e.deleted() || relation == "m.replace" {
			continue
		}
		sent := Sent{ID: e.ID, Pings: pings(&e), FileURI: e.Field("url").Str}
		if relation == "m.thread" {
			sent.Thread = e.Field(`m\.relates_to.event_id`).Str
		}
		if !e.Field(`m\.relates_to.is_falling_back`).Bool() {
			sent.ReplyTo = e.Field(`m\.relates_to.m\.in_reply_to.event_id`).Str
		}
		if relations, ok := e.Unsigned["m.relations"].(Object); ok {
			edit := relations["m.replace"].(*Event)
			sent.Pings = append(sent.Pings, pings(edit)...)
			e.Content = json.RawMessage(edit.Field(`m\.new_content`).Raw)
		}
		sent.Text = e.Field("body").Str
		if e.Field("format").Str == "org.matrix.custom.html" {
			markup := strings.ReplaceAll(e.Field("formatted_body").Str, "<br>", "\n")
			sent.Text = html.UnescapeString(tag.ReplaceAllString(markup, ""))
			for _, match := range link.FindAllStringSubmatch(markup, -1) {
				sent.Links = append(sent.Links, html.UnescapeString(match[1]))
			}
		}
		all = append(all, sent)
	}
	return all
}

// pings looks for names in the text only if the event does not list its mentions.
func pings(e *Event) []string {
	if !e.Field(`m\.mentions`).IsObject() {
		return regexp.MustCompile(`(?i)@room\b|\bowner\b|\bguest\b`).FindAllString(e.Field("body").Str, -1)
	}
	var whom []string
	for _, user := range e.Field(`m\.mentions.user_ids`).Array() {
		whom = append(whom, user.Str)
	}
	if e.Field(`m\.mentions.room`).Bool() {
		whom = append(whom, "@room")
	}
	return whom
}
