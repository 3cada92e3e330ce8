package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/state/models"
)

const picoProgram = "picoclaw"

type picoModel struct {
	Alias           string `json:"model_name"`
	Provider, Model string
	Base            string            `json:"api_base"`
	Key             string            `json:"api_key"`
	Keys            []string          `json:"api_keys"`
	Headers         map[string]string `json:"custom_headers"`
}

// addModels carries the default model and its fallbacks, with their providers.
func (p *picoClaw) addModels() {
	defaults := p.config.Agents.Defaults
	first := cmp.Or(defaults.ModelName, defaults.Model)
	choices := p.addProviders(first, defaults.Fallbacks)
	p.providers.setModels(first, defaults.Fallbacks, func(alias string) choice {
		if chosen, found := choices[alias]; found {
			return chosen
		}
		return choice{carriedProvider{err: errors.New("model_list does not have it")}, alias}
	})
}

// addProviders carries the providers of the models that have a key or are in
// use, and returns those models by alias. A new PicoClaw lists thirty more as examples.
func (p *picoClaw) addProviders(first string, fallbacks []string) map[string]choice {
	choices := map[string]choice{}
	seen := map[string]int{} // how often each alias has come
	servers := addresses{}
	for _, model := range p.models(first) {
		if name, id, ok := strings.Cut(model.Model, "/"); model.Provider == "" && ok {
			model.Provider = name
			model.Model = id
		}
		found := picoProvider(model)
		numbered := fmt.Sprint(model.Alias, ":", seen[model.Alias])
		seen[model.Alias]++
		keys := slices.Concat(p.secrets.Models[numbered].Keys, p.secrets.Models[model.Alias].Keys, model.Keys)
		found.key, found.keyErr = p.readSecret(append(keys, model.Key)...)

		inUse := model.Alias != "" && (model.Alias == first || slices.Contains(fallbacks, model.Alias))
		if found.key == "" && found.keyErr == nil && !inUse {
			continue
		}
		servers.number(&found)
		here := p.providers.add(found)
		if earlier, taken := choices[model.Alias]; !taken || earlier.provider.err != nil {
			choices[model.Alias] = choice{here, model.Model}
		}
	}
	return choices
}

// models returns the model list, with the providers of the oldest files added.
func (p *picoClaw) models(defaultModel string) []picoModel {
	models := p.config.Models
	for _, name := range slices.Sorted(maps.Keys(p.config.Providers)) {
		model := picoModel{Provider: name}
		if name == p.config.Agents.Defaults.Provider {
			model.Alias = defaultModel
			model.Model = strings.TrimPrefix(defaultModel, name+"/")
		}
		if json.Unmarshal(p.config.Providers[name], &model) == nil { // a comment is not an object
			models = append(models, model)
		}
	}
	return models
}

func picoProvider(model picoModel) foundProvider {
	name := strings.ToLower(cmp.Or(model.Provider, "openai"))
	found := foundProvider{
		name:    ownName(picoProgram, name),
		config:  models.Provider{BaseURL: model.Base, Headers: model.Headers},
		builtin: builtinFor(picoProgram, name, model.Base),
	}
	switch name {
	case "anthropic-messages":
		found.name = "anthropic-custom"
		fallthrough
	case "alibaba-coding-anthropic", "coding-plan-anthropic":
		found.config.API = models.AnthropicMessages
		found.config.BaseURL = strings.TrimSuffix(strings.TrimRight(model.Base, "/"), "/v1")
	case "bedrock", "github-copilot", "copilot", "antigravity", "google-antigravity",
		"claude-cli", "claudecli", "codex-cli", "codexcli", "elevenlabs":
		found.err = errors.New("Chela does not speak its protocol") //nolint:staticcheck // a name
	case "gemini", "google":
		if found.builtin == "" && !strings.Contains(model.Base, "/openai") {
			found.err = errors.New("Chela does not speak Google's own protocol") //nolint:staticcheck // a name
		}
	}
	return found
}
