// Package outbox delivers what Chela says. Everything is a row in the store
// before it is sent, and this is the one place that retries a send.
package outbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"chela/internal/assistant/hub"
	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/runner/approval"
	"chela/internal/runner/links"
	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// maxText bounds one speech; a chat is no place for more.
const maxText = 100 << 10

// maxRemembered bounds what the model is shown of one speech of the host's.
const maxRemembered = 2000

// MaxQueued is how many parts may wait for a chat before whatever can be said
// again later is turned away.
const MaxQueued = 100

// An Outbox queues messages in any process, and sends them in `chela serve`.
type Outbox struct {
	config  config.Source
	store   *store.Store
	log     *slog.Logger
	hub     *hub.Hub
	senders *worker.Set[chats.Address]
	// inHand holds the ids of parts that a sender is working on. When a chat
	// moves, such a part also comes before the sender for the new address.
	inHand sync.Map
}

// New returns an outbox that sends nothing until it is started.
func New(s *state.State, channels *hub.Hub) *Outbox {
	o := &Outbox{config: s.Config, store: s.Store, log: s.Log, hub: channels}
	o.senders = worker.New(o.sendAll, s.Home.Wake)
	return o
}

// A Speech is something to say in one chat.
type Speech struct {
	// Subject names the run or event that speaks. One subject says one text to
	// one chat once, however often it is asked to: so replaying a step after a
	// crash sends nothing twice, nor does a reply that repeats send_message.
	Subject    string
	Group      string // whose hourly cap it counts against; empty: nobody's
	Chat       chats.Address
	Thread     string
	Text       string // Markdown
	Postscript string // from the host, after the text, or alone if that was said before
	Files      []chats.File
	Buttons    []chats.Button // under the end of the text
	Replaces   string         // a draft that the text takes the place of
	Quotes     int64          // the stored message that the text is shown as a reply to

	// Spoken marks the assistant's own words, as opposed to the host's. Either
	// join the chat's conversation, unless Lane says that it knows them already.
	Spoken bool
	Lane   int64

	peopleOnly bool // no model may see it
}

// Say queues a speech as part of tx, and reports whether any of it was new.
func (o *Outbox) Say(tx *store.Tx, s Speech) (queued bool) {
	if len(s.Text) > maxText {
		s.Files = append(slices.Clip(s.Files), *chats.NewFile("reply.md", []byte(s.Text)))
		s.Text = clip.Head(s.Text, maxText) + "\n\n" + o.config.Language().Say("delivery.too_long")
	}
	part := store.Part{Subject: s.Subject, Group: s.Group, Chat: s.Chat, Thread: s.Thread, Replaces: s.Replaces}
	part.Digest = textDigest(s.Chat, s.Text)
	part.Quotes = s.Quotes
	chunks, err := o.render(s.Chat, s.Text+"\n\n"+s.Postscript)
	if err != nil {
		chunks = []chats.Chunk{{Plain: s.Text + "\n\n" + s.Postscript}} // rendered when the channel is back
	}
	for part.Index, part.Chunk = range chunks {
		if part.Index == len(chunks)-1 {
			part.Buttons = s.Buttons
		}
		if !tx.Enqueue(part) {
			break // it was said before, perhaps unrendered and so as one part
		}
		queued = true
		part.Replaces = ""
		part.Quotes = 0
		noteAddresses(tx, part)
	}
	if !queued && s.Text != "" && s.Postscript != "" { // the text was said before, but not this
		s.Text = s.Postscript
		s.Postscript = ""
		s.Spoken = false
		return o.Say(tx, s)
	}
	if queued && s.Text != "" && !s.peopleOnly {
		o.remember(tx, s)
	}
	for _, file := range s.Files {
		sum, err := digest(string(s.Chat)+"/"+file.Name, file.Open())
		tx.Fail(err)
		part := store.Part{Subject: s.Subject, Digest: sum, Group: s.Group, Chat: s.Chat, Thread: s.Thread, File: file}
		if tx.Enqueue(part) {
			queued = true
		}
	}
	if queued {
		tx.After(func() { o.senders.Wake(s.Chat) })
	}
	return queued
}

// noteAddresses keeps the addresses in a part from counting as a person's when they are pasted back.
func noteAddresses(tx *store.Tx, part store.Part) {
	if group := tx.Chat(part.Chat).Group; group != "" {
		links.Said(part.Chunk.Plain).Add(tx, group)
	}
}

