// Package store is Chela's SQLite database: groups, chats, messages, the
// outbox, tasks, approvals, usage and the search index.
//
// Every query is a method of [Tx], so that a caller can join any of them into
// one commit. The package holds no policy.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is an open database. It has one connection, since a second would
// drop its page cache at each of the first one's commits.
type Store struct {
	db      *sql.DB
	version int // of the format, as this program last saw it

	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt

	// Commits only write to the log. Syncing it here, and not in SQLite, keeps
	// the wait for the disk outside mu, and lets commits share one sync.
	wal    *os.File
	owed   atomic.Int64 // counts the commits that must reach the disk
	syncMu sync.Mutex
	synced int64 // how many of them have
}

// Open opens the database at path, making or upgrading it if need be.
func Open(path string) (*Store, error) {
	s, err := open(path, migrations)
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w", path, err)
	}
	return s, nil
}

func open(path string, migrations fs.FS) (*Store, error) {
	// SQLite does not wait for another process that is switching a new file to WAL.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close() // made here to be private; SQLite reports any trouble
	}
	_, _ = sqlite.Fdatasync(true) // as durable as fsync and quicker, where the system has it

	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=10000&_journal_mode=WAL&_foreign_keys=1&_synchronous=NORMAL&_pragma=fullfsync(1)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, statements: map[string]*sql.Stmt{}}
	if s.conn, err = db.Conn(context.Background()); err != nil {
		db.Close()
		return nil, err
	}
	if err := s.migrate(path, migrations); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) migrate(path string, migrations fs.FS) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if s.version, err = Get(s, (*Tx).version); err != nil {
		return err
	}
	// That read made the log, beside the file that any link leads to.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if s.wal, err = os.OpenFile(path+"-wal", os.O_RDWR, 0); err != nil {
		return err
	}
	if s.version > len(names) {
		return errors.New("a newer Chela wrote it; upgrade Chela")
	}
	if 0 < s.version && s.version < len(names) {
		if err := keepForGoingBack(path, s.version); err != nil {
			return fmt.Errorf("copy it before the upgrade: %w", err)
		}
	}
	for ; s.version < len(names); s.version++ {
		script, err := fs.ReadFile(migrations, names[s.version])
		if err != nil {
			return err
		}
		err = s.Write(func(tx *Tx) { tx.exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", script, s.version+1)) })
		if err != nil {
			return fmt.Errorf("%s: %w", names[s.version], err)
		}
	}
	return nil
}

func (tx *Tx) version() int { return scalar[int](tx, "PRAGMA user_version") }

// Close closes the database.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range s.statements {
		statement.Close()
	}
	s.wal.Close()
	return errors.Join(s.conn.Close(), s.db.Close())
}

// Read runs queries that change nothing.
func (s *Store) Read(read func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := &Tx{store: s}
	read(tx)
	return tx.err
}

// Get is [Store.Read] for one value.
func Get[T any](s *Store, read func(*Tx) T) (value T, err error) {
	err = s.Read(func(tx *Tx) { value = read(tx) })
	return value, err
}

// Write runs change as one transaction, which is on the disk before its
// [Tx.After] functions run.
func (s *Store) Write(change func(*Tx)) error {
	tx := s.transact(change, true)
	if tx.err == nil {
		tx.err = s.Sync()
	}
	return tx.conclude()
}

// WriteAhead is [Store.Write], but runs the After functions while the disk is
// still at work. Whatever they start must call [Store.Sync] before it does
// anything that may not be repeated.
func (s *Store) WriteAhead(change func(*Tx)) error {
	if err := s.transact(change, true).conclude(); err != nil {
		return err
	}
	runtime.Gosched() // what they woke gets this warm core, and the wait for the disk a sleeping one
	return s.Sync()
}

// WriteUnsynced is [Store.Write] for bookkeeping that must outlive the process
// but that a power cut may take. It reaches the disk with the next Write.
func (s *Store) WriteUnsynced(change func(*Tx)) error { return s.transact(change, false).conclude() }

// Sync returns when every commit so far, but the unsynced, is on the disk.
func (s *Store) Sync() error {
	needed := s.owed.Load()
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	if s.synced >= needed {
		return nil
	}
	covered := s.owed.Load()
	if err := syncData(s.wal); err != nil {
		return err
	}
	s.synced = covered
	return nil
}

func (s *Store) transact(change func(*Tx), durable bool) (tx *Tx) {
	tx = &Tx{store: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if tx.exec("BEGIN IMMEDIATE"); tx.err != nil {
		return tx
	}
	committed := false
	defer func() {
		if !committed { // also when change panics
			(&Tx{store: s}).exec("ROLLBACK") // fails only if SQLite has rolled back already
		}
	}()
	if tx.version() != s.version {
		tx.Fail(errors.New("a newer Chela has upgraded the database; restart this one as that version"))
		return tx
	}
	change(tx)
	tx.exec("COMMIT")
	if committed = tx.err == nil; committed && durable {
		s.owed.Add(1)
	}
	return tx
}

// IsDiskFull reports whether err, from the database or a file, may pass once
// there is room on the disk.
func IsDiskFull(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		code := e.Code() & 0xff
		return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
