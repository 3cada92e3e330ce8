package explain

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/state/store"
)

// UsageDays is how far back a report of usage goes unless asked otherwise.
const UsageDays = 7

// Tool returns inspect, which gives the model the reporter's facts.
func (r Reporter) Tool() agent.Tool {
	type args struct {
		Topic string `json:"topic"`
	}
	return agent.Define("inspect", "See your chats, why messages got no answer, task runs, downtime, or cost.",
		`{"type": "object", "required": ["topic"], "properties": {
			"topic": {"type": "string", "enum": ["chats", "messages", "tasks", "health", "usage"]}}}`,
		func(_ context.Context, _ agent.Call, a args) (llm.Content, error) {
			report, err := store.Get(r.Store, func(tx *store.Tx) any {
				switch a.Topic {
				case "chats":
					return r.Chats(tx)
				case "messages":
					return r.Messages(tx)
				case "tasks":
					return r.Runs(tx, "")
				case "health":
					return r.Health(tx)
				case "usage":
					return r.Usage(tx, UsageDays)
				}
				tx.Fail(errors.New("the topics are chats, messages, tasks, health and usage"))
				return nil
			})
			return llm.Text(fmt.Sprint(report)), err
		})
}
