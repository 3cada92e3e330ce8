package harness

import (
	"cmp"
	"context"
	"strings"
	"time"

	"chela/internal/budget"
	"chela/internal/config"
	"chela/internal/llm"
	"chela/internal/llm/provider"
)

// modelLifetime is how long a local server is believed about its window.
const modelLifetime = 10 * time.Minute

// An openModel is a client, with what it was made from.
type openModel struct {
	model    llm.Model
	client   llm.Client
	settings *config.Config
	key      string
	at       time.Time
}

func (h *Harness) registry(settings *config.Config) *provider.Registry {
	return &provider.Registry{Custom: settings.Providers, Getenv: h.Getenv, Secret: h.Auth.Key, HTTP: h.HTTP}
}

// ModelName returns ref, or if that is empty the default model, if there is one.
func (h *Harness) ModelName(ref string) string {
	settings := h.Config.Current()
	if ref = cmp.Or(ref, settings.Agents.Defaults.Model); ref != "" {
		return ref
	}
	return h.registry(settings).Default()
}

// Model opens the model that ref names as provider/id, or the default one. The
// client is not metered.
func (h *Harness) Model(ctx context.Context, ref string) (llm.Model, llm.Client, error) {
	ref = h.ModelName(ref)
	name, _, _ := strings.Cut(ref, "/")
	settings, key := h.Config.Current(), h.Auth.Key(strings.ToLower(name))

	h.mu.Lock()
	open, ok := h.models[ref]
	h.mu.Unlock()
	if ok && open.settings == settings && open.key == key && time.Since(open.at) < modelLifetime {
		return open.model, open.client, nil
	}
	model, client, err := h.registry(settings).Open(ctx, ref)
	if err != nil {
		return model, nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.models[ref] = openModel{model, client, settings, key, time.Now()}
	return model, client, nil
}

// Transcribe returns the words spoken in a recording, at a group's expense.
func (h *Harness) Transcribe(ctx context.Context, folder, name string, audio []byte) (string, error) {
	settings := h.Config.Current()
	model, client, err := h.registry(settings).Transcriber(settings.Assistant.TranscriptionModel, name, audio)
	if err != nil {
		return "", err
	}
	meter := budget.Meter{Store: h.Store, Config: settings, Folder: folder, Model: model, Client: client}
	reply, err := meter.Stream(ctx, llm.Request{}, func(llm.Delta) {})
	return reply.Content.Text(), err
}
