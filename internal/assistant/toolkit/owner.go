package toolkit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/budget"
	"chela/internal/runner/reply"
	"chela/internal/state/store"
)

// ownerAddress is the chat by which a group other than main reaches the owner.
const ownerAddress = "owner"

// The limits of what one group leaves for the owner.
const (
	maxPassedInADay = 5
	maxPassedBytes  = 2000
	maxNamed        = 10 // messages whose senders are named
)

// passToOwner leaves a guest's message with the owner. The model may have been
// fooled, so the host says whom the run was answering, and shows the text as a quotation.
func (s sender) passToOwner(in sendArgs) (llm.Content, error) {
	text := reply.Visible(in.Text)
	if text == "" || len(text) > maxPassedBytes || in.Files != nil {
		return nil, fmt.Errorf("a message for the owner is a text of up to %d bytes, without files", maxPassedBytes)
	}
	err := s.store.Write(func(tx *store.Tx) {
		people := s.peopleAnswered(tx)
		if people == "" {
			tx.Fail(errors.New("only a person in a chat can leave a message for the owner"))
			return
		}
		subject, ok := s.freeSubject(tx)
		if !ok {
			tx.Fail(fmt.Errorf("this group has left its %d messages for today; try tomorrow", maxPassedInADay))
			return
		}
		chat := tx.Chat(s.caller.Chat)
		place := clip.Code(strings.TrimSpace(chat.Name+" ("+string(chat.Address)+")"), 300)
		news := s.config.Language().Say("guest.message", people, place, chat.Group, shown(text))
		s.outbox.Alert(tx, subject, news, "")
		if tx.Delivery(subject) == (store.Delivery{}) {
			tx.Fail(errors.New("the owner has no chat in which I can reach them"))
		}
	})
	return llm.Text("The owner will get it, with the sender's name."), err
}

// peopleAnswered names the senders of the messages that the run's lane has to answer.
func (s sender) peopleAnswered(tx *store.Tx) string {
	var names []string
	for _, m := range tx.PendingMessages(s.audience.Lane, 0, maxNamed) {
		name := clip.Code(fmt.Sprintf("%s (%s)", m.SenderName, cmp.Or(m.Sender, "?")), 300)
		if m.Kind == store.FromPerson && s.caller.Task == "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// freeSubject returns one of the group's subjects for today that has not been used.
func (s sender) freeSubject(tx *store.Tx) (string, bool) {
	for n := range maxPassedInADay {
		subject := fmt.Sprint("guest:", s.caller.Group, ":", budget.Today(s.config.Current()), ":", n)
		if tx.Delivery(subject) == (store.Delivery{}) {
			return subject, true
		}
	}
	return "", false
}
