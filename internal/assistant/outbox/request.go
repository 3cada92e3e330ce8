package outbox

import (
	"cmp"
	"fmt"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

// The starts of subjects, which end with a request's code.
const (
	// RequestSubject is that of a request for approval.
	RequestSubject = "approval:"
	outcomeSubject = "outcome:"
)

// Ask puts a request for approval to a chat. The speech's text is the question.
func (o *Outbox) Ask(tx *store.Tx, a store.Approval, s Speech) {
	s.Subject = RequestSubject + a.Code
	how := "by replying to this message with " + approval.Menu(a.Kind)
	if o.hasButtons(s.Chat) {
		s.Buttons = approval.Buttons(a)
	}
	if s.Buttons != nil || o.hub.IsBoard(s.Chat) {
		how = "with a button"
	}
	s.Text += fmt.Sprintf("\n\nAn owner can answer within the hour %s. "+
		"Sending `/approve %s` means the first choice; add a number for another.", how, a.Code)
	o.Say(tx, s)
}

// AskOwner puts a request for approval where [Outbox.Alert] would.
func (o *Outbox) AskOwner(tx *store.Tx, a store.Approval, question string) {
	o.toOwner(tx, "", func(chat chats.Address) { o.Ask(tx, a, Speech{Chat: chat, Text: question}) })
}

func (o *Outbox) hasButtons(chat chats.Address) bool {
	kind, _ := o.hub.Kind(chat.Channel()) // a board is of no kind
	return kind.Buttons
}

// RequestSentAs returns the code of the request that a chat got under a service's
// id, or "". The model can copy a request's words, but cannot give them that id.
func RequestSentAs(tx *store.Tx, chat chats.Address, id string) string {
	if id == "" {
		return ""
	}
	return tx.SubjectSentAs(RequestSubject, chat, id)
}

// ShowOutcome shows how a request ended wherever it was put: in the place of its
// buttons, or else in a message. told is a chat that needs no message. Only the
// first outcome of a request is shown.
func (o *Outbox) ShowOutcome(tx *store.Tx, code, outcome string, told chats.Address) {
	subject := outcomeSubject + code
	if tx.Delivery(subject) != (store.Delivery{}) {
		return
	}
	for _, part := range tx.PartsOf(RequestSubject + code) {
		if tx.SentID(part.Subject, part.Chat, part.Index) != "" {
			part.Group = "" // else it must not pass a request that waits for its group's next hour
		}
		switch {
		case isEditable(part):
			part.Subject = subject
			part.Buttons = []chats.Button{{Label: outcome}}
			tx.Enqueue(part)
			tx.After(func() { o.senders.Wake(part.Chat) })
		case part.Index == 0 && part.Chat != told && (!o.hasButtons(part.Chat) || part.Chunk.Markup == ""):
			question, _, _ := strings.Cut(cmp.Or(part.Chunk.Plain, part.Chunk.Markup), "\n")
			text := outcome + " The request began: " + clip.Code(question, 200)
			o.Say(tx, Speech{Subject: subject, Group: part.Group, Chat: part.Chat, Thread: part.Thread, Text: text})
		}
	}
}

// isEditable reports whether a part has buttons, and is sure to be one message.
func isEditable(part store.Part) bool { return part.Buttons != nil && part.Chunk.Markup != "" }

// aimAtRequest makes an outcome take the place of its request. That may not have
// been sent yet when the outcome was queued.
func aimAtRequest(tx *store.Tx, part *store.Part) {
	if code, ok := strings.CutPrefix(part.Subject, outcomeSubject); ok && isEditable(*part) {
		part.Replaces = tx.SentID(RequestSubject+code, part.Chat, part.Index)
	}
}
