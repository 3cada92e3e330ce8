package provider

import (
	"cmp"
	"errors"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/wire"
	"chela/internal/state/models"
)

// ErrNoTranscriber means that nothing is set up to turn speech into text.
var ErrNoTranscriber = errors.New("no transcription model is set up; run `chela setup`")

// TranscriptionModel returns ref, or if that is empty OpenAI's model, if there is a key for it.
func (r *Registry) TranscriptionModel(ref string) string {
	if openAI, _ := models.FindBuiltin("openai"); ref == "" && r.key(openAI) != "" {
		return openAI.Name + "/" + openAI.TranscriptionModel
	}
	return ref
}

// Transcriber returns a client whose reply is the words spoken in a recording.
// An empty ref means the default of [Registry.TranscriptionModel].
func (r *Registry) Transcriber(ref, name string, audio []byte) (llm.Model, llm.Client, error) {
	ref = r.TranscriptionModel(ref)
	if ref == "" {
		return llm.Model{}, nil, ErrNoTranscriber
	}
	endpoint, err := r.audioEndpoint(ref, transcriptPrice())
	if err != nil {
		return llm.Model{}, nil, err
	}
	return endpoint.Model, llm.Retry(wire.Transcriber{Endpoint: endpoint, Name: name, Audio: audio}), nil
}

// Speaker returns a client that reads a request's message aloud in a voice.
func (r *Registry) Speaker(ref, voice string) (*wire.Speaker, error) {
	endpoint, err := r.audioEndpoint(ref, speechPrice())
	return &wire.Speaker{Endpoint: endpoint, Voice: voice}, err
}

// audioEndpoint returns where a model is served. A remote one has the usual price, unless the owner gives one.
func (r *Registry) audioEndpoint(ref string, usual *models.Price) (wire.Endpoint, error) {
	provider, id, _ := strings.Cut(ref, "/")
	s, err := r.server(provider)
	if err != nil {
		return wire.Endpoint{}, err
	}
	s.Model = llm.Model{Provider: provider, ID: id, API: "OpenAI audio", Local: s.nearby && !isHosted(id)}
	if !s.Model.Local {
		s.Model.Price = cmp.Or(ownPrice(s.settings(id)), usual)
	}
	return s.Endpoint, nil
}
