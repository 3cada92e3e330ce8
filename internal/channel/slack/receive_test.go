package slack

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/channel"
	fake "chela/internal/fake/slack"
)

type object = map[string]any

// A gate holds up each batch of messages until it is given the outcome.
type gate struct {
	channel.Inbox
	outcome chan error
}

func (g gate) Store(ctx context.Context, batch channel.Batch) error {
	if len(batch.Messages) > 0 {
		if err := <-g.outcome; err != nil {
			return err
		}
	}
	return g.Inbox.Store(ctx, batch)
}

func TestAcknowledgesOnlyWhatIsStored(t *testing.T) {
	inWorld(t, func(w *world) {
		g := gate{&w.inbox, make(chan error)}
		check := func(when string, want int) {
			w.pass(time.Second)
			if got := w.server.Unacknowledged(); got != want {
				w.Errorf("%d events are unacknowledged %s", got, when)
			}
		}
		w.connect(g)
		w.server.Post(fake.Incoming{Chat: fake.Direct, Text: "hello"})
		check("while storing", 1)
		g.outcome <- errors.New("disk full")
		w.failure("disk full")
		check("after a failure", 1)
		w.connect(g)
		g.outcome <- nil
		check("after storing", 0)
		w.expect("hello")
	})
}

func TestOneMentionIsOneMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.server.SubscribeToMentions()
		w.attached = append(w.attached, address(fake.General))
		w.connect(&w.inbox)
		w.hear(fake.Incoming{Chat: fake.General, Text: botMention + " hello"})
		w.restart()
		w.connect(&w.inbox) // history has it a third time
		w.expect("hello")
	})
}

func TestBackFillCoversADayOfAttachedChats(t *testing.T) {
	inWorld(t, func(w *world) {
		w.attached = []channel.Address{address(fake.Random), address(fake.General)}
		parent := w.server.Post(fake.Incoming{Chat: fake.General, Text: "parent", Age: 30 * 24 * time.Hour})
		for i := range pageSize - 2 {
			w.server.Post(fake.Incoming{Chat: fake.General, Text: "history", Age: time.Duration(i+1) * time.Minute})
		}
		w.connect(&w.inbox)
		w.restart()
		w.pass(time.Hour)
		w.server.Post(fake.Incoming{Chat: fake.General, Text: "too old"})
		w.pass(25 * time.Hour)
		var want []string
		for range 250 {
			w.server.Post(fake.Incoming{Chat: fake.General, Text: "reply", Thread: parent})
			w.server.Post(fake.Incoming{Chat: fake.General, Text: "channel"})
			want = append(want, "reply", "channel")
		}
		w.server.Post(fake.Incoming{Chat: fake.General, Text: "both", Thread: parent, Broadcast: true})
		w.server.Post(fake.Incoming{Chat: fake.Direct, Text: "not attached"})
		w.server.GiveUp()
		w.connect(&w.inbox)
		w.expect(append(want, "both")...)
		if m := w.inbox.Stored().Messages[0]; m.Thread != parent || m.Quote == nil || m.Quote.Text != "parent" {
			w.Errorf("got %+v", m)
		}
		if !strings.Contains(w.logged.String(), fake.Random) {
			w.Errorf("the log does not name the chat that was skipped: %s", &w.logged)
		}
	})
}

func TestBackFillOutlastsAnOutageAndRateLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.attached = append(w.attached, address(fake.Direct))
		w.connect(&w.inbox)
		w.restart()
		w.server.Post(fake.Incoming{Chat: fake.Direct, Text: "missed"})
		w.pass(time.Hour)
		limit := fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Minute}
		w.server.Fail("conversations.history", fake.Fault{Status: http.StatusBadGateway}, limit, limit)
		w.connect(&w.inbox)
		w.failure("Bad Gateway")
		w.connect(&w.inbox)
		w.server.Post(fake.Incoming{Chat: fake.Direct, Text: "meanwhile"})
		w.pass(119 * time.Second)
		w.expect()
		w.pass(time.Second)
		w.expect("missed", "meanwhile")
	})
}

func TestThreadQuotesItsParent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.connect(&w.inbox)
		theirs := w.hear(fake.Incoming{Chat: fake.General, Text: "Lunch?", Files: []fake.File{{Name: "menu.pdf"}}})
		m := w.hear(fake.Incoming{Chat: fake.General, Text: "yes", Thread: theirs.ID})
		if m.Addressed || m.Quote == nil || *m.Quote != (channel.Quote{SenderName: "Person", Text: "Lunch?\n[file: menu.pdf]"}) {
			w.Errorf("got %+v quoting %+v", m, m.Quote)
		}
		// A draft is quoted as it stands at the time.
		out := channel.Outgoing{Chat: m.Chat}
		for _, text := range []string{"Shall I", "Shall I book <it>?"} {
			out.Chunk = w.Render(text)[0]
			out.Replaces = w.send(out).TS
			m := w.hear(fake.Incoming{Chat: fake.General, Text: "yes", Thread: out.Replaces})
			if !m.Addressed || m.Quote == nil || m.Quote.Text != text {
				w.Errorf("got %+v quoting %+v", m, m.Quote)
			}
		}
		if m := w.hear(fake.Incoming{Chat: fake.General, Text: "yes", Thread: "1.000000"}); m.Quote != nil || m.Thread != "1.000000" {
			w.Errorf("got %+v under a parent that is gone", m)
		}
	})
}

