package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"chela/internal/state/models"
)

const hermesProgram = "hermes"

// A hermesEndpoint is a server's address and key. Most fields have several spellings.
type hermesEndpoint struct {
	Name, URL, API string
	BaseURL        string `yaml:"base_url"`
	Key            string `yaml:"api_key"`
	KeyEnv         string `yaml:"key_env"`
	APIKeyEnv      string `yaml:"api_key_env"`
	KeyCommand     string `yaml:"key_cmd"`
	Mode           string `yaml:"api_mode"`
	Transport      string
	Headers        map[string]string `yaml:"extra_headers"`
	DefaultHeaders map[string]string `yaml:"default_headers"`
}

func (e hermesEndpoint) address() string { return cmp.Or(e.BaseURL, e.URL, e.API) }

// A hermesModel is written as an id, or as a mapping.
type hermesModel struct {
	Default, Model, Provider string
	Window                   int            `yaml:"context_length"`
	Endpoint                 hermesEndpoint `yaml:",inline"`
}

func (m *hermesModel) UnmarshalYAML(node *yaml.Node) error {
	type mapping hermesModel
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&m.Default)
	}
	return node.Decode((*mapping)(m))
}

func (m hermesModel) id() string { return cmp.Or(m.Default, m.Model) }

// A hermesVendor is a provider that both programs have built in.
type hermesVendor struct {
	here            string
	names           string // in Hermes
	addressVariable string
	keyVariables    string
}

