package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are of what Chela says itself, where the model's word would not do.

func TestATaskIsConfirmedFromItsRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.script(says("I will remind you."))
	w.wantNot(w.ask(fromOwner("remind me")), "Task")

	w.script(calls("schedule_task", args{"schedule_type": "once", "schedule_value": "2001-03-01T17:00", "message": "Tea"}), says("Done!"))
	w.wantNot(w.ask(fromOwner("remind me")), "Task")

	w.script(calls("schedule_task", args{"schedule_type": "once", "schedule_value": "2099-03-01T17:00", "message": "Tea"}), says("At six, then."))
	w.want(w.ask(fromOwner("remind me")), "At six, then.\n\n(Task ", ": next run Sun 2099-03-01 17:00 Europe/Paris.)")
}

func TestTheOwnerHearsWhenMemoryIsEmptied(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	const file = ".chela/groups/family/CLAUDE.md"
	memory := strings.Repeat("A fact about the family.\n", 20)
	tidy := func(content string) (alerts []string) {
		w.write(file, memory)
		w.useFrom(inFamily(guestID, "@Andy tidy"), "write", args{"path": "CLAUDE.md", "content": content})
		w.settle()
		for _, sent := range w.telegram.Sent() {
			if sent.Chat == ownerID && strings.Contains(sent.Text, "deleted most") {
				alerts = append(alerts, sent.Text)
			}
		}
		return alerts
	}
	if alerts := tidy(memory[:len(memory)/2]); alerts != nil {
		t.Fatalf("a usual edit raised %q", alerts)
	}
	w.want(strings.Join(tidy("Tidied."), ""), "chela memory undo CLAUDE.md --group family")
	w.chela("memory", "undo", "CLAUDE.md", "--group", "family")
	w.want(w.read(file), memory)
}

func TestContextShowsWhatARequestIsMadeOf(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.want(w.ask(fromOwner("/context")), "not been asked yet")
	w.ask(fromOwner(strings.Repeat("word ", 800)))
	var prompt, tools, toolTokens, conversation int
	answer := w.ask(fromOwner("/context"))
	_, err := fmt.Sscanf(answer[max(0, strings.Index(answer, "skills:")):], "skills: %d\n• %d tools: %d\n• The conversation: %d", &prompt, &tools, &toolTokens, &conversation)
	if err != nil || tools != len(w.lastRequest().Tools) || prompt < 200 || toolTokens < 1000 || conversation < 800 || conversation > 2000 {
		t.Errorf("got %q: %v", answer, err)
	}
}
