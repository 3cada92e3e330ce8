package screen

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"chela/internal/agent"
	"chela/internal/state/home"
	"chela/internal/ui/kit"
)

// A model is the state of the screen.
type model struct {
	chat     kit.Chat
	inbox    *inbox
	surveyor surveyor
	out      io.Writer
	getenv   func(string) string
	folder   home.Hostile // in which paths are completed
	// start does work in a goroutine that ends with the screen, and returns what stops it sooner.
	start func(work func(context.Context)) context.CancelFunc

	paint   painter
	height  int
	printer printer
	editor  editor
	history history
	survey  survey

	job       *job           // nil while the chat is idle
	waiting   []kit.Question // not yet shown
	question  *question      // shown, and not yet answered
	menu      menu           // of completions
	picker    *picker        // takes the editor's place
	commands  []tea.Cmd      // for Update to return
	isOutside bool           // $EDITOR has the terminal
	hasNews   bool
	leaving   bool
	exit      error
}

// Init implements [tea.Model]. Work begins once the size of the window is known.
func (*model) Init() tea.Cmd { return nil }

// Update implements [tea.Model].
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.handle(msg)
	m.goOn()
	m.commands = append(m.commands, m.printer.askForTurn())
	if m.leaving && m.job == nil && m.printer.isDone() {
		m.commands = append(m.commands, tea.Quit)
	}
	cmd := tea.Batch(m.commands...)
	m.commands = nil
	return m, cmd
}

func (m *model) handle(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg)
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case syscall.Signal:
		if msg != syscall.SIGINT || !m.isOutside { // that Ctrl-C was for $EDITOR
			m.exit = kit.ExitStatus(128 + int(msg))
			m.leave()
		}
	case mail:
		for _, message := range msg {
			m.handle(message)
		}
	case agent.Event:
		m.follow(msg)
	case said:
		m.printer.paragraph(m.paint.markdown(string(msg)))
	case aside:
		m.remark(string(msg))
	case steered:
		for _, text := range msg {
			m.printer.paragraph(m.paint.message(text))
		}
	case kit.Question:
		m.waiting = append(m.waiting, msg)
	case news:
		m.hasNews = true
	case ended:
		m.endJob(msg)
	case error:
		m.fail(msg)
	case *picker:
		m.picker = msg
		m.picker.filter.resize(m.paint.width, 1)
	case tick:
		if msg.job == m.job {
			m.commands = append(m.commands, m.job.nextTick())
		}
	case pause:
		m.endPause(msg)
	case edited:
		m.endEditing(msg)
	case paths:
		m.offerPaths(msg)
	}
}

func (m *model) resize(size tea.WindowSizeMsg) {
	isFirst := m.height == 0
	m.paint.width = max(size.Width, 1)
	m.height = max(size.Height, 1)
	m.editor.resize(m.paint.width, m.listRows())
	if m.picker != nil {
		m.picker.filter.resize(m.paint.width, 1)
	}
	if isFirst {
		m.printer.paragraph(m.paint.greeting(m.surveyor.place()))
		m.begin(&job{}, func(context.Context) error { return nil }) // for its survey
	}
}

// listRows is the most that the editor or a list may take.
func (m *model) listRows() int { return max(1, min(8, m.height/3)) }

func (m *model) remark(text string) { m.printer.paragraph(m.paint.prose(m.paint.styles.Aside, text)) }

func (m *model) fail(err error) {
	m.printer.paragraph(m.paint.prose(m.paint.styles.Error, "chela: "+err.Error()))
}

// leave waits for the job to end, unless it is asked twice.
func (m *model) leave() {
	if m.leaving {
		m.commands = append(m.commands, tea.Quit)
	}
	m.leaving = true
	m.stop()
}

// View implements [tea.Model]. It leaves at least one row of the window to the [printer].
func (m *model) View() tea.View {
	if m.height == 0 || m.leaving {
		return tea.NewView("")
	}
	above := m.progress()
	above = append(above, m.questionRows()...)
	above = append(above, "")
	field := &m.editor
	below := m.menu.rows(m.paint, m.listRows())
	if m.picker != nil {
		above = append(above, m.paint.line(m.paint.styles.Aside, m.picker.title))
		field = &m.picker.filter
		below = m.picker.rows(m.paint, m.listRows())
	}
	if len(below) == 0 {
		below = []string{m.paint.footer(m.survey)}
	}
	typed, cursor := field.view(m.paint)
	below = below[:max(0, min(len(below), m.height-1-len(typed)))]
	above = last(above, m.height-1-len(typed)-len(below))
	cursor.Y += len(above)
	view := tea.NewView(strings.Join(slices.Concat(above, typed, below), "\n"))
	// After printing, Bubble Tea puts the cursor back only if the view has changed.
	view.Content = strings.Repeat(ansi.ResetStyle, m.printer.batches%2) + view.Content
	view.Cursor = cursor
	return view
}

// before sees each message before Bubble Tea does, while the view is still the one on the screen.
func (m *model) before(_ tea.Model, msg tea.Msg) tea.Msg {
	switch msg := msg.(type) {
	case printTurn:
		room := m.height - 1 - strings.Count(m.View().Content, "\n")
		return tea.Println(m.printer.take(m.paint.width, max(room, 1)))()
	case tea.WindowSizeMsg:
		// A terminal that gets narrower wraps the view anew, unless it is xterm. Bubble Tea does
		// not know that, so it would start to redraw too low, and leave old rows behind.
		if added := addedRows(m.View(), msg.Width); added > 0 && m.getenv("XTERM_VERSION") == "" {
			fmt.Fprint(m.out, ansi.CursorUp(added))
		}
	}
	return msg
}

// addedRows returns how many more rows a view has above its cursor when it is wrapped at a width.
func addedRows(view tea.View, width int) (added int) {
	if view.Cursor == nil || width < 1 {
		return 0
	}
	rows := strings.Split(view.Content, "\n")
	for _, row := range rows[:view.Cursor.Y] {
		added += len(fold(strings.TrimRight(row, " "), width)) - 1
	}
	return added + max(view.Cursor.X-1, 0)/width
}

// last returns up to n rows from the end.
func last(rows []string, n int) []string { return rows[len(rows)-max(0, min(n, len(rows))):] }
