// Package channeltest checks an adapter against the contract in package channel.
//
// An adapter's tests wrap the fake of its service in a [Service] and call [Run].
package channeltest

import (
	"testing"
	"time"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// A Service drives the fake of a messaging service. It holds one person, who has
// a private chat with the assistant and shares a group chat with it.
type Service interface {
	// Options makes an adapter reach the fake. The suite fills in what it
	// leaves out: Dir, which lasts across restarts, Name, Log, the ways out, and
	// a Roster in which everyone is an owner and each chat heard from is attached.
	Options() channel.Options
	// Post delivers a message, whether or not an adapter is connected.
	Post(Post)
	// Edit has the person change the last message posted.
	Edit(text string)
	// Delivered returns the assistant's messages as the person sees them now:
	// in the order first sent, with edits applied, and without those deleted.
	Delivered() []Delivery
	// Fail makes the next send or edit go wrong.
	Fail(Failure)
	// Close makes the service unreachable. It may be called twice.
	Close()
}

// A Maker is a [Service] that makes the adapter in place of [channel.Kind.New],
// so as to put its fake at a library's boundary.
type Maker interface {
	New(channel.Options) (channel.Channel, error)
}

// A Discloser is a [Service] some of whose secrets are only details of the
// account, such as a server's name, which an error or the log may show.
type Discloser interface {
	// Public returns their names.
	Public() []string
}

// A Post is a message to the assistant.
type Post struct {
	Text      string
	Group     bool // in the group chat, and not the private one
	InThread  bool // in the chat's one thread
	Reply     bool // to the assistant's last message
	Mention   bool // with a native mention of the assistant after the text
	Forwarded bool
	FromBot   bool // from another bot, and not the person

	MentionFirst bool          // with a native mention of the assistant and a space before the text
	Files        []Upload      // sent together, with Text as their one caption
	Age          time.Duration // how long ago it was written; only with [History]
}

// An Upload is a file that the person sends.
type Upload struct {
	Name  string // the service may drop that of a photo or a voice note
	Type  string // such as "image/jpeg"
	Data  []byte
	Photo bool // sent as a picture
	Voice bool // recorded in the app
}

// Opus is the start of a recording that an adapter should send as a voice note.
const Opus = "OggS\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x13" +
	"OpusHead\x01\x01"

// A Delivery is a message from the assistant, as the person gets it.
type Delivery struct {
	Chat   chats.Address
	Thread string
	Text   string   // without markup
	Links  []string // the targets of what is marked as a link
	Pings  []string // whom it notifies
	Quotes string   // the id, as the adapter reports it, of the message that it replies to
	Silent bool
	File   *chats.File
}

// A Failure is a way for a send to go wrong.
type Failure int

// The failures.
const (
	Outage    Failure = iota // the service has an error of its own
	RateLimit                // it asks for a pause of [Pause]
	Refusal                  // the chat takes no more messages
	Stall                    // it never answers
	LostReply                // it takes the message and drops the connection
)

// Pause is what a service asks for in a [RateLimit].
const Pause = 30 * time.Second

// A Feature is something that not every service has. Features are bits.
type Feature uint

// The features.
const (
	Groups Feature = 1 << iota
	Threads
	Mentions
	Edits
	Forwarding
	Bots        // the service says which senders are bots
	Redelivery  // a message that was handed over but not stored comes again
	RetryAfter  // a rate limit says how long to wait
	Idempotency // a send repeated with the same key is dropped
	Replies     // a message can quote another
	Unthreaded  // a message need not be in a thread
	History     // the service shows messages from long before the first connection
	Offline     // Send, Fetch and Verify work while Receive is not running
	Network     // the fake is reached through the ways out in the options
	Attachments // the adapter is a [channel.Fetcher]
	Voice       // voice notes differ from other files
	Typing      // the adapter is a [channel.Typist]
	Verifying   // the adapter is a [channel.Verifier]
	Drafts      // the adapter is a [channel.Drafter]
	Quoting     // a message that is sent can be shown as a reply
	EditErrors  // the service refuses an edit of a message that is gone
)

// Run tests the adapter of a kind, starting a service for each promise. It leaves
// out the promises that need a feature which the service lacks.
//
// Unless a promise is about downtime, the person writes only while Receive is
// running and has called Heard. By then the adapter must miss nothing new.
func Run(t *testing.T, kind channel.Kind, lacks Feature, start func(*testing.T) Service) {
	for _, promise := range promises() {
		if promise.needs&lacks != 0 {
			continue
		}
		t.Run(promise.name, func(t *testing.T) {
			service := start(t)
			t.Cleanup(service.Close)
			promise.check(newFixture(t, kind, lacks, service))
		})
	}
}

type promise struct {
	name  string
	needs Feature
	check func(*fixture)
}

func promises() []promise {
	return []promise{
		{"is made and closed without I/O", 0, startsWithoutIO},
		{"goes out only by the ways given", Network, usesWaysOut},
		{"verifies its account", Verifying, verifies},
		{"stops receiving when cancelled", 0, stopsReceiving},
		{"is not healthy while unreachable", 0, failsWhenUnreachable},

		{"reports a private message", 0, reportsPrivateMessage},
		{"reports a group message", Groups, reportsGroupMessage},
		{"keeps order and gives distinct ids", 0, keepsOrder},
		{"ignores its own messages", 0, ignoresEchoes},
		{"ignores other bots", Bots, ignoresBots},
		{"answers in the thread", Threads, carriesThreads},
		{"quotes what is replied to", Replies, carriesReplies},
		{"notices mentions", Groups | Mentions, noticesMentions},
		{"reports edits", Edits, reportsEdits},
		{"marks forwarded words", Forwarding, marksForwarded},

		{"gets again what failed to be stored", Redelivery, redeliversAfterFailedStore},
		{"confirms nothing while storing", Redelivery, redeliversAfterCrash},
		{"resumes after a restart", 0, resumesAfterRestart},
		{"catches up on a long backlog in order", 0, catchesUpInOrder},
		{"catches up in a group", Groups, catchesUpInGroup},
		{"catches up in a thread", Threads, catchesUpInThread},
		{"ignores old history", History, ignoresHistory},

		{"fetches a file, also after a restart", Attachments, fetchesFile},
		{"fetches a photo that has no caption", Attachments, fetchesPhoto},
		{"marks a voice note", Attachments | Voice, marksVoice},
		{"keeps an album together", Attachments, keepsAlbumTogether},
		{"refuses a bad reference", Attachments, refusesBadRef},

		{"delivers long Markdown whole", 0, deliversLongMarkdown},
		{"delivers hostile Markdown whole", 0, deliversHostileMarkdown},
		{"renders nothing for blank text", 0, rendersNothingForBlank},
		{"pings nobody", Groups, pingsNobody},
		{"quotes a message", Groups | Quoting, quotesMessage},
		{"quotes a message in its thread", Groups | Quoting | Threads, quotesInThread},
		{"sends files", 0, sendsFiles},
		{"sends from many goroutines", 0, sendsConcurrently},
		{"sends while not receiving", Offline, sendsOffline},
		{"shows typing", Typing, showsTyping},
		{"takes an outage to be passing", 0, classifiesOutage},
		{"passes on a rate limit", RetryAfter, classifiesRateLimit},
		{"takes a refusal to be permanent", 0, classifiesRefusal},
		{"refuses a bad address", 0, refusesBadAddress},
		{"makes one attempt", 0, makesOneAttempt},
		{"posts a repeated key once", Idempotency, dropsRepeats},
		{"stops sending when cancelled", 0, stopsSending},

		{"replaces a draft with the final text", Drafts, replacesDraft},
		{"replaces a draft that was changed many times", Drafts, replacesWornDraft},
		{"takes a draft that is already the final text", Drafts, keepsEqualDraft},
		{"replaces a draft after an outage and a restart", Drafts, replacesDraftLater},
		{"drafts in the thread", Drafts | Threads, draftsInThread},
		{"pings nobody in a draft", Drafts | Groups, draftPingsNobody},
		{"posts a silent draft if it is discreet", Drafts, draftsSilently},
		{"retracts a draft", Drafts, retractsDraft},
		{"sends anew if the draft is gone", Drafts | EditErrors, outlivesDraft},
	}
}
