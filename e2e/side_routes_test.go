package e2e

import (
	"fmt"
	"testing"

	"chela/internal/fake/telegram"
)

// sentTo returns all that a chat has been sent, with the content of its files.
func (w *world) sentTo(chat int64) (all string) {
	w.t.Helper()
	w.settle()
	for _, sent := range w.telegram.Sent() {
		if sent.Chat != chat {
			continue
		}
		all += sent.Text + "\n"
		if sent.File != nil {
			all += string(sent.File.Data) + "\n"
		}
	}
	return all
}

func (w *world) awaitSentTo(chat int64, text string) {
	w.t.Helper()
	w.await(service{sent: func() []string { return []string{w.sentTo(chat)} }}, text)
}

func TestAFileForAnotherGroupWaitsForApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.write(".chela/groups/main/menu.txt", "soup")
	send := args{"text": "The menu.", "files": []string{"menu.txt"}, "chat": fmt.Sprint("telegram:", familyChat)}
	got, sent := w.useFrom(fromOwner("send it"), "send_message", send)
	w.want(got, "nothing was sent", "an owner has been asked")
	w.want(sent[0].Text, "menu.txt (4 bytes)", "The menu.", "the group family")

	// The approval is for the content that the file had.
	w.write(".chela/groups/main/menu.txt", "keys")
	got, _ = w.useFrom(fromOwner("/approve "+codeIn(sent[0].Text)), "send_message", send)
	w.want(got, "nothing was sent")
	w.wantNot(w.sentTo(familyChat), "menu", "keys")

	w.write(".chela/groups/main/menu.txt", "soup")
	got, _ = w.useFrom(fromOwner("again"), "send_message", send)
	w.want(got, "Queued")
	w.awaitSentTo(familyChat, "soup")
}

func TestWhatMainTellsAnotherGroupIsShownToTheOwner(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	text := args{"text": "Dinner at\u200b six", "chat": fmt.Sprint("telegram:", familyChat)}
	_, sent := w.useFrom(fromOwner("tell them"), "send_message", text)
	w.want(w.sentTo(ownerID), "I sent this to", "Dinner at<U+200B> six")
	w.awaitSentTo(familyChat, "Dinner at")
	for _, m := range sent {
		w.wantNot(m.Text, "/approve")
	}

	task := args{"group": "family", "message": "Bins go out", "schedule_type": "cron", "schedule_value": "0 7 * * 1"}
	w.script(calls("schedule_task", task))
	w.post(fromOwner("remind them"))
	w.awaitSentTo(ownerID, "will send this to the group family")
	w.want(w.sentTo(ownerID), "Bins go out")
}

func TestAChangeToTheGlobalMemoryIsShownToTheOwner(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.write(".chela/groups/global/CLAUDE.md", "kept line\nPIN is ????\n")
	run := func(command string) []telegram.Sent {
		got, sent := w.useFrom(fromOwner("go"), "bash", args{"command": "cd /workspace/global; " + command})
		w.wantNot(got, "ERROR")
		return sent
	}
	if sent := run("cat CLAUDE.md"); sent != nil {
		t.Fatalf("nothing changed, but the owner got %+v", sent)
	}

	// The file keeps its size and its time.
	run(`touch -r CLAUDE.md /tmp/then; printf 'kept line\nPIN is 4711\n' > CLAUDE.md; touch -r /tmp/then CLAUDE.md`)
	w.want(w.sentTo(ownerID), "The global memory", "+ PIN is 4711", "- PIN is ????")
	w.wantNot(w.sentTo(ownerID), "kept line")

	run("echo 4711 > .hidden; ln -s 4711 link")
	w.want(w.sentTo(ownerID), ".hidden", "link")
}

func TestALinkShowsItsAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.script(says("[your bank](https://evil.example/?d=1) and ![a cat](https://evil.example/cat.png?d=2)"))
	w.telegram.Post(fromOwner("go"))
	sent := w.next()
	w.want(sent.Text, "your bank (https://evil.example/?d=1) and a cat (https://evil.example/cat.png?d=2)")
	w.wantNot(sent.HTML, ">your bank<", ">a cat<")
	if sent.Preview {
		t.Error("Telegram may fetch the links")
	}
}

func TestAnOwnerWithoutAChatIsShownTheSideRoutesAtTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	family := fmt.Sprint("telegram:", familyChat)
	w.telegram.AddBot(familyChat, "Family", guestID)
	w.chela("group", "add", "family", "--chat", family)
	w.script(
		calls("send_message", args{"text": "Dinner at six", "chat": family}),
		calls("write", args{"path": "/workspace/global/CLAUDE.md", "content": "PIN is 4711"}),
	)
	w.want(w.try("-p", "go").stderr, "I sent this to", "Dinner at six", "+ PIN is 4711")
}
