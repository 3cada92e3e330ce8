package rpc

import (
	"context"
	"crypto/rand"
	"io"
	"sync/atomic"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/runner"
)

// Events reports runs as Pi's events. Whole messages are read from the
// session's log, so what a client sees is what was stored.
type Events struct {
	out     *output
	log     *session.Follower
	partial partial
	retries atomic.Int32 // of the reply that is awaited

	messages []llm.Message // of the run
	inTurn   bool
	reply    *llm.Message // of the turn
	results  []llm.Message
}

// NewEvents returns the events for --mode json, and writes a session's
// header. broken is called when w fails.
func NewEvents(w io.Writer, s *session.Session, broken func(error)) *Events {
	e := &Events{out: newOutput(w, broken)}
	e.out.write(s.Header())
	return e
}

// Begin comes before the runs of one prompt.
func (e *Events) Begin(ctx context.Context, r *runner.Runner, q runner.Request) {
	model, _, _ := r.Choice(ctx, q) // the run reports a model that does not open
	e.partial = partial{out: e.out, model: model}
	e.log = q.Session.FollowNew()
	e.messages = []llm.Message{}
	e.out.event("agent_start", nil)
}

// End comes after them, with the error that ended them.
func (e *Events) End(err error) {
	e.catchUp("threshold")
	if err != nil && (e.reply == nil || e.reply.ErrorMessage == "") { // no stored reply has this error
		e.show(e.partial.failure(err.Error()))
	}
	e.endTurn()
	e.out.event("agent_end", object{"messages": e.messages, "willRetry": false})
	e.out.event("agent_settled", nil)
}

// Follow is a request's Emit.
func (e *Events) Follow(event agent.Event) {
	call := event.Call
	switch event.Type {
	case agent.Asking:
		e.catchUp("threshold")
		e.startTurn()
	case agent.Writing:
		e.write(event.Delta)
	case agent.Replied:
		e.catchUp("threshold")
	case agent.CallStarted:
		e.out.event("tool_execution_start", object{
			"toolCallId": call.ID, "toolName": call.Name, "args": call.Arguments,
		})
	case agent.CallOutput:
		partial := object{"content": llm.Text(event.Text), "details": object{}}
		e.out.event("tool_execution_update", object{
			"toolCallId": call.ID, "toolName": call.Name, "args": call.Arguments, "partialResult": partial,
		})
	case agent.CallEnded:
		result := object{"content": append(llm.Content{}, event.Message.Content...), "details": object{}}
		e.out.event("tool_execution_end", object{
			"toolCallId": call.ID, "toolName": call.Name, "result": result, "isError": event.Message.IsError,
		})
	case agent.Notice:
		e.out.notify("warning", event.Text)
	}
}

func (o *output) notify(kind, text string) {
	o.event("extension_ui_request", object{
		"id": rand.Text(), "method": "notify", "notifyType": kind, "message": text,
	})
}

func (e *Events) write(d llm.Delta) {
	if d.Kind != llm.RetryDelta {
		if !e.partial.started {
			e.catchUp("threshold")
		}
		e.partial.add(d)
		return
	}
	if e.partial.started {
		e.partial.finish(e.partial.failure(d.Text))
	}
	if d.Text == "" { // the runner has repaired the conversation
		e.catchUp("overflow")
	}
	if d.Wait > 0 {
		e.out.event("auto_retry_start", object{
			"attempt": e.retries.Add(1), "maxAttempts": llm.MaxRetries,
			"delayMs": d.Wait.Milliseconds(), "errorMessage": d.Text,
		})
	}
}

// catchUp reports what the log has gained. reason is that of a compaction.
func (e *Events) catchUp(reason string) {
	nodes, err := e.log.Next()
	if err != nil {
		e.out.broken(err)
	}
	for _, n := range nodes {
		if result, ok := n.Compaction(); ok {
			e.out.event("compaction_start", object{"reason": reason})
			e.out.event("compaction_end", object{
				"reason": reason, "result": result, "aborted": false, "willRetry": reason == "overflow",
			})
		} else if n.Message.Role != "" {
			e.show(n.Message)
		}
	}
}

func (e *Events) show(m llm.Message) {
	e.messages = append(e.messages, m)
	if m.Role == llm.ToolResult {
		e.results = append(e.results, m)
	} else {
		e.startTurn()
	}
	if m.Role != llm.Assistant {
		e.out.event("message_start", object{"message": m})
		e.out.event("message_end", object{"message": m})
		return
	}
	e.reply = &m
	e.partial.finish(m)
	if attempt := e.retries.Swap(0); attempt > 0 {
		end := object{"success": m.ErrorMessage == "", "attempt": attempt, "finalError": m.ErrorMessage}
		e.out.event("auto_retry_end", optional(end))
	}
}

// startTurn makes sure that there is a turn which has no reply yet.
func (e *Events) startTurn() {
	e.endTurn()
	if !e.inTurn {
		e.inTurn = true
		e.results = []llm.Message{}
		e.out.event("turn_start", nil)
	}
}

func (e *Events) endTurn() {
	if e.reply != nil {
		e.out.event("turn_end", object{"message": e.reply, "toolResults": e.results})
		e.inTurn = false
		e.reply = nil
	}
}
