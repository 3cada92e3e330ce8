package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
)

// The reasons for which a log that exists cannot be opened.
var (
	ErrBusy       = errors.New("is in use by another Chela process")
	ErrNotSession = errors.New("is not a session log that this Chela can read")
)

// NewName returns a file name for a new session.
func NewName() string {
	id := uuid.Must(uuid.NewV7()) // fails only if the system has no randomness
	return strings.NewReplacer(":", "-", ".", "-").Replace(timestamp(time.Now())) + "_" + id.String() + ".jsonl"
}

func newHeader(path, dir string) Header {
	name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
	return Header{Type: typeHeader, Version: version, ID: name[strings.LastIndexByte(name, '_')+1:], Timestamp: timestamp(time.Now()), Dir: dir}
}

// Open locks the log at path and loads its live context. If there is no such
// log it starts one, for work in the folder dir.
func Open(path, dir string) (*Session, error) {
	l, err := openLog(path)
	if err != nil {
		return nil, err
	}
	s := newSession(newHeader(path, dir))
	if l.size > 0 {
		s, err = load(l.file, l.size, "")
	}
	if errors.Is(err, errOld) {
		defer l.file.Close() // locked until the new file is
		if err := upgradeFile(path); err != nil {
			return nil, fmt.Errorf("upgrade %s: %w", path, err)
		}
		return Open(path, dir)
	}
	if err != nil {
		l.file.Close()
		return nil, fmt.Errorf("%s %w", path, err)
	}
	s.log = l
	return s, nil
}

// Path returns where the session is stored, or "".
func (s *Session) Path() string {
	if s.log == nil {
		return ""
	}
	return s.log.file.Name()
}

// Sync returns when everything appended is on the disk.
func (s *Session) Sync() error {
	if s.log == nil {
		return nil
	}
	return s.log.sync()
}

// Close releases the log.
func (s *Session) Close() error {
	if s.log == nil {
		return nil
	}
	if s.log.size == 0 {
		os.Remove(s.Path()) // an empty file would do no harm
	}
	return s.log.file.Close()
}

// A log is a session's file, locked for writing.
type log struct {
	file     *os.File
	size     int64
	torn     bool // the last line has no end
	unlisted bool // the folder's entry for the file may not be on the disk
}

func openLog(path string) (*log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// A sandbox can read the file, so it could hold a lease that blocks an open.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s %w", path, ErrBusy)
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	last := []byte{'\n'}
	_, _ = f.ReadAt(last, info.Size()-1) // loading reports a file that cannot be read
	return &log{file: f, size: info.Size(), torn: last[0] != '\n', unlisted: info.Size() == 0}, nil
}

func (l *log) append(h Header, entries []entry) error {
	var lines bytes.Buffer
	encoder := newEncoder(&lines)
	if l.torn {
		lines.WriteByte('\n')
	}
	if l.size == 0 {
		if err := encoder.Encode(h); err != nil {
			return err
		}
	}
	for _, e := range entries {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	if _, err := l.file.Write(lines.Bytes()); err != nil {
		l.torn = l.file.Truncate(l.size) != nil || l.torn
		return err
	}
	l.size, l.torn = l.size+int64(lines.Len()), false
	return nil
}

// newEncoder leaves raw JSON byte for byte as it is, which caching depends on.
func newEncoder(w *bytes.Buffer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (l *log) sync() error {
	if err := l.file.Sync(); err != nil || !l.unlisted {
		return err
	}
	dir, err := os.Open(filepath.Dir(l.file.Name()))
	if err != nil {
		return err
	}
	defer dir.Close()
	err = dir.Sync()
	l.unlisted = err != nil
	return err
}
