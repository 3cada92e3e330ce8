// Package approval holds what the model asked for until an owner agrees.
//
// The run that asked is refused and goes on, at once or after a brief wait
// ([Asker.Await]). The host shows the request with a code, which the model never sees.
package approval

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Lifetime is how long a code works, and then how long its approval can be used.
const Lifetime = time.Hour

const (
	maxRequestBytes = 8000 // more than a person will check
	maxWaiting      = 5    // per group, so that a guest cannot flood the owner
	codeLength      = 8
	// displaceAfter is when a request that the owner has let be gives way to a new one.
	displaceAfter = 10 * time.Minute
)

// File stores a request and gives it a code. If the same one is waiting
// already, it returns that, and fresh is false.
func File(tx *store.Tx, a store.Approval) (_ store.Approval, fresh bool, err error) {
	waiting := tx.Approvals(a.Group)
	for _, w := range waiting {
		if w.Session == a.Session && w.Kind == a.Kind && w.Request == a.Request {
			return w, false, nil
		}
	}
	switch {
	case len(a.Request) > maxRequestBytes:
		return a, false, errors.New("it is too long to ask an owner about")
	case len(waiting) < maxWaiting:
	case time.Until(waiting[0].ExpiresAt) < Lifetime-displaceAfter:
		tx.DeleteApproval(waiting[0].Code)
	default:
		return a, false, fmt.Errorf("%d other requests are already waiting for an owner", maxWaiting)
	}
	a.Code = rand.Text()[:codeLength]
	a.ExpiresAt = time.Now().Add(Lifetime)
	tx.SaveApproval(a)
	return a, true, nil
}

// ErrNotWaiting means that a code stands for no request that can still be answered.
var ErrNotWaiting = errors.New("that code is wrong, used or too old")

// Take records an answer of the form CODE or CODE CHOICE, and returns its request
// and what was chosen. The code then works no more.
func Take(tx *store.Tx, answer string, l phrase.Language) (store.Approval, Option, error) {
	code, word, _ := strings.Cut(strings.TrimSpace(answer), " ")
	a, ok := tx.Approval(strings.ToUpper(code))
	if !ok {
		return a, Option{}, ErrNotWaiting
	}
	option, ok := Choose(a.Kind, cmp.Or(word, "yes"), l)
	if !ok {
		return store.Approval{}, option, errors.New(l.Say("approval.choices", Menu(a.Kind, l)))
	}
	a.Answer = option.Choice
	// The host makes a change to a group now. For the rest, the model will ask again.
	a.Granted = a.Answer == store.Once && a.Kind != store.ForGroup
	a.ExpiresAt = time.Now().Add(Lifetime)
	tx.SaveApproval(a)
	return a, option, nil
}

// codePattern also matches the full-width characters in which the command may be typed.
var codePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)([/／][aａ][pｐ]{2}[rｒ][oｏ][vｖ][eｅ][^\s\pZ]*[\s\pZ]+)[A-Z2-7]{8}\b`)
})

// Conceal takes the codes out of text, such as a request that somebody quoted.
func Conceal(text string) string {
	if !strings.ContainsAny(text, "/／") {
		return text
	}
	return codePattern().ReplaceAllString(text, "${1}[code]")
}
