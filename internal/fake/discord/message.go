package discord

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The types of channel.
const (
	category      = 4
	publicThread  = 11
	privateThread = 12
)

type channel struct {
	id, parent ID // only a thread has a parent
	kind       int
	name       string
	archivedAt time.Time  // zero while it is open
	messages   []*message // oldest first
}

func (c *channel) archived() bool { return !c.archivedAt.IsZero() }

func (c *channel) find(id ID) *message {
	if i := slices.IndexFunc(c.messages, func(m *message) bool { return m.id == id }); i >= 0 {
		return c.messages[i]
	}
	return nil
}

func (c *channel) object() object {
	o := object{"id": c.id, "type": c.kind, "last_message_id": nil}
	if c.id != Direct {
		o["guild_id"] = Guild
		o["name"] = c.name
		o["parent_id"] = nil
	}
	if c.parent != 0 {
		o["parent_id"] = c.parent
		o["thread_metadata"] = object{"archived": c.archived(), "archive_timestamp": c.archivedAt}
	}
	if n := len(c.messages); n > 0 {
		o["last_message_id"] = c.messages[n-1].id
	}
	return o
}

// Incoming is a message to post.
type Incoming struct {
	Channel   ID // or a thread
	From      ID // by default, [Person]
	Text      string
	ReplyTo   ID
	Forwarded bool
	Files     []File
	Voice     bool
	Age       time.Duration  // if set, the message is only history
	Extra     map[string]any // fields to add or replace on the wire
}

// A File is an attachment.
type File struct {
	Name string
	Data []byte
}

type message struct {
	Incoming
	id      ID
	at      time.Time
	fileIDs []ID
	flags   int
	nonce   string
	rows    []row
	shown   *display // kept, since Sent is called after every send

	editedAt time.Time

	deleted, mayPing, silent bool
}

// Post has someone write a message, and returns its id.
func (s *Server) Post(in Incoming) ID {
	m := &message{Incoming: in}
	m.From = cmp.Or(in.From, Person)
	if in.Voice {
		m.flags = 1 << 13
	}
	s.mu.Change(func() { s.add(m) })
	return m.id
}

// Edit has the author change a message.
func (s *Server) Edit(channel, id ID, text string) {
	s.mu.Change(func() {
		m := s.channels[channel].find(id)
		m.Text = text
		m.editedAt = time.Now()
		s.publish("MESSAGE_UPDATE", m)
	})
}

// AddPreview announces a message again, as when a link's preview is ready.
func (s *Server) AddPreview(channel, id ID) {
	s.mu.Change(func() { s.publish("MESSAGE_UPDATE", s.channels[channel].find(id)) })
}

// StartThread opens a thread in [General], from a message if that is not 0, and
// returns its id.
func (s *Server) StartThread(from ID) (id ID) {
	s.mu.Change(func() {
		id = cmp.Or(from, s.newID(0))
		s.channels[id] = &channel{id: id, parent: General, kind: publicThread, name: "a thread"}
	})
	return id
}

// Archive closes a thread.
func (s *Server) Archive(thread ID) {
	s.mu.Change(func() { s.channels[thread].archivedAt = time.Now() })
}

// MakePrivate hides a thread from all but those who are in it, as the bot is.
func (s *Server) MakePrivate(thread ID) {
	s.mu.Change(func() { s.channels[thread].kind = privateThread })
}

// AddCategory makes a heading for channels, and returns its id.
func (s *Server) AddCategory() (id ID) {
	s.mu.Change(func() {
		id = s.newID(0)
		s.channels[id] = &channel{id: id, kind: category, name: "a category"}
	})
	return id
}

func (s *Server) add(m *message) {
	m.id = s.newID(m.Age)
	m.at = time.Now().Add(-m.Age)
	for _, file := range m.Files {
		id := s.newID(0)
		s.files[id] = file
		m.fileIDs = append(m.fileIDs, id)
	}
	c := s.channels[m.Channel]
	at, _ := slices.BinarySearchFunc(c.messages, m.id, func(m *message, id ID) int { return cmp.Compare(m.id, id) })
	c.messages = slices.Insert(c.messages, at, m)
	if m.Age == 0 {
		s.publish("MESSAGE_CREATE", m)
	}
}

