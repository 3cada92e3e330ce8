package store

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"chela/internal/state/chats"
)

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestAFailureTakesBackItsChangesAndHooks(t *testing.T) {
	s := openAt(t, filepath.Join(t.TempDir(), "odd ?#% name.db"))
	refused := errors.New("refused")
	var ran []string
	change := func(tx *Tx, group string, err error) {
		tx.SaveGroup(Group{Name: group})
		tx.After(func() { ran = append(ran, group) })
		tx.Fail(err)
	}
	if err := s.Write(func(tx *Tx) { change(tx, "whole", refused) }); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	err := s.Write(func(tx *Tx) {
		if err := tx.Try(func() { change(tx, "part", refused) }); !errors.Is(err, refused) {
			t.Errorf("got %v", err)
		}
		change(tx, "kept", nil)
	})
	groups, _ := Get(s, (*Tx).Groups)
	if err != nil || len(groups) != 2 || groups[1].Name != "kept" || strings.Join(ran, " ") != "kept" {
		t.Errorf("%v; groups %v; hooks %v", err, groups, ran)
	}
}

func TestOnlyAnUnsyncedWriteSkipsTheSync(t *testing.T) {
	s := openAt(t, filepath.Join(t.TempDir(), "db"))
	const normal, full = 1, 2
	for _, c := range []struct {
		write func(func(*Tx)) error
		want  int
	}{{s.Write, full}, {s.WriteUnsynced, normal}, {s.Write, full}, {s.WriteUnsynced, normal}} {
		got := 0
		err := c.write(func(tx *Tx) { got = scalar[int](tx, "SELECT synchronous FROM pragma_synchronous") })
		if got != c.want || err != nil {
			t.Errorf("synchronous is %d, not %d: %v", got, c.want, err)
		}
	}
}

func TestAFileComesBackFromItsPieces(t *testing.T) {
	s := openAt(t, filepath.Join(t.TempDir(), "db"))
	for _, size := range []int{1, pieceSize, 2*pieceSize + 7} {
		data := make([]byte, size)
		rand.Read(data)
		var part Part
		err := s.Write(func(tx *Tx) {
			tx.Enqueue(Part{Subject: fmt.Sprint(size), Chat: "test:1", File: *chats.NewFile("a", data)})
			part, _ = tx.NextPart("test:1", false)
		})
		got, readErr := io.ReadAll(part.File.Open())
		if err != nil || readErr != nil || !bytes.Equal(got, data) {
			t.Errorf("got %d bytes of %d: %v, %v", len(got), size, err, readErr)
		}
		left, _ := Get(s, func(tx *Tx) int {
			tx.MarkSent(part, "")
			tx.DropFile(part)
			return scalar[int](tx, "SELECT count(*) FROM file_pieces")
		})
		if left != 0 {
			t.Errorf("%d pieces outlive the delivery", left)
		}
	}
}

func TestManyCanOpenANewDatabaseAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			s, err := Open(path)
			if err == nil {
				err = errors.Join(s.Write(func(tx *Tx) { tx.AddEvent("test", "opened") }), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if events, err := Get(openAt(t, path), func(tx *Tx) []Event { return tx.Events("", -1) }); len(events) != 8 {
		t.Errorf("%d events, %v", len(events), err)
	}
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	if err := openAt(t, path).Write(func(tx *Tx) { tx.exec("PRAGMA user_version = 999") }); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "upgrade Chela") {
		t.Errorf("got %v", err)
	}
}

func TestAnOlderProgramStoresNothingAfterAnUpgrade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	older := openAt(t, path)
	note := func(tx *Tx) { tx.AddEvent("chela", "still here") }
	if err := errors.Join(older.Write(note), runOn(t.Context(), path, "PRAGMA user_version = 999")); err != nil {
		t.Fatal(err)
	}
	if err := older.Write(note); err == nil || !strings.Contains(err.Error(), "restart") {
		t.Errorf("got %v", err)
	}
	if events, err := Get(older, func(tx *Tx) []Event { return tx.Events("", 9) }); len(events) != 1 {
		t.Errorf("got %v, %v", events, err)
	}
}

func TestAQueuedReplyComesThroughEveryUpgrade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chela.db")
	schema, _ := migrations.ReadFile("migrations/001.sql")
	err := os.WriteFile(path, nil, 0o600)
	if err = cmp.Or(err, runOn(t.Context(), path, string(schema)+`PRAGMA user_version = 1;
		INSERT INTO outbox (subject, digest, part, folder, chat, thread, created_at, replaces,
			markup, plain, file_name, file_data)
		VALUES ('message:1', 'd', 0, 'main', 'telegram:42', '', 1, '', '', 'hello', 'a.txt', x'616263')`)); err != nil {
		t.Fatal(err)
	}
	part, err := Get(openAt(t, path), func(tx *Tx) Part { p, _ := tx.NextPart("telegram:42", false); return p })
	data, _ := io.ReadAll(part.File.Open())
	if part.Chunk.Plain != "hello" || part.ChunksSent != 0 || part.Key == "" || string(data) != "abc" {
		t.Errorf("got %+v, %v", part, err)
	}
}

