// Package channel is the contract between Chela and a messaging service.
//
// An adapter holds only what is particular to its service. It does not retry a
// send, reconnect, pair an owner or decide who is heard: the assistant does
// those once, for every channel.
package channel

import (
	"context"
	"time"

	"chela/internal/state/chats"
)

// A Channel is one account on one messaging service. Its methods may be called
// from several goroutines at once.
type Channel interface {
	// Receive connects and hands what arrives to in, until ctx ends or the
	// connection fails. It starts from cursor, which is the last one stored,
	// or empty. It confirms nothing to the service before in has taken it.
	// The caller reconnects after a pause, which an [*Error] may lengthen.
	Receive(ctx context.Context, cursor string, in Inbox) error

	// Render turns Markdown into chunks that each fit one message and ping
	// nobody. It does no I/O.
	Render(markdown string) []chats.Chunk

	// Send makes one attempt to deliver out and returns the service's id for
	// the message. It works whether or not Receive is running. An error that
	// is not an [*Error] is taken to be temporary.
	Send(ctx context.Context, out Outgoing) (id string, err error)
}

// An Inbox takes what a channel receives.
type Inbox interface {
	// Store makes the whole batch durable, or none of it. A message that is
	// already stored is dropped, so an adapter may repeat itself.
	Store(ctx context.Context, batch Batch) error

	// Heard records that the service answered just now. A channel is healthy
	// only while this is called at least once a minute.
	Heard()
}

// A Batch is what arrived together.
type Batch struct {
	Moves    []Move // applied first
	Joins    []Join
	Messages []Message
	Taps     []Tap
	Cursor   string // where to resume after this batch; empty keeps the last one
}

// A Move says that a chat has a new address. It may be reported more than once.
type Move struct{ From, To chats.Address }

// A Join says that someone added the assistant to a chat.
type Join struct {
	Chat     chats.Address
	ChatName string
	By       chats.Person // empty if the service hides who it is
}

// A Tap says that someone pressed a button. It may be reported more than once.
type Tap struct {
	Sender chats.Person
	Data   string // the button's
}

// A Message is something that a person wrote. The assistant's own messages,
// and those of other bots, are never reported.
type Message struct {
	ID         string // unique within the chat
	Chat       chats.Address
	ChatName   string
	Thread     string       // the thread or topic; empty for the chat itself
	Private    bool         // the chat has one person in it
	Sender     chats.Person // empty if the service hides who it is; that is never an owner
	SenderName string
	Time       time.Time
	Text       string
	Quote      *Quote // the message that this one replies to
	// Answers is the id that Send gave the assistant's message, if the sender picked
	// that very message to reply to. Writing in the thread under it is not enough.
	Answers string

	Files []chats.Attachment
	Album bool // more of the same album, or of a paste that the app has cut up, may follow at once

	Addressed bool // mentions the assistant natively, or replies to it
	Aside     bool // for the model to read with the next message; it starts no run and is no command
	Forwarded bool // the words are not the sender's own
	Edited    bool // replaces the text of the message with this ID
}

// A Quote is the message that another one replies to.
type Quote struct {
	SenderName string
	Text       string
	Files      []chats.Attachment
}

// Outgoing is one message to send: a chunk or a file.
type Outgoing struct {
	Chat   chats.Address
	Thread string
	Key    string // the same on every attempt, for services that can drop a repeat
	Chunk  chats.Chunk
	File   *chats.File
	// Buttons go under the chunk, on a channel whose [Kind] has them.
	Buttons []chats.Button
	// Replaces is the id of a draft whose place the chunk takes. If the draft
	// cannot be edited any more, the chunk is sent as a new message.
	Replaces string
	// Silent asks that the message make no sound, where the service has a way.
	Silent bool
	// Quotes is a message in the chat for a new chunk to be shown as a reply to, where
	// the service has a way.
	Quotes Original
}

// An Original is a [Message] that is being answered. The zero value is none.
type Original struct {
	ID     string
	Sender chats.Person
	Text   string // its start, for the services on which a reply carries a copy
}
