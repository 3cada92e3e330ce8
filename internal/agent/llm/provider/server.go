package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/anthropic"
	"chela/internal/agent/llm/openai"
	"chela/internal/agent/llm/wire"
	"chela/internal/state/models"
)

// What is assumed of a model when nothing tells.
const (
	remoteWindow = 128_000
	localWindow  = 32_768

	knownMaxTokens   = 32_000
	unknownMaxTokens = 8192

	usualCacheLife = 5 * time.Minute
	// A local server keeps a prompt until it needs the room, and is slow to read
	// a changed one. So the context is rebuilt only after a long break.
	localCacheLife = 6 * time.Hour
)

// A server is a provider with the settings and the environment applied.
type server struct {
	wire.Endpoint
	name         string
	models       []models.ModelConfig
	cacheSeconds *int // the owner's, if any
	api          models.API
	dialect      openai.Dialect
	wrap         func(llm.Client) llm.Client // may be nil
	builtin      models.Builtin              // the one whose host this is, or else whose name it has, if any
	vendor       bool                        // it is a built-in provider's own host
	nearby       bool                        // it is on the owner's machine or network
	ollama       bool                        // the owner says that it is an Ollama of their own
}

// locate works out from the address how the server is spoken to. named is the
// built-in provider of that name, and api the owner's choice; each may be empty.
func (s *server) locate(address string, named models.Builtin, api models.API) error {
	u, err := models.ParseBaseURL(address)
	if err != nil {
		return fmt.Errorf("%s %w", s.URLVariable, err) // an address in the settings was checked before
	}
	s.nearby = isNearby(u.Hostname())
	s.ollama = s.name == ollamaName && u.Hostname() != ollamaCloud
	s.builtin = named
	s.dialect = builtinDialect(named)

	// A server that stands in for a provider has Chat Completions, but seldom another protocol.
	s.api = models.OpenAICompletions
	vendor, atVendor := vendorAt(u)
	switch {
	case atVendor:
		s.builtin = vendor
		s.dialect = builtinDialect(vendor)
		s.vendor = true
		if hasPathOf(vendor, u) {
			s.api = vendor.API
		}
	case s.name == azureName:
		address = azureAddress(*u)
		s.api = named.API
		s.vendor = !s.nearby
	case s.dialect == openai.OpenAI:
		s.dialect = openai.Compatible
	}
	if s.name == anthropicName {
		s.api = models.AnthropicMessages
	}
	s.api = cmp.Or(api, s.api)

	s.BaseURL = strings.TrimRight(address, "/")
	if s.api == models.AnthropicMessages {
		s.BaseURL = s.root() // the protocol adds /v1
	}
	return nil
}

// root is the server's address without /v1, where it may have an API of its own.
func (s *server) root() string { return strings.TrimSuffix(s.BaseURL, "/v1") }

// hasKey reports whether requests carry a key, perhaps in one of the owner's headers.
func (s *server) hasKey() bool {
	return s.Key+s.Header.Get("Authorization")+s.Header.Get("X-Api-Key")+s.Header.Get("Api-Key") != ""
}

// settings returns what the owner says of a model.
func (s *server) settings(id string) models.ModelConfig {
	for _, m := range s.models {
		if m.ID == id {
			return m
		}
	}
	return models.ModelConfig{}
}

// lookUp finds a model in the catalogue. One vendor's price for a model says
// nothing of another's, so only a gateway's models are looked for everywhere.
func (s *server) lookUp(id string) (models.CatalogueEntry, bool) {
	if known, ok := findModel(s.builtin, id); ok {
		return known, true
	}
	if s.vendor && s.dialect != openai.OpenRouter {
		return models.CatalogueEntry{}, false
	}
	return findAnywhere(id)
}

// open returns a model and its client.
func (s *server) open(ctx context.Context, id string) (llm.Model, llm.Client, error) {
	s.Model = llm.Model{Provider: s.name, ID: id, API: s.api}
	if !s.ollama {
		s.dialect = cmp.Or(s.dialect, dialectOf(id))
	}
	config := s.settings(id)
	known, listed := s.lookUp(id)

	s.Model.Local = s.nearby // for now, so that a server has time to load the model
	told, err := s.discover(ctx, listed)
	// With a window in the settings nothing has to be guessed, and the first
	// request shows what is wrong.
	if err != nil && config.ContextWindow == 0 {
		return llm.Model{}, nil, err
	}
	if told.runsModel {
		known = models.CatalogueEntry{} // the owner's own copy has its own window, and no price
	} else if listed {
		told = factsOf(known)
	}
	s.describe(config, told)

	var client llm.Client = &wire.Client{Endpoint: s.Endpoint, Protocol: s.protocol(known)}
	if s.ollama || told.truncates {
		client = windowGuard{client, s.Model}
	}
	if s.wrap != nil {
		client = s.wrap(client)
	}
	return s.Model, llm.Retry(client), nil
}

