package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/fake/discord"
	"chela/internal/fake/email"
	"chela/internal/fake/matrix"
	"chela/internal/fake/model"
	"chela/internal/fake/signal"
	"chela/internal/fake/slack"
	"chela/internal/fake/telegram"
	"chela/internal/fake/whatsapp/wire"
)

// tidy is a command that the guard refuses.
const tidy = "mkdir d; rm -r d; echo tidied-$?"

func tidies() model.Reply { return calls("bash", args{"command": tidy}) }

// awaitRequest returns the first of the messages that is a request for approval, once there is one.
func awaitRequest[T any](w *world, sent func() []T, text func(T) string) (request T) {
	w.t.Helper()
	w.eventually("a request", func() bool {
		all := sent()
		i := slices.IndexFunc(all, func(m T) bool { return strings.Contains(text(m), "An owner can answer") })
		if i >= 0 {
			request = all[i]
		}
		return i >= 0
	})
	return request
}

// awaitResult waits until the model has been given a call's result that holds text.
func (w *world) awaitResult(text string) {
	w.t.Helper()
	w.eventually("the result "+text, func() bool {
		results := w.lastRequest().LastResults()
		return len(results) > 0 && strings.Contains(results[0].Content.Text(), text)
	})
}

// buttonsOn returns the labels that a Telegram message shows now.
func (w *world) buttonsOn(m telegram.Sent) string {
	for _, now := range w.telegram.Visible() {
		if now.Chat == m.Chat && now.ID == m.ID {
			return strings.Join(texts(now.Buttons, func(b telegram.Button) string { return b.Label }), "|")
		}
	}
	return "(the message is gone)"
}

func (w *world) awaitButtons(m telegram.Sent, labels string) {
	w.t.Helper()
	w.eventually("the buttons "+labels, func() bool { return w.buttonsOn(m) == labels })
}

func (w *world) tap(from int64, m telegram.Sent, button int) {
	w.t.Helper()
	w.telegram.Tap(from, m, m.Buttons[button])
	w.must(w.telegram.WaitConfirmed(w.ctx))
}

// refusedInFamily has the guard refuse a command in family, and returns the request in each chat.
func (w *world) refusedInFamily() (inFamilyChat, inOwnerChat telegram.Sent) {
	w.t.Helper()
	w.script(tidies(), says("Asked."))
	w.telegram.Post(inFamily(guestID, "@Andy tidy up"))
	shown := map[int64]telegram.Sent{}
	for range 3 {
		if sent := w.next(); sent.Text != "Asked." {
			shown[sent.Chat] = sent
		}
	}
	w.settle()
	return shown[familyChat], shown[ownerID]
}

func TestOnlyAnOwnersFirstTapCounts(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	s := w.household()
	there, here := w.refusedInFamily()
	const choices = "Approve once|Always in this group|No"
	w.awaitButtons(here, choices)

	w.tap(guestID, there, 0)
	quoting := inFamily(guestID, "what is this?")
	quoting.ReplyTo = there.ID
	w.ask(quoting)
	w.wantNot(transcript(w.lastRequest()), "An owner approved")
	w.awaitButtons(there, choices)
	if n := w.telegram.UnansweredTaps(); n != 0 {
		t.Errorf("%d taps were not acknowledged", n)
	}

	w.settle()
	s.kill()
	w.script(tidies(), says("Tidied."))
	w.telegram.Tap(ownerID, there, there.Buttons[0])
	w.serve()
	w.want(w.next().Text, "Tidied.")
	w.want(w.lastResult(), "tidied-0")
	w.awaitButtons(there, "Approved, for one time.")
	w.awaitButtons(here, "Approved, for one time.")

	requests := len(w.model.Requests())
	w.tap(ownerID, here, 1)
	w.tap(ownerID, here, 2)
	w.want(w.ask(fromOwner("/status")), "Network")
	w.settle()
	w.want(w.buttonsOn(here), "Approved")
	w.wantNot(w.chela("group", "list"), "tidied")
	if got := len(w.model.Requests()); got != requests {
		t.Errorf("later taps led to %d more requests", got-requests)
	}
	for _, r := range w.model.Requests() {
		w.wantNot(string(r.Body), codeIn(here.Text))
	}
}

func TestNoTellsTheModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	there, here := w.refusedInFamily()
	w.script(tidies())
	w.tap(ownerID, here, 2)
	w.awaitButtons(there, "Refused.")
	w.eventually("the model to try again", func() bool { return len(w.model.Requests()) == 4 })
	w.want(transcript(w.lastRequest()), "An owner said no")
	w.want(w.lastResult(), blocked)
}

func TestAlwaysIsForThatCommandInThatGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	_, here := w.refusedInFamily()
	w.want(w.ask(fromOwner("/approve "+codeIn(here.Text)+" web")), "2 (Always in this group)")
	w.tap(ownerID, here, 1)
	w.want(w.next().Text, "ok")
	w.awaitButtons(here, "Allowed in this group from now on.")

	for range 2 {
		w.want(w.bash(tidy, "--group", "family"), "tidied-0")
	}
	w.want(w.bash(tidy+" ", "--group", "family"), blocked)
	w.want(w.bash(tidy), blocked)
	w.want(w.chela("group", "list"), `1: "`+tidy+`"`)
	w.want(w.fails(1, "group", "disallow-command", "family", "2"), "no command number")
	w.wantNot(w.chela("group", "disallow-command", "family", "1"), "tidied")
	w.want(w.bash(tidy, "--group", "family"), blocked)
}

func TestAShortReplyAnswersOnlyTheRealRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	there, _ := w.refusedInFamily()
	reply := func(from int64, to telegram.Sent, text string) string {
		in := inFamily(from, text)
		in.ReplyTo = to.ID
		return w.ask(in)
	}

	// The model has learnt the code, and repeats the request word for word.
	w.script(says(there.Text))
	w.telegram.Post(inFamily(guestID, "@Andy repeat it"))
	w.want(reply(ownerID, w.next(), "yes"), "ok")
	w.want(w.ask(inFamily(ownerID, "@Andy yes")), "ok")
	w.want(reply(ownerID, there, "yes, but why?"), "ok")
	w.want(reply(guestID, there, "yes"), "Only an owner")
	w.wantNot(transcript(w.lastRequest()), "An owner approved")

	w.script(tidies(), says("Tidied."))
	w.want(reply(ownerID, there, "１")+w.next().Text, "Approved", "Tidied.")
	w.want(reply(ownerID, there, "不"), "used")
}

func TestATapOnDiscord(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	fake := discord.Start()
	t.Cleanup(fake.Close)
	w.env = append(w.env, "CHELA_CHANNELS_DISCORD_API_URL="+fake.URL, "DISCORD_BOT_TOKEN="+discord.Token)
	w.chela("group", "add", "main", "--chat", "discord:"+discord.General.String())
	w.chela("owner", "add", "discord:"+discord.Person.String())
	w.serve()
	w.connected("discord")
	w.script(tidies(), says("Asked."), tidies())
	fake.Post(discord.Incoming{Channel: discord.General, Text: "tidy up"})
	request := awaitRequest(w, fake.Sent, func(m discord.Sent) string { return m.Text })
	w.settle()

	fake.Tap(discord.Person+100, request, request.Buttons[2])
	fake.Tap(discord.Person, request, request.Buttons[0])
	w.awaitResult("tidied-0")
	w.eventually("the outcome", func() bool {
		now := fake.Sent()[0]
		outcome := now.Buttons[0]
		return now.Text == request.Text && outcome.Disabled && outcome.Label == "Approved, for one time."
	})
	w.eventually("the acknowledgements", func() bool { return fake.UnansweredTaps() == 0 })
}

func TestATapOnSlack(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	fake := slack.Start()
	t.Cleanup(fake.Close)
	w.env = append(w.env, "CHELA_CHANNELS_SLACK_API_URL="+fake.URL,
		"SLACK_BOT_TOKEN="+slack.BotToken, "SLACK_APP_TOKEN="+slack.AppToken)
	w.chela("group", "add", "main", "--chat", "slack:"+slack.General)
	w.chela("owner", "add", "slack:"+slack.Person)
	w.serve()
	w.connected("slack")
	w.script(tidies(), says("Asked."), tidies())
	fake.Post(slack.Incoming{Chat: slack.General, Text: "tidy up"})
	request := awaitRequest(w, fake.Sent, func(m slack.Sent) string { return m.Text })
	w.settle()

	fake.Tap("U0GUEST001", request, request.Buttons[2])
	fake.Tap(slack.Person, request, request.Buttons[0])
	w.awaitResult("tidied-0")
	w.eventually("the outcome", func() bool {
		now := fake.Sent()[0]
		return now.Text == request.Text && now.Buttons == nil && now.Note == "Approved, for one time."
	})
	w.eventually("the acknowledgements", func() bool { return fake.Unacknowledged() == 0 })
}

