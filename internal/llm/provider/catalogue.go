package provider

import (
	"slices"
	"strings"

	"chela/internal/llm"
	"chela/internal/llm/anthropic"
	"chela/internal/llm/openai"
)

const ollama = "ollama"

// A Builtin is a provider that works without settings.
type Builtin struct {
	Name         string
	KeyVariable  string // empty if it needs no key
	DefaultModel string // empty if there is none

	api         llm.API
	dialect     openai.Dialect
	baseURL     string
	urlVariable string
}

// URLVariable returns the variable that may hold the provider's address, or "".
func (b Builtin) URLVariable() string { return b.urlVariable }

// BaseURL returns the provider's usual address.
func (b Builtin) BaseURL() string { return b.baseURL }

// Builtins returns the built-in providers, in the order in which they are
// tried for a default model.
func Builtins() []Builtin {
	return []Builtin{{
		Name: "anthropic", KeyVariable: "ANTHROPIC_API_KEY", DefaultModel: "claude-sonnet-5-6",
		api: llm.AnthropicMessages, baseURL: "https://api.anthropic.com", urlVariable: "ANTHROPIC_BASE_URL",
	}, {
		Name: "openai", KeyVariable: "OPENAI_API_KEY", DefaultModel: "gpt-5.6-sol",
		api: llm.OpenAIResponses, dialect: openai.OpenAI, baseURL: "https://api.openai.com/v1", urlVariable: "OPENAI_BASE_URL",
	}, {
		Name: "openrouter", KeyVariable: "OPENROUTER_API_KEY", DefaultModel: "anthropic/claude-sonnet-5.5",
		api: llm.OpenAICompletions, dialect: openai.OpenRouter, baseURL: "https://openrouter.ai/api/v1",
	}, {
		Name: "gemini", KeyVariable: "GEMINI_API_KEY", DefaultModel: "gemini-3.6-flash",
		api: llm.OpenAICompletions, dialect: openai.Gemini, baseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
	}, {
		Name: "deepseek", KeyVariable: "DEEPSEEK_API_KEY", DefaultModel: "deepseek-flash",
		api: llm.OpenAICompletions, dialect: openai.DeepSeek, baseURL: "https://api.deepseek.com",
	}, {
		Name: ollama,
		api:  llm.OpenAICompletions, baseURL: "http://127.0.0.1:11434/v1",
	}}
}

func findBuiltin(name string) (Builtin, bool) {
	all := Builtins()
	if i := slices.IndexFunc(all, func(b Builtin) bool { return b.Name == name }); i >= 0 {
		return all[i], true
	}
	return Builtin{}, false
}

// An entry is what the catalogue knows of a model.
type entry struct {
	window   int
	price    *llm.Price
	thinking anthropic.Thinking
}

// lookUp finds a model by its id, also as a gateway spells it:
// anthropic/claude-sonnet-5.5 is claude-sonnet-5-5.
func lookUp(id string) (entry, bool) {
	id = id[strings.LastIndexByte(id, '/')+1:]
	switch strings.ReplaceAll(id, ".", "-") {
	case "claude-fable-5-2":
		return entry{1_000_000, price(8, 40), anthropic.Always}, true
	case "claude-opus-5-6":
		return entry{1_000_000, price(4, 20), anthropic.Always}, true
	case "claude-opus-5-5":
		p := price(4, 20)
		p.CacheRead = 0.2
		return entry{1_000_000, p, anthropic.Always}, true
	case "claude-sonnet-5-6":
		return entry{1_000_000, price(2, 10), anthropic.Always}, true
	case "claude-sonnet-5-5":
		return entry{1_000_000, price(2, 10), anthropic.BetweenTools}, true
	case "claude-haiku-5-5":
		p := price(0.10, 0.50)
		p.LongPrompt, p.LongFactor = 100_000, 5
		return entry{1_000_000, p, anthropic.Adaptive}, true
	case "claude-haiku-4-5", "claude-haiku-4-5-20251001":
		return entry{200_000, price(1, 5), anthropic.Budget}, true
	case "gpt-5-5", "gpt-5-6-sol": // a longer prompt is possible, at a higher price
		return entry{window: 272_000, price: price(5, 30)}, true
	case "gemini-3-6-flash":
		return entry{window: 1_048_576, price: price(1.5, 7.5)}, true
	case "deepseek-v4-pro":
		return entry{window: 1_000_000}, true
	}
	return entry{}, false
}

// price has the usual rates for the cache: a tenth to read, a quarter more to write.
func price(input, output float64) *llm.Price {
	return &llm.Price{Input: input, Output: output, CacheRead: input / 10, CacheWrite: input * 1.25}
}
