package group

import (
	"errors"
	"fmt"
	"slices"

	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// The functions here are what an owner does by hand, at the command line or on the web page.

// Edit reads and saves a group in one commit, so as to lose nobody else's change.
func Edit(s *state.State, name string, change func(*store.Group) error) error {
	return s.Store.Write(func(tx *store.Tx) {
		g := tx.MustGroup(name)
		tx.Fail(change(&g))
		tx.SaveGroup(g)
		tx.After(s.Home.Wake) // which ends what the group may no longer do
	})
}

// ApplyWith is [Change.Apply] for a chat that is private with person, unless that is "".
// Someone whose private chat joins main becomes an owner.
func (c Change) ApplyWith(tx *store.Tx, person chats.Person) {
	g := c.Apply(tx)
	if person == "" {
		return
	}
	chat := tx.Chat(c.Chat)
	chat.Private = true
	tx.SaveChat(chat)
	if g.Name == home.Main {
		tx.SetOwner(person, true)
	}
}

// StopHearing detaches a chat that is attached.
func StopHearing(s *state.State, address chats.Address) error {
	return s.Store.Write(func(tx *store.Tx) {
		chat := tx.Chat(address)
		if chat.Group == "" {
			tx.Fail(errors.New("that chat is not attached; chela group list shows those that are"))
		}
		Detach(tx, chat)
		tx.After(s.Home.Wake)
	})
}

// Unmount takes a folder away, by its name or its path.
func Unmount(g *store.Group, name string) error {
	return takeOut(&g.Mounts, name, func(m store.Mount) bool { return m.Name == name || m.Path == name })
}

// DisallowCommand takes back a command that was allowed for good.
func DisallowCommand(g *store.Group, command string) error {
	return takeOut(&g.Commands, command, func(allowed string) bool { return allowed == command })
}

func takeOut[T any](list *[]T, name string, match func(T) bool) error {
	if !slices.ContainsFunc(*list, match) {
		return fmt.Errorf("the group has no %q; chela group list shows what it has", name)
	}
	*list = slices.DeleteFunc(*list, match)
	return nil
}