// SayNow is [Outbox.Say] in a commit of its own.
func (o *Outbox) SayNow(s Speech) error {
	return o.store.Write(func(tx *store.Tx) { o.Say(tx, s) })
}

func (o *Outbox) render(chat chats.Address, markdown string) (chunks []chats.Chunk, err error) {
	if strings.TrimSpace(markdown) == "" {
		return nil, nil
	}
	c, err := o.hub.ChannelNow(chat.Channel())
	if err != nil {
		return nil, err
	}
	err = worker.Contain(func() error {
		chunks = c.Render(markdown)
		return nil
	})
	return chunks, err
}

func digest(place string, content io.Reader) (string, error) {
	hash := sha256.New()
	hash.Write([]byte(place + "\n"))
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)[:12]), err
}

// textDigest is the same for texts that differ only in white space.
func textDigest(chat chats.Address, text string) string {
	words := strings.Join(strings.Fields(text), " ")
	sum, _ := digest(string(chat), strings.NewReader(words)) // a string can always be read
	return sum
}

// remember stores a speech among the chat's messages. If it came from elsewhere, the
// chat's next run sees it, since people will answer it. Recall finds the assistant's words.
func (o *Outbox) remember(tx *store.Tx, s Speech) {
	group := tx.Chat(s.Chat).Group
	if group == "" {
		return
	}
	m := store.Message{
		Lane: tx.EnsureLane(store.Lane{Group: group, Chat: s.Chat, Thread: s.Thread}).ID,
		Kind: store.FromAssistant, SenderName: o.config.Current().Assistant.Name, Text: s.Text, State: store.Context,
	}
	if m.Lane == s.Lane {
		m.State = store.Done
	}
	if !s.Spoken {
		m.Kind = store.FromChela
		m.SenderName = "Chela"
		m.Text = clip.Short(approval.Conceal(s.Text), maxRemembered)
	}
	if s.Spoken || m.State == store.Context {
		tx.AddMessage("", m)
	}
}

// Reach returns the chat that reaches a group's people unasked, as a board does
// not: its first whose channel is set up, or else its first. avoid names a chat
// or a channel to leave out.
func (o *Outbox) Reach(tx *store.Tx, group, avoid string) (first chats.Address, setUp bool) {
	for _, chat := range tx.Chats(group) {
		name := chat.Address.Channel()
		if string(chat.Address) == avoid || name == avoid || o.hub.IsBoard(chat.Address) {
			continue
		}
		if o.hub.IsSetUp(name) {
			return chat.Address, true
		}
		first = cmp.Or(first, chat.Address)
	}
	return first, false
}

// Alert tells the owner something in one of main's chats, and reports whether
// there is one besides those that avoid names. If none can carry it now, it is
// left on the boards too.
func (o *Outbox) Alert(tx *store.Tx, subject, text, avoid string) bool {
	say := func(chat chats.Address) { o.Say(tx, Speech{Subject: subject, Chat: chat, Text: text}) }
	return o.toOwner(tx, avoid, say)
}

// toOwner calls say for each chat that an alert goes to, and reports whether main has one that is no board.
func (o *Outbox) toOwner(tx *store.Tx, avoid string, say func(chats.Address)) bool {
	chat, setUp := o.Reach(tx, home.Main, avoid)
	if chat != "" {
		say(chat)
	}
	if !setUp {
		for _, board := range o.hub.OpenBoards(home.Main) {
			say(board)
		}
	}
	return chat != ""
}

// AlertOnce is [Outbox.Alert] in a commit of its own, and only once for each occasion.
func (o *Outbox) AlertOnce(occasion, text string) {
	subject := "alert:" + occasion
	err := o.store.Write(func(tx *store.Tx) {
		if tx.Delivery(subject) == (store.Delivery{}) {
			o.Alert(tx, subject, text, "")
		}
	})
	if err != nil {
		o.log.Warn("cannot alert the owner", "error", err)
	}
}

// leaveOnBoards puts words where the owner will find them when they come to look.
func (o *Outbox) leaveOnBoards(tx *store.Tx, subject, text string) {
	for _, chat := range o.hub.OpenBoards(home.Main) {
		o.Say(tx, Speech{Subject: subject, Chat: chat, Text: text})
	}
}
