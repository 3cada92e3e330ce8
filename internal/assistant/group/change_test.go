package group

import (
	"strings"
	"testing"

	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

func TestOnlyWhatAddsARightIsWidening(t *testing.T) {
	const chat chats.Address = "test:family"
	heard := []chats.Person{"test:1", "test:2"}
	notes := store.Mount{Name: "notes", Path: "/notes"}
	writable := store.Mount{Name: "notes", Path: "/notes", Writable: true}
	s := statetest.Open(t, nil)
	statetest.Write(t, s, func(tx *store.Tx) {
		Change{Group: "family", Chat: chat, Senders: &heard, Mounts: &[]store.Mount{notes}}.Apply(tx)
	})
	for _, c := range []struct {
		change Change
		want   string
	}{
		{Change{Trigger: new("@Bot")}, ""},
		{Change{Senders: &[]chats.Person{"test:1"}}, ""},
		{Change{Mounts: &[]store.Mount{}}, ""},
		{Change{Chat: "test:other"}, "attach the chat"},
		{Change{Trigger: new(NoTrigger)}, "answer every message"},
		{Change{Senders: &[]chats.Person{}}, "hear everyone"},
		{Change{Senders: &[]chats.Person{"test:3"}}, "hear `test:3`"},
		{Change{Mounts: &[]store.Mount{writable}}, "read and change"},
		{Change{Allow: []string{"example.org"}}, "connect to"},
	} {
		c.change.Group = "family"
		got := strings.Join(statetest.Get(t, s, func(tx *store.Tx) []string {
			return c.change.Widening(tx, phrase.English)
		}), "; ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAnApprovalIsVoidOnceItsBasisHasChanged(t *testing.T) {
	s := statetest.Open(t, nil)
	registrar := Registrar{Home: s.Home, Config: s.Config, Store: s.Store}
	request := statetest.Get(t, s, Change{Group: "family", Chat: "test:1"}.Propose)
	statetest.Write(t, s, func(tx *store.Tx) { Change{Group: "work", Chat: "test:1"}.Apply(tx) })
	err := s.Store.Write(func(tx *store.Tx) { registrar.Grant(tx, request) })
	if err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
}

func TestASuggestedNameIsFreeAndValid(t *testing.T) {
	s := statetest.Open(t, nil)
	for name, want := range map[string]string{"Book Club!": "book-club", "Main": "main-2", "家庭": "test"} {
		got := statetest.Get(t, s, func(tx *store.Tx) string {
			return SuggestName(tx, store.Chat{Address: "test:1", Name: name})
		})
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
