package outbox

import (
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const (
	// overdue is how long a part waits before another way is looked for.
	overdue = 24 * time.Hour
	// minAttempts keeps a part that was old when Chela woke up from being given up at once.
	minAttempts = 10

	// The starts of subjects.
	diverted = "undelivered:" // words on their way to the owner
	late     = "late:"
)

// isStuck reports whether a part that has just failed again should go to the
// owner. If they could only be reached the same way, it waits for its channel.
func (o *Outbox) isStuck(tx *store.Tx, part store.Part) bool {
	if time.Since(part.CreatedAt) < overdue || part.Attempts < minAttempts {
		return false
	}
	name := part.Chat.Channel()
	state := tx.Channel(name)
	if state.Problem == "" && time.Since(state.HeardAt) < time.Hour {
		return true // the channel works, so the fault is this part's, and it holds up the chat
	}
	return o.ownerChat(tx, func(chat chats.Address) bool { return chat.Channel() != name }) != ""
}

// ownerChat returns a private chat of main that want accepts, if one is set up.
func (o *Outbox) ownerChat(tx *store.Tx, want func(chats.Address) bool) chats.Address {
	for _, chat := range tx.Chats(home.Main) {
		name := chat.Address.Channel()
		if chat.Private && !o.hub.IsBoard(chat.Address) && want(chat.Address) && o.hub.IsSetUp(name) {
			return chat.Address
		}
	}
	return ""
}

// giveUp stops trying to send a part where it was meant to go, and sends its
// words to the nearest place that is as private.
func (o *Outbox) giveUp(tx *store.Tx, part store.Part, problem string) {
	if strings.HasPrefix(part.Subject, diverted) {
		tx.Hold(part, problem)
		return
	}
	words := unsentWords(tx, part)
	tx.MarkFailed(part, problem)
	tx.CountSend(part.Group, hour()) // or a group could flood the owner through a chat that refuses everything
	if strings.HasPrefix(part.Subject, late) || strings.HasPrefix(part.Subject, outcomeSubject) {
		return
	}

	chat := tx.Chat(part.Chat)
	if chat.Group != "" {
		lane := tx.EnsureLane(store.Lane{Group: chat.Group, Chat: part.Chat, Thread: part.Thread})
		news := "One of your messages here could not be delivered: " + problem
		tx.AddMessage("", store.Message{Lane: lane.ID, Kind: store.FromHost, State: store.Context, Text: news})
	}
	l := o.config.Language()
	again := Speech{Subject: "again:" + part.Subject, Group: part.Group, Chat: part.Chat}
	switch {
	case part.File.Name != "":
		again.Thread = part.Thread
		again.Text = l.Say("delivery.file_failed", clip.Code(part.File.Name, 100), clip.Code(problem, 300))
		o.Say(tx, again)
	case part.Thread != "" && chat.Private: // the thread may be gone
		again.Text = l.Say("delivery.thread_failed", clip.Fenced(words))
		o.Say(tx, again)
	default:
		why := l.Say("delivery.failed", clip.Code(chat.Name, 60), part.Chat, clip.Code(problem, 300))
		o.divert(tx, part.Chat, why, words)
	}
}

// unsentWords returns what is left of a part's text.
func unsentWords(tx *store.Tx, part store.Part) string {
	var chunks []string
	for _, rest := range tx.RestOf(part) {
		chunks = append(chunks, rest.Chunk.Plain)
	}
	return strings.Join(chunks, "\n")
}

// Divert gives the owner words that have no chat to go to, and says why.
func (o *Outbox) Divert(tx *store.Tx, why, words string) {
	o.divert(tx, "", why, words)
}

// divert sends words to a private chat of the owner's, if possible on another
// channel than the chat that failed. With no such chat they are held, and shown
// on the boards. The same words are sent once a day.
func (o *Outbox) divert(tx *store.Tx, failed chats.Address, why, words string) {
	to := o.ownerChat(tx, func(chat chats.Address) bool { return chat.Channel() != failed.Channel() })
	if to == "" {
		to = o.ownerChat(tx, func(chat chats.Address) bool { return chat != failed })
	}
	subject := diverted + time.Now().Format(time.DateOnly)
	text := o.config.Language().Say("delivery.diverted", why, clip.Fenced(strings.TrimSpace(words)))
	// It stays unrendered, since a held part may yet go to any channel.
	part := store.Part{Subject: subject, Digest: textDigest("", text), Chat: to, Chunk: chats.Chunk{Plain: text}}
	if !tx.Enqueue(part) {
		return
	}
	if to != "" {
		tx.After(func() { o.senders.Wake(to) })
	} else {
		o.leaveOnBoards(tx, subject, text)
	}
}

// Release sends what is held to a private chat from which an owner has just written.
func (o *Outbox) Release(tx *store.Tx, chat chats.Address, thread string) {
	if tx.ReleaseHeld(chat, thread) {
		tx.After(func() { o.senders.Wake(chat) })
	}
}

// explainLateness follows a chat's overdue messages with one line that dates them.
func (o *Outbox) explainLateness(tx *store.Tx, sent store.Part) {
	if time.Since(sent.CreatedAt) < overdue || strings.HasPrefix(sent.Subject, late) {
		return
	}
	subject := late + string(sent.Chat) + " " + time.Now().Format(time.DateOnly)
	if tx.Delivery(subject) != (store.Delivery{}) {
		return
	}
	l := o.config.Language()
	text := l.Say("delivery.late", l.Time(sent.CreatedAt.In(o.config.Current().Zone)))
	o.Say(tx, Speech{Subject: subject, Chat: sent.Chat, Thread: sent.Thread, Text: text})
}
