package screen

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/runner/reply"
)

const tickEvery = 120 * time.Millisecond

// A job is what the chat is working on: a run, a command, or the list for a picker. There is one at a time.
type job struct {
	activity string // empty if the job is not shown
	started  time.Time
	cancel   context.CancelFunc
	stopped  bool

	steps  int
	draft  reply.Draft
	answer answer
	calls  []call
}

// ended is the outcome of a job.
type ended struct {
	err    error
	survey survey
}

// A tick redraws the status line of a job.
type tick struct{ job *job }

func (j *job) nextTick() tea.Cmd {
	return tea.Tick(tickEvery, func(time.Time) tea.Msg { return tick{j} })
}

// goOn starts whatever comes next, if the chat is idle.
func (m *model) goOn() {
	if m.leaving || m.height == 0 {
		return
	}
	if m.job == nil {
		if text, ok := m.inbox.queue.takeFirst(); ok {
			m.take(text)
		}
	}
	m.openQuestion()
	if m.job == nil && m.question == nil && m.picker == nil && m.hasNews {
		m.hasNews = false
		m.answer("")
	}
}

func (m *model) take(text string) {
	switch text {
	case "/model":
		m.pick(m.surveyor.models)
	case "/resume":
		m.pick(m.surveyor.sessions)
	default:
		m.printer.paragraph(m.paint.message(text))
		m.answer(text)
	}
}

func (m *model) answer(text string) {
	j := &job{activity: "Working", draft: reply.Draft{Private: true}}
	m.begin(j, func(ctx context.Context) error { return m.chat.Answer(ctx, text) })
}

func (m *model) pick(load func(context.Context) (*picker, error)) {
	m.begin(&job{activity: "Looking"}, func(ctx context.Context) error {
		loaded, err := load(ctx)
		if err == nil && ctx.Err() == nil {
			m.inbox.put(loaded)
		}
		return err
	})
}

func (m *model) begin(j *job, work func(context.Context) error) {
	m.job = j
	j.started = time.Now()
	shown := m.survey.session
	j.cancel = m.start(func(ctx context.Context) {
		err := work(ctx)
		m.inbox.put(ended{err, m.surveyor.look(ctx, shown)})
	})
	m.commands = append(m.commands, j.nextTick())
}

// stop ends the job, and gives back to the editor what was waiting for it.
func (m *model) stop() {
	if m.job == nil {
		return
	}
	m.job.cancel()
	m.job.stopped = true
	var texts []string
	for text, ok := m.inbox.queue.takeFirst(); ok; text, ok = m.inbox.queue.takeFirst() {
		texts = append(texts, text)
	}
	if texts != nil {
		m.editor.set(strings.TrimSuffix(strings.Join(append(texts, m.editor.text()), "\n"), "\n"))
	}
}

func (m *model) isBusy() bool { return m.job != nil && m.job.activity != "" }

func (m *model) endJob(outcome ended) {
	j := m.job
	m.job = nil
	m.printer.add(j.answer.rest(m.paint))
	for _, c := range j.calls {
		m.printer.paragraph(m.paint.running(c))
	}
	switch {
	case outcome.err != nil && j.stopped:
		m.remark("Stopped.")
	case outcome.err != nil:
		m.fail(outcome.err)
	}
	m.survey = outcome.survey
	m.printer.add(m.paint.recap(m.survey.recap))
}

func (m *model) follow(e agent.Event) {
	if e.Type == agent.Notice {
		m.remark(e.Text)
	}
	j := m.job
	if j == nil {
		return
	}
	added := j.draft.Follow(e)
	j.answer.write(added)
	if strings.Contains(added, "\n") {
		m.printer.add(j.answer.takeFinal(m.paint))
	}
	isThatCall := func(c call) bool { return c.ID == e.Call.ID }
	switch e.Type {
	case agent.Asking:
		j.steps++
		j.activity = "Thinking"
	case agent.Writing:
		if e.Delta.Kind == llm.RetryDelta {
			j.answer = answer{}
			m.remark(reply.Retry(e.Delta))
		} else if added != "" {
			j.activity = "Writing"
		}
	case agent.Replied:
		m.printer.add(j.answer.rest(m.paint))
		j.answer = answer{}
		m.survey.add(e.Message.Usage)
	case agent.CallStarted:
		j.calls = append(j.calls, call{Block: e.Call})
	case agent.CallOutput:
		if i := slices.IndexFunc(j.calls, isThatCall); i >= 0 {
			j.calls[i].output = e.Text
		}
	case agent.CallEnded:
		j.calls = slices.DeleteFunc(j.calls, isThatCall)
		m.printer.paragraph(m.paint.finished(e.Call, e.Message))
	}
}

// progress returns the rows that show the job.
func (m *model) progress() (rows []string) {
	if !m.isBusy() {
		return nil
	}
	lines := m.job.answer.rest(m.paint)
	for _, c := range m.job.calls {
		lines = append(lines, paragraph(m.paint.running(c))...)
	}
	for _, line := range last(lines, m.height) {
		rows = append(rows, fold(line, m.paint.width)...)
	}
	rows = append(last(rows, m.height*2/3), "", m.paint.status(m.job))
	for _, e := range m.inbox.queue.list() {
		rows = append(rows, m.paint.line(m.paint.styles.Aside, "Next: "+e.text))
	}
	return rows
}

func (p painter) status(j *job) string {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	elapsed := time.Since(j.started)
	activity := j.activity
	if j.stopped {
		activity = "Stopping"
	} else if len(j.calls) > 0 {
		activity = "Running " + j.calls[0].Name
	}
	details := fmt.Sprintf(" · %v · Esc stops", elapsed.Truncate(time.Second))
	if j.steps > 0 {
		details = fmt.Sprintf(" · step %d%s", j.steps, details)
	}
	frame := string(spinner[int(elapsed/tickEvery)%len(spinner)])
	return p.cut(p.line(p.styles.Accent, frame+" "+activity) + styled(p.styles.Aside, details))
}
