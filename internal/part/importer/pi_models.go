package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/agent/llm/provider"
	"chela/internal/state/models"
)

const piProgram = "pi"

type piLogin struct{ Type, Key string }

type piProvider struct {
	BaseURL, APIKey        string
	API                    models.API
	Headers                map[string]string
	Compat, ModelOverrides json.RawMessage
	Models                 []piModel
}

type piModel struct {
	ID, BaseURL              string
	API                      models.API
	Headers                  map[string]string
	ContextWindow, MaxTokens int
	Input                    []string
	Cost                     struct {
		piRates
		Tiers []piRates // for long prompts
	}
}

type piRates struct{ Input, Output, CacheRead, CacheWrite float64 }

var errOwnServer = errors.New("its protocol, address or headers are not its provider's; give it a provider of its own")

// addPiModels carries the providers, and then the default model.
func addPiModels(m *move, settings piSettings, providers map[string]piProvider, logins map[string]piLogin) {
	names := slices.Concat(slices.Collect(maps.Keys(providers)), slices.Collect(maps.Keys(logins)))
	if settings.DefaultProvider != "" {
		names = append(names, settings.DefaultProvider) // its key may be in the environment
	}
	slices.Sort(names)

	chosen := carriedProvider{err: errors.New("the settings name no provider for it")}
	for _, name := range slices.Compact(names) {
		p := providers[name]
		if p.Compat != nil || p.ModelOverrides != nil {
			m.report.leave("the compat and modelOverrides of "+name, "Chela has no such settings")
		}
		found, strays := p.convert(name, logins[name])
		for _, id := range strays {
			m.report.leave("the model "+id, "%v", errOwnServer)
		}
		here := m.providers.add(found)
		if name != settings.DefaultProvider {
			continue
		}
		chosen = here
		if slices.Contains(strays, settings.DefaultModel) {
			chosen.err = errOwnServer
		}
	}
	if settings.DefaultModel != "" {
		m.providers.setModel(chosen, settings.DefaultModel)
	}
}

// convert returns the provider, and the ids of its models that are served in another way.
func (p piProvider) convert(name string, login piLogin) (found foundProvider, strays []string) {
	found.name = ownName(piProgram, name)
	found.builtin = builtinFor(piProgram, name, p.BaseURL)
	found.key, found.keyErr = piValue(cmp.Or(login.Key, p.APIKey))
	if login.Type == "oauth" {
		found.key = ""
		found.keyErr = errors.New("it is a login that only Pi can renew")
	}

	found.config, strays = p.settings(name)
	for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
		value, err := piValue(p.Headers[header])
		if err != nil {
			found.err = fmt.Errorf("its header %s cannot be read: %w; define it under providers yourself", header, err)
		}
		found.config.Headers[header] = value
	}
	return found, strays
}

// settings returns the provider without its headers, and the ids of the models that it leaves out.
func (p piProvider) settings(name string) (config models.Provider, strays []string) {
	config = models.Provider{API: p.API, BaseURL: p.BaseURL, Headers: map[string]string{}}
	for _, model := range p.Models {
		config.API = cmp.Or(config.API, model.API)
		sameAPI := model.API == "" || model.API == config.API
		sameAddress := model.BaseURL == "" || model.BaseURL == config.BaseURL
		if !sameAPI || !sameAddress || len(model.Headers) > 0 {
			strays = append(strays, model.ID)
			continue
		}
		config.Models = append(config.Models, model.convert())
	}
	config.API = piProtocol(name, config.API)
	return config, strays
}

// piProtocol returns the protocol that Pi speaks to a provider. It may be one
// that Chela lacks, which the settings then refuse.
func piProtocol(name string, given models.API) models.API {
	switch {
	case given == "azure-openai-responses":
		return models.OpenAIResponses
	case given != "":
		return given
	case name == "google":
		return "google-generative-ai"
	case name == "mistral":
		return "mistral-conversations"
	}
	b, _ := provider.KnownAs(piProgram, name)
	return b.API
}

func (m piModel) convert() models.ModelConfig {
	config := models.ModelConfig{ID: m.ID, ContextWindow: m.ContextWindow}
	if m.ContextWindow == 0 || m.MaxTokens < m.ContextWindow {
		config.MaxTokens = m.MaxTokens
	}
	if m.Input != nil {
		config.Vision = new(slices.Contains(m.Input, "image"))
	}
	// The settings have one price for a model, so it is that of the most expensive tier.
	var price models.Price
	for _, rates := range append([]piRates{m.Cost.piRates}, m.Cost.Tiers...) {
		price.Input = max(price.Input, rates.Input)
		price.Output = max(price.Output, rates.Output)
		price.CacheRead = max(price.CacheRead, rates.CacheRead)
		price.CacheWrite = max(price.CacheWrite, rates.CacheWrite)
	}
	// Pi has no budget, and people write zeros for a price that they do not know.
	if price != (models.Price{}) {
		config.Price = &price
	}
	return config
}

// piValue returns a key or a header that is written out. It runs no command and reads no variable.
func piValue(value string) (string, error) {
	withoutEscapes := strings.NewReplacer("$$", "", "$!", "").Replace(value)
	if strings.HasPrefix(value, "!") || strings.Contains(withoutEscapes, "$") {
		return "", errors.New("it comes from a command or a variable")
	}
	return strings.NewReplacer("$$", "$", "$!", "!").Replace(value), nil
}
