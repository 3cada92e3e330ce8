package whatsapp

import (
	"net/http"
	"testing"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/whatsapp"
	"chela/internal/state/chats"
)

// A device is sent only what was written after it was linked, so there is no history.
const lacks = channeltest.Threads | channeltest.RetryAfter | channeltest.Offline | channeltest.Network |
	channeltest.EditErrors | channeltest.History

func TestContract(t *testing.T) {
	t.Run("on the assistant's number", func(t *testing.T) {
		channeltest.Run(t, Kind(), lacks, func(t *testing.T) channeltest.Service {
			return newService(t, ofAssistant, friend)
		})
	})
	t.Run("on the owner's number", func(t *testing.T) {
		channeltest.Run(t, Kind(), lacks|channeltest.Mentions, func(t *testing.T) channeltest.Service {
			return newService(t, ofOwner, self)
		})
	})
}

// A service lets the contract suite drive the fake.
type service struct {
	*world
	person fake.User
	last   fake.Incoming
}

func newService(t *testing.T, whose string, person fake.User) *service {
	w := newWorld(t)
	w.link(whose)
	w.roster.attached = []chats.Address{address(family)}
	return &service{world: w, person: person}
}

func (s *service) Options() channel.Options {
	opts := s.options
	opts.Log = nil // the suite has its own, which it searches for secrets
	return opts
}

func (s *service) New(opts channel.Options) (channel.Channel, error) { return s.kind.New(opts) }
func (s *service) Close()                                            { s.server.Close() }

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{From: s.person, Age: p.Age}
	if p.Group {
		in.Chat = family
	}
	if p.FromBot {
		in.From = fake.User{LID: types.NewMetaAIJID}
	}
	info := &waE2E.ContextInfo{}
	if p.Reply {
		sent := s.server.Sent()
		info = replyTo(self.LID, sent[len(sent)-1].ID, sent[len(sent)-1].Text)
	}
	if p.Mention {
		p.Text, info = p.Text+" @"+self.LID.User, mentioning(self.LID)
	}
	if p.MentionFirst {
		p.Text, info = "@"+self.LID.User+" "+p.Text, mentioning(self.LID)
	}
	info.IsForwarded = &p.Forwarded
	if len(p.Files) == 0 {
		in.Message = withContext(p.Text, info)
		in.ID = s.server.Post(in)
		s.last = in
		return
	}
	s.postFiles(in, p.Text, p.Files)
}

// postFiles announces an album and then sends each file, the first with the caption.
func (s *service) postFiles(in fake.Incoming, caption string, files []channeltest.Upload) {
	var album *waE2E.MessageContextInfo
	if len(files) > 1 {
		in.Message = &waE2E.Message{AlbumMessage: &waE2E.AlbumMessage{ExpectedImageCount: new(uint32(len(files)))}}
		s.server.Post(in)
		album = &waE2E.MessageContextInfo{
			MessageAssociation: &waE2E.MessageAssociation{AssociationType: waE2E.MessageAssociation_MEDIA_ALBUM.Enum()},
		}
	}
	for _, file := range files {
		in.Message = s.fileMessage(file, caption)
		in.Message.MessageContextInfo = album
		s.server.Post(in)
		caption = ""
	}
}

func (w *world) fileMessage(file channeltest.Upload, caption string) *waE2E.Message {
	switch {
	case file.Photo:
		up := w.server.Host(file.Data, whatsmeow.MediaImage)
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileSHA256: up.FileSHA256,
			FileEncSHA256: up.FileEncSHA256,
			FileLength:    &up.FileLength, Mimetype: &file.Type, Caption: &caption,
		}}
	case file.Voice:
		up := w.server.Host(file.Data, whatsmeow.MediaAudio)
		return &waE2E.Message{AudioMessage: &waE2E.AudioMessage{
			DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileSHA256: up.FileSHA256,
			FileEncSHA256: up.FileEncSHA256,
			FileLength:    &up.FileLength, Mimetype: new(file.Type + "; codecs=opus"), PTT: new(true),
		}}
	}
	up := w.server.Host(file.Data, whatsmeow.MediaDocument)
	document := &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
		DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256,
		FileLength: &up.FileLength, Mimetype: &file.Type, Caption: &caption, FileName: &file.Name,
	}}
	return &waE2E.Message{DocumentWithCaptionMessage: &waE2E.FutureProofMessage{Message: document}}
}

func (s *service) Edit(text string) {
	s.server.Post(fake.Incoming{From: s.last.From, Chat: s.last.Chat, Message: editOf(s.last.ID, text)})
}

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, sent := range s.server.Sent() {
		d := channeltest.Delivery{Chat: address(sent.Chat), Text: sent.Text, Pings: sent.Mentions}
		if sent.File != nil {
			d.File = chats.NewFile(sent.File.Name, sent.File.Data)
		}
		d.Quotes = sent.Quotes
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	s.server.Fail(map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Code: http.StatusInternalServerError},
		channeltest.Refusal:   {Code: http.StatusForbidden},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}
