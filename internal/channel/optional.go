package channel

import (
	"context"
	"io"
	"time"

	"chela/internal/state/chats"
)

// A Messenger is a channel that can do all that is usual for a chat app. Callers
// ask for the one ability that they need; adapters check themselves against this.
type Messenger interface {
	Channel
	Typist
	Drafter
	Fetcher
	Advisor
	Verifier
}

// A Typist can show that an answer is being written.
type Typist interface {
	// Typing shows the sign for at least four seconds. Failure is harmless.
	Typing(ctx context.Context, chat chats.Address, thread string) error
}

// A Drafter can show a message that changes: an answer that is being written, or what a run is doing.
type Drafter interface {
	// Draft shows out.Chunk, in the place of the draft out.Replaces if that is
	// set, and returns the draft's id. The caller makes one call at a time for
	// a chat, about one in each [DraftInterval] at most, and never retries one.
	Draft(ctx context.Context, out Outgoing) (id string, err error)

	// Retract removes a draft that no answer will replace.
	Retract(ctx context.Context, chat chats.Address, thread, id string) error
}

// DraftInterval keeps drafts within every service's rate limit.
const DraftInterval = 4 * time.Second

// A MenuKeeper can offer commands in the app's own menu. One that a person picks arrives as a message.
type MenuKeeper interface {
	// SetMenu replaces the whole menu.
	SetMenu(ctx context.Context, menu []MenuItem) error
}

// A MenuItem is one command.
type MenuItem struct {
	Name  string // in lower case, without the slash
	Help  string // at most 100 characters
	Usage string // what may follow the name; empty for nothing
}

// A Fetcher can download attachments.
type Fetcher interface {
	// Fetch opens the attachment that ref stands for. The caller stops reading
	// at [MaxAttachment]; an adapter that must buffer refuses more itself.
	Fetch(ctx context.Context, ref string) (io.ReadCloser, error)
}

// MaxAttachment is the size in bytes of the largest file that Chela takes in
// or sends.
const MaxAttachment = 25 << 20

// An Advisor can tell when the service's settings keep the assistant from
// hearing a chat.
type Advisor interface {
	// Advise returns the steps that the owner must take, or "" for none.
	Advise(ctx context.Context, chat chats.Address) (string, error)
}

// A Verifier can check its credentials without receiving anything.
type Verifier interface {
	// Verify returns the name under which people find the account.
	Verify(ctx context.Context) (account string, err error)
}

// A Mailbox is an account whose mail the model may work with, apart from any chat.
type Mailbox interface {
	// Search returns the newest mail that matches, without its text. Neither it
	// nor Read marks anything as read.
	Search(ctx context.Context, query MailQuery) ([]Mail, error)
	Read(ctx context.Context, id string) (Mail, error)
	// Address fills in the recipients and subject that a reply leaves out, so
	// that a person can check them, and reports whether all are the account itself.
	Address(ctx context.Context, letter Letter) (_ Letter, toSelf bool, err error)
	SaveDraft(ctx context.Context, letter Letter) error
	// SendLetter makes one attempt.
	SendLetter(ctx context.Context, letter Letter) error
}

// A MailQuery matches the mail that has all of its set fields.
type MailQuery struct {
	Text   string
	From   string
	Unread bool
	Since  time.Time
	Limit  int
}

// Mail is one message in a mailbox.
type Mail struct {
	ID          string
	From, To    string
	Subject     string
	Time        time.Time
	Unread      bool
	Incoming    bool // it is not from the mailbox's own address; a search leaves this false
	Text        string
	Attachments []string // their names
}

// A Letter is mail that the model wrote.
type Letter struct {
	To      []string `json:"to,omitempty"`
	Subject string   `json:"subject,omitempty"`
	Text    string   `json:"text"`
	ReplyTo string   `json:"reply_to,omitempty"` // the id of the mail that it answers
}
