package screen

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

// Past these limits a text is shown as a label.
const (
	maxPasteBytes = 1000
	maxPasteLines = 8
	maxDraftBytes = 8000
)

// An editor holds the message that is being written.
type editor struct {
	area textarea.Model
	// pastes has labels, each followed by the text that it stands for.
	// The area would change tabs, and is slow when full.
	pastes []string
}

func newEditor() editor {
	area := textarea.New()
	area.Prompt = ""
	area.ShowLineNumbers = false
	area.DynamicHeight = true
	area.MaxWidth = 0
	area.MaxContentHeight = maxDraftBytes // without it, the height of the area limits the lines
	area.SetVirtualCursor(false)          // an input method follows the real one
	area.SetStyles(textarea.Styles{Focused: textarea.StyleState{Selection: lipgloss.NewStyle().Reverse(true)}})
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("alt+enter", "shift+enter", "ctrl+j"))
	area.KeyMap.Paste.Unbind()
	area.KeyMap.CopySelection.Unbind()
	area.Focus()
	return editor{area: area}
}

func (e *editor) resize(width, height int) {
	e.area.MaxHeight = height
	e.area.SetWidth(width - 2)
	e.update(nil)
}

// update also scrolls to the cursor. The area has no commands to run, since its cursor and clipboard are off.
func (e *editor) update(msg tea.Msg) { e.area, _ = e.area.Update(msg) }

func (e *editor) isEmpty() bool { return e.area.Length() == 0 }

func (e *editor) isOnFirstRow() bool { return e.area.Line() == 0 && e.area.LineInfo().RowOffset == 0 }

func (e *editor) isOnLastRow() bool {
	line := e.area.LineInfo()
	return e.area.Line() == e.area.LineCount()-1 && line.RowOffset >= line.Height-1
}

// text returns the message, with what was pasted behind a label exactly as it came.
func (e *editor) text() string {
	return strings.NewReplacer(e.pastes...).Replace(strings.TrimRight(e.area.Value(), " \n"))
}

func (e *editor) set(text string) {
	e.area.Reset()
	e.pastes = nil
	e.put(text, len(text) <= maxDraftBytes)
}

// insert pastes a text at the cursor.
func (e *editor) insert(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) // terminals send line breaks as Enter
	e.put(text, len(text) <= maxPasteBytes && strings.Count(text, "\n") < maxPasteLines)
}

func (e *editor) put(text string, isShort bool) {
	wouldChange := func(r rune) bool { return unicode.IsControl(r) && r != '\n' || r == unicode.ReplacementChar }
	if !isShort || strings.ContainsFunc(text, wouldChange) {
		lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
		label := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, count(lines, "line"))
		e.pastes = append(e.pastes, label, text)
		text = label
	}
	e.update(tea.PasteMsg{Content: text})
}

func (e *editor) press(pressed tea.KeyPressMsg) {
	if key.Matches(pressed, e.area.KeyMap.DeleteCharacterBackward) {
		for paste := range slices.Chunk(e.pastes, 2) {
			if label := paste[0]; strings.HasSuffix(e.beforeCursor(), label) {
				e.replace(label, "")
				return
			}
		}
	}
	e.update(pressed)
}

// beforeCursor returns the start of the cursor's line.
func (e *editor) beforeCursor() string {
	line := strings.Split(e.area.Value(), "\n")[e.area.Line()]
	return string([]rune(line)[:e.area.Column()])
}

// replace puts a text in place of old, which stands right before the cursor.
func (e *editor) replace(old, text string) {
	for start := e.area.Column() - len([]rune(old)); e.area.Column() > max(start, 0); {
		e.update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	}
	e.insert(text)
}

func (e *editor) view(p painter) ([]string, *tea.Cursor) {
	rows := strings.Split(e.area.View(), "\n")
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	cursor := e.area.Cursor()
	cursor.X += 2
	cursor.Shape = -1 // which Bubble Tea encodes as 0, and so leaves the owner's cursor as it is
	return hang(p.prompt(), "  ", rows), cursor
}
