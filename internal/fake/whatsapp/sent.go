package whatsapp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
)

const (
	maxText    = 65536
	editWindow = 15 * time.Minute
)

// Sent is a message from the device, as people's apps show it.
type Sent struct {
	ID       types.MessageID
	Chat     types.JID // a person's phone, or a group
	Text     string    // or the caption; with its marks
	Mentions []string
	File     *File
	Quotes   string // the sender's user and the id of the message that it replies to, with a slash between
	Timer    uint32 // the seconds after which it disappears
	at       time.Time
}

// A File is a file that people could download and decrypt.
type File struct {
	Name, Type   string
	Photo, Voice bool
	Data         []byte
}

// A Fault is a way for a send to go wrong.
type Fault struct {
	Code int  // the error in the server's answer
	Hang bool // no answer comes
	Drop bool // the message is taken, and then the connection is lost
}

// Fail makes the next send go wrong.
func (s *Server) Fail(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Sent returns the device's messages with edits applied, without those deleted.
func (s *Server) Sent() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Sent
	for _, sent := range s.sent {
		all = append(all, *sent)
	}
	return all
}

// BuildEdit is whatsmeow's own.
func (c *Client) BuildEdit(chat types.JID, id types.MessageID, content *waE2E.Message) *waE2E.Message {
	return c.real.BuildEdit(chat, id, content)
}

// BuildRevoke is whatsmeow's own.
func (c *Client) BuildRevoke(chat, sender types.JID, id types.MessageID) *waE2E.Message {
	return c.real.BuildRevoke(chat, sender, id)
}

// SendMessage succeeds for whatever the server cannot see to be wrong through the
// encryption, such as a late edit or a repeated id. The apps then drop it.
func (c *Client) SendMessage(
	ctx context.Context, to types.JID, m *waE2E.Message, extra ...whatsmeow.SendRequestExtra,
) (whatsmeow.SendResponse, error) {
	resp := whatsmeow.SendResponse{ID: c.real.GenerateMessageID(), Timestamp: time.Now()}
	if len(extra) > 0 {
		resp.ID = cmp.Or(extra[0].ID, resp.ID)
	}
	var fault Fault
	err := c.call(ctx, func(s *Server) error {
		chat, err := s.route(to)
		if err != nil {
			return err
		}
		fault = s.fault
		s.fault = Fault{}
		if fault.Code != 0 {
			return fmt.Errorf("%w %d", whatsmeow.ErrServerReturnedError, fault.Code)
		}
		if !fault.Hang {
			s.show(chat, resp.ID, m)
		}
		if fault.Drop {
			s.drop(&events.Disconnected{})
			return &whatsmeow.DisconnectedError{Action: "message send"}
		}
		return nil
	})
	if fault.Hang {
		<-ctx.Done()
		return resp, ctx.Err()
	}
	return resp, err
}

func (s *Server) route(to types.JID) (types.JID, error) {
	user, known := s.user(to)
	_, member := s.groups[to]
	switch {
	case to.Device > 0:
		return to, whatsmeow.ErrRecipientADJID
	case known:
		return user.Phone, nil
	case member:
		return to, nil
	case to.Server == types.GroupServer:
		return to, fmt.Errorf("failed to get group members: %w", whatsmeow.ErrNotInGroup)
	case to.Server == types.DefaultUserServer:
		return to, fmt.Errorf("no LID found for %s from server", to)
	}
	return to, fmt.Errorf("%w %s", whatsmeow.ErrUnknownServer, to.Server)
}

// show does what the apps in a chat do with a message.
func (s *Server) show(chat types.JID, id types.MessageID, m *waE2E.Message) {
	key := chat.String() + " " + id
	if s.seenIDs[key] {
		return
	}
	s.seenIDs[key] = true

	m = (&events.Message{RawMessage: m}).UnwrapRaw().Message
	if change := m.GetProtocolMessage(); change != nil {
		s.change(chat, change)
	} else if sent, ok := s.read(m); ok {
		sent.ID = id
		sent.Chat = chat
		sent.at = time.Now()
		s.sent = append(s.sent, &sent)
	}
}

func (s *Server) change(chat types.JID, change *waE2E.ProtocolMessage) {
	i := slices.IndexFunc(s.sent, func(sent *Sent) bool {
		return sent.Chat == chat && sent.ID == change.GetKey().GetID()
	})
	if i < 0 || !change.GetKey().GetFromMe() {
		return
	}
	if change.GetType() == waE2E.ProtocolMessage_REVOKE {
		s.sent = slices.Delete(s.sent, i, i+1)
	} else if edited, ok := s.read(change.GetEditedMessage()); ok && time.Since(s.sent[i].at) <= editWindow {
		s.sent[i].Text = edited.Text
		s.sent[i].Mentions = edited.Mentions
	}
}

// read reports false for what an app cannot show.
func (s *Server) read(m *waE2E.Message) (Sent, bool) {
	if photo := m.GetImageMessage(); photo != nil {
		data, err := s.open(photo)
		file := &File{Type: photo.GetMimetype(), Photo: true, Data: data}
		timer := photo.GetContextInfo().GetExpiration()
		return Sent{Text: photo.GetCaption(), File: file, Timer: timer}, err == nil && file.Type != ""
	}
	if audio := m.GetAudioMessage(); audio != nil {
		data, err := s.open(audio)
		file := &File{Type: audio.GetMimetype(), Voice: audio.GetPTT(), Data: data}
		plays := !file.Voice || file.Type == "audio/ogg; codecs=opus"
		return Sent{File: file, Timer: audio.GetContextInfo().GetExpiration()}, err == nil && plays
	}
	if document := m.GetDocumentMessage(); document != nil {
		data, err := s.open(document)
		file := &File{Name: document.GetFileName(), Type: document.GetMimetype(), Data: data}
		timer := document.GetContextInfo().GetExpiration()
		return Sent{Text: document.GetCaption(), File: file, Timer: timer}, err == nil && file.Type != ""
	}
	extended := m.GetExtendedTextMessage()
	sent := Sent{
		Text: cmp.Or(m.GetConversation(), extended.GetText()), Mentions: extended.GetContextInfo().GetMentionedJID(),
	}
	reply := extended.GetContextInfo()
	sent.Timer = reply.GetExpiration()
	sender, _ := types.ParseJID(reply.GetParticipant()) // a bad one is nobody's
	if _, known := s.user(sender); known && reply.GetQuotedMessage() != nil {
		sent.Quotes = sender.User + "/" + reply.GetStanzaID()
	}
	return sent, sent.Text != "" && utf8.ValidString(sent.Text) && utf8.RuneCountInString(sent.Text) <= maxText
}
