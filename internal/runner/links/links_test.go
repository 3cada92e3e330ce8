package links

import (
	"fmt"
	"slices"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/state/statetest"
	"chela/internal/state/store"
)

func TestAddressesAreFoundAsTheyWereWritten(t *testing.T) {
	for text, want := range map[string][]string{
		"see https://Example.com/A?b=C#top.":           {"https://example.com/A?b=C"},
		"[a](https://a.example/Crab_(animal)), then":   {"https://a.example/Crab_(animal)"},
		"[https://a.example](http://b.example)":        {"https://a.example/", "http://b.example/"},
		"<link>https://a.example/?x=1&amp;y=2</link>":  {"https://a.example/?x=1&y=2"},
		`{"url": "https:\/\/a.example\/x"}`:            {"https://a.example/x"},
		"try a.example/menu, or write to me@b.example": {"https://a.example/menu"},
		"> https://quoted.example\nand ftp://c":        nil,
	} {
		if got := Typed(text).addresses; !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWhatTheModelWroteDoesNotComeBack(t *testing.T) {
	const address = "https://a.example/data"
	statetest.Write(t, statetest.Open(t, nil), func(tx *store.Tx) {
		Composed(llm.Message{Content: llm.Text("open a.example/data")}).Add(tx, "main")
		Typed(address).Add(tx, "main")
		Relayed(address).Add(tx, "main")
		if IsFromOutside(tx.AuthorOf("main", address)) {
			t.Error("an echo counts as from outside")
		}
		Published(address).Add(tx, "main")
		Composed(llm.Message{Content: llm.Text(address)}).Add(tx, "main")
		if !IsFromOutside(tx.AuthorOf("main", address)) {
			t.Error("a published address does not count")
		}
	})
}

func TestAddressesDeepInACallAreTheModels(t *testing.T) {
	const arguments = `{"n": 1, "arguments": {"text": "a.example/1", "lines": ["os.path", "https://b.example/2"]}}`
	reply := llm.Message{Content: llm.Content{{Type: llm.CallBlock, Arguments: []byte(arguments)}}}
	want := []string{"https://a.example/1", "https://b.example/2"}
	if got := Composed(reply).addresses; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheOldestLinksGoExceptThoseOfTasksAndPeople(t *testing.T) {
	statetest.Write(t, statetest.Open(t, nil), func(tx *store.Tx) {
		Published("https://old.example https://task.example/feed").Add(tx, "main")
		Typed("https://person.example").Add(tx, "main")
		tx.SaveTask(store.Task{ID: "a", Group: "main", Status: store.Active, Body: "Read task.example/feed"})
		flood := Published("")
		for n := range maxPerAuthor {
			flood.addresses = append(flood.addresses, fmt.Sprint("https://new.example/", n))
		}
		flood.Add(tx, "main")
		for address, want := range map[string]store.Author{
			"https://old.example/": "", "https://task.example/feed": store.ByOutside,
			"https://person.example/": store.ByPerson, "https://new.example/0": store.ByOutside,
		} {
			if got := tx.AuthorOf("main", address); got != want {
				t.Errorf("%s: got %q, want %q", address, got, want)
			}
		}
	})
}
