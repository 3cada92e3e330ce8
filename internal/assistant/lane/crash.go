package lane

import (
	"fmt"
	"sync"

	"chela/internal/state/store"
)

const (
	// A message that was being answered in this many crashes is set aside.
	maxCrashes = 5
	// From this many on, it runs apart from the other suspects, so that one bad
	// message does not get the others set aside too.
	suspectAfter = 2
)

//nolint:staticcheck // it starts with a pronoun
var errSetAside = fmt.Errorf("I crashed %d times while working on it, "+
	"so I have set it aside and started a new conversation", maxCrashes)

// A crashGuard keeps a message that crashes Chela from doing so for ever.
type crashGuard struct {
	store     *store.Store
	inherited int64      // the last message that an earlier process stored
	suspects  sync.Mutex // held by a run that has been in several crashes
}

func (g *crashGuard) isInherited(m store.Message) bool { return m.ID <= g.inherited }

// admit counts a crash against a message that an earlier process left, unless
// counted says that it has. It returns errSetAside if the message has had all
// its tries. Otherwise release ends this one.
func (g *crashGuard) admit(m store.Message, counted *int64) (release func(), err error) {
	release = func() {}
	if !g.isInherited(m) || m.ID == *counted {
		return release, nil
	}
	crashes := m.Attempts + 1
	if crashes >= maxCrashes {
		return nil, errSetAside
	}
	if crashes >= suspectAfter {
		g.suspects.Lock()
		release = g.suspects.Unlock
	}
	if err := g.store.WriteUnsynced(func(tx *store.Tx) { tx.SetAttempts(m.ID, crashes) }); err != nil {
		release()
		return nil, err
	}
	*counted = m.ID
	return release, nil
}
