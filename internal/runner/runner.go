// Package runner is the layer in which a caller and an input become a run,
// whichever entry point they came by. It gives the run its model, prompt, tools
// and sandbox. Start at [Runner.Run].
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/runner/approval"
	"chela/internal/runner/budget"
	"chela/internal/runner/clients"
	"chela/internal/runner/library"
	"chela/internal/runner/policy"
	"chela/internal/runner/reply"
	"chela/internal/runner/sites"
	"chela/internal/runner/workspace"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/models"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// ErrParked is a cause for a run's context that leaves the run open in its
// session, so that the next process can resume it.
var ErrParked = errors.New("Chela is restarting") //nolint:staticcheck // a name

// ErrEmptyReply means that the model said nothing at all, as opposed to choosing silence.
var ErrEmptyReply = &llm.Error{Message: "the model gave an empty reply; try again"}

// A Runner runs the requests of one home.
type Runner struct {
	// What the optional parts add.
	Engines map[string]OpenEngine // by name
	Servers ToolServers           // nil in a build without them

	state      *state.State
	http       *http.Client
	policy     *policy.Policy
	models     *clients.Models
	library    *library.Library
	workspaces *workspace.Workspaces
	chores     *chores
	summaries  pendingSummaries
}

// A Request asks for one run.
type Request struct {
	Caller   policy.Caller
	Session  *session.Session
	Input    *Input       // nil resumes the run that the session was left in
	Model    string       // overrides every layer of the settings
	Thinking models.Level // likewise

	// Lasting says that the process goes on after the run, so that summaries can be written then.
	Lasting bool

	// What the entry point adds. Each may be left out.
	Tools []Tool
	Emit  func(agent.Event)
	// LiveOutput asks for the [agent.CallOutput] events too.
	LiveOutput bool
	// Steer returns what the user has said since the last input, or nil.
	Steer func() (*Input, error)
	// Show tells an owner of a request for approval, and Lane is woken if they agree.
	Show approval.ShowFunc
	Lane int64
	// Waiters lets the run wait briefly for an answer, where one can come while it goes on.
	Waiters *approval.Waiters
	// Alert tells the owner of something that the run did, once for each occasion.
	Alert func(occasion, text string)
	// Background takes on a command that outlives the run, and returns what to
	// tell the model now.
	Background func(command string, work JobWork) (string, error)

	network *sites.Run // set by [Runner.Run]
}

// JobWork executes a background command, and returns what to tell the model of its end.
// onOutput gets what the command prints, piece by piece.
type JobWork func(ctx context.Context, onOutput func(piece string)) string

// Asker returns the way in which the request's run asks an owner.
func (q Request) Asker(db *store.Store, language phrase.Language) approval.Asker {
	return approval.Asker{
		Store: db, Group: q.Caller.Group, Session: q.Session.ID(), Lane: q.Lane, Show: q.Show, Waiters: q.Waiters,
		Language: language,
	}
}

func (q Request) kind() sites.Kind {
	switch {
	case q.Caller.Task != "":
		return sites.ForTask
	case q.Input != nil && q.Input.Typed+q.Input.Relayed != "":
		return sites.ForPerson
	}
	return sites.ForNews
}

// An Input is what a user said.
type Input struct {
	Content  llm.Content
	Messages []string // the keys of the stored messages that it is made of
	Timed    bool     // it says what time it is now

	// The addresses in these parts of it may be read without an approval. So they must
	// hold nothing that the model can have written, such as an expanded skill.
	Typed   string // a person's own words
	Relayed string // what a person forwarded, or a webhook sent

	OpensWeb bool // it has the news that an owner has granted the open web
}

// Append adds another input to this one.
func (in *Input) Append(next Input) {
	in.Content = append(in.Content, next.Content...)
	in.Messages = append(in.Messages, next.Messages...)
	in.Timed = next.Timed
	in.Typed = strings.TrimSpace(in.Typed + "\n" + next.Typed)
	in.Relayed = strings.TrimSpace(in.Relayed + "\n" + next.Relayed)
	in.OpensWeb = in.OpensWeb || next.OpensWeb
}

// Note returns an input that is the host's own words.
func Note(text string) *Input { return &Input{Content: llm.Text(tags.Note(text))} }

// An Answer is the model's last reply in a run.
type Answer struct{ Message llm.Message }

// Text returns the reply as the model wrote it.
func (a Answer) Text() string { return a.Message.Content.Text() }

// Visible returns what people may see of the reply. It is empty if the model chose silence.
func (a Answer) Visible() string { return reply.Visible(a.Text()) }

// CutOff reports whether the reply ended at the model's length limit.
func (a Answer) CutOff() bool { return a.Message.StopReason == llm.StopLength }

// CutOffNotice returns what to tell a person of a reply that was cut off.
func CutOffNotice(l phrase.Language) string { return l.Say("run.cut_off") }

