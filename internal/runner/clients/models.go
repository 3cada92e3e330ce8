// Package clients opens the models that the settings and secrets name, and bounds
// how many calls go to one provider at once.
package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/base/worker"
	"chela/internal/runner/budget"
	"chela/internal/state"
	"chela/internal/state/auth"
	"chela/internal/state/config"
	"chela/internal/state/models"
	"chela/internal/state/oauth"
	"chela/internal/state/store"
)

// lifetime is how long a local server is believed about its context window.
const lifetime = 10 * time.Minute

// Models are those of one home.
type Models struct {
	config config.Source
	auth   *auth.File
	store  *store.Store
	getenv func(string) string
	http   *http.Client

	mu    sync.Mutex
	open  map[string]openModel    // by provider/id
	gates map[string]*worker.Gate // by provider
}

// An openModel is a client, with what it was made from.
type openModel struct {
	model    llm.Model
	client   llm.Client
	settings *config.Config
	key      string
	header   http.Header
	at       time.Time
}

// New returns the models of an open home.
func New(s *state.State, client *http.Client) *Models {
	return &Models{
		config: s.Config, auth: s.Auth, store: s.Store, getenv: s.Getenv, http: client,
		open: map[string]openModel{}, gates: map[string]*worker.Gate{},
	}
}

// Providers returns the providers as the settings and secrets are now.
func (m *Models) Providers(ctx context.Context) *provider.Registry {
	return m.registry(ctx, m.config.Current())
}

func (m *Models) registry(ctx context.Context, settings *config.Config) *provider.Registry {
	secret := func(name string) string {
		key, _ := m.storedKey(ctx, settings, name) // the provider then says that it has none
		return key
	}
	return &provider.Registry{Custom: settings.Providers, Getenv: m.getenv, HTTP: m.http, Secret: secret}
}

// storedKey returns a provider's key, or its login's token, which it refreshes if need be.
func (m *Models) storedKey(ctx context.Context, settings *config.Config, name string) (string, error) {
	secrets, _ := m.auth.Get() // the last good ones
	if secrets[name].OAuth == nil {
		return m.auth.Resolve(name)
	}
	token, err := m.login(settings, name).Token(ctx, "")
	if errors.Is(err, oauth.ErrNoLogin) {
		return "", fmt.Errorf("%w for %s; run chela auth login %[2]s", err, name)
	}
	return token, err
}

func (m *Models) login(settings *config.Config, name string) oauth.Login {
	return oauth.Login{Auth: m.auth, HTTP: m.http, Name: name, Audience: settings.Providers[name].BaseURL}
}

// RenewLogin replaces the token that a model's provider has refused.
func (m *Models) RenewLogin(ctx context.Context, model llm.Model) error {
	m.mu.Lock()
	refused := m.open[model.String()].key
	m.mu.Unlock()
	_, err := m.login(m.config.Current(), model.Provider).Token(ctx, refused)
	return err
}

// Name returns ref, or if that is empty the default model, if there is one.
func (m *Models) Name(ref string) string {
	settings := m.config.Current()
	if chosen := cmp.Or(ref, settings.Agents.Defaults.Model); chosen != "" {
		return chosen
	}
	// That there is an entry is enough here: no command is run to find a name.
	secrets, _ := m.auth.Get() // the last good ones
	stored := func(name string) string {
		if s := secrets[name]; s.Key == "" && s.Type != auth.Keychain {
			return ""
		}
		return name
	}
	registry := provider.Registry{Custom: settings.Providers, Getenv: m.getenv, Secret: stored}
	return registry.Default()
}

// Open opens the model that ref names as provider/id, or the default one. The
// client is not metered.
func (m *Models) Open(ctx context.Context, ref string) (llm.Model, llm.Client, error) {
	ref = m.Name(ref)
	name, _, _ := strings.Cut(ref, "/")
	wanted := openModel{settings: m.config.Current(), at: time.Now()}
	registry := m.registry(ctx, wanted.settings)
	var err error
	if registry.UsesStoredKey(name) {
		wanted.key, err = m.storedKey(ctx, wanted.settings, name)
	}
	if err == nil {
		wanted.header, err = registry.Header(name)
	}
	if err != nil {
		return llm.Model{}, nil, &llm.Error{Kind: llm.Unavailable, Message: err.Error()}
	}
	if open, ok := m.reuse(ref, wanted); ok {
		return open.model, open.client, nil
	}
	registry.Wrap = func(c llm.Client) llm.Client { return gated{c, m.gate(name)} }
	wanted.model, wanted.client, err = registry.Open(ctx, ref)
	if err != nil {
		return wanted.model, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open[ref] = wanted
	return wanted.model, wanted.client, nil
}

// reuse returns the model that was opened before, if it was made from the same things.
func (m *Models) reuse(ref string, wanted openModel) (openModel, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	open, ok := m.open[ref]
	sameSecrets := open.key == wanted.key && maps.EqualFunc(open.header, wanted.header, slices.Equal)
	return open, ok && open.settings == wanted.settings && sameSecrets && time.Since(open.at) < lifetime
}

// Available returns the models that can be used now, of those that the settings
// name and the built-in providers' defaults.
func (m *Models) Available(ctx context.Context) (available []llm.Model) {
	settings := m.config.Current()
	refs := append([]string{m.Name("")}, settings.Agents.Defaults.Fallbacks...)
	for _, b := range models.Builtins() {
		if b.DefaultModel != "" {
			refs = append(refs, b.Name+"/"+b.DefaultModel)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Providers)) {
		for _, model := range settings.Providers[name].Models {
			refs = append(refs, name+"/"+model.ID)
		}
	}
	for i, ref := range refs {
		if slices.Index(refs, ref) < i {
			continue
		}
		if model, _, err := m.Open(ctx, ref); err == nil {
			available = append(available, model)
		}
	}
	return available
}

// Transcribe returns the words spoken in a recording, at a group's expense.
func (m *Models) Transcribe(ctx context.Context, group, name string, audio []byte) (string, error) {
	settings := m.config.Current()
	model, client, err := m.registry(ctx, settings).Transcriber(settings.Assistant.TranscriptionModel, name, audio)
	if err != nil {
		return "", err
	}
	meter := budget.Meter{Store: m.store, Config: settings, Group: group, Model: model, Client: client}
	reply, err := meter.Stream(ctx, llm.Request{}, func(llm.Delta) {})
	return reply.Content.Text(), err
}

// Speak returns a recording of a text, at a group's expense.
func (m *Models) Speak(ctx context.Context, group, text string) (audio []byte, err error) {
	settings := m.config.Current()
	speaker, err := m.registry(ctx, settings).Speaker(settings.Assistant.SpeechModel, settings.Assistant.Voice)
	if err != nil {
		return nil, err
	}
	client := llm.Retry(speaker)
	meter := budget.Meter{Store: m.store, Config: settings, Group: group, Model: speaker.Model, Client: client}
	request := llm.Request{Messages: []llm.Message{{Role: llm.User, Content: llm.Text(text)}}}
	_, err = meter.Stream(ctx, request, func(llm.Delta) {})
	return speaker.Audio, err
}
