package e2e

import (
	"slices"
	"strings"
	"testing"

	"chela/internal/fake/discord"
	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
)

// longCommand runs until its folder has the file "go".
func longCommand() model.Reply {
	reply := calls("bash", args{"command": "until [ -e go ]; do sleep 0.05; done"})
	reply.Text = "This takes three minutes."
	return reply
}

func (w *world) drafts() []telegram.Sent {
	return slices.DeleteFunc(w.telegram.Visible(), func(s telegram.Sent) bool { return !s.Silent })
}

// awaitDraft waits until the chats show one silent message, and it has a text.
func (w *world) awaitDraft(text string) (draft telegram.Sent) {
	w.t.Helper()
	w.eventually("a draft with "+text, func() bool {
		drafts := w.drafts()
		if len(drafts) != 1 {
			return false
		}
		draft = drafts[0]
		return strings.Contains(draft.Text, text)
	})
	return draft
}

func (w *world) awaitNoDraft() {
	w.t.Helper()
	w.eventually("the draft to go", func() bool { return len(w.drafts()) == 0 })
}

func TestALongCommandShowsAStatusAndItsAnswerNotifies(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.script(longCommand(), says("Built."))
	w.post(fromOwner("build it"))
	first := w.awaitDraft("Running a command")
	w.want(first.Text, "This takes three minutes.", "until [ -e go ]", " s")

	second := w.post(fromOwner("and test it"))
	moved := w.awaitDraft("I have the new message")
	if moved.ID < second {
		t.Errorf("the acknowledgement is above the message: %+v", moved)
	}
	w.eventually("an edit in place", func() bool { return w.awaitDraft("").Edit })

	w.write(".chela/groups/main/go", "")
	if answer := w.next(); answer.Text != "Built." || answer.Edit || answer.ReplyTo != 0 {
		t.Errorf("the answer is %+v", answer)
	}
	w.awaitNoDraft()
	w.want(transcript(w.lastRequest()), "and test it")
	w.wantNot(transcript(w.lastRequest()), "Running a command")
}

func TestTheStatusHidesCommandsInAGroupAndGoesHoweverTheRunEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*world){
		"stop": func(w *world) { w.want(w.ask(inFamily(ownerID, "/stop")), "Stopped") },
		"failure": func(w *world) {
			w.play(func(model.Request) model.Reply { return model.Reply{Status: 400} })
			w.write(".chela/groups/family/go", "")
			w.want(w.next().Text, "could not answer")
		},
		"crash": func(w *world) {
			w.server.kill()
			w.serve()
			w.want(w.next().Text, "ok")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).needSandbox()
			w.household()
			w.script(longCommand())
			w.post(inFamily(guestID, "@Andy build it"))
			w.eventually("an edit, by which the id is stored", func() bool { return w.awaitDraft("Running").Edit })
			w.want(w.drafts()[0].Text, "This takes three minutes.")
			w.wantNot(w.drafts()[0].Text, "until")
			end(w)
			w.awaitNoDraft()
		})
	}
}

func TestAnAnswerQuotesItsQuestionOnlyIfTheGroupHasGoneOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.post(inFamily(guestID, "@Andy hello"))
	if answer := w.next(); answer.ReplyTo != 0 {
		t.Errorf("in a quiet group the answer is %+v", answer)
	}
	asked, release := w.hold(says("At six."))
	question := w.post(inFamily(guestID, "@Andy when is dinner?"))
	<-asked
	w.post(inFamily(ownerID, "who has my keys?"))
	w.telegram.Fail("sendMessage", telegram.Fault{Code: 500}) // the quote outlasts a retry
	release()
	if answer := w.next(); answer.Text != "At six." || answer.ReplyTo != question {
		t.Errorf("in a busy group the answer is %+v", answer)
	}
}

func TestTelegramsMenuHasTheCommandsAndFollowsTheLanguage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.eventually("the menu", func() bool { return len(w.telegram.Menu()) > 0 })
	help := w.ask(inFamily(guestID, "/help@"+telegram.Username))
	for _, command := range w.telegram.Menu() {
		w.want(help, "/"+command.Name, command.Help)
	}
	english := w.telegram.Menu()
	w.chela("config", "set", "assistant.language", "zh")
	w.eventually("the menu to change", func() bool { return !slices.Equal(w.telegram.Menu(), english) })
}

func TestACommandFromDiscordsMenuIsAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fake, code := w.addDiscord()
	w.serve()
	w.connected("discord")
	fake.Post(discord.Incoming{Channel: discord.Direct, Text: code})
	w.eventually("the pairing and the menu", func() bool { return len(fake.Sent()) > 0 && len(fake.Menu()) > 0 })
	budget := slices.IndexFunc(fake.Menu(), func(c discord.Command) bool { return c.Name == "budget" })
	fake.Pick(discord.Person, discord.Direct, fake.Menu()[budget], "17")
	w.eventually("the answer", func() bool {
		return fake.UnansweredTaps() == 0 &&
			slices.ContainsFunc(fake.Sent(), func(s discord.Sent) bool { return strings.Contains(s.Text, "$17") })
	})
}
