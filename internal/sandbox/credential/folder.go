package credential

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A folder is what one reading of a folder found. Its lists hold names.
type folder struct {
	stamp   Stamp
	settled bool // the stamp was settled when the folder was read

	entries int
	found   []string
	below   []string // the folders to search
	closed  bool     // it cannot be searched, but a sandbox might get in
}

// readFolder looks at no more than about limits.Entries entries of the folder at path.
func readFolder(path string, limits Limits, match Matcher) *folder {
	stamp := StampOf(path) // before the reading, so that a change meanwhile is noticed next time
	f := &folder{stamp: stamp, settled: stamp.Settled()}
	if err := f.list(path, limits, match); err != nil {
		// It is not settled, and so is read again next time: the cause may pass.
		return &folder{entries: f.entries, closed: mightEnter(path)}
	}
	slices.Sort(f.found)
	slices.Sort(f.below)
	return f
}

func (f *folder) mayHaveChanged(path string) bool { return !f.settled || f.stamp != StampOf(path) }

func (f *folder) list(path string, limits Limits, match Matcher) error {
	if len(path) > limits.Path {
		return unix.ENAMETOOLONG
	}
	// Through "." this fails too if the folder can be listed but not entered.
	dir, err := os.OpenFile(path+"/.", os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if os.Geteuid() == 0 && !enterableWithoutPrivilege(path) { // so nothing in it could be covered
		return unix.EACCES
	}
	for f.entries <= limits.Entries {
		entries, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			f.add(path+"/"+entry.Name(), entry.Type(), match)
		}
	}
	return nil // the search as a whole is now over its limit
}

func (f *folder) add(path string, kind fs.FileMode, match Matcher) {
	f.entries++
	found, enter := match(path, kind)
	if found {
		f.found = append(f.found, filepath.Base(path))
	}
	if enter && kind == fs.ModeDir {
		f.below = append(f.below, filepath.Base(path))
	}
}

// enterableWithoutPrivilege reports whether root, as it is inside a sandbox, can enter a folder.
func enterableWithoutPrivilege(path string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return false
	}
	switch {
	case stat.Uid == 0:
		return stat.Mode&0o100 != 0
	case int(stat.Gid) == os.Getegid():
		return stat.Mode&0o010 != 0
	}
	return stat.Mode&0o001 != 0
}

// mightEnter reports whether a sandbox could get into a folder. It can change
// the mode of one that the user owns.
func mightEnter(path string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return int(stat.Uid) == os.Geteuid() || unix.Access(path, unix.X_OK) == nil
}
