package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"chela/internal/state/home"
	"chela/internal/state/store"
)

// The limits of a folder's history.
const (
	maxVersions     = 50
	MaxVersionBytes = 1 << 20
	maxTrackedFiles = 500
	maxTrackedBytes = 8 << 20
	notableLoss     = 200 // bytes
)

// IsTracked reports whether the history keeps a file of this name.
func IsTracked(name string) bool {
	return isMemoryFile(name) || strings.HasPrefix(name, "notes/") || strings.HasPrefix(name, "skills/")
}

// History keeps the versions of one folder's memory files, notes and skills.
type History struct {
	Store *store.Store
	Home  home.Home
	Group string // a group's, or global
	// AfterRun says that a new file is the work of a run, and not of the owner.
	AfterRun bool
	// Emptied, if set, hears when Record finds that a memory file has lost most of its text.
	Emptied func(Loss)
	// Changed, if set, hears of each version that Record adds, unless it is the first of an owner's file.
	Changed func(name, before, after string)
}

// A Loss is a memory file that has lost most of its text.
type Loss struct {
	Group, Name string
	Undos       int // how many changes in the folder have been undone so far
}

// Record adds a version of each file that has changed since its last.
func (h History) Record() error {
	versions, err := store.Get(h.Store, func(tx *store.Tx) []store.Version { return tx.CurrentVersions(h.Group) })
	if err != nil {
		return err
	}
	unseen := map[string]store.Version{}
	for _, v := range versions {
		if !v.Deleted {
			unseen[v.Name] = v
		}
	}
	dir := h.Home.Group(h.Group)
	files, complete := dir.Files(IsTracked)
	room := int64(maxTrackedBytes)
	for i, f := range files {
		last, known := unseen[f.Name]
		delete(unseen, f.Name)
		room -= min(f.Size, MaxVersionBytes)
		hasRoom := known || i < maxTrackedFiles && room >= 0
		if last.Stamp == f.Stamp || f.Size > MaxVersionBytes || !hasRoom {
			continue
		}
		if err := h.recordFile(f); err != nil {
			return err
		}
	}
	if !complete { // then only a file that is known to be gone counts as deleted
		maps.DeleteFunc(unseen, func(name string, _ store.Version) bool { return !dir.Lacks(name) })
	}
	return h.recordDeleted(slices.Sorted(maps.Keys(unseen)))
}

func (h History) recordDeleted(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return h.Store.WriteUnsynced(func(tx *store.Tx) {
		for _, name := range names {
			if last := tx.CurrentVersion(h.Group, name); !last.Deleted {
				h.noteLoss(tx, last, 0)
				h.noteChange(tx, name, last, nil)
				tx.AddVersion(store.Version{Group: h.Group, Name: name, Deleted: true}, nil, maxVersions)
			}
		}
	})
}

func (h History) recordFile(f home.File) error {
	content, more, err := h.Home.Group(h.Group).Read(f.Name, MaxVersionBytes)
	if err != nil || more {
		return nil //nolint:nilerr // the sandbox changed it under us; the next Record sees the result
	}
	return h.Store.WriteUnsynced(func(tx *store.Tx) {
		last := tx.CurrentVersion(h.Group, f.Name) // another run may have recorded one meanwhile
		if old, ok := tx.VersionContent(last.ID); ok && !last.Deleted && bytes.Equal(old, content) {
			last.Stamp = f.Stamp
			tx.SaveVersion(last)
			return
		}
		h.noteLoss(tx, last, len(content))
		h.noteChange(tx, f.Name, last, content)
		created := h.AfterRun && (last.ID == 0 || last.Deleted)
		version := store.Version{Group: h.Group, Name: f.Name, Stamp: f.Stamp, Created: created}
		tx.AddVersion(version, content, maxVersions)
	})
}

func (h History) noteChange(tx *store.Tx, name string, last store.Version, content []byte) {
	if h.Changed != nil && (h.AfterRun || last.ID != 0) {
		before, _ := tx.VersionContent(last.ID) // a new file had none
		tx.After(func() { h.Changed(name, string(before), string(content)) })
	}
}

// noteLoss looks at a file that has gone from its last version to size bytes.
func (h History) noteLoss(tx *store.Tx, last store.Version, size int) {
	if h.Emptied != nil && isMemoryFile(last.Name) && last.Size >= notableLoss && size < last.Size/4 {
		loss := Loss{h.Group, last.Name, tx.CountUndone(h.Group)}
		tx.After(func() { h.Emptied(loss) })
	}
}

// Undo takes back the latest change to the named file, or to any, and returns
// the version that it took back. That version stays in the history.
func (h History) Undo(name string) (store.Version, error) {
	if err := h.Record(); err != nil {
		return store.Version{}, err
	}
	var undone store.Version
	err := h.Store.Write(func(tx *store.Tx) {
		change, previous, err := h.findUndoable(tx, name)
		if err != nil {
			tx.Fail(err)
			return
		}
		undone = change
		undone.Undone = true
		tx.SaveVersion(undone)
		content, _ := tx.VersionContent(previous.ID)
		tx.Fail(h.restore(previous, content))
	})
	return undone, err
}

// findUndoable returns the version to take back and what takes its place, or why there is none.
func (h History) findUndoable(tx *store.Tx, name string) (change, previous store.Version, err error) {
	versions := slices.DeleteFunc(tx.Versions(h.Group, name), func(v store.Version) bool { return v.Undone })
	change, previous, ok := latestChange(versions)
	switch {
	case len(versions) == 0:
		err = fmt.Errorf("there is no change to undo in %s; chela memory log lists them", h.Group)
	case !ok:
		err = fmt.Errorf("there is no change left to undo in %s: %s is as the history first saw it",
			h.Group, versions[0].Name)
	case h.isTooLarge(change.Name):
		err = fmt.Errorf("%s has grown past the %d MB that the history keeps, so it would be lost; "+
			"move it away, then undo again", change.Name, MaxVersionBytes>>20)
	}
	return change, previous, err
}

// latestChange finds, among versions with the newest first, the one to take back
// and what takes its place. An undo removes a file only if a run made it.
func latestChange(versions []store.Version) (change, previous store.Version, ok bool) {
	var seen []string
	for i, v := range versions {
		if slices.Contains(seen, v.Name) {
			continue
		}
		seen = append(seen, v.Name)
		if v.Created {
			return v, store.Version{Name: v.Name, Deleted: true}, true
		}
		older := versions[i+1:]
		j := slices.IndexFunc(older, func(old store.Version) bool { return old.Name == v.Name })
		if j >= 0 && !older[j].Deleted {
			return v, older[j], true
		}
	}
	return change, previous, false
}

func (h History) isTooLarge(name string) bool {
	_, more, _ := h.Home.Group(h.Group).Read(name, MaxVersionBytes) // a missing file is not too large
	return more
}

func (h History) restore(v store.Version, content []byte) error {
	dir := h.Home.Group(h.Group)
	// Removing first gets rid of a link or a FIFO that took the file's place.
	if err := dir.Remove(v.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if v.Deleted {
		return nil
	}
	return dir.Write(v.Name, content)
}
