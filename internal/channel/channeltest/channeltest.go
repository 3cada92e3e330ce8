// Package channeltest checks an adapter against the contract in package channel.
//
// An adapter's tests wrap the fake of its service in a [Service] and call [Run].
package channeltest

import (
	"testing"
	"time"

	"chela/internal/channel"
)

// A Service drives the fake of a messaging service. It holds one person, who has
// a private chat with the assistant and shares a group chat with it.
type Service interface {
	// Options makes an adapter reach the fake.
	Options() channel.Options
	// Post delivers a message, whether or not an adapter is connected.
	Post(Post)
	// Edit has the person change the last message posted.
	Edit(text string)
	// Delivered returns what the assistant has sent, in order.
	Delivered() []Delivery
	// Fail makes the next send go wrong.
	Fail(Failure)
	// Close makes the service unreachable. It may be called twice.
	Close()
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
}

// A Delivery is a message from the assistant, as the person gets it.
type Delivery struct {
	Chat   channel.Address
	Thread string
	Text   string   // without markup
	Links  []string // targets hidden in the text
	Pings  []string // whom it notifies
	File   *channel.File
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
)

// Run tests the adapter of a kind, starting a service for each promise.
func Run(t *testing.T, kind channel.Kind, lacks Feature, start func(*testing.T) Service) {
	for _, promise := range []struct {
		name  string
		needs Feature
		check func(*fixture)
	}{
		{"reports a private message", 0, reportsPrivateMessage},
		{"reports a group message", Groups, reportsGroupMessage},
		{"keeps order and gives distinct ids", 0, keepsOrder},
		{"gets again what failed to be stored", Redelivery, redeliversAfterFailedStore},
		{"confirms nothing while storing", Redelivery, redeliversAfterCrash},
		{"resumes after a restart", 0, resumesAfterRestart},
		{"ignores its own messages", 0, ignoresEchoes},
		{"ignores other bots", Groups | Bots, ignoresBots},
		{"answers in the thread", Threads, carriesThreads},
		{"quotes what is replied to", 0, carriesReplies},
		{"notices mentions", Groups | Mentions, noticesMentions},
		{"reports edits", Edits, reportsEdits},
		{"marks forwarded words", Forwarding, marksForwarded},
		{"stops receiving when cancelled", 0, stopsReceiving},
		{"is not healthy while unreachable", 0, failsWhenUnreachable},
		{"delivers long Markdown whole", 0, deliversLongMarkdown},
		{"delivers hostile Markdown whole", 0, deliversHostileMarkdown},
		{"renders nothing for blank text", 0, rendersNothingForBlank},
		{"pings nobody", Groups, pingsNobody},
		{"sends files", 0, sendsFiles},
		{"sends from many goroutines", 0, sendsConcurrently},
		{"takes an outage to be passing", 0, classifiesOutage},
		{"passes on a rate limit", RetryAfter, classifiesRateLimit},
		{"takes a refusal to be permanent", 0, classifiesRefusal},
		{"refuses a bad address", 0, refusesBadAddress},
		{"makes one attempt", 0, makesOneAttempt},
		{"posts a repeated key once", Idempotency, dropsRepeats},
		{"stops sending when cancelled", 0, stopsSending},
	} {
		if promise.needs&lacks != 0 {
			continue
		}
		t.Run(promise.name, func(t *testing.T) {
			service := start(t)
			t.Cleanup(service.Close)
			f := &fixture{T: t, kind: kind, service: service}
			f.restart()
			promise.check(f)
		})
	}
}
