package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/runner/budget"
	"chela/internal/runner/clients"
	"chela/internal/state/config"
	"chela/internal/state/models"
)

// An Engine takes a run's conversation to the model, a step at a time, in place
// of Chela's own requests. The session, tools, budget and limits stay the run's.
type Engine interface {
	llm.Client
	Close()
}

// An OpenEngine returns an engine for one run with a model.
type OpenEngine func(ctx context.Context, model llm.Model) (Engine, error)

// A link is a run's way to its model. It moves to a fallback when the model is unavailable.
type link struct {
	scope   *scope
	models  *clients.Models
	engines map[string]OpenEngine
	log     *slog.Logger
	notify  func(text string)

	model     llm.Model
	thinking  models.Level
	client    llm.Client // nil until a model has opened
	engine    Engine     // nil for the built-in one
	fallbacks []string   // not yet tried
}

// open opens the model that the settings choose, or else a fallback.
func (l *link) open(ctx context.Context) error {
	defaults := l.scope.settings().Agents.Defaults
	ref := l.models.Name(defaults.Model)
	l.thinking = defaults.Thinking
	l.fallbacks = slices.DeleteFunc(slices.Clone(defaults.Fallbacks), func(f string) bool { return f == ref })
	if err := l.use(ctx, ref); err != nil {
		return l.fallBack(ctx, ref, err)
	}
	return nil
}

// use moves to the model that ref names, on the group's engine.
func (l *link) use(ctx context.Context, ref string) error {
	model, client, err := l.models.Open(ctx, ref)
	if err != nil {
		return err
	}
	if l.scope.settings().Agents.Defaults.Engine != config.Builtin {
		model.ReadsPDF = false // an engine passes on only text and images
	}
	engine, err := l.openEngine(ctx, model)
	if err != nil {
		return err
	}
	l.close()
	l.model = model
	l.client = client
	l.engine = engine
	return nil
}

func (l *link) openEngine(ctx context.Context, model llm.Model) (Engine, error) {
	name := l.scope.settings().Agents.Defaults.Engine
	if name == config.Builtin {
		return nil, nil
	}
	open, ok := l.engines[name]
	if !ok {
		return nil, fmt.Errorf("this build lacks the %s engine; use the builtin engine", name)
	}
	return open(ctx, model)
}

func (l *link) close() {
	if l.engine != nil {
		l.engine.Close()
	}
}

// fallBack moves to the next fallback that opens, if cause calls for one. Otherwise it returns cause.
func (l *link) fallBack(ctx context.Context, from string, cause error) error {
	failure, ok := errors.AsType[*llm.Error](cause)
	if !ok || !slices.Contains([]llm.ErrorKind{llm.Unavailable, llm.Exhausted, llm.BadSample}, failure.Kind) {
		return cause
	}
	for len(l.fallbacks) > 0 {
		ref := l.fallbacks[0]
		l.fallbacks = l.fallbacks[1:]
		if err := l.use(ctx, ref); err != nil {
			l.log.Warn("cannot use a fallback", "model", ref, "error", err)
			continue
		}
		l.notify(l.scope.settings().Assistant.Language.Say("run.fallback", from, l.model))
		return nil
	}
	return cause
}

// renewLogin replaces the token that the provider has refused, and reports whether it could.
func (l *link) renewLogin(ctx context.Context) bool {
	return l.models.RenewLogin(ctx, l.model) == nil && l.use(ctx, l.model.String()) == nil
}

// meter charges client's calls to the run's group.
func (l *link) meter(client llm.Client) budget.Meter {
	return budget.Meter{
		Store: l.scope.store, Config: l.scope.settings(),
		Group: l.scope.caller.Group, Task: l.scope.caller.Task,
		Model: l.model, Client: client,
	}
}

// step asks for the next reply in a session.
func (l *link) step(ctx context.Context, s *session.Session, onDelta func(llm.Delta)) (llm.Message, error) {
	meter := l.meter(l.client)
	if l.engine != nil {
		meter.Client = l.engine
	}
	meter.Tokens = s.Tokens()
	request := s.Request()
	request.Thinking = l.thinking
	request.MaxTokens = min(l.model.MaxTokens, l.model.ContextWindow-meter.Tokens)
	// Self-hosted servers may show that text was thinking only by a closing tag.
	unsure := l.model.API == models.OpenAICompletions && l.model.Price == nil
	return meter.Stream(ctx, request, func(d llm.Delta) {
		d.Unsure = unsure
		onDelta(d)
	})
}

// failure returns the message that ends a run which got no answer.
func (l *link) failure(reason llm.StopReason, cause error) llm.Message {
	message := l.message(reason)
	message.ErrorMessage = cause.Error()
	return message
}

// message returns an empty message in the model's name.
func (l *link) message(reason llm.StopReason) llm.Message {
	return llm.Message{
		Role: llm.Assistant, StopReason: reason,
		API: l.model.API, Provider: l.model.Provider, Model: l.model.ID,
	}
}
