package models

import (
	_ "embed"
	"encoding/json"
	"slices"
	"sync"
)

//go:embed catalogue.json
var catalogueJSON []byte

// A catalogue is the content of catalogue.json.
type catalogue struct {
	Date      string    `json:"date"` // when it was last compared with its sources
	Sources   []string  `json:"sources"`
	Providers []Builtin `json:"providers"`
}

// readCatalogue parses the file when it is first needed, so that a command
// which uses no model does not wait for it.
var readCatalogue = sync.OnceValue(func() catalogue {
	var c catalogue
	if err := json.Unmarshal(catalogueJSON, &c); err != nil {
		panic("catalogue.json: " + err.Error()) // it is compiled in, and tested
	}
	return c
})

// A Builtin is a provider in the catalogue.
type Builtin struct {
	Name            string `json:"name"`
	KeyVariable     string `json:"key_variable"` // empty if it needs no key
	BaseURL         string `json:"base_url"`     // empty if each customer has their own
	AddressVariable string `json:"url_variable"`
	API             API    `json:"api"`
	Dialect         string `json:"dialect"`
	DefaultModel    string `json:"default_model"` // empty if there is none
	CacheSeconds    int    `json:"cache_seconds"` // zero if it does not say how long its prompt cache lasts

	// TranscriptionModel is its usual one behind OpenAI's audio/transcriptions, if it has that.
	TranscriptionModel string `json:"transcription_model"`
	// Preferred says that a key for it outranks the owner's own servers when no
	// model is chosen.
	Preferred bool `json:"preferred"`
	// KnownAs holds its names in the programs that Chela imports from, by program.
	KnownAs map[string][]string `json:"known_as"`
	// Retired holds the starts of ids that it no longer serves.
	Retired []string `json:"retired"`

	Models   []CatalogueEntry `json:"models"`
	ModelsOf string           `json:"models_of"` // the provider whose list it shares
}

// A CatalogueEntry is what the catalogue knows of a model.
type CatalogueEntry struct {
	ID         string  `json:"id"`
	Window     int     `json:"window"`
	MaxTokens  int     `json:"max_tokens"` // only if it is below the usual limit
	TextOnly   bool    `json:"text_only"`
	Price      Price   `json:"price"`
	LongPrompt int     `json:"long_prompt"`
	LongFactor float64 `json:"long_factor"` // the largest by which any of its rates rises
	Thinking   string  `json:"thinking"`    // for anthropic-messages
	// RunsAtHome says that anyone can serve it, so the price holds only at this provider.
	RunsAtHome bool `json:"runs_at_home"`
}

// Builtins returns the built-in providers, in the order in which they are
// tried for a default model.
func Builtins() []Builtin { return slices.Clone(readCatalogue().Providers) }

// FindBuiltin returns the built-in provider that has a name.
func FindBuiltin(name string) (Builtin, bool) {
	for _, b := range readCatalogue().Providers {
		if b.Name == name {
			return b, true
		}
	}
	return Builtin{}, false
}
