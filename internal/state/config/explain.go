package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"chela/internal/state/models"
)

// A Setting is a key with its value, and the layers that set it, the weakest first.
type Setting struct {
	Key     string   `json:"key"`
	Value   any      `json:"value"`
	Origins []Origin `json:"origins"`
	Meaning string   `json:"meaning,omitempty"`
}

// Get returns the value of a dotted key, fit to be shown; the empty key gives everything.
func (c *Config) Get(key string) (any, error) {
	v, err := c.withChannelOf(key).redacted().lookup(key)
	if err != nil {
		return nil, err
	}
	return plain(v), nil
}

// Explain returns the settings at or under a dotted key, fit to be shown.
func (c *Config) Explain(key string) (settings []Setting, err error) {
	key = strings.Trim(strings.ToLower(key), ".")
	v, err := c.withChannelOf(key).redacted().lookup(key)
	if err != nil {
		return nil, err
	}
	values := flatten(v, key)
	meanings := meanings()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		settings = append(settings, Setting{key, values[key], c.Origins(key), meanings[key]})
	}
	return settings, nil
}

// redacted returns the settings without the secrets that they may hold.
func (c *Config) redacted() *Config {
	shown := *c
	_ = shown.update(func(key string, field reflect.Value) error { // this function never fails
		if hide := definitionOf(key).hide; hide != nil && field.Kind() == reflect.String {
			field.SetString(hide(key, field.String()))
		}
		return nil
	})
	return &shown
}

const hidden = "[secret]"

func hideHeader(key, value string) string {
	name := key[strings.LastIndex(key, ".headers.")+len(".headers."):]
	if models.HeaderMayBeSecret(name, value) {
		return hidden
	}
	return value
}

// hideLogin hides an address's user too, since a token is often given in its place.
func hideLogin(_, address string) string {
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return address
	}
	if scheme, _, ok := strings.Cut(address[:at], "://"); ok {
		return scheme + "://" + hidden + address[at:]
	}
	return hidden + address[at:]
}
