// Package configure lets main's model change the assistant itself, once an owner has
// approved the exact change. Secrets, owners and the command policy are never among its options.
package configure

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/state/store"
)

// An Option is one thing that the model may ask to change.
type Option struct {
	Name  string
	Usage func() string // for the model: what a value looks like, and the present one
	// Propose checks a value. It changes nothing, and reaches no address that the value names.
	Propose func(ctx context.Context, c policy.Caller, value string) (Change, error)
}

// A Change is ready to be put to an owner.
type Change struct {
	Question string                                         // all that will happen
	Make     func(context.Context) (result string, _ error) // the result is for the owner and the model
}

// Options are those of one assistant. A part may add its own before the first run.
type Options []Option

type arguments struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

// Tool returns configure, for a run of main's. confirm tells the person who asked of a change that is made.
func (all Options) Tool(c policy.Caller, asker approval.Asker, confirm func(*store.Tx, string)) agent.Tool {
	const description = "Change your name, language, timezone, model, budget or voice, or add an MCP server " +
		"or skill package. No arguments: list them."
	const schema = `{"type": "object", "properties": {"setting": {"type": "string"}, "value": {"type": "string"}}}`
	run := func(ctx context.Context, _ agent.Call, a arguments) (llm.Content, error) {
		if a.Value == "" {
			return llm.Text(all.list()), nil
		}
		change, err := all.propose(ctx, c, a)
		if err != nil {
			return nil, err
		}
		request, _ := json.Marshal(a) // it has only strings
		if err := asker.Require(store.ForSetting, string(request), change.Question); err != nil {
			return nil, err
		}
		result, err := change.Make(ctx)
		if err != nil {
			return nil, err
		}
		return llm.Text(result), asker.Store.Write(func(tx *store.Tx) { confirm(tx, result) })
	}
	return agent.Define("configure", description, schema, run).InOrder()
}

func (all Options) propose(ctx context.Context, c policy.Caller, a arguments) (Change, error) {
	for _, option := range all {
		if !strings.EqualFold(option.Name, a.Setting) {
			continue
		}
		change, err := option.Propose(ctx, c, strings.TrimSpace(a.Value))
		if err != nil {
			return Change{}, fmt.Errorf("%w\n%s: %s", err, option.Name, option.Usage())
		}
		return change, nil
	}
	return Change{}, fmt.Errorf("%q cannot be changed from here. %s", a.Setting, all.list())
}

func (all Options) list() string {
	lines := []string{"The settings are:"}
	for _, option := range all {
		lines = append(lines, "- "+option.Name+": "+option.Usage())
	}
	lines = append(lines, "Secrets, owners and the command policy are changed only on Chela's machine; "+
		"the skill manual says how. Never ask for a secret in a chat.")
	return strings.Join(lines, "\n")
}
