package route

import (
	"errors"
	"strings"

	"chela/internal/assistant/command"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/task"
	"chela/internal/channel"
	"chela/internal/runner/approval"
	"chela/internal/state/store"
)

func (r *Router) tap(tx *store.Tx, tap channel.Tap) {
	if task.IsSnooze(tap.Data) {
		r.snooze(tx, tap)
	} else {
		r.answerRequest(tx, tap)
	}
}

// snooze puts a reminder off, for anyone who is heard in its chat.
func (r *Router) snooze(tx *store.Tx, tap channel.Tap) {
	mayTap := func(chat store.Chat) bool {
		return isHeard(chat, channel.Message{Sender: tap.Sender, Private: chat.Private}, tx.IsOwner(tap.Sender))
	}
	if err := tx.Try(func() { r.Tasks.Snooze(tx, tap.Data, mayTap) }); err != nil {
		r.Outbox.Alert(tx, "tap:"+tap.Data, r.Config.Language().Say("snooze.failed", err), "")
	}
}

// answerRequest answers a request, if it is an owner who pressed its button.
func (r *Router) answerRequest(tx *store.Tx, tap channel.Tap) {
	cmd, answer, _ := command.Parse(tap.Data)
	if cmd.Name != command.Approve {
		return
	}
	if tap.Sender == "" || !tx.IsOwner(tap.Sender) {
		r.Log.Info("ignored a tap, since only an owner can answer a request", "sender", tap.Sender)
		return
	}
	code, _, _ := strings.Cut(answer, " ")
	err := tx.Try(func() { r.Commands.Approvals.Approve(tx, answer, "") })
	if errors.Is(err, approval.ErrNotWaiting) {
		// One that was answered keeps its outcome.
		r.Outbox.ShowOutcome(tx, code, r.Config.Language().Say("approval.expired"), "")
	} else if err != nil {
		r.Outbox.Alert(tx, "tap:"+code, r.Config.Language().Say("command.failed", err), "")
	}
}

// asAnswer returns the command that text stands for if it is a short answer in a
// reply to a request, and otherwise text.
func asAnswer(tx *store.Tx, in channel.Message, text string) string {
	if in.Answers == "" || !approval.IsAnswer(text) {
		return text
	}
	code := outbox.RequestSentAs(tx, in.Chat, in.Answers)
	if code == "" {
		return text
	}
	return "/" + command.Approve + " " + code + " " + strings.TrimSpace(text)
}
