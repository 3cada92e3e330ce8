package models

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"
)

// MinWindow is the smallest context window that Chela can use, in tokens.
const MinWindow = 1024

const maxCacheSeconds = 365 * 24 * 60 * 60

// A Provider is one entry under "providers" in the settings. It defines a
// provider, or changes those parts of a built-in one that it names.
type Provider struct {
	API     API           `json:"api"` // empty: the built-in provider's, else openai-completions
	BaseURL string        `json:"base_url"`
	Models  []ModelConfig `json:"models"`
	OAuth   OAuth         `json:"oauth,omitzero"`

	// CacheSeconds is how long it keeps a prompt cached. nil: what is usual for it.
	CacheSeconds *int `json:"cache_seconds,omitempty"`

	// Headers go with every request. ${NAME} in a value is a stored secret.
	Headers map[string]string `json:"headers,omitempty"`
}

// OAuth says how to log in to a provider that the owner defined. The client is
// a public one, with no secret.
type OAuth struct {
	ClientID  string   `json:"client_id"`
	AuthURL   string   `json:"auth_url"`   // for a browser, with PKCE
	DeviceURL string   `json:"device_url"` // for the device flow
	TokenURL  string   `json:"token_url"`
	Scopes    []string `json:"scopes"`
}

func (p Provider) validateOAuth(name string) error {
	o := p.OAuth
	if o.ClientID+o.AuthURL+o.DeviceURL+o.TokenURL == "" {
		return nil
	}
	if p.BaseURL == "" || name == "anthropic" || p.API == AnthropicMessages {
		return errors.New("only a provider of your own with an OpenAI protocol can have a login")
	}
	if o.ClientID == "" || o.TokenURL == "" || o.AuthURL+o.DeviceURL == "" {
		return errors.New("it needs client_id, token_url, and auth_url or device_url")
	}
	for _, address := range []string{o.AuthURL, o.DeviceURL, o.TokenURL} {
		if address == "" {
			continue
		}
		u, err := url.Parse(address)
		if err != nil || !isSecure(u) {
			return errors.New("its addresses must start with https://")
		}
		for _, domain := range []string{".anthropic.com", ".claude.ai", ".claude.com"} {
			if strings.HasSuffix("."+strings.ToLower(u.Hostname()), domain) {
				return errors.New("the terms of a Claude subscription keep its login for Anthropic's own programs; " +
					"use an API key")
			}
		}
	}
	return nil
}

func isSecure(u *url.URL) bool {
	isLoopback := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && isLoopback
}

// A ModelConfig says what the catalogue or the server does not, or overrules them.
type ModelConfig struct {
	ID            string `json:"id"`
	ContextWindow int    `json:"context_window,omitempty"`
	MaxTokens     int    `json:"max_tokens,omitempty"`
	Vision        *bool  `json:"vision,omitempty"`
	PDF           *bool  `json:"pdf,omitempty"`
	Price         *Price `json:"price,omitempty"`
}

// Validate checks the entry that has the given name. The error starts with the
// path of the setting at fault.
func (p Provider) Validate(name string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsSpace(r) }) {
		return fmt.Errorf("providers: the name %q must be one word without a slash", name)
	}
	switch p.API {
	case "", AnthropicMessages, OpenAICompletions, OpenAIResponses:
	default:
		return fmt.Errorf("providers.%s.api: %q is not a protocol; use %s, %s or %s",
			name, p.API, OpenAICompletions, OpenAIResponses, AnthropicMessages)
	}
	if _, builtin := FindBuiltin(name); !builtin || p.BaseURL != "" {
		if _, err := ParseBaseURL(p.BaseURL); err != nil {
			return fmt.Errorf("providers.%s.base_url: %w", name, err)
		}
	}
	if p.CacheSeconds != nil && (*p.CacheSeconds < 0 || *p.CacheSeconds > maxCacheSeconds) {
		return fmt.Errorf("providers.%s.cache_seconds: must be from 0 to %d, which is a year", name, maxCacheSeconds)
	}
	if err := p.validateOAuth(name); err != nil {
		return fmt.Errorf("providers.%s.oauth: %w", name, err)
	}
	for header, value := range p.Headers {
		if err := validateHeader(header, value); err != nil {
			return fmt.Errorf("providers.%s.headers.%s: %w", name, header, err)
		}
	}
	seen := map[string]bool{}
	for i, m := range p.Models {
		if err := m.validate(); err != nil {
			return fmt.Errorf("providers.%s.models[%d].%w", name, i, err)
		}
		if seen[m.ID] {
			return fmt.Errorf("providers.%s.models[%d].id: %q is listed twice; remove one", name, i, m.ID)
		}
		seen[m.ID] = true
	}
	return nil
}

func (m ModelConfig) validate() error {
	switch p := m.Price; {
	case strings.TrimSpace(m.ID) == "":
		return errors.New("id: missing; give the name by which the server knows the model")
	case m.ContextWindow != 0 && m.ContextWindow < MinWindow:
		return fmt.Errorf("context_window: must be at least %d tokens", MinWindow)
	case m.MaxTokens < 0, m.ContextWindow != 0 && m.MaxTokens >= m.ContextWindow:
		return errors.New("max_tokens: must be positive and less than context_window")
	case p != nil && min(p.Input, p.Output, p.CacheRead, p.CacheWrite) < 0:
		return errors.New("price: must not be negative; give US dollars per million tokens")
	}
	return nil
}

// ParseBaseURL reads a provider's address. It does not quote a bad one, which may hold a secret.
func ParseBaseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isHTTP || u.Hostname() == "" || strings.ContainsAny(address, "?#") {
		return nil, errors.New("must be an http or https address without a query, such as http://127.0.0.1:8080/v1")
	}
	return u, nil
}
