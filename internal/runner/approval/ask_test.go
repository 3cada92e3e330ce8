package approval

import (
	"testing"

	"chela/internal/state/phrase"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

func TestAnAnswerFromAnotherProcessEndsTheWait(t *testing.T) {
	// Such an answer reaches the store, and not this process's waiters.
	answer := func(tx *store.Tx, a store.Approval, _ string) {
		_, _, err := Take(tx, a.Code+" always", phrase.English)
		tx.Fail(err)
	}
	asker := Asker{Store: statetest.Open(t, nil).Store, Group: "main", Show: answer, Waiters: &Waiters{}}
	choice, err := asker.Await(t.Context(), store.ForSite, "a site", "May I?")
	if choice != store.Always || err != nil {
		t.Fatalf("got %q, %v", choice, err)
	}
}