// describe completes s.Model from, in order of rank, the settings, what the
// catalogue or the server has told, and the defaults.
func (s *server) describe(config models.ModelConfig, told facts) {
	m := &s.Model
	m.Price = cmp.Or(ownPrice(config), told.price)
	if m.Price == nil {
		// A nearby server may be a gateway to a model that costs money.
		m.Local = s.nearby && !told.gateway && !isHosted(m.ID)
	} else {
		m.Local = s.nearby && *m.Price == models.Price{}
	}

	usualWindow := remoteWindow
	if m.Local {
		usualWindow = localWindow
	}
	m.ContextWindow = cmp.Or(config.ContextWindow, told.window, usualWindow)
	if told.truncates && told.window > 0 {
		m.ContextWindow = min(m.ContextWindow, told.window) // the rest would be cut without a word
	}
	usualMaxTokens := min(cmp.Or(told.maxTokens, unknownMaxTokens), m.ContextWindow/4)
	m.MaxTokens = min(cmp.Or(config.MaxTokens, usualMaxTokens), m.ContextWindow*3/4)

	m.CacheLife = s.cacheLife()
	m.Vision = *cmp.Or(config.Vision, told.vision, new(s.dialect != openai.DeepSeek))
	m.ReadsPDF = m.Vision && *cmp.Or(config.PDF, new(s.readsPDF()))
	m.Searches = s.api == models.AnthropicMessages && strings.HasPrefix(m.ID, "claude-") ||
		s.api == models.OpenAIResponses && dialectOf(m.ID) == openai.OpenAI
}

// readsPDF reports whether the server is known to take a PDF for the model. Others may drop
// it without a word, and OpenRouter would pay a third party to read it.
func (s *server) readsPDF() bool {
	id := lastPart(s.Model.ID)
	isClaude := strings.HasPrefix(id, "claude-")
	isGPT := dialectOf(id) == openai.OpenAI
	switch {
	case s.api == models.AnthropicMessages:
		return isClaude
	case s.api == models.OpenAIResponses:
		return isGPT
	case s.dialect == openai.OpenRouter:
		return isClaude || isGPT || dialectOf(id) == openai.Gemini
	}
	return isGPT && s.vendor && s.dialect == openai.OpenAI
}

func (s *server) cacheLife() time.Duration {
	switch {
	case s.cacheSeconds != nil:
		return time.Duration(*s.cacheSeconds) * time.Second
	case s.builtin.CacheSeconds > 0 && (s.vendor || s.ollama):
		return time.Duration(s.builtin.CacheSeconds) * time.Second
	case s.Model.Local:
		return localCacheLife
	}
	return usualCacheLife
}

// isHosted reports whether an id is that of a model which no owner runs at home.
func isHosted(id string) bool {
	id = lastPart(id)
	switch {
	case strings.HasPrefix(id, "claude-"), strings.HasPrefix(id, "grok-"), id == "deepseek-flash":
		return true
	case strings.HasSuffix(id, ":cloud"), strings.HasSuffix(id, "-cloud"): // Ollama's
		return true
	}
	return dialectOf(id) == openai.OpenAI || dialectOf(id) == openai.Gemini
}

// dialectOf returns the dialect of the vendor that a gateway passes id on to.
func dialectOf(id string) openai.Dialect {
	switch {
	case strings.HasPrefix(id, "gpt-") && !strings.HasPrefix(id, "gpt-oss"):
		return openai.OpenAI
	case strings.HasPrefix(id, "gemini-"):
		return openai.Gemini
	case strings.HasPrefix(id, "deepseek-flash"), strings.HasPrefix(id, "deepseek-v4"):
		return openai.DeepSeek
	}
	return openai.Compatible
}

func (s *server) protocol(known models.CatalogueEntry) wire.Protocol {
	switch s.api {
	case models.AnthropicMessages:
		return anthropic.Messages{Model: s.Model.ID, Thinking: thinkingOf(known)}
	case models.OpenAIResponses:
		return openai.Responses{Model: s.Model.ID}
	}
	return openai.Completions{Model: s.Model.ID, Dialect: s.dialect}
}
