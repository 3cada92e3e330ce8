package command

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/state/models"
	"chela/internal/state/store"
)

// maxListed is how many of one provider's models /model lists.
const maxListed = 40

func (s *Commands) model(ctx context.Context, q runner.Request, arg string) (string, error) {
	g, err := s.SetModel(ctx, q.Caller.Group, strings.Fields(arg))
	if err != nil {
		return "", err
	}
	l := s.Config.Language()
	answer := l.Say("model.current", g.Name, s.describeModel(q.Caller, g))
	if arg != "" {
		return answer, nil
	}
	return l.Say("model.choices", answer, listModels(s.Models.Choices(ctx)), strings.Join(levels(), ", ")), nil
}

// listModels returns a line for each provider.
func listModels(choices []string) string {
	var providers, lines []string
	ids := map[string][]string{}
	for _, choice := range choices {
		provider, id, _ := strings.Cut(choice, "/")
		if ids[provider] == nil {
			providers = append(providers, provider)
		}
		ids[provider] = append(ids[provider], clip.Code(id, 100))
	}
	for _, provider := range providers {
		listed := ids[provider]
		if len(listed) > maxListed {
			listed = append(listed[:maxListed], "…")
		}
		lines = append(lines, "- "+provider+": "+strings.Join(listed, ", "))
	}
	return strings.Join(lines, "\n")
}

func levels() (names []string) {
	for _, level := range models.Levels() {
		names = append(names, string(level))
	}
	return names
}

func (s *Commands) describeModel(c policy.Caller, g store.Group) string {
	settings := s.Policy.Settings(c, g).Agents.Defaults
	name := cmp.Or(s.Models.Name(settings.Model), "none")
	if settings.Thinking != "" {
		return s.Config.Language().Say("model.thinking", name, settings.Thinking)
	}
	return name
}

// SetModel changes a group's model or thinking level. Each word is a level, "default",
// or a model as [clients.Models.Find] takes it.
func (s *Commands) SetModel(ctx context.Context, group string, words []string) (store.Group, error) {
	chosen, err := s.Store.Group(group)
	if err != nil {
		return chosen, err
	}
	for _, word := range words {
		switch lower := strings.ToLower(word); {
		case lower == "default":
			chosen.Model = ""
			chosen.Thinking = ""
		case slices.Contains(levels(), lower):
			chosen.Thinking = lower
		default:
			chosen.Model, err = s.Models.Find(ctx, word)
			if err != nil {
				return chosen, err
			}
		}
	}
	var g store.Group
	err = s.Store.Write(func(tx *store.Tx) {
		g = tx.MustGroup(group) // its rights may have changed while a server was asked
		g.Model = chosen.Model
		g.Thinking = chosen.Thinking
		tx.SaveGroup(g)
	})
	return g, err
}
