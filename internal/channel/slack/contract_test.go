package slack

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"chela/internal/channel"
	"chela/internal/channel/channeltest"
	fake "chela/internal/fake/slack"
	"chela/internal/state/chats"
)

const botMention = "<@" + fake.BotUser + ">"

var tokens = map[string]string{name: fake.BotToken, appSecret: fake.AppToken}

// The app has only the manifest's scopes, so the suite also shows that they are enough.
func TestContract(t *testing.T) {
	var app struct {
		OAuth struct {
			Scopes struct{ Bot []string }
		} `json:"oauth_config"`
	}
	if err := json.Unmarshal([]byte(manifest), &app); err != nil || len(app.OAuth.Scopes.Bot) == 0 {
		t.Fatalf("the manifest gives the scopes %q: %v", app.OAuth.Scopes.Bot, err)
	}
	channeltest.Run(t, Kind(), channeltest.Idempotency|channeltest.Quoting, func(*testing.T) channeltest.Service {
		server := fake.Start()
		server.Grant(app.OAuth.Scopes.Bot...)
		parent := server.Post(fake.Incoming{Chat: fake.Direct, Text: "a thread's parent", Age: 72 * time.Hour})
		return &service{server: server, thread: parent}
	})
}

// A service lets the contract suite drive the fake.
type service struct {
	server                   *fake.Server
	thread, lastChat, lastTS string
}

func (s *service) Options() channel.Options {
	return channel.Options{Secrets: tokens, APIURL: s.server.URL}
}

func (s *service) Post(p channeltest.Post) {
	in := fake.Incoming{
		Chat: fake.Direct, Text: fake.Escape(p.Text), Forwarded: p.Forwarded, FromBot: p.FromBot, Age: p.Age,
	}
	if p.Group {
		in.Chat = fake.General
	}
	if p.InThread {
		in.Chat, in.Thread = fake.Direct, s.thread
	}
	if p.Reply {
		sent := s.server.Sent()
		in.Thread = sent[len(sent)-1].TS
	}
	if p.Mention {
		in.Text += " " + botMention
	}
	if p.MentionFirst {
		in.Text = botMention + " " + in.Text
	}
	for _, upload := range p.Files {
		in.Files = append(in.Files, fake.File{Name: upload.Name, Data: upload.Data, Voice: upload.Voice})
	}
	s.lastChat, s.lastTS = in.Chat, s.server.Post(in)
}

func (s *service) Edit(text string) { s.server.Edit(s.lastChat, s.lastTS, fake.Escape(text)) }
func (s *service) Close()           { s.server.Close() }

func (s *service) Delivered() []channeltest.Delivery {
	var deliveries []channeltest.Delivery
	for _, sent := range s.server.Sent() {
		d := channeltest.Delivery{
			Chat: address(sent.Chat), Thread: sent.Thread, Text: sent.Text, Links: sent.Links, Pings: sent.Pings,
		}
		if sent.File != nil {
			d.File = chats.NewFile(sent.File.Name, sent.File.Data)
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s *service) Fail(failure channeltest.Failure) {
	s.server.Fail(fake.Write, map[channeltest.Failure]fake.Fault{
		channeltest.Outage:    {Error: "internal_error"},
		channeltest.RateLimit: {Status: http.StatusTooManyRequests, RetryAfter: channeltest.Pause},
		channeltest.Refusal:   {Error: "is_archived"},
		channeltest.Stall:     {Hang: true},
		channeltest.LostReply: {Drop: true},
	}[failure])
}
