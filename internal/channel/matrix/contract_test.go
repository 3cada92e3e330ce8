package matrix

import (
	"net/http"
	"testing"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/matrix"
	"chela/internal/state/chats"
)

type object = fake.Object

func TestContract(t *testing.T) {
	channeltest.Run(t, Kind(), 0, func(*testing.T) channeltest.Service {
		server := fake.Start()
		s := &service{server: server, roots: map[string]string{}}
		s.private = server.NewRoom("", fake.Owner, fake.Bot)
		s.group = server.NewRoom("Family", fake.Owner, fake.Guest, fake.Bot)
		for _, room := range []string{s.private, s.group} {
			s.roots[room] = server.Post(fake.Incoming{Room: room, Content: fake.Text("a topic")})
		}
		return s
	})
}

// A service lets the contract suite drive the fake.
type service struct {
	server           *fake.Server
	private, group   string
	roots            map[string]string // of each room's thread
	lastRoom, lastID string
}

func (s *service) Close()           { s.server.Close() }
func (s *service) Public() []string { return []string{serverSecret} }

func (s *service) Options() channel.Options {
	return channel.Options{Secrets: map[string]string{tokenSecret: fake.Token, serverSecret: s.server.URL}}
}

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{Room: s.private, Age: p.Age}
	if p.Group {
		in.Room = s.group
	}
	content := fake.Text(p.Text)
	if p.Forwarded {
		content["com.famedly.app.forwarded"] = object{"sender": fake.Guest}
	}
	if p.FromBot {
		in.Sender, content["msgtype"] = fake.Guest, "m.notice"
	}
	if p.InThread {
		content["m.relates_to"] = object{"rel_type": "m.thread", "event_id": s.roots[in.Room]}
	}
	if p.Reply {
		sent := s.server.Sent(in.Room)
		content["m.relates_to"] = replyTo(sent[len(sent)-1].ID)
	}
	if p.Mention {
		content["body"], content["m.mentions"] = p.Text+" Andy", mentionOfBot()
	}
	if p.MentionFirst {
		content["body"], content["m.mentions"] = "Andy: "+p.Text, mentionOfBot()
	}
	if len(p.Files) == 0 {
		in.Content = content
		s.lastRoom, s.lastID = in.Room, s.server.Post(in)
	}
	for _, file := range p.Files {
		in.Content, p.Text = s.upload(file, p.Text), ""
		s.server.Post(in)
	}
}

func (s *service) upload(file channeltest.Upload, caption string) object {
	content := object{
		"msgtype": "m.file", "body": file.Name, "url": s.server.Upload(file.Data),
		"info": object{"mimetype": file.Type, "size": len(file.Data)},
	}
	if caption != "" {
		content["body"], content["filename"] = caption, file.Name
	}
	if file.Photo {
		content["msgtype"] = "m.image"
	}
	if file.Voice {
		content["msgtype"], content["body"], content["org.matrix.msc3245.voice"] = "m.audio", "Voice message", object{}
	}
	return content
}

func (s *service) Edit(text string) {
	s.server.Post(fake.Incoming{Room: s.lastRoom, Content: editOf(s.lastID, text)})
}

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, room := range []string{s.private, s.group} {
		for _, sent := range s.server.Sent(room) {
			d := channeltest.Delivery{
				Chat: chat(room), Thread: sent.Thread, Text: sent.Text, Links: sent.Links, Pings: sent.Pings,
			}
			if sent.FileURI != "" {
				d.File = chats.NewFile(sent.Text, s.server.File(sent.FileURI))
			}
			d.Quotes = sent.ReplyTo
			deliveries = append(deliveries, d)
		}
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	s.server.Fail("send", map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Code: http.StatusInternalServerError},
		channeltest.RateLimit: {Code: http.StatusTooManyRequests, RetryAfter: int(channeltest.Pause.Seconds())},
		channeltest.Refusal:   {Code: http.StatusForbidden},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}

func chat(room string) chats.Address { return chats.Address("matrix:" + room) }
func replyTo(id string) object       { return object{"m.in_reply_to": object{"event_id": id}} }
func mentionOfBot() object           { return object{"user_ids": []string{fake.Bot}} }

func editOf(id, text string) object {
	content := fake.Text("* " + text)
	content["m.new_content"], content["m.relates_to"] = fake.Text(text), object{"rel_type": "m.replace", "event_id": id}
	return content
}
