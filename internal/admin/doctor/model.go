package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/assistant"
	"chela/internal/runner/budget"
	"chela/internal/state/config"
	"chela/internal/state/models"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// roomyWindow holds the prompt, the tools, some memory and a conversation.
const roomyWindow = 16384

func checkModels(ctx context.Context, a *assistant.Assistant, r *Report) {
	settings := a.State.Config.Current()
	defaults := settings.Agents.Defaults
	checkModel(ctx, a, r, "the model", "", defaults.Engine)
	for _, ref := range defaults.Fallbacks {
		checkModel(ctx, a, r, "the fallback", ref, defaults.Engine)
	}
	for _, group := range read(a, r, (*store.Tx).Groups) {
		if group.Model != "" || group.Engine != "" {
			checkModel(ctx, a, r, group.Name+"'s model", group.Model, cmp.Or(group.Engine, defaults.Engine))
		}
	}

	// Whether a key is accepted shows only when it is used.
	recent := read(a, r, func(tx *store.Tx) []store.Message { return tx.RecentMessages("", 50) })
	last := slices.IndexFunc(recent, func(m store.Message) bool {
		return m.Fate == store.Answered || m.Fate == store.ModelError
	})
	if last >= 0 && recent[last].Fate == store.ModelError {
		r.Warn("chela -p hello tries it again", "the latest message to the model failed: %s", recent[last].Detail)
	}
	day := read(a, r, func(tx *store.Tx) store.Day { return tx.Day(budget.Today(settings)) })
	if limit := budget.Limit(settings, day); day.Total > 0 && day.Total >= 0.9*limit {
		r.Warn("an owner can raise it with /budget DOLLARS", "$%.2f of today's budget of $%.2f is spent", day.Total,
			limit)
	}
}

func checkModel(ctx context.Context, a *assistant.Assistant, r *Report, role, ref, engine string) {
	model, _, err := a.Services.Models.Open(ctx, ref)
	if err == nil && model.Local {
		// A server need not list its models, but it must be up.
		_, listErr := a.Services.Models.Providers(ctx).List(ctx, model.Provider)
		if e, ok := errors.AsType[*llm.Error](listErr); ok && e.Unreachable {
			err = e
		}
	}
	switch {
	case errors.Is(err, provider.ErrNoModel):
		r.Broken("run chela setup", "no model is set up")
	case err != nil:
		r.Failed(fmt.Errorf("%s cannot be used: %w", role, err), "run chela setup")
	case engine == config.ClaudeCode && model.API != models.AnthropicMessages:
		r.Broken("choose one, or use the builtin engine",
			"%s is %s, but the claude-code engine needs an Anthropic model", role, model)
	case Enlarge(model) != "":
		r.Warn(Enlarge(model), "%s is %s, whose window of %d tokens is too small for more than a short chat", role,
			model, model.ContextWindow)
	case budget.Unpriced(model):
		r.Warn(budget.PriceAdvice(model.String(), phrase.English),
			"%s is %s, which the budget counts like the most expensive model, "+
				"since its price is unknown", role, model)
	default:
		r.OK("%s is %s, with a window of %d tokens", role, model, model.ContextWindow)
	}
}

func checkVoice(ctx context.Context, a *assistant.Assistant, r *Report) {
	settings := a.State.Config.Current().Assistant
	providers := a.Services.Models.Providers(ctx)
	model, _, err := providers.Transcriber(settings.TranscriptionModel, "", nil)
	if errors.Is(err, provider.ErrNoTranscriber) {
		r.OK("voice notes are not transcribed; chela setup offers that")
	} else if !r.Failed(err, "correct assistant.transcription_model") {
		r.OK("voice notes go to %s", model)
	}
	if settings.SpeechModel == "" {
		return
	}
	_, err = providers.Speaker(settings.SpeechModel, settings.Voice)
	if !r.Failed(err, "correct assistant.speech_model") {
		r.OK("%s speaks, in the voice %s", settings.SpeechModel, settings.Voice)
	}
}

// Enlarge says how to give a model a larger window, or is "" if it has room enough.
func Enlarge(model llm.Model) string {
	if model.ContextWindow >= roomyWindow {
		return ""
	}
	ollama := fmt.Sprintf("restart Ollama with OLLAMA_CONTEXT_LENGTH=%d", 2*roomyWindow)
	if model.Provider == "ollama" {
		return ollama
	}
	return fmt.Sprintf("restart llama.cpp with --ctx-size %d or vLLM with --max-model-len %[1]d, or %s; "+
		"then correct context_window under providers.%s, if you set it", 2*roomyWindow, ollama, model.Provider)
}
