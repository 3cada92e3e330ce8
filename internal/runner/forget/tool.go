package forget

import (
	"context"
	"crypto/sha256"
	"fmt"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const maxShown = 12 // places, in a question to an owner

// Tool returns the tool with which a model asks an owner to have a text forgotten.
// Only the owner sees what matches, so the model cannot use it to probe other groups.
func Tool(h home.Home, asker approval.Asker) agent.Tool {
	type args struct {
		Text string `json:"text"`
	}
	run := func(ctx context.Context, _ agent.Call, a args) (llm.Content, error) {
		secret, err := NewSecret(a.Text)
		if err != nil {
			return nil, err
		}
		if err := requireApproval(ctx, h, asker, secret, a.Text); err != nil {
			return nil, err
		}
		erased, err := Erase(ctx, h, asker.Store, secret)
		if err != nil {
			return nil, err
		}
		limits := erased.Limits(asker.Language)
		return llm.Text("It is forgotten, and X stands in its place. Tell the user this:\n" + limits), nil
	}
	return agent.Define("forget", "Erase an exact text, such as a password, from all messages and memory.",
		`{"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}`, run).InOrder()
}

func requireApproval(ctx context.Context, h home.Home, asker approval.Asker, secret Secret, text string) error {
	found, err := Find(ctx, h, asker.Store, secret)
	if err != nil {
		return err
	}
	question := asker.Language.Say("forget.question",
		len([]rune(text)), clip.Fenced(found.List(maxShown)), found.Limits(asker.Language))
	// The stored request is a digest, so that it is not one more copy.
	return asker.Require(store.ForForgetting, fmt.Sprintf("%x", sha256.Sum256([]byte(text))), question)
}