// hermesVendors begins with the provider that Hermes prefers when none is named.
func hermesVendors() []hermesVendor {
	return []hermesVendor{
		{"openrouter", "openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"},
		{"anthropic", "anthropic claude", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"},
		{"openai", "openai openai-api", "OPENAI_BASE_URL", "OPENAI_API_KEY"},
		{"gemini", "gemini google", "GEMINI_BASE_URL", "GOOGLE_API_KEY GEMINI_API_KEY"},
		{"zai", "zai glm z-ai", "GLM_BASE_URL", "GLM_API_KEY ZAI_API_KEY Z_AI_API_KEY"},
		{"moonshot", "kimi-coding kimi moonshot", "KIMI_BASE_URL", "KIMI_API_KEY"},
		{"moonshot-cn", "kimi-coding-cn", "", "KIMI_CN_API_KEY"},
		{"minimax", "minimax", "MINIMAX_BASE_URL", "MINIMAX_API_KEY"},
		{"minimax-cn", "minimax-cn", "MINIMAX_CN_BASE_URL", "MINIMAX_CN_API_KEY"},
		{"deepseek", "deepseek", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"},
		{"qwen", "alibaba dashscope", "DASHSCOPE_BASE_URL", "DASHSCOPE_API_KEY"},
		{"xai", "xai", "XAI_BASE_URL", "XAI_API_KEY"},
	}
}

func isHermesVendor(name string) bool {
	return slices.ContainsFunc(hermesVendors(), func(v hermesVendor) bool { return v.here == name })
}

// hermesProviders carries each of Hermes's providers once.
type hermesProviders struct {
	providers *providers
	env       variables
	named     map[string]hermesEndpoint // the owner's own, by name
	addresses addresses
	carried   map[string]carriedProvider
	keys      []string // that belong to one of those
}

func addHermesModels(m *move, config hermesConfig, env variables) {
	h := &hermesProviders{
		providers: m.providers, env: env,
		named: map[string]hermesEndpoint{}, addresses: addresses{}, carried: map[string]carriedProvider{},
	}
	all := config.CustomProviders
	for name, endpoint := range config.Providers {
		endpoint.Name = name
		all = append(all, endpoint)
	}
	for _, endpoint := range all {
		if endpoint.address() != "" { // without one it only tunes a built-in provider
			h.named[strings.ReplaceAll(strings.ToLower(endpoint.Name), " ", "-")] = endpoint
		}
	}

	// The models that are in use come first, since their keys may not be those of .env.
	choices := map[string]choice{}
	var first string
	if config.Model.id() != "" {
		first = "the default"
		choices[first] = h.choose(config.Model)
	}
	var fallbacks []string
	for _, model := range slices.Concat(config.FallbackProviders, config.FallbackModel) {
		name := model.Provider + "/" + model.id()
		if model.id() != "" && model.Provider != "" && !slices.Contains(fallbacks, name) {
			fallbacks = append(fallbacks, name)
			choices[name] = h.choose(model)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.named)) {
		h.add(h.convert(name, h.named[name]))
	}
	for _, vendor := range hermesVendors() {
		if key := h.keyOf(vendor); key != "" && !slices.Contains(h.keys, key) {
			h.add(h.convertVendor(vendor, hermesEndpoint{}))
		}
	}
	m.providers.setModels(first, fallbacks, func(name string) choice { return choices[name] })
}

func (h *hermesProviders) keyOf(v hermesVendor) string {
	return h.env.first(strings.Fields(v.keyVariables)...)
}

func (h *hermesProviders) add(found foundProvider) carriedProvider {
	h.addresses.number(&found)
	name := cmp.Or(found.builtin, found.name)
	if _, done := h.carried[name]; !done {
		h.carried[name] = h.providers.add(found)
		h.keys = append(h.keys, found.key)
	}
	return h.carried[name]
}

func (h *hermesProviders) choose(model hermesModel) choice {
	found := h.providerOf(model)
	id := model.id()
	// Hermes accepts OpenRouter's VENDOR/ID at the vendor itself.
	if _, bare, ok := strings.Cut(id, "/"); ok && isHermesVendor(found.builtin) && found.builtin != "openrouter" {
		id = bare
	}
	if model.Window > 0 {
		found.config.Models = []models.ModelConfig{{ID: id, ContextWindow: model.Window}}
	}
	return choice{h.add(found), id}
}

func (h *hermesProviders) providerOf(model hermesModel) foundProvider {
	name := strings.ToLower(cmp.Or(model.Provider, "auto"))
	endpoint := model.Endpoint
	// Every new config.yaml has this address, whichever provider is chosen later.
	if strings.HasPrefix(endpoint.BaseURL, "https://openrouter.ai/") && name != "custom" {
		endpoint.BaseURL = ""
	}
	if name == "auto" && endpoint.address() != "" {
		name = "custom"
	}
	for _, own := range slices.Sorted(maps.Keys(h.named)) {
		sameAddress := name == "custom" && h.named[own].address() == endpoint.address() && endpoint.Key == ""
		if strings.TrimPrefix(name, "custom:") == own || sameAddress {
			return h.convert(own, h.named[own])
		}
	}
	for _, vendor := range hermesVendors() {
		if name == "auto" && h.keyOf(vendor) != "" || slices.Contains(strings.Fields(vendor.names), name) {
			return h.convertVendor(vendor, endpoint)
		}
	}
	switch name {
	case "custom":
		endpoint.BaseURL = cmp.Or(endpoint.address(), h.env["OPENAI_BASE_URL"])
		endpoint.Key = cmp.Or(endpoint.Key, h.usualKey(endpoint))
	case "lmstudio":
		endpoint.BaseURL = cmp.Or(endpoint.address(), "http://127.0.0.1:1234/v1")
		endpoint.Key = cmp.Or(endpoint.Key, h.env["LM_API_KEY"])
	case "auto":
		return foundProvider{name: name, err: errors.New(".env has no key of a provider that Chela has built in")}
	case "nous", "openai-codex", "copilot", "copilot-acp":
		return foundProvider{name: name, err: errors.New("it is a login that only Hermes can use")}
	}
	return h.convert(name, endpoint)
}

// usualKey returns OPENAI_API_KEY if it is surely meant for a custom server. Only
// some versions of Hermes send it to one at another address than OPENAI_BASE_URL.
func (h *hermesProviders) usualKey(e hermesEndpoint) string {
	key := h.env["OPENAI_API_KEY"]
	switch {
	case key == "" || e.Key+e.KeyEnv+e.APIKeyEnv+e.KeyCommand != "":
	case e.BaseURL == h.env["OPENAI_BASE_URL"]:
		return key
	default:
		h.keys = append(h.keys, key)
		h.providers.report.leave("the secret OPENAI_API_KEY",
			"it may be OpenAI's or your own server's; run chela auth set for the right provider")
	}
	return ""
}

func (h *hermesProviders) convertVendor(v hermesVendor, endpoint hermesEndpoint) foundProvider {
	endpoint.BaseURL = cmp.Or(endpoint.address(), h.env[v.addressVariable])
	endpoint.Key = cmp.Or(endpoint.Key, h.keyOf(v))
	found := h.convert(v.here, endpoint)
	switch {
	case v.here == "anthropic" && endpoint.Mode == "":
		found.config.API = models.AnthropicMessages
		found.config.BaseURL = strings.TrimSuffix(found.config.BaseURL, "/v1")
	case strings.HasPrefix(found.key, "sk-kimi-") && found.builtin != "":
		found.err = errors.New("its key is for Kimi Code, at another address; define it under providers yourself")
	}
	return found
}

func (h *hermesProviders) convert(name string, e hermesEndpoint) (found foundProvider) {
	address, err := h.env.expand(strings.TrimRight(e.address(), "/"))
	found = foundProvider{name: ownName(hermesProgram, name), builtin: builtinFor(hermesProgram, name, address)}
	found.config = models.Provider{BaseURL: address, Headers: map[string]string{}}
	for _, headers := range []map[string]string{e.DefaultHeaders, e.Headers} {
		for _, header := range slices.Sorted(maps.Keys(headers)) {
			value, headerErr := h.env.expand(headers[header])
			found.config.Headers[header] = value
			err = cmp.Or(err, headerErr)
		}
	}
	switch mode := cmp.Or(e.Mode, e.Transport); {
	case mode == "anthropic_messages" || mode == "" && strings.HasSuffix(address, "/anthropic"):
		found.config.API = models.AnthropicMessages
		found.config.BaseURL = strings.TrimSuffix(address, "/v1")
	case mode == "codex_responses":
		found.config.API = models.OpenAIResponses
	case mode != "" && mode != "chat_completions" && mode != "openai_chat":
		found.err = errors.New("its protocol " + strconv.Quote(mode) + " is not supported")
	}
	if err != nil {
		found.err = fmt.Errorf("%w; define it under providers yourself", err)
	}
	found.key, found.keyErr = h.key(e)
	return found
}

func (h *hermesProviders) key(e hermesEndpoint) (string, error) {
	variable := cmp.Or(e.KeyEnv, e.APIKeyEnv)
	switch {
	case e.KeyCommand != "":
		return "", errors.New("it comes from a command")
	case h.env[variable] != "" || variable != "" && e.Key == "":
		return h.env.expand("${" + variable + "}")
	}
	return h.env.expand(e.Key)
}
