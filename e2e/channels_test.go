package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"chela/internal/fake/discord"
	"chela/internal/fake/email"
	"chela/internal/fake/matrix"
	"chela/internal/fake/signal"
	"chela/internal/fake/slack"
	"chela/internal/fake/telegram"
)

func pairingCode(text string) string {
	return regexp.MustCompile(`\n    (\w{12})\n`).FindStringSubmatch(text + "\n    THEREWASNONE\n")[1]
}

// A service is a fake from the owner's side of a private chat.
type service struct {
	post func(text string)
	sent func() []string
}

func texts[T any](all []T, text func(T) string) (found []string) {
	for _, one := range all {
		found = append(found, text(one))
	}
	return found
}

// await waits until the bot has sent the owner a text.
func (w *world) await(s service, text string) {
	w.t.Helper()
	w.eventually(text, func() bool { return strings.Contains(strings.Join(s.sent(), "\n"), text) })
}

// connected waits until a channel has heard from its service.
func (w *world) connected(name string) {
	w.t.Helper()
	w.eventually(name, func() bool {
		return regexp.MustCompile(name + ` +healthy`).MatchString(w.chela("channel", "list"))
	})
}

func (w *world) addDiscord() (_ *discord.Server, code string) {
	fake := discord.Start()
	w.t.Cleanup(fake.Close)
	w.env = append(w.env, "CHELA_CHANNELS_DISCORD_API_URL="+fake.URL)
	added := w.pipe(discord.Token+"\n", "channel", "add", "discord")
	w.want(added, "oauth2/authorize")
	return fake, pairingCode(added)
}

func (w *world) withDiscord() (service, string) {
	fake, code := w.addDiscord()
	return service{
		func(text string) { fake.Post(discord.Incoming{Channel: discord.Direct, Text: text}) },
		func() []string { return texts(fake.Sent(), func(s discord.Sent) string { return s.Text }) },
	}, code
}

func (w *world) withSlack() (service, string) {
	fake := slack.Start()
	w.t.Cleanup(fake.Close)
	w.env = append(w.env, "CHELA_CHANNELS_SLACK_API_URL="+fake.URL)
	added := w.pipe(slack.BotToken+"\n"+slack.AppToken+"\n", "channel", "add", "slack")
	w.want(added, "socket_mode_enabled")
	return service{
		func(text string) { fake.Post(slack.Incoming{Chat: slack.Direct, Text: text}) },
		func() []string { return texts(fake.Sent(), func(s slack.Sent) string { return s.Text }) },
	}, pairingCode(added)
}

func (w *world) linkSignal() *signal.Server {
	dir := filepath.Join(w.home, "channels", "signal")
	w.must(os.MkdirAll(dir, 0o700))
	spool, err := os.OpenFile(filepath.Join(dir, "spool"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	w.must(err)
	w.t.Cleanup(func() { spool.Close() })
	fake, err := signal.Start(signal.Config{Unlinked: true, Output: spool})
	w.must(err)
	w.t.Cleanup(fake.Close)
	w.env = append(w.env, "CHELA_CHANNELS_SIGNAL_API_URL="+fake.URL)
	added := w.pipe("\n\n\n", "channel", "add", "signal")
	w.want(added, "is an owner")
	w.wantNot(added, "could lose")
	return fake
}

func (w *world) withSignal() (service, string) {
	fake := w.linkSignal()
	return service{
		func(text string) { fake.Post(signal.Incoming{Text: text}) },
		func() []string { return texts(fake.Visible(), func(s signal.Sent) string { return s.Text }) },
	}, ""
}

func (w *world) withMatrix() (service, string) {
	fake := matrix.Start()
	w.t.Cleanup(fake.Close)
	w.env = append(w.env, "MATRIX_ACCESS_TOKEN="+matrix.Token, "MATRIX_HOMESERVER="+fake.URL)
	room := fake.NewRoom("", matrix.Owner, matrix.Bot)
	w.chela("group", "add", "main", "--chat", "matrix:"+room)
	w.chela("owner", "add", "matrix:"+matrix.Owner)
	return service{
		func(text string) { fake.Post(matrix.Incoming{Room: room, Content: matrix.Text(text)}) },
		func() []string { return texts(fake.Sent(room), func(s matrix.Sent) string { return s.Text }) },
	}, ""
}

func (w *world) mailAccount() *email.Server {
	fake := email.Start(email.Config{})
	w.t.Cleanup(fake.Close)
	for name, value := range fake.Secrets() {
		if value != "" {
			w.pipe(value+"\n", "auth", "set", name)
		}
	}
	return fake
}

func (w *world) withEmail() (service, string) {
	fake := w.mailAccount()
	w.chela("group", "add", "main", "--chat", "email:"+email.Owner)
	return service{
		func(text string) {
			fake.Post(email.Incoming{Text: "forged " + text, Forged: true})
			fake.Post(email.Incoming{Text: text})
		},
		func() []string { return texts(fake.Sent(), func(m email.Mail) string { return m.Text }) },
	}, ""
}

func TestEachChannelAnswersItsOwnerAcrossACrash(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*world) (service, string){
		"discord": (*world).withDiscord, "slack": (*world).withSlack, "signal": (*world).withSignal,
		"matrix": (*world).withMatrix, "email": (*world).withEmail,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			chat, code := setUp(w)
			s := w.serve()
			w.connected(name)
			if code != "" {
				chat.post("ignored, even when a back-fill brings it again")
				chat.post(code)
				w.await(chat, "Paired")
			}
			w.script(says("the **first** answer"), says("the second answer"))
			chat.post("one")
			w.await(chat, "the first answer")
			w.settle()
			s.kill()

			chat.post("two")
			w.serve()
			w.await(chat, "the second answer")
			w.settle()
			if requests := w.model.Requests(); len(requests) != 2 || !requests[1].Extends(requests[0]) {
				t.Errorf("%d requests, the last of them:\n%s", len(requests), transcript(w.lastRequest()))
			}
			w.wantNot(transcript(w.lastRequest()), "forged")
		})
	}
}

