package route

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"chela/internal/assistant/group"
	"chela/internal/assistant/outbox"
	"chela/internal/base/clip"
	"chela/internal/channel"
	"chela/internal/runner/approval"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// PairingLifetime is how long a pairing code works.
const PairingLifetime = time.Hour

// pairingLead is how far into a message a pairing code is looked for.
const pairingLead = 512

// NewPairingCode returns a code that makes an owner of whoever first sends it
// over the named channel.
func NewPairingCode(db *store.Store, name string) (string, error) {
	code := rand.Text()[:12]
	err := db.Write(func(tx *store.Tx) {
		stored := tx.Channel(name)
		stored.PairingCode = code
		stored.PairingUntil = time.Now().Add(PairingLifetime)
		tx.SaveChannel(stored)
	})
	return code, err
}

func holdsPairingCode(tx *store.Tx, name string, in channel.Message) bool {
	stored := tx.Channel(name)
	if stored.PairingCode == "" || time.Now().After(stored.PairingUntil) || in.Sender == "" || in.Forwarded {
		return false
	}
	return strings.Contains(strings.ToUpper(clip.Head(in.Text, pairingLead)), stored.PairingCode)
}

// pair makes an owner of a message's sender, and uses the code up.
func (r *Router) pair(tx *store.Tx, name string, in channel.Message) {
	stored := tx.Channel(name)
	stored.PairingCode = ""
	tx.SaveChannel(stored)
	group.AttachOwner(tx, in.Sender, in.Chat)
	updateChat(tx, in)
	r.Log.Info("paired", "owner", in.Sender, "chat", in.Chat)

	// It is stored, so that the service cannot deliver the code again as a message for the model.
	source, _ := sourceOf(tx, in)
	lane := tx.EnsureLane(store.Lane{Group: home.Main, Chat: in.Chat, Thread: in.Thread})
	tx.AddMessage(source, store.Message{
		Lane: lane.ID, Kind: store.FromCommand, SentAt: in.Time,
		Sender: in.Sender, SenderName: clip.Line(in.SenderName, maxNameBytes),
		Text: "(the pairing code)", State: store.Done, Fate: store.Answered, Reply: source,
	})
	assistant := r.Config.Current().Assistant
	welcome := assistant.Language.Say("pairing.welcome", assistant.Name)
	r.Outbox.Say(tx, outbox.Speech{Subject: source, Chat: in.Chat, Thread: in.Thread, Text: welcome})
}

// offerToAttach asks in main about a chat to which an owner added the assistant.
func (r *Router) offerToAttach(tx *store.Tx, join channel.Join) {
	chat := tx.Chat(join.Chat)
	chat.Name = cmp.Or(clip.Line(join.ChatName, maxNameBytes), chat.Name)
	tx.SaveChat(chat)
	if chat.Group != "" || join.By == "" || !tx.IsOwner(join.By) {
		return
	}
	change := group.Change{Group: group.SuggestName(tx, chat), Chat: chat.Address}
	// If too many requests wait already, the owner can still attach the chat by asking.
	offer, fresh, _ := approval.File(tx,
		store.Approval{Group: home.Main, Kind: store.ForGroup, Request: change.Propose(tx)})
	if !fresh {
		return
	}
	question := r.Config.Language().Say("group.offer",
		clip.Code(chat.Name, maxNameBytes), clip.Code(string(chat.Address), 200), change.Group)
	r.Outbox.AskOwner(tx, offer, question)
}
