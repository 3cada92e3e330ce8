package discord

import (
	"net/http"
	"testing"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/discord"
	"chela/internal/state/chats"
)

// The promises hold both when a session can be resumed and when it cannot.
func TestContract(t *testing.T) {
	for title, resumable := range map[string]bool{"resuming": true, "back-filling": false} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			channeltest.Run(t, Kind(), 0, func(*testing.T) channeltest.Service {
				return &service{server: fake.Start(), resumable: resumable}
			})
		})
	}
}

// A service lets the contract suite drive the fake.
type service struct {
	server                 *fake.Server
	resumable              bool
	thread, lastIn, lastID fake.ID
}

func (s *service) Options() channel.Options {
	return channel.Options{Secrets: map[string]string{name: fake.Token}, APIURL: s.server.URL}
}

// New ends the sessions at each restart, unless they are to be resumed.
func (s *service) New(opts channel.Options) (channel.Channel, error) {
	if !s.resumable {
		s.server.EndSessions()
	}
	return Kind().New(opts)
}

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{Channel: fake.Direct, Text: p.Text, Forwarded: p.Forwarded, Age: p.Age}
	if p.Group {
		in.Channel = fake.General
	}
	if p.InThread {
		if s.thread == 0 {
			s.thread = s.server.StartThread(0)
		}
		in.Channel = s.thread
	}
	if p.Reply {
		sent := s.server.Sent()
		in.ReplyTo = sent[len(sent)-1].ID
	}
	if p.Mention {
		in.Text += " " + botMention
	}
	if p.MentionFirst {
		in.Text = botMention + " " + in.Text
	}
	if p.FromBot {
		in.From = fake.OtherBot
	}
	for _, upload := range p.Files {
		in.Files, in.Voice = append(in.Files, fake.File{Name: upload.Name, Data: upload.Data}), upload.Voice
	}
	s.lastIn, s.lastID = in.Channel, s.server.Post(in)
}

var botMention = "<@" + fake.BotID.String() + ">"

func (s *service) Edit(text string) { s.server.Edit(s.lastIn, s.lastID, text) }
func (s *service) Close()           { s.server.Close() }

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, sent := range s.server.Sent() {
		d := channeltest.Delivery{Chat: chatOf(sent.Channel), Text: sent.Text, Links: sent.Links, Pings: sent.Pings}
		if sent.Thread != 0 {
			d.Thread = sent.Thread.String()
		}
		if sent.File != nil {
			d.File = chats.NewFile(sent.File.Name, sent.File.Data)
		}
		d.Silent = sent.Silent
		if sent.ReplyTo != 0 {
			d.Quotes = sent.ReplyTo.String()
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	s.server.Fail(fake.Write, map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Status: http.StatusInternalServerError},
		channeltest.RateLimit: {Status: http.StatusTooManyRequests, RetryAfter: channeltest.Pause},
		channeltest.Refusal:   {Status: http.StatusForbidden},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}

func chatOf(id fake.ID) chats.Address { return address(snowflake(id)) }
