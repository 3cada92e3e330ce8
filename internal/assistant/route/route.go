// Package route decides what each incoming message is owed, and stores it with
// that decision in the commit that acknowledges it.
package route

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/session"
	"chela/internal/assistant/command"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/assistant/task"
	"chela/internal/assistant/trigger"
	"chela/internal/base/clip"
	"chela/internal/channel"
	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// The most that is kept of what a channel reports.
const (
	maxMessageBytes = 128 << 10
	maxQuoteBytes   = 2000
	maxNameBytes    = 100
)

// staleAfter is the age from which a message is read, but no longer acted on unasked.
const staleAfter = 24 * time.Hour

// A Router is the assistant as the channels see it.
type Router struct {
	Home     home.Home
	Config   config.Source
	Log      *slog.Logger
	Queue    *queue.Queue
	Outbox   *outbox.Outbox
	Commands *command.Commands
	Tasks    task.Manager
}

// Down implements [hub.Listener].
func (r *Router) Down(tx *store.Tx, name string, cause error) {
	news := r.Config.Language().Say("channel.deaf", name, cause)
	r.Outbox.Alert(tx, "down:"+time.Now().Format(time.DateOnly), news, name)
}

// Take implements [hub.Listener].
func (r *Router) Take(tx *store.Tx, name string, batch channel.Batch) {
	for _, move := range batch.Moves {
		r.move(tx, move)
	}
	for _, join := range batch.Joins {
		r.offerToAttach(tx, join)
	}
	for _, in := range batch.Messages {
		if holdsPairingCode(tx, name, in) {
			r.pair(tx, name, in)
		} else {
			r.route(tx, in)
		}
	}
	for _, tap := range batch.Taps {
		r.tap(tx, tap)
	}
}

func (r *Router) move(tx *store.Tx, move channel.Move) {
	if tx.MoveChat(move.From, move.To) {
		tx.After(r.Home.Wake) // the new address has no sender yet
	}
	// On the channels where addresses change, a private chat's address is its person's id.
	if tx.IsOwner(chats.Person(move.From)) {
		tx.SetOwner(chats.Person(move.From), false)
		tx.SetOwner(chats.Person(move.To), true)
	}
}

func (r *Router) route(tx *store.Tx, in channel.Message) {
	chat := updateChat(tx, in)
	if chat.Group == "" || wasIgnored(chat, in) {
		return
	}
	source, fresh := sourceOf(tx, in)
	if !fresh {
		return
	}
	lane := tx.EnsureLane(store.Lane{Group: chat.Group, Chat: in.Chat, Thread: in.Thread, Session: session.NewName()})
	m := envelope(tx, lane, in)
	if !isHeard(chat, in, m.FromOwner) {
		m.State = store.Done
		m.Fate = store.NotAllowed
		tx.AddMessage(source, m)
		return
	}
	addContent(&m, in)
	if m.FromOwner && chat.Private && chat.Group == home.Main {
		r.Outbox.Release(tx, in.Chat, in.Thread)
	}

	text, triggered := trigger.Cut(in.Text, trigger.Of(chat, r.Config.Current().Assistant.Name))
	cmd, arg, isCommand := command.Parse(asAnswer(tx, in, text))
	isCommand = isCommand && !in.Forwarded && !in.Edited
	called := triggered || in.Addressed || strings.HasPrefix(text, "/skill:")
	alwaysAnswers := chat.Group == home.Main || chat.Private || chat.NoTrigger
	switch {
	case in.Aside || !isCommand && !called && !alwaysAnswers:
		m.State = store.Context
		m.Fate = store.NoTrigger
		r.Queue.Add(tx, source, m)
	case isStale(in):
		r.keepStale(tx, source, m, lane)
	case isCommand:
		invocation := command.Invocation{
			Caller: policy.LaneCaller(lane), Lane: lane, Arg: arg, Owner: m.FromOwner, Private: chat.Private,
		}
		r.routeCommand(tx, source, m, cmd, invocation)
	default:
		m.State = store.Pending
		r.Queue.Add(tx, source, m)
	}
}

