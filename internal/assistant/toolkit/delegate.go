package toolkit

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/base/tags"
	"chela/internal/runner"
)

const delegated = "This is a sub-task from another run of yours, which sees only your final reply. " +
	"Do it, and report what it needs."

// delegateTool runs a sub-task for the same caller, and so with its rights and
// budget. The sub-task gets none of the assistant's tools: it cannot speak,
// schedule or delegate again.
func delegateTool(r *runner.Runner, parent runner.Request) agent.Tool {
	type args struct {
		Task string `json:"task"`
	}
	run := func(ctx context.Context, _ agent.Call, in args) (llm.Content, error) {
		if strings.TrimSpace(in.Task) == "" {
			return nil, errors.New("task is required")
		}
		answer, err := r.Run(ctx, runner.Request{
			Caller: parent.Caller, Model: parent.Model, Thinking: parent.Thinking, Alert: parent.Alert,
			Session: session.InMemory(),
			Input:   &runner.Input{Content: llm.Text(tags.Note(delegated) + "\n" + in.Task)},
		})
		if err != nil && !errors.Is(err, runner.ErrEmptyReply) {
			return nil, err
		}
		return llm.Text(cmp.Or(strings.TrimSpace(answer.Text()), "(it gave no result)")), nil
	}
	const description = "Have a sub-task done in a fresh context. Several calls run at once."
	const schema = `{"type": "object", "required": ["task"], "properties": {"task": {"type": "string"}}}`
	return agent.Define("delegate", description, schema, run)
}