func TestAnUpgradeKeepsTheOldDatabaseAndIsAllOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chela.db")
	upgrade := func(scripts ...string) error {
		files := fstest.MapFS{}
		for i, script := range scripts {
			files[fmt.Sprintf("migrations/%d.sql", i)] = &fstest.MapFile{Data: []byte(script)}
		}
		s, err := open(path, files)
		if err != nil {
			return err
		}
		return s.Close()
	}
	names, _ := fs.Glob(migrations, "migrations/*")
	schema, _ := migrations.ReadFile(names[0])
	first, second := string(schema)+"CREATE TABLE t (v); INSERT INTO t VALUES ('old');", "UPDATE t SET v = 'new';"
	wantValue := func(path, want string) {
		t.Helper()
		db, err := OpenForeign(path)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		var got string
		if err := db.QueryRow("SELECT v FROM t").Scan(&got); got != want {
			t.Errorf("%s holds %q, not %q: %v", path, got, want, err)
		}
	}
	if err := upgrade(first); err != nil {
		t.Fatal(err)
	}
	if upgrade(first, second+" nonsense;") == nil {
		t.Fatal("a bad migration passed")
	}
	wantValue(path, "old")
	if err := upgrade(first, second); err != nil {
		t.Fatal(err)
	}
	wantValue(path, "new")
	wantValue(path+".v1", "old")

	copied, err := OpenForeign(path + ".v1")
	if err != nil {
		t.Fatal(err)
	}
	defer copied.Close()
	var lastID int64
	if err := copied.QueryRow("SELECT seq FROM sqlite_sequence WHERE name = 'messages'").Scan(&lastID); lastID < 1e9 {
		t.Errorf("after going back, messages get ids from %d on, which a session may know: %v", lastID, err)
	}
}

func TestOnlyTheHistoryOfLongDeletedFilesIsPruned(t *testing.T) {
	err := openAt(t, filepath.Join(t.TempDir(), "db")).Write(func(tx *Tx) {
		for name, deletions := range map[string][]bool{
			"kept": {false}, "gone": {false, true}, "back": {false, true, false}, "undone": {false, true},
		} {
			for _, deleted := range deletions {
				tx.AddVersion(Version{Group: "main", Name: name, Deleted: deleted}, nil, 9)
			}
		}
		deletion := tx.CurrentVersion("main", "undone")
		deletion.Undone = true
		tx.SaveVersion(deletion)
		for _, c := range []struct{ months, want int }{{11, 8}, {14, 6}} {
			tx.Prune(time.Now().AddDate(0, c.months, 0))
			if left := tx.Versions("main", ""); len(left) != c.want {
				t.Errorf("after %d months: %+v", c.months, left)
			}
		}
		if left := tx.Versions("main", "gone"); left != nil {
			t.Errorf("got %+v", left)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestASettledTaskPromptKeepsNoText(t *testing.T) {
	err := openAt(t, filepath.Join(t.TempDir(), "db")).Write(func(tx *Tx) {
		lane := tx.EnsureLane(Lane{Group: "main", Chat: "telegram:42"}).ID
		for _, kind := range []Kind{FromPerson, FromTask} {
			tx.AddMessage("", Message{Lane: lane, Kind: kind, State: Pending, Text: "words"})
		}
		tx.Settle(lane, 2, Outcome{Fate: Answered})
		if m := tx.LaneMessages(lane, 0, 9); len(m) != 2 || m[0].Text != "words" || m[1].Text != "" {
			t.Errorf("got %+v", m)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyGroupsWithMountsAreListedAsSuch(t *testing.T) {
	s, err := Open(filepath.Join(t.TempDir(), "chela.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var groups []Group
	err = s.Write(func(tx *Tx) {
		tx.SaveGroup(Group{Name: "plain", Settings: Settings{Model: "a/b"}})
		tx.SaveGroup(Group{Name: "work", Settings: Settings{Mounts: []Mount{{Name: "code", Path: "/code"}}}})
		groups = tx.GroupsWithMounts()
	})
	if err != nil || len(groups) != 1 || groups[0].Name != "work" {
		t.Errorf("got %v, %v", groups, err)
	}
}

func TestAnUpgradeFindsTheConversationsBetweenEachNew(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chela.db")
	schema, _ := migrations.ReadFile("migrations/001.sql")
	err := os.WriteFile(path, nil, 0o600)
	if err = cmp.Or(err, runOn(t.Context(), path, string(schema)+`PRAGMA user_version = 1;
		INSERT INTO lanes VALUES (1, 'main', 'web:main', '', '', 'now.jsonl', '');
		INSERT INTO messages SELECT key + 1, 1, NULL, iif(value GLOB '/*', 'command', 'person'), '', '', 1, 0, 0,
			'', '', 'null', 0, 0, key + 1, key + 1, 'done', 'answered', '', '', 0, value
		FROM json_each('["one", "/new", "/new", "two", "more", "/new", "three"]')`)); err != nil {
		t.Fatal(err)
	}
	var got []string
	err = openAt(t, path).Write(func(tx *Tx) {
		tx.AddMessage("", Message{Lane: 1, Kind: FromPerson, State: Done, Text: "later"})
		for _, o := range tx.Openings("main", 0, 9) {
			c, _ := tx.Conversation(o.Conversation)
			got = append(got, fmt.Sprintf("%s %d %q %d",
				o.Text, len(tx.Talk(c.ID, Period{})), c.Session, max(0, c.Period.From.UnixMilli())))
		}
	})
	if want := []string{`three 3 "now.jsonl" 6`, `two 3 "" 3`, `one 1 "" 0`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