func TestWhatAMessageSays(t *testing.T) {
	inWorld(t, func(w *world) {
		w.connect(&w.inbox)
		for _, c := range []struct {
			in        fake.Incoming
			want      string
			addressed bool
		}{
			{fake.Incoming{Text: botMention + " /stop"}, "/stop", true},
			{fake.Incoming{Text: " /stop"}, "/stop", false},
			{fake.Incoming{Text: botMention}, "@Chela", true},
			{fake.Incoming{Text: fake.Escape(botMention + " &lt;")}, botMention + " &lt;", false},
			{fake.Incoming{Text: "<@U0PERSON01> <@U0GONE> <#C0RANDOM01|> <!here> <!subteam^S1|@ops>"}, "@Person @U0GONE #random @here @ops", false},
			{fake.Incoming{Text: "<https://a.test/?b&amp;c> <https://a.test|docs>"}, "https://a.test/?b&c docs (https://a.test)", false},
			{fake.Incoming{Text: "<http://a.test|a.test> <mailto:x@a.test|x@a.test>"}, "a.test x@a.test", false},
			{fake.Incoming{Text: botMention + " /approve 1", Forwarded: true}, "@Chela /approve 1", false},
			{fake.Incoming{Text: "odd", Extra: object{"blocks": []object{{"type": "rich_text", "elements": 1}}}}, "odd", false},
			{
				fake.Incoming{Extra: object{"files": []object{{"name": "Plan", "is_external": true, "url_private": "https://a.test"}}}},
				"[file kept elsewhere: Plan https://a.test]", false,
			},
		} {
			c.in.Chat = fake.General
			if m := w.hear(c.in); m.Text != c.want || m.Addressed != c.addressed || m.Forwarded != c.in.Forwarded || len(m.Files) > 0 {
				w.Errorf("got %+v, want %q", m, c.want)
			}
		}
	})
}

func TestWhatIsAcknowledgedButNotReported(t *testing.T) {
	inWorld(t, func(w *world) {
		w.connect(&w.inbox)
		for _, extra := range []object{{"user": slackbot}, {"subtype": "channel_topic"}, {"bot_id": "B1"}, {"text": 1}, {"type": "reaction_added"}} {
			w.server.Post(fake.Incoming{Chat: fake.General, Text: "skip", Extra: extra})
		}
		w.server.AddPreview(fake.General, w.server.Post(fake.Incoming{Chat: fake.General, Text: "a link"}))
		w.expect("a link")
		if n := w.server.Unacknowledged(); n > 0 {
			w.Errorf("%d events are unacknowledged", n)
		}
	})
}

func TestIDsStandInForNamesThatAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.server.Grant("chat:write")
		w.connect(&w.inbox)
		if m := w.hear(fake.Incoming{Chat: fake.General, Text: "hello"}); m.SenderName != fake.Person || m.ChatName != "#"+fake.General {
			w.Errorf("got %+v", m)
		}
		_, err := w.Fetch(w.Context(), "F1")
		w.classOf(err, "lacks the scope files:read")
	})
}

func TestReportsAnInvitation(t *testing.T) {
	inWorld(t, func(w *world) {
		w.connect(&w.inbox)
		w.server.Invite(fake.Random)
		w.expect()
		want := []channel.Join{{Chat: address(fake.Random), ChatName: "#random", By: person(fake.Person)}}
		if got := w.inbox.Stored().Joins; !slices.Equal(got, want) {
			w.Errorf("got %+v", got)
		}
	})
}

func TestRequestsToDisconnect(t *testing.T) {
	for reason, want := range map[string]string{"refresh_requested": "new connection", "link_disabled": "socket mode is off"} {
		inWorld(t, func(w *world) {
			w.connect(&w.inbox)
			w.server.Disconnect(reason)
			if class := w.failure(want); class.Permanent {
				w.Errorf("%s gave %+v", reason, class)
			}
		})
	}
}

func TestWarnsOfASecondProgram(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, want := range []bool{false, true} {
			w.connect(&w.inbox)
			if strings.Contains(w.logged.String(), "other connections") != want {
				w.Errorf("the log is %q", &w.logged)
			}
		}
	})
}

func TestHealthFollowsPings(t *testing.T) {
	inWorld(t, func(w *world) {
		w.connect(&w.inbox)
		for range 30 {
			before := w.inbox.TimesHeard()
			w.pass(time.Minute)
			if w.inbox.TimesHeard() == before {
				w.Fatal("a quiet minute passed without Heard")
			}
		}
		w.server.Silence(true)
		before := w.inbox.TimesHeard()
		if class := w.failure("pings"); class.Permanent || w.inbox.TimesHeard() != before {
			w.Errorf("got %+v and %d more calls of Heard", class, w.inbox.TimesHeard()-before)
		}
	})
}
