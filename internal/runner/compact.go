package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/runner/memory"
	"chela/internal/state"
)

// Sizes of the context, in tokens.
const (
	// maxContext holds for a chat in every window, since each message pays for the whole context.
	maxContext = 100_000
	maxKept    = 20_000 // of the newest messages, through a compaction
	minReply   = 256
	minWindow  = 4096
)

// ErrNothingToCompact means that a session has no older part to summarise.
var ErrNothingToCompact = errors.New("there is nothing to compact yet")

// A compactor keeps a run's context within its model's window.
type compactor struct {
	state        *state.State
	session      *session.Session
	scope        *scope
	link         *link
	hooks        *hooks
	memory       *memoryWatch
	instructions string // the user's, for the summary

	working bool // the run has begun its first step
	failed  bool // so that a summary is not paid for again before every step
}

// usable returns how much of the window a request may fill.
func (c *compactor) usable() int {
	model := c.link.model
	return model.ContextWindow - min(model.MaxTokens, model.ContextWindow/4)
}

// limit returns the size of request past which the context is compacted. A run
// in progress, and a session in a project, are left whole while they fit.
func (c *compactor) limit() int {
	if c.working || c.scope.caller.Project != "" {
		return c.usable()
	}
	return min(c.usable(), maxContext)
}

// isNearlyFull reports whether a chat is about to need a compaction.
func (c *compactor) isNearlyFull() bool { return c.session.Tokens() > min(c.usable(), maxContext)*9/10 }

// room returns how many tokens of messages the context holds before it is compacted.
func (c *compactor) room() int { return min(c.usable(), maxContext) - c.session.Overhead() }

// resultBytes returns how much one step's tools may print: dense text of that
// size still comes through a compaction of a small window.
func (c *compactor) resultBytes() int { return min(200<<10, (c.usable()-c.session.Overhead())/2) }

// A compactFunc replaces all but about keep tokens of the context with a summary.
type compactFunc func(ctx context.Context, keep int) error

// makeRoom calls compact if the context is nearly full. It fails only if the next request cannot fit at all.
func (c *compactor) makeRoom(ctx context.Context, compact compactFunc) error {
	limit := c.limit()
	c.working = true
	model := c.link.model
	tokens := c.session.Tokens()
	fits := tokens+minReply <= model.ContextWindow
	if tokens <= limit || c.failed && fits {
		return nil
	}
	keep := min(maxKept, c.room()*3/10)
	frees := c.session.Cut(keep).Frees
	if tokens <= c.usable() && frees < c.room()/4 || fits && frees < minReply {
		return nil // most of it is the prompt, or the request in hand, which stays word for word
	}
	err := compact(ctx, keep)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.failed = err != nil && !errors.Is(err, ErrNothingToCompact)
	need := c.session.Tokens() + minReply
	switch {
	case need > model.ContextWindow && c.failed:
		return err
	case need > model.ContextWindow:
		return fmt.Errorf("the request needs about %d tokens, and %s takes %d; send something shorter, "+
			"or use a model or server with a larger context window", need, model, model.ContextWindow)
	case c.failed:
		c.state.Log.Warn("cannot compact a session; it still fits", "error", err)
	}
	return nil
}

// compact changes nothing unless the whole summary was made.
func (c *compactor) compact(ctx context.Context, keep int) error {
	cut := c.session.Cut(keep)
	if len(cut.Old) == 0 {
		return ErrNothingToCompact
	}
	result, err := c.summariser().summarise(ctx, cut)
	if err == nil {
		// If the group is gone, the archive would make its folder again, for the next group of that name.
		_, err = c.scope.current()
	}
	if err == nil {
		err = checkUnedited(c.session)
	}
	if err != nil {
		return fmt.Errorf("the conversation could not be summarised, and is unchanged: %w", err)
	}
	archive(c.state, c.scope.caller.Group, c.session, cut.Old)
	return c.session.Compact(cut, c.keepFacts(result))
}

// keepFacts adds a summary's facts to memory, and returns its text, with the facts if memory will not show them.
func (c *compactor) keepFacts(s summary) string {
	if s.facts == "" || c.remember(s.facts) {
		return s.text
	}
	return s.text + "\n\n" + s.facts
}

func (c *compactor) summariser() summariser {
	return summariser{
		hooks:        c.hooks,
		client:       c.link.meter(c.link.client),
		model:        c.link.model,
		memory:       c.state.Home.Group(c.scope.caller.Group),
		words:        max(80, min(1200, c.room()/10)),
		instructions: c.instructions,
	}
}

// remember adds facts to the group's memory, and reports whether later prompts will show them.
func (c *compactor) remember(facts string) bool {
	if !c.scope.mayUse("write") {
		return false
	}
	c.memory.beforeChange()
	defer c.memory.record(true)
	dir := c.state.Home.Group(c.scope.caller.Group)
	shown, err := memory.Remember(dir, facts, memory.Limit(c.link.model.ContextWindow))
	if err != nil {
		c.state.Log.Warn("cannot add to memory; the summary keeps the facts", "error", err)
	}
	return shown
}

// archive saves messages as Markdown in a group's conversations folder. The log
// still has them, so a failure is only logged.
func archive(s *state.State, group string, from *session.Session, messages []llm.Message) {
	if from.Path() == "" || len(messages) == 0 {
		return
	}
	settings := s.Config.Current()
	now := time.Now().In(settings.Zone)
	text := []byte("# Conversation archived on " + now.Format("2006-01-02 15:04") + "\n\n")
	for _, m := range messages {
		text = append(text, session.Markdown(m, settings.Assistant.Name, 500)...)
	}
	id := from.ID()
	name := fmt.Sprintf("conversations/%s-%s.md", now.Format("2006-01-02-150405"), id[max(0, len(id)-8):])
	if err := s.Home.Group(group).Append(name, text); err != nil {
		s.Log.Warn("cannot archive a conversation", "group", group, "error", err)
	}
}
