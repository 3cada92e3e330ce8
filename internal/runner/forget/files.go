package forget

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"chela/internal/agent/session"
	"chela/internal/state/home"
)

const (
	maxFileBytes = 256 << 20 // of a file that is changed; a larger one is only searched
	chunkBytes   = 1 << 20
)

// isOurs reports whether Chela may change a file of the home. The others are
// the owner's settings and resources, or a copy of the database.
func isOurs(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	names := []string{"groups", "sessions", "agents", "archive", "uploads", "sent", home.HistoryFile}
	return slices.Contains(names, top)
}

func isSession(name string) bool {
	return strings.HasSuffix(name, ".jsonl") && (strings.HasPrefix(name, "sessions/") ||
		strings.HasPrefix(name, "archive/") && strings.Contains(name, "/sessions/"))
}

// isPassedOver reports whether an entry holds only programs and working files, or a
// database that may be open. Closing such a file would drop SQLite's locks on it.
func isPassedOver(name string) bool {
	return slices.Contains([]string{
		"chela.db", "chela.db-wal", "chela.db-shm", "channels", "sandbox", "tools", ".serve.wake", ".serve.lock",
	}, name)
}

// A fileWalk looks for a secret in every file of a home.
type fileWalk struct {
	home   home.Home
	secret Secret
	erase  bool
	report *Report
}

func (w fileWalk) run(ctx context.Context) error {
	return home.Hostile(w.home).WalkExcept(isPassedOver, func(e home.Entry) error {
		err := e.Err
		if e.File != nil && !e.IsDir() {
			err = w.visit(e)
		}
		if err != nil && !errors.Is(err, home.ErrSpecial) {
			w.report.Unsearched = append(w.report.Unsearched, w.hide(e.Name))
		}
		if w.secret.isIn([]byte(e.Name)) {
			w.report.Kept = append(w.report.Kept, "the name of "+w.hide(e.Name))
		}
		return ctx.Err()
	})
}

func (w fileWalk) hide(name string) string { return string(w.secret.mask([]byte(name))) }

func (w fileWalk) visit(e home.Entry) error {
	found, err := w.holdsSecret(e.File)
	if !found || err != nil {
		return err
	}
	if !isOurs(e.Name) || e.Info.Size() > maxFileBytes {
		w.report.Kept = append(w.report.Kept, w.hide(e.Name))
		return nil
	}
	data, err := io.ReadAll(io.NewSectionReader(e.File, 0, maxFileBytes))
	if err != nil {
		return err
	}
	var masked []byte
	switch {
	case isSession(e.Name), e.Name == home.HistoryFile:
		masked = w.secret.maskLines(data)
	case isText(data):
		masked = w.secret.mask(data)
	default:
		w.report.Kept = append(w.report.Kept, w.hide(e.Name))
		return nil
	}
	if bytes.Equal(masked, data) {
		return nil // it is only in ids and the like, by chance
	}
	if !w.erase || w.overwrite(e, data, masked) == nil {
		w.report.add(w.hide(e.Name), w.secret.excerpt(data))
	} else { // as for a read-only file
		w.report.Kept = append(w.report.Kept, w.hide(e.Name))
	}
	return nil
}

// holdsSecret reads a file in overlapping chunks, so that a large one need not fit in memory.
func (w fileWalk) holdsSecret(f *os.File) (bool, error) {
	const mark = 2 // bytes of UTF-16's byte order mark, which every chunk needs to be read as that
	overlap := 2 * len(w.secret.forms[0])
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	chunk := make([]byte, mark+min(info.Size(), int64(chunkBytes+overlap)))
	_, _ = f.ReadAt(chunk[:mark], 0) // the next read reports a fault
	for offset := int64(0); offset < info.Size(); offset += chunkBytes {
		n, err := f.ReadAt(chunk[mark:], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if w.secret.isIn(chunk[:mark+n]) {
			return true, nil
		}
	}
	return false, nil
}

// overwrite writes only the bytes that differ, in place. So another process that
// is appending to the file loses nothing, and no copy of the old bytes is left.
func (w fileWalk) overwrite(e home.Entry, old, masked []byte) error {
	f, err := home.Hostile(w.home).Reopen(e, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	for start := 0; start < len(old); start++ {
		if old[start] == masked[start] {
			continue
		}
		end := start
		for end < len(old) && old[end] != masked[end] {
			end++
		}
		if _, err := f.WriteAt(masked[start:end], int64(start)); err != nil {
			return err
		}
		start = end
	}
	if strings.HasPrefix(e.Name, "sessions/") && isSession(e.Name) {
		if err := session.MarkEdited(w.home.Path(e.Name), e.Info.ModTime()); err != nil {
			return err
		}
	}
	return f.Sync()
}
