package runner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/state/store"
)

// A run is a request at work. It is the loop's [agent.Conversation], and leaves
// each concern to one of its parts.
type run struct {
	session *session.Session
	input   *Input
	steer   func() (*Input, error)
	emit    func(agent.Event)
	live    bool // emit wants the output of running commands
	log     *slog.Logger
	chores  *chores

	scope     *scope
	link      *link
	web       *webAccess
	hooks     *hooks
	tools     *toolbox
	prompt    *prompt
	compactor *compactor
	memory    *memoryWatch
	trimmer   *trimmer
	digester  *digester
	tidier    *tidier
}

func (r *Runner) newRun(q Request) *run {
	s := r.state
	n := &run{session: q.Session, input: q.Input, steer: q.Steer, emit: q.Emit, log: s.Log, scope: r.newScope(q)}
	n.chores = r.chores
	n.live = q.LiveOutput && q.Emit != nil
	if n.emit == nil {
		n.emit = func(agent.Event) {}
	}
	n.link = &link{scope: n.scope, models: r.models, engines: r.Engines, log: s.Log, notify: n.notify}
	n.web = &webAccess{state: s, http: r.http, scope: n.scope, link: n.link, sites: q.network}
	n.hooks = &hooks{library: r.library, caller: q.Caller, session: q.Session.ID()}
	n.memory = &memoryWatch{state: s, caller: q.Caller, alert: q.Alert}
	if q.Lane == 0 {
		n.memory.emit = q.Emit
	}
	n.tools = &toolbox{scope: n.scope, hooks: n.hooks, own: func() []Tool { return r.ownTools(q, n) }}
	n.prompt = &prompt{
		home: s.Home, session: q.Session, scope: n.scope, link: n.link, library: r.library, workspaces: r.workspaces,
	}
	n.compactor = &compactor{
		state: s, session: q.Session, scope: n.scope, link: n.link, hooks: n.hooks, memory: n.memory,
		working: q.Input == nil,
	}
	n.trimmer = &trimmer{state: s, session: q.Session, scope: n.scope, link: n.link, prompt: n.prompt, tools: n.tools}
	n.digester = &digester{
		session: q.Session, scope: n.scope, link: n.link, compactor: n.compactor, chores: r.chores,
		pending: r.summaries.of(q),
	}
	n.tidier = &tidier{state: s, scope: n.scope, link: n.link, library: r.library, chores: r.chores, alert: q.Alert}
	return n
}

func (r *run) notify(text string) { r.emit(agent.Event{Type: agent.Notice, Text: text}) }

// open finds the run's group, tools and model, and writes the system prompt if need be.
func (r *run) open(ctx context.Context) error {
	if err := r.scope.load(); err != nil {
		return err
	}
	if _, err := r.session.Reload(); err != nil {
		return err
	}
	r.tools.load(ctx)
	if err := r.link.open(ctx); err != nil {
		return err
	}
	return r.prompt.prepare(r.tools.offered())
}

// converse takes the input to an answer.
func (r *run) converse(ctx context.Context, emit func(agent.Event)) (llm.Message, error) {
	// The prompt comes before the input, whose note then need not repeat it.
	// The input is recorded even if the run cannot start.
	openErr := r.open(ctx)
	if openErr == nil {
		openErr = r.shrink()
	}
	extensionReply, inputErr := r.begin(ctx)
	err := errors.Join(openErr, inputErr)
	if err == nil && extensionReply != "" {
		return r.replyInPlaceOfModel(extensionReply)
	}
	var answer llm.Message
	if err == nil {
		answer, err = agent.Run(ctx, r, emit)
	}
	r.memory.afterRun()
	if err != nil {
		err = r.fail(ctx, err)
	}
	r.hooks.runEnd(ctx, answer, err)
	return answer, err
}

