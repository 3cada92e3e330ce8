// Package agent is the loop: ask the model, run the tools that it calls, and
// repeat until it answers. It knows no chat, store or sandbox.
package agent

import (
	"context"
	"fmt"

	"chela/internal/agent/llm"
)

// maxSteps is how many times one run may ask the model.
const maxSteps = 100

// A Conversation is the history that a loop works on, with the model that
// continues it.
type Conversation interface {
	// Ask returns the model's next reply, and the tools that it was offered.
	// The reply is durable by then, so no call in it can ever run twice.
	Ask(ctx context.Context, onDelta func(llm.Delta)) (llm.Message, Toolbox, error)

	// Continue records the results of the last reply's calls, followed by
	// anything that the user has said meanwhile. It reports whether there was any.
	Continue(ctx context.Context, results []llm.Message) (steered bool, err error)
}

// Run drives c until the model gives a reply that calls no tool, and returns
// that reply. emit is called from one goroutine at a time.
func Run(ctx context.Context, c Conversation, emit func(Event)) (llm.Message, error) {
	var progress progress
	for range maxSteps {
		emit(Event{Type: Asking})
		reply, tools, err := c.Ask(ctx, func(d llm.Delta) { emit(Event{Type: Writing, Delta: d}) })
		if err != nil {
			return llm.Message{}, err
		}
		emit(Event{Type: Replied, Message: reply})
		calls := reply.Content.Calls()
		if len(calls) == 0 {
			return reply, nil
		}

		results := tools.run(ctx, calls, reply.StopReason == llm.StopLength, emit)
		steered, err := c.Continue(ctx, results)
		switch {
		case err != nil:
			return llm.Message{}, err
		case ctx.Err() != nil:
			return llm.Message{}, context.Cause(ctx)
		case progress.stuck(calls, results, steered):
			const reason = "the run was stopped: it kept repeating the same %s call with the same result"
			return llm.Message{}, fmt.Errorf(reason, calls[0].Name)
		}
	}
	return llm.Message{}, fmt.Errorf("the run was stopped after %d steps; say \"continue\" to go on", maxSteps)
}

// An Event is something that happened in a run.
type Event struct {
	Type    EventType
	Delta   llm.Delta   // Writing
	Message llm.Message // Replied: the reply; CallEnded: the result
	Call    llm.Block   // CallStarted, CallOutput, CallEnded
	Text    string      // Notice; CallOutput: the end of all the output so far, up to MaxResultBytes
}

// An EventType says which of an event's fields are in use.
type EventType int

// The kinds of event.
const (
	Writing EventType = iota
	Asking            // a step begins; all that came before it is recorded
	Replied
	CallStarted
	CallOutput // a running command has printed more; only with [Toolbox.LiveOutput]
	CallEnded
	Notice // from the host to the user, such as that a fallback took over
)