// envelope returns what is stored of any message, even one that is not heard.
func envelope(tx *store.Tx, lane store.Lane, in channel.Message) store.Message {
	return store.Message{
		Lane: lane.ID, Kind: store.FromPerson, SentAt: in.Time,
		Sender: in.Sender, SenderName: clip.Line(in.SenderName, maxNameBytes),
		FromOwner: in.Sender != "" && tx.IsOwner(in.Sender),
	}
}

func addContent(m *store.Message, in channel.Message) {
	m.Text = storedText(in)
	m.Forwarded = in.Forwarded
	m.Edited = in.Edited
	m.Album = in.Album
	if in.Quote != nil {
		m.QuoteSender = clip.Line(in.Quote.SenderName, maxNameBytes)
		m.QuoteText = clip.Short(approval.Conceal(in.Quote.Text), maxQuoteBytes)
		for _, file := range in.Quote.Files {
			file.Quoted = true
			m.Files = append(m.Files, file)
		}
	}
	m.Files = append(m.Files, in.Files...)
}

// isStale reports whether a message has waited for so long that its sender may no
// longer want it done. An edit keeps the time of the message that it changes.
func isStale(in channel.Message) bool {
	return !in.Edited && !in.Time.IsZero() && time.Since(in.Time) > staleAfter
}

// keepStale stores a message for the model to read with the next one, and tells the chat so once a day.
func (r *Router) keepStale(tx *store.Tx, source string, m store.Message, lane store.Lane) {
	m.State = store.Context
	m.Fate = store.TooOld
	r.Queue.Add(tx, source, m)
	r.Outbox.Say(tx, outbox.Speech{
		Subject: "away:" + lane.Thread + " " + time.Now().Format(time.DateOnly),
		Group:   lane.Group, Chat: lane.Chat, Thread: lane.Thread,
		Text: r.Config.Language().Say("run.away"),
	})
}

// updateChat keeps what a message shows of its chat. That is all that is kept
// if the chat is not attached.
func updateChat(tx *store.Tx, in channel.Message) store.Chat {
	chat := tx.Chat(in.Chat)
	name := cmp.Or(clip.Line(in.ChatName, maxNameBytes), chat.Name)
	if chat.Group != "" && chat.Name == name && chat.Private == in.Private {
		return chat
	}
	if chat.Group == "" {
		// A sender's clock that runs ahead must not leave the chat unheard once it is attached.
		sent := in.Time
		if now := time.Now(); sent.After(now) {
			sent = now
		}
		if sent.After(chat.IgnoredAt) {
			chat.IgnoredAt = sent
		}
	}
	chat.Name = name
	chat.Private = in.Private
	tx.SaveChat(chat)
	return chat
}

// wasIgnored reports whether a channel that catches up has brought a message again
// that came before its chat was attached. A time in whole seconds cannot tell.
func wasIgnored(chat store.Chat, in channel.Message) bool {
	return in.Time.Nanosecond() != 0 && in.Time.UnixMilli() <= chat.IgnoredAt.UnixMilli()
}

// sourceOf returns the key under which a message is stored, and whether it is
// new. An edit is, unless it changes nothing or comes after the answer.
func sourceOf(tx *store.Tx, in channel.Message) (source string, fresh bool) {
	source = string(in.Chat) + " " + in.ID
	latest, known := tx.MessageFrom(source)
	if !in.Edited {
		return source, !known
	}
	return fmt.Sprint(source, "\n", latest.ID), known && latest.State != store.Done && latest.Text != storedText(in)
}

func storedText(in channel.Message) string {
	return approval.Conceal(clip.Short(in.Text, maxMessageBytes))
}

func isHeard(chat store.Chat, in channel.Message, fromOwner bool) bool {
	switch {
	case fromOwner:
		return true
	case chat.Group == home.Main:
		return false
	case in.Private && in.Sender == "": // a private message without a sender is forged
		return false
	}
	return len(chat.Senders) == 0 || slices.Contains(chat.Senders, in.Sender)
}
