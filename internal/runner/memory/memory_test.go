package memory

import (
	"strings"
	"testing"

	"chela/internal/state/home"
	"chela/internal/state/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHistory(t *testing.T) History {
	t.Helper()
	dir := home.Home(t.TempDir())
	db, err := store.Open(dir.Path("chela.db"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return History{Store: db, Home: dir, Group: home.Main}
}

func TestUndoNeverLosesAFileThatTheHistoryLacks(t *testing.T) {
	h := newHistory(t)
	dir := h.Home.Group(h.Group)
	for _, text := range []string{"first", "second", strings.Repeat("x", MaxVersionBytes+1)} {
		must(t, dir.Write(MainFile, []byte(text)))
		must(t, h.Record())
	}
	_, err := h.Undo(MainFile)
	if _, intact, _ := dir.Read(MainFile, MaxVersionBytes); err == nil || !intact {
		t.Fatalf("undo gave %v, and the file is intact: %v", err, intact)
	}
	must(t, dir.Remove(MainFile))
	_, err = h.Undo(MainFile)
	if text, _, _ := dir.Read(MainFile, 100); err != nil || string(text) != "second" {
		t.Errorf("got %q, %v", text, err)
	}
}
