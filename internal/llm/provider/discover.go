package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/llm"
)

const (
	ollamaWindow = 4096 // Ollama's default on most machines
	askTimeout   = 5 * time.Second
)

// facts are what a local server says of a model. Each may be unknown.
type facts struct {
	window    int
	vision    *bool
	truncates bool // a prompt that is too long is cut, with no error
}

// discover asks a local server about the model. A server that has no answer
// is fine. One that is down is an error, so that a guess is not kept for good.
func (s *server) discover(ctx context.Context) (facts, error) {
	if s.name == ollama {
		return s.askOllama(ctx)
	}
	var list struct {
		Data []struct {
			ID          string `json:"id"`
			OwnedBy     string `json:"owned_by"`
			MaxModelLen int    `json:"max_model_len"` // vLLM
		} `json:"data"`
	}
	if err := s.glance(ctx, s.BaseURL+"/models", &list); err != nil {
		return facts{}, err
	}
	for _, m := range list.Data {
		switch {
		case m.OwnedBy == "llamacpp": // it answers to any id
			return s.askLlamaCpp(ctx)
		case !sameModel(m.ID, s.Model.ID):
		case m.OwnedBy == "library":
			return s.askOllama(ctx)
		default:
			return facts{window: plausible(m.MaxModelLen)}, nil
		}
	}
	return facts{}, nil
}

// glance fetches a document that the server need not have.
func (s *server) glance(ctx context.Context, url string, answer any) error {
	brief, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if e, ok := errors.AsType[*llm.Error](s.Ask(brief, url, nil, answer)); ok && e.Unreachable {
		return e
	}
	return ctx.Err()
}

func (s *server) askLlamaCpp(ctx context.Context) (facts, error) {
	var props struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Modalities struct {
			Vision *bool `json:"vision"`
		} `json:"modalities"`
	}
	err := s.glance(ctx, s.root()+"/props", &props)
	return facts{window: plausible(props.Settings.Window), vision: props.Modalities.Vision}, err
}

// askOllama loads the model, because only then does Ollama tell the window that
// it runs with. The one in the model's description is the most that it could be.
func (s *server) askOllama(ctx context.Context) (facts, error) {
	question := map[string]any{"model": s.Model.ID, "stream": false}
	var description struct {
		Capabilities []string `json:"capabilities"`
	}
	err := s.Ask(ctx, s.root()+"/api/show", question, &description)
	if e, ok := errors.AsType[*llm.Error](err); ok && e.NoSuchModel {
		e.Message = fmt.Sprintf("ollama has no model %q; run `ollama pull %s`", s.Model.ID, s.Model.ID)
		return facts{}, e
	} else if ok && e.Unreachable {
		return facts{}, e
	}
	told := facts{truncates: true}
	if len(description.Capabilities) > 0 {
		told.vision = new(slices.Contains(description.Capabilities, "vision"))
	}
	if isHosted(s.Model.ID) {
		return told, ctx.Err()
	}
	if err == nil {
		// A request without a prompt only loads the model.
		if err := s.Ask(ctx, s.root()+"/api/generate", question, &struct{}{}); err != nil {
			return facts{}, err
		}
	}
	told.window, err = s.loadedWindow(ctx)
	return told, err
}

func (s *server) loadedWindow(ctx context.Context) (int, error) {
	var running struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	err := s.glance(ctx, s.root()+"/api/ps", &running)
	for _, m := range running.Models {
		if sameModel(m.Name, s.Model.ID) {
			return cmp.Or(plausible(m.Window), ollamaWindow), nil
		}
	}
	return ollamaWindow, err
}

// root is where a server has its own API, beside the compatible one.
func (s *server) root() string { return strings.TrimSuffix(s.BaseURL, "/v1") }

func sameModel(listed, id string) bool {
	return strings.EqualFold(listed, id) || strings.EqualFold(listed, id+":latest")
}

func plausible(window int) int {
	if window < minWindow {
		return 0
	}
	return window
}

// A windowGuard refuses a prompt that Ollama would cut without a word.
type windowGuard struct {
	llm.Client
	model llm.Model
}

func (g windowGuard) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	sent := req
	sent.Messages = llm.History(g.model, req.Messages)
	// The estimate is about half as much again as ordinary text takes.
	if tokens := llm.EstimateRequest(sent) * 2 / 3; tokens > g.model.ContextWindow {
		return llm.Message{}, &llm.Error{Kind: llm.Overflow, Message: fmt.Sprintf(
			"about %d tokens do not fit the %d that %s runs with; start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or use /new",
			tokens, g.model.ContextWindow, g.model)}
	}
	return g.Client.Stream(ctx, req, onDelta)
}

// List returns the ids of the models that a provider's server offers, if it
// speaks one of OpenAI's protocols. It spends no tokens.
func (r *Registry) List(ctx context.Context, name string) ([]string, error) {
	s, err := r.server(name)
	if err != nil {
		return nil, err
	}
	s.Model.Provider = name // for the wording of errors
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	err = s.Ask(ctx, s.BaseURL+"/models", nil, &list)
	var ids []string
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids, err
}
