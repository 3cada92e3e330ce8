package screen

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"chela/internal/state/home"
)

const maxPaths = 500

// paths are the completions of the word that ends a line.
type paths struct {
	line string
	menu menu
}

// offerCommands opens the menu while the message is the start of a command, a prompt template or a skill.
func (m *model) offerCommands() {
	typed := m.editor.area.Value()
	m.menu = menu{replaces: typed}
	start, ok := strings.CutPrefix(typed, "/")
	if !ok || typed != m.editor.beforeCursor() {
		return
	}
	for _, c := range m.survey.commands {
		if !strings.HasPrefix(c.Name, start) && !strings.HasPrefix(c.Name, "skill:"+start) {
			continue
		}
		if c.Name == start {
			m.menu.selected = len(m.menu.items)
		}
		label := strings.TrimSpace("/" + c.Name + " " + c.Usage)
		m.menu.items = append(m.menu.items, item{label: label, note: c.Help, value: "/" + c.Name + " "})
	}
}

// pressInMenu reports whether the menu has used a key up.
func (m *model) pressInMenu(key tea.KeyPressMsg) bool {
	if len(m.menu.items) == 0 {
		return false
	}
	value := m.menu.items[m.menu.selected].value
	isTyped := strings.TrimSpace(value) == m.menu.replaces
	switch name := key.String(); {
	case name == "tab", name == "enter" && !isTyped:
		m.editor.replace(m.menu.replaces, value)
	case name != "esc":
		return m.menu.move(name)
	}
	m.menu = menu{}
	return true
}

// complete looks for the paths that start with the word before the cursor: among the files that
// the model works on, or for /attach on this machine.
func (m *model) complete() {
	line := m.editor.beforeCursor()
	word := strings.TrimLeft(line[strings.LastIndexByte(line, ' ')+1:], "@\"'`(")
	root := m.folder
	dir, _ := path.Split(word)
	if file, ok := strings.CutPrefix(line, "/attach "); ok {
		word = file
		dir, _ = path.Split(file)
		root = home.Hostile(filepath.Clean(dir))
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			root = home.Hostile(filepath.Join(m.getenv("HOME"), rest))
		}
		dir = ""
	}
	m.start(func(context.Context) { m.inbox.put(paths{line, findPaths(root, path.Clean(dir), word)}) })
}

// findPaths completes the last name in word from the folder dir of root.
func findPaths(root home.Hostile, dir, word string) menu {
	typedDir, start := path.Split(word)
	isMatch := func(name string) bool {
		base := path.Base(name)
		return name != "." && path.Dir(name) == dir && strings.HasPrefix(base, start) && (start != "" || base[0] != '.')
	}
	isAside := func(name string) bool { return !isMatch(name) && !strings.HasPrefix(dir+"/", name+"/") }
	found := menu{replaces: word}
	_ = root.WalkExcept(isAside, func(e home.Entry) error { // its only error is that there are enough
		if !isMatch(e.Name) {
			return nil
		}
		name := path.Base(e.Name)
		if e.IsDir() {
			name += "/"
		}
		found.items = append(found.items, item{label: name, value: typedDir + name})
		if len(found.items) == maxPaths {
			return fs.SkipAll
		}
		return fs.SkipDir
	})
	return found
}

// offerPaths types as much as all the paths share, and offers them if there are several.
func (m *model) offerPaths(found paths) {
	items := found.menu.items
	if len(items) == 0 || found.line != m.editor.beforeCursor() {
		return
	}
	shared := []rune(items[0].value)
	for slices.ContainsFunc(items, func(it item) bool { return !strings.HasPrefix(it.value, string(shared)) }) {
		shared = shared[:len(shared)-1]
	}
	m.editor.replace(found.menu.replaces, string(shared))
	if len(items) > 1 {
		m.menu = menu{items: items, replaces: string(shared)}
	}
}
