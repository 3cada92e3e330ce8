package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"chela/internal/budget"
	"chela/internal/clip"
	"chela/internal/config"
	"chela/internal/doctor"
	"chela/internal/home"
	"chela/internal/llm"
	"chela/internal/llm/provider"
	"chela/internal/outbox"
)

// ownServer is the name that is offered for a server that is not built in.
const ownServer = "local"

// A choice is a model, with what is not saved until it has answered.
type choice struct{ provider, id, address, key string }

func (c choice) ref() string { return c.provider + "/" + c.id }

func (s *setup) modelStep(ctx context.Context) (err error) {
	if current := s.ModelName(""); s.model != "" || current == "" {
		err = s.chooseModel(ctx)
	} else {
		name, id, _ := strings.Cut(current, "/")
		if err = s.adopt(ctx, choice{provider: name, id: id}); err != nil && isTerminal(s.Stdin) {
			s.warn(err.Error())
			err = s.chooseModel(ctx)
		}
	}
	if err != nil {
		return err
	}
	return s.saveEnvironment()
}

// chooseModel asks for a model until one answers, and saves that one.
func (s *setup) chooseModel(ctx context.Context) error {
	builtins := provider.Builtins()
	var names []string
	for _, b := range builtins {
		names = append(names, b.Name)
	}
	if s.model == "" {
		if !isTerminal(s.Stdin) {
			return errors.New("there is no model yet; set a key such as ANTHROPIC_API_KEY, or give --model")
		}
		s.tell("Chela needs a model. The providers are %s, and %s for any other server with OpenAI's API.", strings.Join(names, ", "), ownServer)
	}
	return s.settle(s.model, "Provider", names[0], func(answer string) error {
		name, id, _ := strings.Cut(answer, "/")
		c := choice{provider: strings.ToLower(name), id: id}
		var b provider.Builtin
		if i := slices.Index(names, c.provider); i >= 0 {
			b = builtins[i]
		} else if _, defined := s.Config.Current().Providers[c.provider]; !defined && c.provider != ownServer && s.baseURL == "" {
			return fmt.Errorf("there is no provider %q; choose %s or %s", clip.Line(name, 12), strings.Join(names, ", "), ownServer)
		}
		if err := s.complete(ctx, &c, b); err != nil {
			return err
		}
		return s.adopt(ctx, c)
	})
}

// complete fills in what a choice lacks. b is empty unless its provider is built in.
func (s *setup) complete(ctx context.Context, c *choice, b provider.Builtin) (err error) {
	d, asking, stored := dialog{s.app}, isTerminal(s.Stdin), s.Auth.Has(c.provider)
	hint := " (not shown)"
	if stored {
		hint = " (not shown; Enter keeps the stored one)"
	}
	if b.KeyVariable != "" {
		c.id, c.address = cmp.Or(c.id, b.DefaultModel), s.baseURL
		if s.Getenv(b.KeyVariable) == "" && (asking || !stored && !s.unattended) {
			c.key, err = d.Ask("API key"+hint, true)
		}
		return err
	}
	if b.Name == "" && asking {
		if c.key, err = d.Ask("API key, if the server wants one"+hint, true); err != nil {
			return err
		}
	}
	var offered []string
	usual := cmp.Or(s.Config.Current().Providers[c.provider].BaseURL, b.BaseURL())
	err = s.settle(s.baseURL, "The server's HOST:PORT or address", usual, func(address string) (err error) {
		c.address = serverURL(address, b.BaseURL())
		offered, err = s.providers(ctx, *c).List(ctx, c.provider)
		if e, ok := errors.AsType[*llm.Error](err); ok && !e.Unreachable {
			return nil // it need not list its models, and the first answer shows any other fault
		}
		return err
	})
	if err != nil || c.id != "" {
		return err
	}
	return s.pickModel(c, offered)
}

