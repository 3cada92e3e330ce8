package signal

import (
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	"chela/internal/channel/markup"
	fake "chela/internal/fake/signal"
	"chela/internal/state/chats"
)

const (
	group       = "R3JvdXAvZ3JvdXArZ3JvdXAtZ3JvdXAtZ3JvdXAtMDE="
	placeholder = "\ufffc" // what the apps put under a mention
)

var guest = fake.Person{UUID: "0b0b0b0b-0000-4000-8000-000000000002", Name: "Guest"}

type object = map[string]any

const lacks = channeltest.Threads | channeltest.Forwarding | channeltest.Bots | channeltest.Idempotency |
	channeltest.Network | channeltest.EditErrors

func TestContractOnADedicatedNumber(t *testing.T) {
	channeltest.Run(t, Kind(), lacks, func(t *testing.T) channeltest.Service {
		return &service{server: serve(t, fake.Config{}), person: guest, dedicated: "yes"}
	})
}

// The suite's group is not attached until it has been heard from, which on a
// shared number it is not.
func TestContractOnASharedNumber(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	channeltest.Run(t, Kind(), lacks|channeltest.Groups, func(t *testing.T) channeltest.Service {
		return &service{server: serve(t, fake.Config{Socket: socket})}
	})
}

// A service lets the contract suite drive the fake.
type service struct {
	server    *fake.Server
	person    fake.Person
	dedicated string
	last      fake.Incoming // ready to be edited
}

func (s *service) Options() channel.Options {
	secrets := map[string]string{secretNumber: fake.Number, secretDedicated: s.dedicated}
	return channel.Options{Secrets: secrets, APIURL: s.server.URL}
}

func (s *service) Public() []string { return []string{secretDedicated} }
func (s *service) Close()           { s.server.Close() }

func mentionOf(p fake.Person, start int) object {
	return object{"uuid": p.UUID, "number": p.Number, "start": start, "length": 1}
}

func quoteOf(p fake.Person, text string) object {
	return object{"id": 1, "authorUuid": p.UUID, "authorNumber": p.Number, "text": text}
}

var self = fake.Person{UUID: fake.UUID, Number: fake.Number}

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{From: s.person, Text: p.Text, Age: p.Age, Extra: object{}}
	if p.Group {
		in.Group = group
	}
	if p.Reply {
		sent := s.server.Visible()
		in.Extra["quote"] = quoteOf(self, sent[len(sent)-1].Text)
	}
	if p.Mention {
		in.Text, in.Extra["mentions"] = p.Text+" "+placeholder, []object{mentionOf(self, markup.UTF16Len(p.Text)+1)}
	}
	if p.MentionFirst {
		in.Text, in.Extra["mentions"] = placeholder+" "+p.Text, []object{mentionOf(self, 0)}
	}
	for _, file := range p.Files {
		if file.Photo || file.Voice {
			file.Name = ""
		}
		in.Files = append(in.Files, fake.File{Name: file.Name, Type: file.Type, Data: file.Data})
	}
	s.last = in
	s.last.Edits = s.server.Post(in)
}

func (s *service) Edit(text string) {
	s.last.Text = text
	s.last.Edits = s.server.Post(s.last)
}

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, sent := range s.server.Visible() {
		d := channeltest.Delivery{Chat: address(sent.Chat), Text: strings.TrimPrefix(sent.Text, mark)}
		if sent.File != nil {
			d.File = chats.NewFile(sent.File.Name, sent.File.Data)
		}
		d.Quotes = sent.Quotes
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	s.server.Fail("send", map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Result: "NETWORK_FAILURE"},
		channeltest.RateLimit: {Result: "RATE_LIMIT_FAILURE", RetryAfter: int(channeltest.Pause.Seconds())},
		channeltest.Refusal:   {Result: "UNREGISTERED_FAILURE"},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}
