package screen

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"chela/internal/state/home"
)

// edited is the outcome of editing the message in another program.
type edited struct {
	text string
	err  error
}

// editOutside gives the message and the terminal to the owner's own editor.
func (m *model) editOutside() {
	dir, err := os.MkdirTemp("", "chela-message-")
	if err != nil {
		m.fail(err)
		return
	}
	path := filepath.Join(dir, "message.md")
	finish := func(err error) tea.Msg {
		defer os.RemoveAll(dir)
		if err != nil {
			return edited{err: err}
		}
		text, err := home.ReadText(path)
		return edited{string(text), err}
	}
	if err := os.WriteFile(path, []byte(m.editor.text()), 0o600); err != nil {
		m.handle(finish(err))
		return
	}
	// As in git, the variable may have arguments.
	program := cmp.Or(m.getenv("VISUAL"), m.getenv("EDITOR"), "vi")
	cmd := exec.Command("sh", "-c", program+` "$1"`, "sh", path)
	cmd.Dir = dir // an editor may run what it finds in a project, which the model can write
	m.isOutside = true
	m.commands = append(m.commands, tea.ExecProcess(cmd, finish))
}

func (m *model) endEditing(outcome edited) {
	m.isOutside = false
	m.typeInstead()
	if outcome.err != nil {
		m.fail(fmt.Errorf("$EDITOR failed, so the message is unchanged: %w", outcome.err))
		return
	}
	m.editor.set(strings.TrimRight(strings.ReplaceAll(outcome.text, "\r\n", "\n"), "\n"))
}