// serverURL completes an address such as nas:8080. Without a scheme it gets the
// port of the usual address, if there is one.
func serverURL(typed, usual string) string {
	u, err := url.Parse(typed)
	if !strings.Contains(typed, "://") {
		u, err = url.Parse("http://" + typed)
		if own, _ := url.Parse(usual); err == nil && u.Port() == "" && own.Port() != "" {
			u.Host += ":" + own.Port()
		}
	}
	if err != nil {
		return typed // the provider says what is wrong with it
	}
	u.Path = cmp.Or(strings.TrimRight(u.Path, "/"), "/v1")
	return u.String()
}

func (s *setup) pickModel(c *choice, offered []string) error {
	for i, id := range offered {
		s.tell("%3d  %s", i+1, clip.Line(id, 100))
	}
	if len(offered) == 0 {
		s.tell("The server lists no model. With Ollama, fetch one first: ollama pull MODEL")
	}
	return s.settle("", "Model", cmp.Or(offered...), func(answer string) error {
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(offered) {
			answer = offered[n-1]
		}
		if c.id = answer; answer == "" {
			return errors.New("a model is needed; give its name")
		}
		return nil
	})
}

// providers returns the providers as they would be with c saved.
func (s *setup) providers(ctx context.Context, c choice) *provider.Registry {
	r := s.Providers(ctx)
	if c.key != "" {
		r.Secret = func(string) string { return c.key }
	}
	if c.address != "" {
		entry := r.Custom[c.provider]
		entry.BaseURL = c.address
		r.Custom = map[string]provider.Config{c.provider: entry}
	}
	return r
}

// adopt gets a first answer from a model, and then makes it the default.
func (s *setup) adopt(ctx context.Context, c choice) error {
	s.tell("Asking %s…", c.ref())
	model, client, err := s.providers(ctx, c).Open(ctx, c.ref())
	if err != nil {
		return err
	}
	if err := s.tryModel(ctx, model, client); err != nil {
		return err
	}
	if c.key != "" {
		err = s.Auth.Set(c.provider, c.key)
	}
	if err == nil && c.address != "" {
		err = config.Set(s.Home, "providers."+c.provider+".base_url", c.address)
	}
	if err == nil && s.ModelName("") != c.ref() { // a provider's default is left free to move on
		err = config.Set(s.Home, "agents.defaults.model", c.ref())
	}
	return err
}

func (s *setup) tryModel(ctx context.Context, model llm.Model, client llm.Client) error {
	settings := s.Config.Current()
	meter := budget.Meter{Store: s.Store, Config: settings, Folder: home.Main, Model: model, Client: client}
	ask := func(text string, tools ...llm.Tool) (llm.Message, error) {
		return meter.Stream(ctx, llm.Request{Tools: tools, Messages: []llm.Message{{Role: llm.User, Content: llm.Text(text)}}}, func(llm.Delta) {})
	}
	reply, err := ask("You are " + settings.Assistant.Name + ", a personal assistant. Greet your new owner in one short sentence.")
	if err != nil {
		return err
	}
	s.tell("%s: %s", settings.Assistant.Name, clip.Line(outbox.Visible(reply.Content.Text()), 300))
	if model.Price != nil && !model.Local {
		return nil // the hosted models that Chela knows all call tools, and have room
	}
	reply, err = ask("Call the tool ping.", llm.Tool{
		Name: "ping", Description: "Checks that tools work.", Parameters: json.RawMessage(`{"type":"object","properties":{}}`),
	})
	const fix = "choose a model that supports tools, or start llama.cpp with --jinja, or vLLM with --enable-auto-tool-choice and --tool-call-parser"
	switch {
	case err != nil: // every run offers tools, so none would work
		return fmt.Errorf("%s failed when offered a tool (%w); %s", model, err, fix)
	case len(reply.Content.Calls()) == 0:
		s.tell("It did not call a tool when asked to, so it may only chat. To mend that, %s.", fix)
	default:
		s.tell("It can call tools.")
	}
	if fix := doctor.Enlarge(model); fix != "" {
		s.tell("Its window of %d tokens is too small for more than a short chat. To enlarge it, %s.", model.ContextWindow, fix)
	}
	return nil
}
