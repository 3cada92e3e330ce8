package clients

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/models"
)

// maxNamed is how many matches an error names.
const maxNamed = 12

// Choices returns the models that a person can pick, as provider/id: those that are
// [Models.Available], and after them the other models of their providers.
func (m *Models) Choices(ctx context.Context) []string {
	var choices, providers []string
	for _, model := range m.Available(ctx) {
		choices = append(choices, model.String())
		if !slices.Contains(providers, model.Provider) {
			providers = append(providers, model.Provider)
		}
	}
	for _, provider := range providers {
		for _, id := range m.servedBy(ctx, provider) {
			if ref := provider + "/" + id; !slices.Contains(choices, ref) {
				choices = append(choices, ref)
			}
		}
	}
	return choices
}

// servedBy returns the ids of a provider's models. Its server is asked only if the catalogue has none.
func (m *Models) servedBy(ctx context.Context, provider string) (ids []string) {
	builtin, _ := models.FindBuiltin(provider)
	builtin, _ = models.FindBuiltin(cmp.Or(builtin.ModelsOf, provider))
	for _, entry := range builtin.Models {
		ids = append(ids, entry.ID)
	}
	if ids == nil {
		ids, _ = m.Providers(ctx).List(ctx, provider) // not every server lists its models
	}
	return ids
}

// Find returns the model that a person means, as provider/id. typed is a whole name,
// which need not be among the [Models.Choices], or a part that only one of those has.
func (m *Models) Find(ctx context.Context, typed string) (string, error) {
	unknown := fmt.Errorf("no model that is set up has %s in its name; give one as PROVIDER/ID", clip.Code(typed, 100))
	if strings.Contains(typed, "/") {
		_, _, unknown = m.Open(ctx, typed)
		if unknown == nil {
			return typed, nil
		}
		provider, _, _ := strings.Cut(typed, "/")
		if _, own := m.config.Current().Providers[provider]; own {
			return "", unknown // its server may be down, which is no reason to pick another model
		}
	}
	switch found := Match(m.Choices(ctx), typed); len(found) {
	case 0:
		return "", unknown
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("%d models match %s; give more of the name: %s",
			len(found), clip.Code(typed, 100), clip.Code(strings.Join(found[:min(len(found), maxNamed)], ", "), 800))
	}
}

// Match returns the choices that have typed in their name, in any letter case. If some end
// with it, and so are named to their end, it returns only those: "opus-5" is not "opus-5-5".
func Match(choices []string, typed string) []string {
	typed = strings.ToLower(typed)
	var containing, ending []string
	for _, choice := range choices {
		name := strings.ToLower(choice)
		if strings.HasSuffix(name, "/"+typed) || strings.HasSuffix(name, "-"+typed) {
			ending = append(ending, choice)
		}
		if strings.Contains(name, typed) {
			containing = append(containing, choice)
		}
	}
	if ending != nil {
		return ending
	}
	return containing
}
