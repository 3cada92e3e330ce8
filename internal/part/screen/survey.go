package screen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/runner/budget"
	"chela/internal/runner/reply"
	"chela/internal/state/models"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

// A survey is how the chat stands between two jobs.
type survey struct {
	session  string
	model    llm.Model
	thinking models.Level
	tokens   int     // in the context
	spent    float64 // dollars, today
	commands []kit.ChatCommand
	recap    recap
}

// A recap is the end of a conversation that the screen has not shown.
type recap struct{ when, message, answer string }

// add takes in a reply's usage, until the next survey.
func (s *survey) add(u *llm.Usage) {
	if u != nil {
		s.tokens = max(s.tokens, u.TotalTokens)
		s.spent += u.Cost.Total
	}
}

// A surveyor reads what the screen shows of the chat. That may take time, so it is done in a job.
type surveyor struct {
	call *kit.Call
	chat kit.Chat
}

// look makes a survey, also after a job that was stopped. shown is the session that the screen has shown so far.
func (s surveyor) look(ctx context.Context, shown string) survey {
	const patience = 2 * time.Second // for a local server, which is asked about its model
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	q := s.chat.Request()
	found := survey{session: q.Session.ID(), tokens: q.Session.Tokens(), commands: s.chat.Commands()}
	// The footer does without what cannot be had, and the next run says why.
	found.model, found.thinking, _ = s.call.Services.Runner.Choice(ctx, q)
	today := budget.Today(s.call.State.Config.Current())
	_ = s.call.State.Store.Read(func(tx *store.Tx) { found.spent = tx.Day(today).Total })
	if found.session != shown {
		found.recap = s.recap(q.Session)
	}
	return found
}

func (s surveyor) recap(of *session.Session) (r recap) {
	for _, m := range slices.Backward(of.Transcript()) {
		r.when = cmp.Or(r.when, s.call.When(time.UnixMilli(m.Timestamp)))
		text := m.Content.Text()
		if m.Role == llm.Assistant && r.answer == "" {
			r.answer = reply.Visible(text)
		} else if m.Role == llm.User && text != "" {
			r.message = text
			break
		}
	}
	return r
}

// place returns the assistant's name, and where it works.
func (s surveyor) place() (name, where string) {
	caller := s.chat.Request().Caller
	where = cmp.Or(caller.Project, caller.Group)
	if rest, ok := strings.CutPrefix(where, s.call.Getenv("HOME")+"/"); ok {
		where = "~/" + rest
	}
	return s.call.State.Config.Current().Assistant.Name, where
}

func (s surveyor) models(ctx context.Context) (*picker, error) {
	var items []item
	for _, name := range s.call.Services.Models.Choices(ctx) {
		items = append(items, item{label: name, value: "/model " + name})
	}
	return newPicker("Choose a model for this group", items), nil
}

func (s surveyor) sessions(context.Context) (*picker, error) {
	past, err := s.chat.Sessions()
	if len(past) == 0 {
		return nil, cmp.Or(err, errors.New("there is no earlier conversation here"))
	}
	var items []item
	for _, p := range past {
		items = append(items, item{label: p.Title, note: s.call.When(p.Modified), value: "/resume " + p.ID})
	}
	return newPicker("Choose a conversation", items), nil
}

func (p painter) greeting(name, where string) []string {
	title := p.cut(p.line(both(bold, p.styles.Accent), name) + " " + p.line(p.styles.Aside, "in "+where))
	const keys = "Type / for commands. Alt-Enter adds a line, and Ctrl-D leaves."
	return append([]string{title}, p.prose(p.styles.Aside, keys)...)
}

func (p painter) recap(r recap) []string {
	const most = 15
	if r.when == "" {
		return nil
	}
	answer := p.markdown(r.answer)
	if len(answer) > most {
		answer = append([]string{styled(p.styles.Aside, "…")}, last(answer, most)...)
	}
	note := p.prose(p.styles.Aside, "Resuming the conversation of "+r.when+". /new starts another.")
	return slices.Concat(paragraph(note), paragraph(p.message(r.message)), paragraph(answer))
}

// footer drops the provider's name first, if the window is narrow.
func (p painter) footer(s survey) string {
	if s.session == "" {
		return ""
	}
	var details string
	if s.thinking != "" {
		details = " · thinking " + string(s.thinking)
	}
	if window := s.model.ContextWindow; window > 0 {
		details += fmt.Sprintf(" · context %d%%", (100*s.tokens+window-1)/window)
	}
	details += fmt.Sprintf(" · $%.2f today", s.spent)
	name := s.model.String()
	if s.model.ID == "" || len(name+details) > p.width {
		name = cmp.Or(s.model.ID, "no model")
	}
	return p.cut("  " + p.line(p.styles.Aside, name+details))
}
