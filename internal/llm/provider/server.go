package provider

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"chela/internal/llm"
	"chela/internal/llm/anthropic"
	"chela/internal/llm/openai"
	"chela/internal/llm/wire"
)

// What is assumed of a model when nothing tells.
const (
	remoteWindow = 128_000
	localWindow  = 32_768

	knownMaxTokens   = 32_000
	unknownMaxTokens = 8192
)

// A server is a provider with the settings and the environment applied.
type server struct {
	wire.Endpoint
	name    string
	models  []ModelConfig
	api     llm.API
	dialect openai.Dialect
	vendor  bool // it is a built-in provider's own host
	nearby  bool // it is on the owner's machine or network
}

// locate works out from the address how the server is spoken to.
func (s *server) locate(address string, b Builtin, api llm.API) error {
	u, err := parseBaseURL(address)
	if err != nil {
		return fmt.Errorf("%s %w", s.URLVariable, err) // an address in the settings was checked before
	}
	s.BaseURL, s.nearby = strings.TrimRight(address, "/"), isNearby(u.Hostname())
	s.api, s.dialect = b.api, b.dialect
	if b.api == llm.OpenAIResponses || b.api == "" {
		// What stands in for OpenAI has Chat Completions, but seldom Responses.
		s.api, s.dialect = llm.OpenAICompletions, openai.Compatible
	}
	for _, known := range Builtins() {
		// OpenAI's regional hosts are subdomains.
		if own, _ := parseBaseURL(known.baseURL); known.KeyVariable != "" && strings.HasSuffix("."+u.Hostname(), "."+own.Host) {
			s.vendor, s.dialect = true, known.dialect
			if b.api != llm.AnthropicMessages {
				s.api = known.api
			}
		}
	}
	if s.api = cmp.Or(api, s.api); s.api == llm.AnthropicMessages {
		s.BaseURL = strings.TrimSuffix(s.BaseURL, "/v1") // the protocol adds it
	}
	return nil
}

// isNearby judges by the name alone, so that opening a model waits for no lookup.
func isNearby(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		tailnet := netip.MustParsePrefix("100.64.0.0/10")
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsLinkLocalUnicast() || ip.IsUnspecified() || tailnet.Contains(ip)
	}
	host = strings.ToLower(host)
	return !strings.Contains(host, ".") || slices.ContainsFunc(
		[]string{".localhost", ".local", ".lan", ".internal", ".home.arpa"},
		func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

// open describes a model from, in order of rank, the settings, the catalogue,
// the server's own word and the defaults.
func (s *server) open(ctx context.Context, id string) (llm.Model, llm.Client, error) {
	var config ModelConfig
	if i := slices.IndexFunc(s.models, func(m ModelConfig) bool { return m.ID == id }); i >= 0 {
		config = s.models[i]
	}
	known, listed := lookUp(id)
	if s.name != ollama {
		s.dialect = cmp.Or(s.dialect, dialectOf(id))
	}
	s.Model = llm.Model{Provider: s.name, ID: id, API: s.api, Price: cmp.Or(config.price(), known.price)}
	// A nearby server may be a gateway to a model that costs money.
	s.Model.Local = s.nearby && s.Model.Price == nil && !listed && !isHosted(id)

	var told facts
	if s.nearby && config.ContextWindow == 0 && !listed && s.api != llm.AnthropicMessages {
		var err error
		if told, err = s.discover(ctx); err != nil {
			return llm.Model{}, nil, err
		}
	}
	window, maxTokens := remoteWindow, unknownMaxTokens
	if s.Model.Local {
		window = localWindow
	}
	if listed {
		maxTokens = knownMaxTokens
	}
	s.Model.ContextWindow = cmp.Or(config.ContextWindow, known.window, told.window, window)
	s.Model.MaxTokens = min(cmp.Or(config.MaxTokens, min(maxTokens, s.Model.ContextWindow/4)), s.Model.ContextWindow*3/4)
	s.Model.Vision = *cmp.Or(config.Vision, told.vision, new(s.dialect != openai.DeepSeek))
	s.Model.Searches = s.api == llm.AnthropicMessages && strings.HasPrefix(id, "claude-") ||
		s.api == llm.OpenAIResponses && dialectOf(id) == openai.OpenAI

	var client llm.Client = &wire.Client{Endpoint: s.Endpoint, Protocol: s.protocol(known)}
	if s.name == ollama || told.truncates {
		client = windowGuard{client, s.Model}
	}
	return s.Model, llm.Retry(client), nil
}

// isHosted reports whether an id is that of a model which no owner runs at home.
func isHosted(id string) bool {
	id = id[strings.LastIndexByte(id, '/')+1:]
	return strings.HasPrefix(id, "claude-") || dialectOf(id) == openai.OpenAI || dialectOf(id) == openai.Gemini ||
		strings.HasSuffix(id, ":cloud") || strings.HasSuffix(id, "-cloud") // Ollama's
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

// price returns the owner's price. Cached tokens cost like others unless it says.
func (m ModelConfig) price() *llm.Price {
	if m.Price == nil {
		return nil
	}
	p := *m.Price
	p.CacheRead, p.CacheWrite = cmp.Or(p.CacheRead, p.Input), cmp.Or(p.CacheWrite, p.Input)
	return &p
}

func (s *server) protocol(known entry) wire.Protocol {
	switch s.api {
	case llm.AnthropicMessages:
		return anthropic.Messages{Model: s.Model.ID, Thinking: known.thinking}
	case llm.OpenAIResponses:
		return openai.Responses{Model: s.Model.ID}
	}
	return openai.Completions{Model: s.Model.ID, Dialect: s.dialect}
}
