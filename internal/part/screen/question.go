package screen

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/runner/approval"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

// typingPause is the silence that sets a single key apart from the typing of a message.
const typingPause = 400 * time.Millisecond

// A question is a request for approval that is on the screen. A key answers it only if the editor
// is empty, and there is a pause both before and after the key. A paste never does.
type question struct {
	kit.Question
	printed int    // what printer.added was after its text; 0 until that is printed
	pauses  int    // how many have been started; only the latest counts
	ready   bool   // the pause before the key is over
	key     string // which answers if its pause ends too
}

// A pause is the end of a silence, unless a later one has been started.
type pause struct {
	question *question
	number   int
}

func (q *question) startPause() tea.Cmd {
	q.pauses++
	end := pause{q, q.pauses}
	return tea.Tick(typingPause, func(time.Time) tea.Msg { return end })
}

// openQuestion shows the next question. One that no connection waits for comes after the run,
// so that it stands right above the editor.
func (m *model) openQuestion() {
	i := slices.IndexFunc(m.waiting, func(q kit.Question) bool {
		return m.job == nil || q.Kind == store.ForSite || q.Kind == store.ForRunSite
	})
	if i < 0 || m.question != nil || m.picker != nil {
		return
	}
	m.question = &question{Question: m.waiting[i]}
	if m.job == nil || len(m.paint.request(m.question.Text)) > m.listRows() {
		m.printQuestion()
	}
	m.waiting = slices.Delete(m.waiting, i, i+1)
	m.commands = append(m.commands, m.question.startPause())
}

// printQuestion prints the text once. During a run a short one stays in the view, and is printed when it is closed.
func (m *model) printQuestion() {
	if q := m.question; q.printed == 0 {
		m.printer.paragraph(m.paint.request(q.Text))
		q.printed = m.printer.added
	}
}

// pressForQuestion reports whether the question has used a key up.
func (m *model) pressForQuestion(key tea.KeyPressMsg) bool {
	q := m.question
	if q == nil {
		return false
	}
	switch name := key.String(); {
	case name == "enter" && q.key != "":
		m.answerQuestion()
	case !q.ready || q.key != "":
		m.typeInstead()
		return false
	case q.accepts(key.Text):
		q.key = key.Text
		m.commands = append(m.commands, q.startPause())
	case name == "enter" || name == "esc" && !m.isBusy():
		m.leaveQuestion()
	default:
		m.typeInstead()
		return false
	}
	return true
}

// accepts takes none of the words that answer in a chat, since an input method sends a sentence word by word.
func (q *question) accepts(key string) bool {
	_, ok := approval.Choose(q.Kind, key, q.Language)
	return ok && len(key) == 1
}

// typeInstead comes before input that is no answer. Whoever could have answered, and does
// something else, leaves the question. Otherwise the pause starts again.
func (m *model) typeInstead() {
	switch q := m.question; {
	case q == nil:
	case q.ready:
		m.editor.insert(q.key)
		m.leaveQuestion()
	default:
		m.commands = append(m.commands, q.startPause())
	}
}

func (m *model) endPause(p pause) {
	switch q := m.question; {
	case p.question != q || p.number != q.pauses || m.leaving:
	case q.key != "":
		m.answerQuestion()
	default:
		q.ready = m.editor.isEmpty() && m.picker == nil && !m.isOutside
	}
}

func (m *model) answerQuestion() {
	m.printQuestion()
	m.approve(m.question.Code + " " + m.question.key)
	m.question = nil
}

func (m *model) leaveQuestion() {
	m.printQuestion()
	m.remark("Not answered. To agree later, send /approve " + m.question.Code)
	m.question = nil
}

// approve does not wait for the job, since that may be waiting for the answer.
func (m *model) approve(answer string) {
	m.start(func(context.Context) {
		if err := m.chat.Approve(answer); err != nil {
			m.inbox.put(err)
		}
	})
}

// request paints a question's text in a frame. Code is broken into rows here, so that none can leave the frame.
func (p painter) request(text string) (rows []string) {
	inner := p.narrower(2)
	for _, line := range inner.markdown(text) {
		rows = append(rows, fold(line, inner.width)...)
	}
	return hang(p.bar(), p.bar(), rows)
}

func (p painter) bar() string { return styled(p.styles.Accent, "┃") + " " }

func (m *model) questionRows() (rows []string) {
	q := m.question
	if q == nil {
		return nil
	}
	p := m.paint
	if m.printer.added != q.printed || m.isBusy() { // what stands right above is not the question
		rows = p.request(q.Text)
		rows = paragraph(rows[:min(len(rows), m.listRows())])
	}
	var choices []string
	for i, option := range approval.Options(q.Kind, q.Language) {
		choices = append(choices, fmt.Sprintf("[%d] %s", i+1, option.Label))
	}
	hint := "…"
	switch {
	case q.ready:
		hint = "Press a number, y or n. Enter leaves it for later."
	case !m.editor.isEmpty():
		hint = "To answer, first send or clear your message."
	}
	inner := p.narrower(2)
	offer := inner.prose(bold, strings.Join(choices, "   "))
	lines := slices.Concat([]string{""}, offer, inner.prose(p.styles.Aside, hint))
	return append(rows, hang(p.bar(), p.bar(), lines)...)
}
