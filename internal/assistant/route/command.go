package route

import (
	"strings"

	"chela/internal/assistant/command"
	"chela/internal/assistant/outbox"
	"chela/internal/state/store"
)

// routeCommand answers a command at once, or queues one that has to wait for its turn.
func (r *Router) routeCommand(tx *store.Tx, source string, m store.Message, c command.Command, in command.Invocation) {
	if c.Allows(in) && c.Waits() {
		r.queueCommand(tx, source, m, c, in.Arg)
		return
	}
	m.Kind = store.FromCommand
	m.Text = "/" + c.Name // the argument may be an approval's code
	m.Files = nil
	m.State = store.Done
	m.Fate = store.Answered
	m.Reply = source
	speech := outbox.Speech{Subject: source, Chat: in.Lane.Chat, Thread: in.Lane.Thread}
	if !in.Owner { // an owner can always ask what is wrong, even past the hourly cap
		speech.Group = in.Lane.Group
	}
	if c.Name == "help" || c.Name == command.Approve {
		speech.Lane = in.Lane.ID // the model has the manual, and gets news of an approval
	}
	if !c.Allows(in) {
		speech.Text = r.Config.Language().Say("command.owners_only")
		m.Fate = store.NotAllowed
	} else if err := tx.Try(func() { speech.Text = r.Commands.Now(tx, c, in) }); err != nil {
		speech.Text = r.Config.Language().Say("command.failed", err)
		m.Fate = store.Failed
		m.Detail = err.Error()
	}
	tx.AddMessage(source, m)
	r.Outbox.Say(tx, speech)
}

func (r *Router) queueCommand(tx *store.Tx, source string, m store.Message, c command.Command, arg string) {
	queued := m
	queued.Kind = store.FromCommand
	queued.Text = strings.TrimSpace("/" + c.Name + " " + arg)
	queued.Files = nil
	queued.State = store.Pending
	r.Queue.Add(tx, source, queued)

	// What follows /new is the new conversation's first message.
	m.Text = command.After(m.Text)
	if c.Name == command.New && (m.Text != "" || m.Files != nil) {
		r.Queue.Enqueue(tx, m)
	}
}
