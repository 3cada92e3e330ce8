package setup

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/budget"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/models"
)

// ownTranscriber is the name that is offered for a transcription server of the owner's.
const ownTranscriber = "whisper"

const whisperAdvice = "Start whisper.cpp's server with: " +
	"--inference-path /v1/audio/transcriptions --convert --language auto"

// silence is a second of it as a voice note. Some servers take WAV but not this format.
//
//go:embed silence.ogg
var silence string

func (s *setup) voiceStep(ctx context.Context) error {
	chosen := s.state.Config.Current().Assistant.TranscriptionModel
	if current := s.services.Models.Providers(ctx).TranscriptionModel(chosen); s.transcription == "" && current != "" {
		return s.console.Say("Voice notes go to %s.", current)
	}
	var names []string
	usual := ""
	for _, b := range models.Builtins() {
		if b.TranscriptionModel == "" {
			continue
		}
		names = append(names, b.Name)
		if s.console.Attended() && s.hasKey(b) {
			usual = cmp.Or(usual, b.Name)
		}
	}
	s.console.Tell("Voice notes need a transcription service: %s, or %s for a server of your own.",
		strings.Join(names, ", "), ownTranscriber)
	return s.settle(s.transcription, "Transcription", cmp.Or(usual, "none"), func(answer string) error {
		if strings.EqualFold(answer, "none") {
			return s.console.Say("To add one later, run chela setup again.")
		}
		c, err := s.chooseTranscriber(ctx, answer)
		if err != nil {
			return err
		}
		return s.adoptTranscriber(ctx, c)
	})
}

func (s *setup) hasKey(b models.Builtin) bool {
	return s.call.Getenv(b.KeyVariable) != "" || s.state.Auth.Has(b.Name)
}

// chooseTranscriber completes an answer, which is a provider with or without a model.
func (s *setup) chooseTranscriber(ctx context.Context, answer string) (c choice, err error) {
	name, id, _ := strings.Cut(answer, "/")
	b, builtin := models.FindBuiltin(strings.ToLower(name))
	c = choice{provider: strings.ToLower(name), id: cmp.Or(id, b.TranscriptionModel)}
	_, defined := s.state.Config.Current().Providers[c.provider]
	switch {
	case c.provider == ownTranscriber:
		return s.completeOwnTranscriber(ctx, c)
	case !builtin && !defined || c.id == "":
		return c, fmt.Errorf("%q has no known transcription model; choose another, or give PROVIDER/ID",
			clip.Line(name, 12))
	case builtin && !s.hasKey(b):
		c.key, err = s.askKey(c.provider, b)
	}
	return c, err
}

func (s *setup) completeOwnTranscriber(ctx context.Context, c choice) (choice, error) {
	s.console.Tell("Any server with OpenAI's audio/transcriptions will do. %s", whisperAdvice)
	usual := cmp.Or(s.services.Models.Providers(ctx).BaseURL(c.provider), "127.0.0.1:8080")
	err := s.settle("", "The server's HOST:PORT or address", usual, func(address string) error {
		c.address = serverURL(address, "")
		return nil
	})
	if err != nil {
		return c, err
	}
	if c.key, err = s.askKey(c.provider, models.Builtin{}); err != nil {
		return c, err
	}
	err = s.settle(c.id, "Model", "whisper-1", func(id string) error {
		c.id = id
		return nil
	})
	return c, err
}

// adoptTranscriber saves a choice once it has taken a recording.
func (s *setup) adoptTranscriber(ctx context.Context, c choice) error {
	model, client, err := s.providers(ctx, c).Transcriber(c.ref(), "voice.ogg", []byte(silence))
	if err != nil {
		return err
	}
	meter := budget.Meter{
		Store: s.state.Store, Config: s.state.Config.Current(), Group: home.Main, Model: model, Client: client,
	}
	if _, err := meter.Stream(llm.WithoutRetries(ctx), llm.Request{}, func(llm.Delta) {}); err != nil {
		return err
	}
	chatModel := s.services.Models.Name("")
	settings, err := s.saveAccess(c)
	if err != nil {
		return err
	}
	if s.services.Models.Name("") != chatModel { // a key for voice notes must not change who answers
		settings["agents.defaults.model"] = chatModel
	}
	settings["assistant.transcription_model"] = c.ref()
	if err := config.SetAll(s.state.Home, settings); err != nil {
		return err
	}
	return s.console.Say("Voice notes go to %s.", c.ref())
}