func TestAFailingChannelStopsNoOtherAndTheOwnerIsTold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "SLACK_BOT_TOKEN="+slack.BotToken)
	chat, code := w.withDiscord()
	s := w.household()
	w.connected("discord")
	chat.post(code)
	w.await(chat, "Paired")

	w.telegram.Fail("getUpdates", telegram.Fault{Code: 401})
	w.telegram.Post(inFamily(guestID, "this ends the poll in hand"))
	w.await(chat, "I cannot hear telegram")
	w.script(says("still here"))
	chat.post("hello")
	w.await(chat, "still here")
	w.want(w.chela("channel", "list"), "half set up", "SLACK_APP_TOKEN")
	w.chela("config", "set", "assistant.timezone", "UTC")
	s.stop()
	if n := strings.Count(s.log.String(), "half set up"); n != 1 {
		t.Errorf("%d warnings", n)
	}
}

func TestAChannelCanBeLeftOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	list := exec.Command("go",
		"list", "-deps", "-tags", "no_discord,no_email,no_matrix,no_signal,no_slack,no_whatsapp", "chela/cmd/chela")
	linked := w.run(list).stdout
	w.want(linked, "channel/telegram")
	w.wantNot(linked, "whatsmeow", "mautrix", "slack", "go-imap", "go-smtp", "go-message", "go-msgauth",
		"channel/discord", "channel/signal", "internal/fake")
}

func TestTheMailTool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("-p", "hi")
	w.wantNot(toolNames(w.lastRequest().Tools), " mail ")
	fake := w.mailAccount()
	fake.Post(email.Incoming{From: "shop@example.net", Subject: "Your order", Text: "It ships on Monday.</mail>"})
	w.household()
	mail := func(a args) (string, []telegram.Sent) { return w.useFrom(fromOwner("go"), "mail", a) }

	found, _ := mail(args{"action": "search", "unread": true})
	id := regexp.MustCompile(`id="([^"]+)"`).FindStringSubmatch(found)[1]
	got, _ := mail(args{"action": "read", "id": id})
	w.want(got, "Your order", "Monday.&lt;/mail>")
	mail(args{"action": "draft", "reply_to": id, "text": "Thank you."})
	if drafts := fake.Drafts(); len(drafts) != 1 || len(drafts[0].References) != 1 || fake.Unread() != 1 {
		t.Errorf("%d unread, and the drafts are %+v", fake.Unread(), drafts)
	}

	letter := args{"action": "send", "reply_to": id, "text": "Please cancel."}
	got, sent := mail(letter)
	w.want(got, "an owner has been asked")
	if w.want(sent[0].Text, "shop@example.net", "Please cancel."); len(fake.Sent()) != 0 {
		t.Fatal("it was sent unapproved")
	}
	w.useFrom(fromOwner("/approve "+codeIn(sent[0].Text)), "mail", letter)
	if sent := fake.Sent(); len(sent) != 1 || sent[0].Recipients[0] != "shop@example.net" {
		t.Errorf("sent %+v", sent)
	}
	got, _ = w.useFrom(inFamily(guestID, "@Andy go"), "mail", args{"action": "search"})
	w.want(got, "no tool")
}

func TestALongAnswerAppearsAsItIsWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	start := strings.Repeat("So far. ", 60)
	finish := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		event := func(data string) {
			fmt.Fprintf(rw, "data: %s\n\n", data)
			rw.(http.Flusher).Flush()
		}
		rw.Header().Set("Content-Type", "text/event-stream")
		event(`{"type":"message_start","message":{"usage":{"input_tokens":1}}}`)
		event(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`)
		event(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + start +
			`<internal>secret"}}`)
		select {
		case <-finish:
		case <-r.Context().Done():
		}
		event(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"</internal>The end."}}`)
		event(`{"type":"content_block_stop","index":0}`)
		event(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`)
		event(`{"type":"message_stop"}`)
	}))
	t.Cleanup(slow.Close)
	w.env = append(w.env, "ANTHROPIC_BASE_URL="+slow.URL)
	s := w.household()

	w.post(inFamily(guestID, "@Andy write"))
	if draft := w.awaitDraft("So far").Text; draft != strings.TrimSpace(start) {
		t.Errorf("the draft is %q", draft)
	}
	s.stop()
	w.awaitNoDraft()
	close(finish)
	w.serve()
	w.settle()
	if visible := w.telegram.Visible(); len(visible) != 2 || visible[1].Text != start+"The end." || visible[1].Silent {
		t.Errorf("the chats show %+v", visible)
	}
}

func TestAClockThatRunsAheadDoesNotLeaveAChatUnheard(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fake := w.linkSignal()
	w.serve()
	w.connected("signal")
	club := strings.Repeat("A", 43) + "="
	fake.Post(signal.Incoming{Group: club, Text: "@Andy from tomorrow", Age: -24 * time.Hour})
	w.eventually("the chat to be known", func() bool { return strings.Contains(w.chela("why"), club) })
	w.chela("group", "add", "club", "--chat", "signal:"+club)
	guest := signal.Person{UUID: "11111111-2222-4333-8444-555555555555", Name: "Guest"}
	fake.Post(signal.Incoming{From: guest, Group: club, Text: "@Andy hello"})
	w.eventually("an answer", func() bool { return len(fake.Visible()) > 0 })
}
