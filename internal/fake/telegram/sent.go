package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"image"
	_ "image/jpeg" // for the size of a photo
	_ "image/png"
	"net/http"
	"slices"
	"time"
)

// Sent is something that the bot sent.
type Sent struct {
	ID      int64
	Chat    int64
	Topic   int64
	Text    string   // as a person sees it; a file's caption
	HTML    string   // as it was sent, if that was as HTML
	Links   []string // the targets hidden in the text
	Pings   []string // whom it notifies
	File    *File
	Buttons []Button
	Edit    bool  // new text for the earlier message with this ID
	Silent  bool  // the message made no sound
	ReplyTo int64 // the message that it is shown as a reply to
	Preview bool  // Telegram may fetch a link in it
	Time    time.Time
}

// A File is an uploaded file.
type File struct {
	Name  string
	Data  []byte
	Photo bool
	Voice bool
}

// An Action is a sign, such as "typing", that the bot showed.
type Action struct {
	Chat, Topic int64
	Name        string
}

// Sent returns all that the bot has sent, in order, but for silent messages and their edits.
func (s *Server) Sent() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.sent.All), func(sent Sent) bool { return sent.Silent })
}

// Visible returns the bot's messages as people see them now: edited, and without
// those that are deleted.
func (s *Server) Visible() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	var visible []Sent
	for _, sent := range s.sent.All {
		if c := s.chats[sent.Chat]; !sent.Edit && c.messages[sent.ID] != nil {
			visible = append(visible, c.shown[sent.ID])
		}
	}
	return visible
}

// Next waits for a new message or a change of text, and returns each one once.
// Like a person, it does not notice a silent message.
func (s *Server) Next(ctx context.Context) (Sent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		sent, err := s.sent.Next(ctx, &s.mu)
		if err != nil || !sent.Silent {
			return sent, err
		}
	}
}

// Actions returns the signs that the bot has shown, in order.
func (s *Server) Actions() []Action {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.actions)
}

// record notes that the bot made or changed message m, and returns m.
func (s *Server) record(c *chat, m object, sent Sent) object {
	sent.ID, _ = m["message_id"].(int64)
	sent.Topic, _ = m["message_thread_id"].(int64)
	sent.Chat = c.id
	sent.Time = time.Now()
	s.sent.Add(sent)
	c.shown[sent.ID] = sent
	return m
}

func (s *Server) sendMessage(c *chat, req request) (any, *refusal) {
	sent, err := readText(req)
	if err != nil {
		return nil, err
	}
	sent.Silent = req.params["disable_notification"] == "true"
	sent.ReplyTo, err = readReply(c, req)
	if err != nil {
		return nil, err
	}
	m := c.add(botUser(), req.number("message_thread_id"))
	m["text"] = sent.Text
	setButtons(m, sent.Buttons)
	return s.record(c, m, sent), nil
}

func readReply(c *chat, req request) (int64, *refusal) {
	if req.params["reply_parameters"] == "" {
		return 0, nil
	}
	var reply struct {
		ID       int64 `json:"message_id"`
		Optional bool  `json:"allow_sending_without_reply"`
	}
	switch {
	case json.Unmarshal([]byte(req.params["reply_parameters"]), &reply) != nil || reply.ID == 0:
		return 0, badRequest("can't parse reply parameters JSON object")
	case c.messages[reply.ID] != nil:
		return reply.ID, nil
	case reply.Optional:
		return 0, nil
	}
	return 0, badRequest("message to be replied not found")
}

func (s *Server) editMessageText(c *chat, req request) (any, *refusal) {
	id := req.number("message_id")
	sent, err := readText(req)
	switch {
	case err != nil:
		return nil, err
	case c.messages[id] == nil:
		return nil, badRequest("message to edit not found")
	case !fromBot(c.messages[id]):
		return nil, badRequest("message can't be edited")
	}
	shown := c.shown[id]
	sameText := cmp.Or(shown.HTML, shown.Text) == cmp.Or(sent.HTML, sent.Text)
	if sameText && slices.Equal(shown.Buttons, sent.Buttons) {
		return nil, badRequest("message is not modified")
	}
	m := c.edit(id)
	setButtons(m, sent.Buttons)
	if sameText {
		shown.Buttons = sent.Buttons
		c.shown[id] = shown
		return m, nil
	}
	m["text"] = sent.Text
	sent.Edit = true
	sent.Silent = shown.Silent
	sent.ReplyTo = shown.ReplyTo
	return s.record(c, m, sent), nil
}

func (s *Server) deleteMessage(c *chat, req request) (any, *refusal) {
	id := req.number("message_id")
	if c.messages[id] == nil {
		return nil, badRequest("message to delete not found")
	}
	delete(c.messages, id)
	return true, nil
}

func (s *Server) sendChatAction(c *chat, req request) (any, *refusal) {
	name := req.params["action"]
	if !slices.Contains([]string{"typing", "upload_photo", "upload_document", "record_voice"}, name) {
		return nil, badRequest("wrong parameter action in request")
	}
	s.actions = append(s.actions, Action{Chat: c.id, Topic: req.number("message_thread_id"), Name: name})
	return true, nil
}

func (s *Server) sendPhoto(c *chat, req request) (any, *refusal) {
	if file := req.files["photo"]; file != nil {
		size, _, err := image.DecodeConfig(bytes.NewReader(file.Data))
		long := max(size.Width, size.Height)
		short := min(size.Width, size.Height)
		switch {
		case err != nil || len(file.Data) > 10<<20:
			return nil, badRequest("IMAGE_PROCESS_FAILED")
		case long+short > 10000 || long > 20*short:
			return nil, badRequest("PHOTO_INVALID_DIMENSIONS")
		}
		file.Photo = true
	}
	return s.sendFile(c, req, "photo", []object{{"file_id": "photo", "file_unique_id": "photo"}})
}

func (s *Server) sendVoice(c *chat, req request) (any, *refusal) {
	if file := req.files["voice"]; file != nil {
		file.Voice = true
	}
	return s.sendFile(c, req, "voice", object{"file_id": "voice", "file_unique_id": "voice"})
}

func (s *Server) sendDocument(c *chat, req request) (any, *refusal) {
	return s.sendFile(c, req, "document", object{"file_id": "document", "file_unique_id": "document"})
}

func (s *Server) sendFile(c *chat, req request, field string, media any) (any, *refusal) {
	file := req.files[field]
	sent, err := parseText(req.params["caption"], req.params["parse_mode"])
	switch {
	case err != nil:
		return nil, err
	case units(sent.Text) > 1024:
		return nil, badRequest("message caption is too long")
	case file == nil:
		return nil, badRequest("there is no " + field + " in the request")
	case len(file.Data) == 0:
		return nil, badRequest("file must be non-empty")
	case len(file.Data) > 50<<20:
		return nil, Fault{Code: http.StatusRequestEntityTooLarge}.refusal()
	}
	m := c.add(botUser(), req.number("message_thread_id"))
	m[field] = media
	sent.File = file
	return s.record(c, m, sent), nil
}
