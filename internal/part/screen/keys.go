package screen

import (
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"chela/internal/assistant/command"
	"chela/internal/ui/kit"
)

// press gives a key to the first that wants it: the picker, the question, the menu, or the editor.
func (m *model) press(key tea.KeyPressMsg) {
	if key.Mod == tea.ModAlt && key.Code > unicode.MaxASCII && unicode.IsPrint(key.Code) {
		key = tea.KeyPressMsg{Code: key.Code, Text: string(key.Code)} // Esc, and at once an input method's text
	}
	switch {
	case m.leaving:
		if key.String() == "ctrl+c" {
			m.leave()
		}
	case m.picker != nil:
		m.pressInPicker(key)
	case m.pressForQuestion(key), m.pressInMenu(key):
	default:
		m.pressInEditor(key)
	}
}

func (m *model) paste(text string) {
	if m.picker != nil {
		m.picker.filter.insert(text)
		m.picker.narrow()
		return
	}
	m.typeInstead()
	m.editor.insert(text)
	m.offerCommands()
}

func (m *model) pressInEditor(key tea.KeyPressMsg) {
	m.menu = menu{}
	switch name := key.String(); {
	case name == "enter":
		m.send()
	case (name == "esc" || name == "ctrl+c") && m.isBusy():
		m.stop()
	case (name == "ctrl+c" || name == "ctrl+d") && m.editor.isEmpty():
		m.leave()
	case name == "ctrl+c":
		m.editor.set("")
		m.history.rewind()
	case (name == "up" || name == "ctrl+p") && m.editor.isOnFirstRow():
		m.recall(1)
	case (name == "down" || name == "ctrl+n") && m.editor.isOnLastRow():
		m.recall(-1)
	case name == "tab":
		m.complete()
	case name == "ctrl+r":
		m.handle(m.history.picker())
	case name == "ctrl+g":
		m.editOutside()
	case name == "ctrl+z":
		m.commands = append(m.commands, tea.Suspend)
	case name == "esc":
	default:
		m.editor.press(key)
		m.offerCommands()
	}
}

func (m *model) recall(steps int) {
	if text, ok := m.history.goBack(steps, m.editor.text()); ok {
		m.editor.set(text)
	}
}

func (m *model) send() {
	text := m.editor.text()
	m.editor.set("")
	if strings.TrimSpace(text) == "" {
		return
	}
	if err := m.history.add(text); err != nil {
		m.remark("The history is not kept: " + err.Error())
	}
	name := strings.Fields(text)[0]
	switch {
	case text == "/quit" || text == "/exit":
		m.leave()
	case text == "/stop" && m.isBusy():
		m.stop()
	case name == "/approve" && m.isBusy(): // the run may be waiting for it
		m.approve(strings.TrimPrefix(strings.TrimSpace(text), name))
	default:
		m.inbox.queue.add(entry{text: text, isCommand: m.isCommand(text)})
	}
}

func (m *model) isCommand(text string) bool {
	_, _, isChatCommand := command.Parse(text)
	name := strings.Fields(text)[0]
	return isChatCommand ||
		slices.ContainsFunc(m.survey.commands, func(c kit.ChatCommand) bool { return "/"+c.Name == name })
}
