// Package links keeps, for each group, the web addresses that came from outside
// word for word. In the network mode ask the model may read those without an
// approval, since it cannot have put data into them.
//
// That holds only while nothing that the model wrote gets in. So callers add text
// by where it came from, and never the output of a command, a task's text or a
// quotation. As a second defence the set remembers what the model wrote, and
// does not take that back from a message or a mail.
package links

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/agent/llm"
	"chela/internal/state/store"
)

// maxPerAuthor bounds a group's addresses. Each author has room of their own, so
// that the links of pages do not push out what people sent.
const maxPerAuthor = 5000

// A Batch is some addresses that came in the same way.
type Batch struct {
	addresses []string
	author    store.Author
	replaces  []store.Author // whose entry for the same address gives way
}

// Typed returns the addresses in a person's own words. Quoted lines are left out.
func Typed(text string) Batch {
	isQuoted := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), ">") }
	own := strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), isQuoted), "\n")
	return Batch{findInProse(own), store.ByPerson, []store.Author{store.ByPerson, store.ByOutside}}
}

// Relayed returns the addresses in an incoming mail or a forwarded message.
func Relayed(text string) Batch {
	return Batch{Find(text), store.ByOutside, []store.Author{store.ByOutside}}
}

// Published returns the addresses in a page that cannot echo the
// model. They count even if the model has guessed them before.
func Published(text string) Batch {
	return Batch{Find(text), store.ByOutside, []store.Author{store.ByOutside, store.ByModel}}
}

// Results is [Published] for the addresses of a search's results.
func Results(addresses []string) Batch {
	return Batch{normalize(addresses), store.ByOutside, []store.Author{store.ByOutside, store.ByModel}}
}

// Given returns the addresses that an owner has written into a task. Those that its
// text had before are left out, since they may be the model's.
func Given(text, before string) Batch {
	earlier := findInProse(before)
	wasThere := func(address string) bool { return slices.Contains(earlier, address) }
	return Approved(slices.DeleteFunc(findInProse(text), wasThere))
}

// Approved returns the addresses that an owner has approved for a task. Each is taken
// whole, since the model can hide another site's address in a path or a query.
func Approved(addresses []string) Batch {
	return Batch{normalize(addresses), store.ByPerson, []store.Author{store.ByOutside, store.ByModel}}
}

// Composed returns the addresses in a reply of the model's, and in its tool calls.
func Composed(reply llm.Message) Batch {
	addresses := findInProse(reply.Content.Text())
	for _, call := range reply.Content.Calls() {
		addresses = append(addresses, findInArgument("", gjson.ParseBytes(call.Arguments))...)
	}
	return Batch{addresses: addresses, author: store.ByModel}
}

// findInArgument returns the addresses in a value of a tool call, and in those within it.
func findInArgument(name string, value gjson.Result) (addresses []string) {
	switch {
	case value.Type == gjson.JSON:
		for key, inner := range value.ForEach {
			addresses = append(addresses, findInArgument(key.Str, inner)...)
		}
		return addresses
	case name == "text" || name == "message": // words for people; in code, os.path would pass for a host
		return findInProse(value.Str)
	}
	return Find(value.Str)
}

// Said returns the addresses in a message as Chela sends it. The model can put one there
// without writing it whole: with markup inside it, or as a command's output or request.
func Said(text string) Batch { return Batch{addresses: findInProse(text), author: store.ByModel} }

// Save adds the batch to a group's set.
func (b Batch) Save(db *store.Store, group string) error {
	if len(b.addresses) == 0 {
		return nil
	}
	return db.WriteUnsynced(func(tx *store.Tx) { b.Add(tx, group) })
}

// Add is [Batch.Save] as part of tx.
func (b Batch) Add(tx *store.Tx, group string) {
	if len(b.addresses) == 0 {
		return
	}
	for _, address := range b.addresses {
		if known := tx.AuthorOf(group, address); known == "" || slices.Contains(b.replaces, known) {
			tx.SaveAddress(group, address, b.author)
		}
	}
	tx.TrimAddresses(group, b.author, maxPerAuthor)
}

// IsFromOutside reports whether an author's addresses may be read without an approval.
func IsFromOutside(author store.Author) bool {
	return author == store.ByPerson || author == store.ByOutside
}