func user(id ID) object {
	switch id {
	case BotID:
		return object{"id": id, "username": Username, "global_name": nil, "bot": true}
	case OtherBot:
		return object{"id": id, "username": "other_bot", "global_name": nil, "bot": true}
	}
	return object{"id": id, "username": "person", "global_name": "Person"}
}

// object returns a message as the REST API gives it.
func (s *Server) object(m *message, host string) object {
	mentions := []object{}
	attachments := []object{}
	for _, id := range []ID{BotID, Person} {
		if strings.Contains(m.Text, "<@"+id.String()+">") {
			mentions = append(mentions, user(id))
		}
	}
	for i, id := range m.fileIDs {
		url := fmt.Sprintf("http://%s/attachments/%s?ex=%x", host, id, time.Now().Add(urlLifetime).Unix())
		attachments = append(attachments, object{
			"id": id, "filename": m.Files[i].Name, "size": len(m.Files[i].Data), "url": url,
		})
	}
	o := object{
		"type": 0, "content": m.Text, "mentions": mentions, "attachments": attachments, "flags": m.flags,
		"timestamp": m.at, "edited_timestamp": nil,
	}
	if m.Forwarded {
		o = object{
			"type": 0, "content": "", "flags": 1 << 14, "timestamp": m.at,
			"message_snapshots": []object{{"message": o}},
		}
	}
	if m.rows != nil {
		o["components"] = m.rows
	}
	o["id"] = m.id
	o["channel_id"] = m.Channel
	o["author"] = user(m.From)
	if !m.editedAt.IsZero() {
		o["edited_timestamp"] = m.editedAt
	}
	if parent := s.channels[m.Channel].find(m.ReplyTo); parent != nil {
		o["type"] = 19
		o["referenced_message"] = s.object(parent, host)
	}
	maps.Copy(o, m.Extra)
	return o
}

// Sent is a message from the bot, as people see it.
type Sent struct {
	ID       ID
	Channel  ID
	Thread   ID     // 0 for the channel itself
	Markdown string // as it came
	Text     string // without markup
	Links    []string
	Pings    []string
	Silent   bool
	ReplyTo  ID
	Previews bool // Discord would fetch the links
	File     *File
	Buttons  []Button
}

// Sent returns the bot's messages in the order first sent, with edits applied and
// without those deleted.
func (s *Server) Sent() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sent []Sent
	for _, m := range s.sent.All {
		if !m.deleted {
			sent = append(sent, s.view(m))
		}
	}
	return sent
}

// Next waits for a new message from the bot that is not silent, and returns each one once.
func (s *Server) Next(ctx context.Context) (Sent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.sent.Next(ctx, &s.mu)
	for err == nil && m.silent {
		m, err = s.sent.Next(ctx, &s.mu)
	}
	if err != nil {
		return Sent{}, err
	}
	return s.view(m), nil
}

func (s *Server) view(m *message) Sent {
	sent := Sent{ID: m.id, Channel: m.Channel, Markdown: m.Text, Previews: m.flags&(1<<2) == 0}
	sent.Silent = m.silent
	sent.ReplyTo = m.ReplyTo
	if parent := s.channels[m.Channel].parent; parent != 0 {
		sent.Channel = parent
		sent.Thread = m.Channel
	}
	if m.shown == nil || m.shown.source != m.Text {
		m.shown = show(m.Text)
	}
	sent.Text = m.shown.text
	sent.Links = m.shown.links
	for _, r := range m.rows {
		sent.Buttons = append(sent.Buttons, r.Buttons...)
	}
	if m.mayPing {
		sent.Pings = ping().FindAllString(m.Text, -1)
	}
	if len(m.Files) > 0 {
		sent.File = &m.Files[0]
	}
	return sent
}
