package channel

import (
	"context"
	"log/slog"
	"net"
	"net/http"

	"chela/internal/state/chats"
)

// A Kind is a channel that is compiled in, whether or not it is set up.
type Kind struct {
	Name    string
	Steps   string   // what to click to get the secrets
	Secrets []Secret // the channel is on when it has all that are not optional
	// HasMailbox means that its channels are each a [Mailbox].
	HasMailbox bool
	// Buttons means that its channels show [Outgoing.Buttons], also in an edit, and report each [Tap].
	Buttons bool
	// Discreet means that its channels honour [Outgoing.Silent], and that a retracted draft leaves no trace.
	Discreet bool

	// Parse checks an address that a person typed. If the address alone shows
	// that the chat is private, it returns the person in it.
	Parse func(chat chats.Address) (chats.Person, error)
	// New does no I/O. If the channel is an [io.Closer], it is closed after use.
	New func(Options) (Channel, error)
	// Link, if set, leads a person through the set-up in place of being asked
	// for each of Secrets. It checks what it is told against the service. The
	// options hold the secrets that are known already.
	Link func(context.Context, Options, Dialog) (Linked, error)
}

// A Secret is a credential, or a detail of the account, that a channel needs.
type Secret struct {
	Name     string // in auth.json
	Env      string // the variable that may hold it instead
	Prompt   string // what to call it when asking, if the kind has no Link
	Optional bool
}

// A Dialog is the person who is setting a channel up.
type Dialog interface {
	Say(text string)
	// Ask returns a line, which may be empty. A hidden one is not echoed.
	Ask(prompt string, hidden bool) (string, error)
	ShowQR(content string)
}

// Linked is the outcome of a set-up.
type Linked struct {
	Account string            // the name under which people find it
	Secrets map[string]string // to store, by [Secret.Name]
	// Owner and Chat are set if the set-up itself showed who the owner is and
	// which chat joins main. Otherwise the owner pairs by sending a code.
	Owner chats.Person
	Chat  chats.Address
	// NoChat means that the account is wanted only as a [Mailbox].
	NoChat bool
}

// Options is what an adapter is made from.
type Options struct {
	Secrets map[string]string // by [Secret.Name]
	APIURL  string            // empty: the service's own
	Dir     string            // a private folder for the adapter's own state; it may not exist yet
	Name    string            // the assistant's
	Log     *slog.Logger      // gets no secret and no message text
	Roster  Roster

	// For all connections. Both honour the owner's proxy and have no timeout.
	HTTP *http.Client
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Roster tells an adapter who matters, for deciding what to fetch or accept.
// Who is heard is still the assistant's decision.
type Roster interface {
	IsOwner(chats.Person) (bool, error)
	// Attached returns this channel's attached chats.
	Attached() ([]chats.Address, error)
}