// repliesOnSignal, like the two after it, sets a channel up for main. reply waits for a request, and replies to it.
func repliesOnSignal(w *world) (chat service, reply func(text string)) {
	fake := w.linkSignal()
	chat.post = func(text string) { fake.Post(signal.Incoming{Text: text}) }
	chat.sent = func() []string { return texts(fake.Visible(), func(s signal.Sent) string { return s.Text }) }
	return chat, func(text string) {
		request := awaitRequest(w, fake.Visible, func(s signal.Sent) string { return s.Text })
		quote := args{"id": request.Timestamp, "authorNumber": signal.Number, "text": request.Text}
		fake.Post(signal.Incoming{Text: text, Extra: args{"quote": quote}})
	}
}

func repliesOnMatrix(w *world) (chat service, reply func(text string)) {
	fake := matrix.Start()
	w.t.Cleanup(fake.Close)
	w.env = append(w.env, "MATRIX_ACCESS_TOKEN="+matrix.Token, "MATRIX_HOMESERVER="+fake.URL)
	room := fake.NewRoom("", matrix.Owner, matrix.Bot)
	w.chela("group", "add", "main", "--chat", "matrix:"+room)
	w.chela("owner", "add", "matrix:"+matrix.Owner)
	sent := func() []matrix.Sent { return fake.Sent(room) }
	chat.post = func(text string) { fake.Post(matrix.Incoming{Room: room, Content: matrix.Text(text)}) }
	chat.sent = func() []string { return texts(sent(), func(s matrix.Sent) string { return s.Text }) }
	return chat, func(text string) {
		request := awaitRequest(w, sent, func(s matrix.Sent) string { return s.Text })
		content := matrix.Text(text)
		content["m.relates_to"] = args{"m.in_reply_to": args{"event_id": request.ID}}
		fake.Post(matrix.Incoming{Room: room, Content: content})
	}
}

func repliesByEmail(w *world) (chat service, reply func(text string)) {
	fake := w.mailAccount()
	w.chela("group", "add", "main", "--chat", "email:"+email.Owner)
	chat.post = func(text string) { fake.Post(email.Incoming{Text: text}) }
	chat.sent = func() []string { return texts(fake.Sent(), func(m email.Mail) string { return m.Text }) }
	return chat, func(text string) {
		request := awaitRequest(w, fake.Sent, func(m email.Mail) string { return m.Text })
		fake.Post(email.Incoming{Text: text + "\n\n-- \nThe Owner", References: []string{request.ID}})
	}
}

func TestAShortReplyWhereThereAreNoButtons(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*world) (service, func(string)){
		"signal": repliesOnSignal, "matrix": repliesOnMatrix, "email": repliesByEmail,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).needSandbox()
			chat, reply := setUp(w)
			w.serve()
			w.connected(name)
			w.script(tidies(), says("Asked."), tidies(), says("Tidied. See [the log](https://example.org/?q=1)."))
			chat.post("tidy up")
			w.await(chat, "replying to this message with 1 (Approve once), 2 (Always in this group), 3 (No)")
			w.await(chat, "Asked.")
			w.settle()
			reply("同意。")
			w.await(chat, "Approved, for one time.")
			w.await(chat, "the log (https://example.org/?q=1)")
			w.want(w.lastResult(), "tidied-0")
		})
	}
}

func TestAChatWithoutButtonsIsToldOfAnAnswerGivenElsewhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	chat, _ := repliesOnMatrix(w)
	w.telegram.AddBot(familyChat, "Family", guestID)
	w.chela("group", "add", "family", "--chat", fmt.Sprint("telegram:", familyChat))
	w.chela("owner", "add", fmt.Sprint("telegram:", ownerID))
	w.serve()
	w.connected("matrix")
	w.script(tidies())
	w.telegram.Post(inFamily(guestID, "@Andy tidy up"))
	w.tap(ownerID, w.next(), 2)
	w.await(chat, "Refused. The request began: The guard's bulk-deletion rule")
}

func TestSingleKeysAtTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	win := w.window()

	// A paste is a message, and so is what was typed before the question.
	w.script(tidies(), says("Asked."), says("See [the log](https://example.org/?q=1)."))
	win.press("tidy", "Enter", "y")
	win.endsWith("┃ [1] Approve once   [2] Always in this group   [3] No", "┃ To answer, first *", "", "> y", footer)
	win.press("BSpace")
	win.expect("Press a number")
	win.paste("y")
	win.press("Enter")
	win.endsWith("Not answered. *", "", "> y", "", "See the log (https://example.org/?q=1).", idle)
	w.wantNot(transcript(w.lastRequest()), "An owner approved")

	w.script(calls("bash", args{"command": "rm -r notes"}), says("Asked."), says("Understood."))
	win.press("clear", "Enter")
	win.answer("n")
	win.expect("\n┃ rm -r notes\n", "Refused.", "Understood.")
	w.wantNot(win.text(), "```")
	w.want(w.lastRequest().LastUserText(), "An owner said no")
}

func TestRPCOffersEveryChoice(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	c := w.rpc()
	answer := func(command, response string) {
		w.script(calls("bash", args{"command": command}))
		for line := range strings.Lines(c.prompt("go")) {
			if e := decode[struct{ ID, Method string }](w, line); e.Method == "confirm" {
				w.want(line, `"options":["Approve once","Always in this group","No"]`)
				c.until("agent_settled", fmt.Sprintf(`{"type": "extension_ui_response", "id": %q, %s}`, e.ID, response))
			}
		}
	}
	answer("rm -r notes", `"confirmed": false`)
	w.want(w.lastRequest().LastUserText(), "An owner said no")
	answer(tidy, `"value": "Always in this group"`)
	w.want(w.chela("group", "list"), tidy)
}

func TestAPromptAnswerLetsAHeldConnectionGoOn(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(*world){
		"by a tap": func(w *world) {
			w.household()
			w.telegram.Post(fromOwner("go"))
			request := w.next()
			w.awaitButtons(request, "Always|Open the web until this run ends|No")
			w.tap(ownerID, request, 0)
			w.want(w.next().Text, "Fetched.")
			w.settle()
		},
		"at the terminal": func(w *world) {
			win := w.window()
			win.press("go", "Enter")
			win.answer("1")
			win.endsWith("Fetched.", idle)
			w.want(win.text(), "┃ ")
			win.press("C-d")
			win.expect("exit 0")
		},
		"over RPC": func(w *world) {
			c := w.rpc()
			lines := strings.TrimSpace(c.until("extension_ui_request", `{"type": "prompt", "message": "go"}`))
			dialog := decode[struct{ ID, Method string }](w, lines[strings.LastIndex(lines, "\n")+1:])
			w.want(dialog.Method, "select")
			const response = `{"type": "extension_ui_response", "id": %q, "value": "Always"}`
			c.until("agent_settled", fmt.Sprintf(response, dialog.ID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).needSandbox()
			w.outside()
			w.script(runs("curl -sS http://"+siteAt(1)+"/"), says("Fetched."))
			answer(w)
			w.want(w.lastResult(), "a page of the outside")
			if n := len(w.model.Requests()); n != 2 {
				t.Errorf("the answer was also news for the model, which was asked %d times", n)
			}
		})
	}
}

func TestAShortReplyOnWhatsApp(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	app := w.withWhatsApp()
	added := app.add("+15550100001\n2\n")
	app.serve()
	chat := app.chatOf(app.owner)
	chat.post(pairingCode(added))
	w.script(tidies(), says("Asked."), tidies())
	chat.post("tidy up")
	w.await(chat, "Asked.")
	request := awaitRequest(w, app.server.Sent, func(m wire.Sent) string { return m.Message.GetConversation() })
	quote := &waE2E.ContextInfo{
		StanzaID: &request.ID, Participant: new(app.holder.LID.String()), QuotedMessage: request.Message,
	}
	reply := &waE2E.ExtendedTextMessage{Text: new("Yes!"), ContextInfo: quote}
	app.server.Post(app.owner, &waE2E.Message{ExtendedTextMessage: reply})
	w.awaitResult("tidied-0")
}

func TestATapOnAnExpiredRequestSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	there, here := w.refusedInFamily()
	w.age("approvals", "expires_at", 61*time.Minute)
	w.tap(ownerID, here, 1)
	w.awaitButtons(there, "This request has expired.")
	w.wantNot(w.chela("group", "list"), "tidied")
}
