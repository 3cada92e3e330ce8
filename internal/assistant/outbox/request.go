package outbox

import (
	"cmp"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

// The starts of subjects.
const (
	// RequestSubject is that of a request for approval. Its code follows.
	RequestSubject = "approval:"
	// outcomeSubject is followed by the subject whose outcome it shows.
	outcomeSubject = "outcome:"
)

// Ask puts a request for approval to a chat. The speech's text is the question.
func (o *Outbox) Ask(tx *store.Tx, a store.Approval, s Speech) {
	s.Subject = RequestSubject + a.Code
	s.peopleOnly = a.Kind == store.ForForgetting // the question quotes every group's messages and files
	l := o.config.Language()
	how := l.Say("approval.by_reply", approval.Menu(a.Kind, l))
	if o.HasButtons(s.Chat) {
		s.Buttons = approval.Buttons(a, l)
	}
	if s.Buttons != nil || o.hub.IsBoard(s.Chat) {
		how = l.Say("approval.by_button")
	}
	s.Text += "\n\n" + l.Say("approval.how", how, a.Code)
	o.Say(tx, s)
}

// AskOwner puts a request for approval where [Outbox.Alert] would.
func (o *Outbox) AskOwner(tx *store.Tx, a store.Approval, question string) {
	o.toOwner(tx, "", func(chat chats.Address) { o.Ask(tx, a, Speech{Chat: chat, Text: question}) })
}

// HasButtons reports whether a chat shows a speech's buttons.
func (o *Outbox) HasButtons(chat chats.Address) bool {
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
	request := RequestSubject + code
	if tx.Delivery(outcomeSubject+request) != (store.Delivery{}) {
		return
	}
	o.ReplaceButtons(tx, request, outcome)
	for _, part := range tx.PartsOf(request) {
		if part.Index == 0 && part.Chat != told && (!o.HasButtons(part.Chat) || part.Chunk.Markup == "") {
			question, _, _ := strings.Cut(cmp.Or(part.Chunk.Plain, part.Chunk.Markup), "\n")
			o.Say(tx, Speech{
				Subject: outcomeSubject + request, Group: outcomeGroup(tx, part), Chat: part.Chat, Thread: part.Thread,
				Text: o.config.Language().Say("approval.outcome", outcome, clip.Code(question, 200)),
			})
		}
	}
}

// ReplaceButtons shows an outcome in the place of a subject's buttons.
func (o *Outbox) ReplaceButtons(tx *store.Tx, subject, outcome string) {
	for _, part := range tx.PartsOf(subject) {
		if isEditable(part) {
			part.Group = outcomeGroup(tx, part)
			part.Subject = outcomeSubject + subject
			part.Buttons = []chats.Button{{Label: outcome}}
			tx.Enqueue(part)
			tx.After(func() { o.senders.Wake(part.Chat) })
		}
	}
}

// outcomeGroup returns whose hourly cap a part's outcome counts against. That is
// nobody's, unless the outcome could then pass a part that waits for the next hour.
func outcomeGroup(tx *store.Tx, part store.Part) string {
	if tx.SentID(part.Subject, part.Chat, part.Index) != "" {
		return ""
	}
	return part.Group
}

// isEditable reports whether a part has buttons, and is sure to be one message.
func isEditable(part store.Part) bool { return part.Buttons != nil && part.Chunk.Markup != "" }

// aimAtButtons makes an outcome take the place of the message with the buttons. That
// may not have been sent yet when the outcome was queued.
func aimAtButtons(tx *store.Tx, part *store.Part) {
	if subject, ok := strings.CutPrefix(part.Subject, outcomeSubject); ok && isEditable(*part) {
		part.Replaces = tx.SentID(subject, part.Chat, part.Index)
	}
}
