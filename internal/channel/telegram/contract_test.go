package telegram

import (
	"fmt"
	"net/http"
	"testing"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/telegram"
	"chela/internal/state/chats"
)

const (
	owner = 42
	group = -100123
)

func TestContract(t *testing.T) {
	channeltest.Run(t, Kind(), channeltest.Idempotency|channeltest.History, func(*testing.T) channeltest.Service {
		return &service{server: fake.Start()}
	})
}

// A service lets the contract suite drive the fake.
type service struct {
	server           *fake.Server
	lastChat, lastID int64
}

func (s *service) Options() channel.Options {
	return channel.Options{Secrets: map[string]string{name: fake.Token}, APIURL: s.server.URL}
}

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{Chat: owner, From: owner, Text: p.Text, Forwarded: p.Forwarded}
	if p.Group {
		in.Chat = group
	}
	if p.InThread {
		in.Topic = 77
	}
	if p.Reply {
		sent := s.server.Sent()
		in.ReplyTo = sent[len(sent)-1].ID
	}
	if p.Mention {
		in.Text += " @" + fake.Username
	}
	if p.MentionFirst {
		in.Text = "@" + fake.Username + " " + in.Text
	}
	if p.FromBot {
		in.Extra = object{"from": object{"id": 9, "is_bot": true, "first_name": "Other"}}
	}
	if len(p.Files) == 0 {
		s.lastChat, s.lastID = in.Chat, s.server.Post(in)
	} else if len(p.Files) > 1 {
		in.Album = "13579"
	}
	for _, file := range p.Files {
		in.File = &fake.File{Name: file.Name, Data: file.Data, Photo: file.Photo, Voice: file.Voice}
		s.server.Post(in)
		in.Text = ""
	}
}

func (s *service) Edit(text string) { s.server.Edit(s.lastChat, s.lastID, text) }
func (s *service) Close()           { s.server.Close() }

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, sent := range s.server.Visible() {
		d := channeltest.Delivery{Chat: address(sent.Chat), Text: sent.Text, Links: sent.Links, Pings: sent.Pings}
		if sent.Topic != 0 {
			d.Thread = decimal(sent.Topic)
		}
		if sent.File != nil {
			d.File = chats.NewFile(sent.File.Name, sent.File.Data)
		}
		d.Silent = sent.Silent
		if sent.ReplyTo != 0 {
			d.Quotes = fmt.Sprintf("%d/%d/%d", fake.BotID, sent.Chat, sent.ReplyTo)
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	method := "sendMessage"
	if len(s.server.Sent()) > 0 { // a draft
		method = "editMessageText"
	}
	s.server.Fail(method, map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Code: http.StatusInternalServerError},
		channeltest.RateLimit: {Code: http.StatusTooManyRequests, RetryAfter: int(channeltest.Pause.Seconds())},
		channeltest.Refusal:   {Code: http.StatusForbidden},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}

type object = map[string]any
