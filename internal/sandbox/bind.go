package sandbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"chela/internal/sandbox/wire"
	"chela/internal/state/home"
)

// hidden returns the entries of m that exist and are to be covered, without
// those that lie in another.
func (m Mount) hidden() []string {
	return m.outermost(slices.Concat(m.Hide, m.covered))
}

// unchangeable returns the entries of m that are shown read-only, without those that lie in another.
func (m Mount) unchangeable() []string {
	hidden := m.hidden()
	names := slices.DeleteFunc(namesUnder(m.Source, m.ReadOnly), func(name string) bool {
		_, err := os.Readlink(filepath.Join(m.Source, name))
		return err == nil || withinAny(name, hidden) // a link cannot be mounted
	})
	return m.outermost(slices.Concat(names, m.frozen, m.replaced()))
}

// replaced returns the files of m.Replace that are not hidden.
func (m Mount) replaced() []string {
	hidden := m.hidden()
	isHidden := func(name string) bool { return withinAny(name, hidden) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Replace)), isHidden)
}

func (m Mount) outermost(names []string) []string {
	slices.Sort(names)
	var outermost []string
	for _, name := range names {
		if !withinAny(name, outermost) && mayExist(filepath.Join(m.Source, name)) {
			outermost = append(outermost, name)
		}
	}
	return outermost
}

// shown returns how to mount one entry read-only, with the hidden entries in it.
func (m Mount) shown(name string, hidden []string) wire.Bind {
	b := wire.Bind{Source: filepath.Join(m.Source, name), Target: filepath.Join(m.Target, name), Notice: true}
	for _, entry := range hidden {
		if rest, inside := strings.CutPrefix(entry, name+"/"); inside {
			b.Hide = append(b.Hide, rest)
		}
	}
	return b
}

// binds works out how to mount m, parents first. It leaves out the replaced files.
//
// In a writable mount the folders above a hidden entry are pinned, or renaming
// one could uncover the entry at the next start. A pin is a mount, and nothing can
// be renamed from one mount to another, as "git mv" does. So the pins for what the
// search found are made in a second view of the folder, at spare. The kernel
// refuses to rename a folder that is a mount point in any view.
func (m Mount) binds(spare string) []wire.Bind {
	hidden := m.hidden()
	main := wire.Bind{Source: m.Source, Target: m.Target, Writable: m.Writable, Notice: true, Hide: hidden}
	if !m.Writable {
		return []wire.Bind{main}
	}
	frozen := m.unchangeable()
	isListed := func(name string) bool { return slices.Contains(m.Hide, name) }
	main.Pin = foldersAbove(slices.DeleteFunc(slices.Clone(hidden), func(name string) bool { return !isListed(name) }))
	main.Hide = slices.DeleteFunc(slices.Clone(hidden), func(name string) bool { return withinAny(name, frozen) })
	binds := []wire.Bind{main}
	for _, name := range frozen {
		if _, replaced := m.Replace[name]; !replaced {
			binds = append(binds, m.shown(name, hidden))
		}
	}
	if pins := foldersAbove(slices.Concat(main.Hide, frozen)); !slices.Equal(pins, main.Pin) {
		// Here the frozen entries are hidden too, because a container's pins are writable.
		hide := slices.Concat(main.Hide, frozen)
		binds = append(binds, wire.Bind{Source: m.Source, Target: spare, Notice: true, Pin: pins, Hide: hide})
	}
	return binds
}

// replacements returns the binds of the replaced files, whose contents it keeps under dir.
func (m Mount) replacements(dir string) ([]wire.Bind, error) {
	var binds []wire.Bind
	for _, name := range m.replaced() {
		file, err := keep(filepath.Join(dir, "replaced"), m.Replace[name])
		if err != nil {
			return nil, err
		}
		binds = append(binds, wire.Bind{Source: file, Target: filepath.Join(m.Target, name)})
	}
	return binds, nil
}

// keep returns a file in dir that has the given content. Running sandboxes may show one that is there already.
func keep(dir, content string) (string, error) {
	path := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return path, renameio.WriteFile(path, []byte(content), 0o600)
}

// foldersAbove returns the folders that lead to names, parents first.
func foldersAbove(names []string) []string {
	var folders []string
	for _, name := range names {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return home.IsUnder(path, dir) })
}