// Run works on a request until the model answers. The answer is durable in the
// session by then.
func (r *Runner) Run(ctx context.Context, q Request) (Answer, error) {
	if q.Caller.Task != "" {
		ctx = clients.InBackground(ctx)
	}
	q.network = sites.FromContext(ctx) // a delegate shares its parent's
	if q.network == nil {
		q.network = r.workspaces.Network.Sites.Begin(q.Asker(r.state.Store, r.state.Config.Language()), q.kind())
		defer q.network.End()
		ctx = sites.NewContext(ctx, q.network)
	}
	var done deeds
	answer, err := r.runOnce(ctx, q, &done)
	isEmpty := func() bool { return err == nil && q.Caller.Task == "" && strings.TrimSpace(answer.Text()) == "" }
	if isEmpty() && done.endedInWork {
		// The model may have put its answer beside a tool call, where nobody sees it.
		q.Input = Note("Nothing has reached the chat yet. Give your reply.")
		q.Input.Messages = q.Session.State().Inputs
		answer, err = r.runOnce(ctx, q, &done)
	}
	if isEmpty() && !done.spoke {
		return answer, ErrEmptyReply
	}
	return answer, err
}

// deeds is what a run's tool calls amount to for the person who waits.
type deeds struct {
	spoke       bool // a call has sent them something
	endedInWork bool // the last call did not
}

func (r *Runner) runOnce(ctx context.Context, q Request, done *deeds) (Answer, error) {
	if message, answered := q.Session.Answer(); q.Input == nil && answered {
		return Answer{message}, nil // a crash came between the answer and its delivery
	}
	run := r.newRun(q)
	defer run.link.close()
	message, err := run.converse(ctx, func(e agent.Event) {
		if e.Type == agent.CallEnded {
			done.endedInWork = !run.tools.speaks(e.Call.Name)
			done.spoke = done.spoke || !done.endedInWork && !e.Message.IsError
		}
		run.emit(e)
	})
	if err == nil {
		r.tellPrices(q)
	}
	if err == nil && q.Lasting {
		run.startChores()
	}
	return Answer{message}, err
}

// tellPrices tells an owner of the models whose price is unknown, if q is a
// conversation with one. Only owners speak in main, and a delegated run has no listener.
func (r *Runner) tellPrices(q Request) {
	if !q.Caller.IsMain() || q.Caller.Task != "" || q.Emit == nil {
		return
	}
	notices, _ := budget.PriceNotices(r.state.Store, r.state.Config.Current()) // the next run tries again
	for _, text := range notices {
		q.Emit(agent.Event{Type: agent.Notice, Text: text})
	}
}

// Compact summarises a session now. instructions are the user's, and may be empty.
func (r *Runner) Compact(ctx context.Context, q Request, instructions string) error {
	run := r.newRun(q)
	defer run.link.close()
	if err := run.open(ctx); err != nil {
		return err
	}
	run.compactor.instructions = instructions
	return run.compact(ctx, 0)
}

// Archive saves a session's conversation as Markdown in its group's folder.
func (r *Runner) Archive(group string, s *session.Session) {
	if _, err := s.Reload(); err != nil { // or text that was forgotten would come back
		r.state.Log.Warn("cannot archive a session", "error", err)
		return
	}
	archive(r.state, group, s, s.Transcript())
}

// Choice returns the model and the thinking level that a request would start with.
func (r *Runner) Choice(ctx context.Context, q Request) (llm.Model, models.Level, error) {
	scope := r.newScope(q)
	if err := scope.load(); err != nil {
		return llm.Model{}, "", err
	}
	chosen := scope.settings().Agents.Defaults
	model, _, err := r.models.Open(ctx, chosen.Model)
	return model, chosen.Thinking, err
}

// Restore fills in the model and the thinking level that q leaves open from
// its session's entries. It leaves out a model that this home does not have,
// and the error says so.
func (r *Runner) Restore(ctx context.Context, q *Request) error {
	stored := q.Session.State()
	if config.CheckLevel(stored.Thinking) == nil {
		q.Thinking = cmp.Or(q.Thinking, stored.Thinking)
	}
	if q.Model != "" || stored.Model == "" {
		return nil
	}
	_, _, err := r.models.Open(ctx, stored.Model)
	if _, down := errors.AsType[*llm.Error](err); err != nil && !down {
		return fmt.Errorf("the session goes on without its model %s: %w", stored.Model, err)
	}
	q.Model = stored.Model
	return nil
}

// Rights returns what a caller would have in a group. It reads the store, so it
// must not be called within a transaction.
func (r *Runner) Rights(c policy.Caller, group store.Group) policy.Rights {
	l := r.state.Config.Language()
	var grants []string
	if r.Servers != nil {
		for _, name := range r.Servers.Names(c) {
			grants = append(grants, l.Say("right.mcp", clip.Code(name, 100)))
		}
	}
	for _, x := range r.library.Extensions(c) {
		if program, ok := x.(library.Program); ok {
			grants = append(grants, l.Say("right.extension", clip.Code(program.Folder().Name, 100)))
		}
	}
	return r.policy.Rights(c, group, grants)
}