// shrink makes the context smaller before a new input, if the cache is gone or not worth keeping.
func (r *run) shrink() error {
	if r.link.model.Local {
		r.chores.interrupt()
	}
	lastAnswer, idle := r.session.IdleSince()
	if !idle || r.input == nil || r.scope.caller.Project != "" {
		return nil
	}
	if err := r.digester.collect(); err != nil {
		return err
	}
	if time.Since(lastAnswer) >= r.link.model.CacheLife {
		r.digester.request()
		return r.trimmer.rebuild()
	}
	// A compaction would soon lose the cache too, and a reply would wait for it.
	canAvoidCompaction := r.compactor.isNearlyFull() && r.session.HasUnusedDigest()
	if canAvoidCompaction || r.trimmer.hasHeavyImages(*r.input) {
		return r.trimmer.rebuild()
	}
	return nil
}

// startChores starts the work that follows an answer, for which nobody waits.
func (r *run) startChores() {
	if r.scope.caller.Project == "" && r.compactor.isNearlyFull() {
		r.digester.request()
	}
	r.digester.start()
	r.tidier.start()
}

// begin adds the run's first input. It returns an extension's reply, if that ends the run.
func (r *run) begin(ctx context.Context) (extensionReply string, err error) {
	if r.input == nil {
		return "", nil
	}
	r.web.noteInput(*r.input)
	input, extensionReply := r.hooks.input(ctx, *r.input)
	if extensionReply == "" {
		input = r.hooks.runStart(ctx, input)
	}
	return extensionReply, r.prompt.addInput(input)
}

func (r *run) replyInPlaceOfModel(text string) (llm.Message, error) {
	message := r.link.message(llm.StopEnd)
	message.Content = llm.Text(text)
	message.Usage = &llm.Usage{}
	r.emit(agent.Event{Type: agent.Asking})
	r.emit(agent.Event{Type: agent.Writing, Delta: llm.Delta{Kind: llm.TextDelta, Text: text}})
	if err := r.record(message); err != nil {
		return message, err
	}
	r.emit(agent.Event{Type: agent.Replied, Message: message})
	return message, nil
}

// fail ends the run in its session, unless it is to be resumed.
func (r *run) fail(ctx context.Context, cause error) error {
	reason := llm.StopError
	if ctx.Err() != nil {
		reason = llm.StopAborted
		cause = context.Cause(ctx)
	}
	if errors.Is(cause, ErrParked) || store.IsDiskFull(cause) {
		return cause
	}
	if err := r.session.Add(r.link.failure(reason, cause)); err != nil {
		r.log.Warn("cannot record the end of a run", "error", err)
	}
	return cause
}

// record makes a reply durable before its calls run, so that a power cut cannot repeat them.
func (r *run) record(message llm.Message) error {
	if err := r.web.noteReply(message); err != nil {
		return err
	}
	if err := r.session.Add(message); err != nil {
		return err
	}
	return r.session.Sync()
}

// Ask implements [agent.Conversation].
func (r *run) Ask(ctx context.Context, onDelta func(llm.Delta)) (llm.Message, agent.Toolbox, error) {
	tried := map[llm.ErrorKind]bool{}
	for {
		tools, err := r.prepareStep(ctx)
		var message llm.Message
		if err == nil {
			message, err = r.step(ctx, onDelta)
		}
		if err == nil {
			err = checkUnedited(r.session)
		}
		if err == nil {
			box := agent.Toolbox{Tools: tools, MaxBytes: r.compactor.resultBytes(), LiveOutput: r.live}
			return message, box, r.record(message)
		}
		if ctx.Err() == nil {
			err = r.repair(ctx, err, tried)
		}
		if err != nil {
			return llm.Message{}, agent.Toolbox{}, err
		}
		onDelta(llm.Delta{Kind: llm.RetryDelta})
	}
}

// errEdited means that text was forgotten while the model was writing. What it
// wrote may repeat that text, so it is dropped and the model is asked again.
var errEdited = errors.New("the session was changed meanwhile")

func checkUnedited(s *session.Session) error {
	changed, err := s.Reload()
	if changed {
		return errEdited
	}
	return err
}

