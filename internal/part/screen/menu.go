package screen

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// A menu is a list with one item selected. The zero menu is closed.
type menu struct {
	items    []item
	selected int
	replaces string // the text before the cursor that a completion takes the place of
}

type item struct{ label, note, value string }

// move reports whether a key is one that moves the selection.
func (m *menu) move(key string) bool {
	steps, ok := map[string]int{"up": -1, "ctrl+p": -1, "shift+tab": -1, "down": 1, "ctrl+n": 1, "ctrl+r": 1}[key]
	if ok && len(m.items) > 0 {
		m.selected = (m.selected + steps + len(m.items)) % len(m.items)
	}
	return ok
}

// rows paints up to most items around the selected one.
func (m *menu) rows(p painter, most int) (rows []string) {
	first := max(0, min(m.selected-most/2, len(m.items)-most))
	shown := m.items[first:min(first+most, len(m.items))]
	labels := p.narrower(2)
	if slices.ContainsFunc(shown, func(it item) bool { return it.note != "" }) {
		labels.width = max(p.width*3/5, 1)
	}
	column := 0
	for _, it := range shown {
		column = max(column, ansi.StringWidth(labels.line("", it.label)))
	}
	for i, it := range shown {
		mark, style := "  ", ""
		if first+i == m.selected {
			mark, style = "→ ", both(bold, p.styles.Accent)
		}
		label := labels.line(style, it.label)
		gap := strings.Repeat(" ", column-ansi.StringWidth(label)+2)
		row := styled(style, mark) + label + gap + p.line(p.styles.Aside, it.note)
		rows = append(rows, p.cut(strings.TrimRight(row, " ")))
	}
	if len(shown) < len(m.items) {
		rows = append(rows, p.cut(styled(p.styles.Aside, fmt.Sprintf("  %d of %d", m.selected+1, len(m.items)))))
	}
	return rows
}

// A picker is a menu that typing narrows.
type picker struct {
	title  string
	all    []item
	filter editor
	menu   menu
	edits  bool // the choice goes into the editor, and is not sent
}

func newPicker(title string, items []item) *picker {
	title += ". Enter takes it, and Esc goes back."
	return &picker{title: title, all: items, filter: newEditor(), menu: menu{items: items}}
}

// narrow keeps the items that have every word of the filter.
func (p *picker) narrow() {
	words := strings.Fields(strings.ToLower(p.filter.text()))
	p.menu = menu{}
	for _, it := range p.all {
		text := strings.ToLower(it.label + " " + it.note)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			p.menu.items = append(p.menu.items, it)
		}
	}
}

func (p *picker) rows(paint painter, most int) []string {
	if len(p.menu.items) == 0 {
		return []string{paint.cut(styled(paint.styles.Aside, "  Nothing matches."))}
	}
	return p.menu.rows(paint, most)
}

func (m *model) pressInPicker(key tea.KeyPressMsg) {
	p := m.picker
	switch name := key.String(); {
	case name == "esc", name == "ctrl+c", name == "ctrl+d":
		m.picker = nil
	case name == "enter" && len(p.menu.items) > 0:
		m.picker = nil
		if value := p.menu.items[p.menu.selected].value; p.edits {
			m.editor.set(value)
		} else {
			m.inbox.queue.add(entry{text: value, isCommand: true})
		}
	case !p.menu.move(name):
		p.filter.press(key)
		p.narrow()
	}
	m.typeInstead()
}