// prepareStep makes the session fit for the next request, and returns the tools to offer.
func (r *run) prepareStep(ctx context.Context) ([]agent.Tool, error) {
	if _, err := r.session.Reload(); err != nil {
		return nil, err
	}
	r.tools.reload(ctx)
	tools := r.tools.offered()
	if err := r.prompt.prepare(tools); err != nil {
		return nil, err
	}
	if err := r.trimmer.makeRoomForImages(); err != nil {
		return nil, err
	}
	if err := r.compactor.makeRoom(ctx, r.compact); err != nil {
		return nil, err
	}
	return tools, nil
}

// compact replaces all but about keep tokens of the context with a summary, under a new system prompt.
func (r *run) compact(ctx context.Context, keep int) error {
	err := r.compactor.compact(ctx, keep)
	for errors.Is(err, errEdited) {
		if err := r.prompt.prepare(r.tools.offered()); err != nil {
			return err
		}
		err = r.compactor.compact(ctx, keep)
	}
	if err != nil {
		return err
	}
	if err := r.prompt.prepare(r.tools.offered()); err != nil {
		return err
	}
	return r.session.Sync()
}

// step asks the model, and looks for a way on if its provider refuses the content.
func (r *run) step(ctx context.Context, onDelta func(llm.Delta)) (llm.Message, error) {
	message, err := r.link.step(ctx, r.session, onDelta)
	refusal := asRefusal(err)
	if refusal == nil {
		return message, err
	}
	search := refusalSearch{
		session: r.session,
		epoch:   func(withMemory bool) session.Epoch { return r.prompt.epoch(r.session.Epoch().Tools, withMemory) },
		ask: func(trial *session.Session) (llm.Message, error) {
			onDelta(llm.Delta{Kind: llm.RetryDelta})
			return r.link.step(ctx, trial, onDelta)
		},
		notify:   r.notify,
		language: r.scope.settings().Assistant.Language,
	}
	return search.run(refusal)
}

// repair changes something so that a failed model call is worth trying again, or
// else returns the error. It tries each remedy once.
func (r *run) repair(ctx context.Context, cause error, tried map[llm.ErrorKind]bool) error {
	if errors.Is(cause, errEdited) {
		return nil
	}
	failure, ok := errors.AsType[*llm.Error](cause)
	if !ok || tried[failure.Kind] {
		return cause
	}
	switch failure.Kind {
	case llm.Overflow:
		tried[failure.Kind] = true
		// The window is smaller than we were told, and the rest of the run goes by that.
		r.link.model.ContextWindow = min(r.link.model.ContextWindow, max(r.session.Tokens(), minWindow))
		if err := r.compact(ctx, 0); !errors.Is(err, ErrNothingToCompact) {
			return err
		}
		return cause
	case llm.Rejected:
		tried[failure.Kind] = true
		if r.link.renewLogin(ctx) {
			return nil
		}
	case llm.BadThinking, llm.BadImage:
		tried[failure.Kind] = true
		epoch := r.prompt.epoch(r.session.Epoch().Tools, true)
		epoch.DropImages = failure.Kind == llm.BadImage
		return r.session.StartEpoch(epoch)
	}
	return r.link.fallBack(ctx, r.link.model.String(), cause)
}

// Continue implements [agent.Conversation].
func (r *run) Continue(ctx context.Context, results []llm.Message) (steered bool, err error) {
	if err := r.session.Add(results...); err != nil || ctx.Err() != nil {
		return false, err
	}
	// An owner may have changed the group meanwhile, and so the tools of the next step.
	if err := r.scope.refresh(); err != nil {
		return false, err
	}
	if r.steer == nil {
		return false, nil
	}
	said, err := r.steer()
	if said == nil || err != nil {
		return false, err
	}
	r.web.noteInput(*said)
	input, extensionReply := r.hooks.input(ctx, *said)
	if extensionReply != "" {
		r.notify(extensionReply)
	}
	return true, r.prompt.addInput(input)
}
