package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"chela/internal/admin/doctor"
	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/base/clip"
	"chela/internal/runner/budget"
	"chela/internal/runner/reply"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/models"
)

// ownServer is the name that is offered for a server that is not built in.
const ownServer = "local"

// A choice is a model, with what is not saved until it has answered.
type choice struct{ provider, id, address, key, workspace string }

func (c choice) ref() string { return c.provider + "/" + c.id }

func (s *setup) modelStep(ctx context.Context) (err error) {
	if current := s.services.Models.Name(""); s.model != "" || current == "" {
		err = s.chooseModel(ctx)
	} else {
		name, id, _ := strings.Cut(current, "/")
		if err = s.adopt(ctx, choice{provider: name, id: id}); err != nil && s.console.Attended() {
			s.console.Warn(err.Error())
			err = s.chooseModel(ctx)
		}
	}
	if err != nil {
		return err
	}
	return saveEnvironment(s.call)
}

// chooseModel asks for a model until one answers, and saves that one.
func (s *setup) chooseModel(ctx context.Context) error {
	builtins := models.Builtins()
	var names []string
	for _, b := range builtins {
		names = append(names, b.Name)
	}
	if s.model == "" {
		if !s.console.Attended() {
			return errors.New("there is no model yet; set a key such as ANTHROPIC_API_KEY, or give --model")
		}
		s.console.Tell("Chela needs a model. The providers are %s, and %s for any other server with OpenAI's API.",
			strings.Join(names, ", "), ownServer)
		s.console.Tell("Those that end in -cn are for accounts in mainland China.")
	}
	return s.settle(s.model, "Provider", names[0], func(answer string) error {
		name, id, _ := strings.Cut(answer, "/")
		c := choice{provider: strings.ToLower(name), id: id}
		var b models.Builtin
		if i := slices.Index(names, c.provider); i >= 0 {
			b = builtins[i]
		} else if _, defined := s.state.Config.Current().Providers[c.provider]; !defined && c.provider != ownServer &&
			s.baseURL == "" {
			return fmt.Errorf("there is no provider %q; choose %s or %s", clip.Line(name, 12),
				strings.Join(names, ", "), ownServer)
		}
		if err := s.complete(ctx, &c, b); err != nil {
			return err
		}
		return s.adopt(ctx, c)
	})
}

// complete fills in what a choice lacks. b is empty unless its provider is built in.
func (s *setup) complete(ctx context.Context, c *choice, b models.Builtin) (err error) {
	c.key, err = s.askKey(c.provider, b)
	if err != nil {
		return err
	}
	switch {
	case b.KeyVariable == "":
		return s.completeOwnServer(ctx, c, b)
	case b.BaseURL == "":
		return s.completeDeployment(c, b)
	}
	c.id = cmp.Or(c.id, b.DefaultModel)
	c.address = s.baseURL
	return nil
}

// askKey returns "" if there is no new key.
func (s *setup) askKey(name string, b models.Builtin) (string, error) {
	asking := s.console.Attended()
	stored := s.state.Auth.Has(name)
	hint := " (not shown)"
	if stored {
		hint = " (not shown; Enter keeps the stored one)"
	}
	needsKey := b.KeyVariable != "" && s.call.Getenv(b.KeyVariable) == ""
	switch {
	case needsKey && (asking || !stored && !s.unattended):
		return s.console.Ask("API key"+hint, true)
	case b.Name == "" && asking:
		return s.console.Ask("API key, if the server wants one"+hint, true)
	}
	return "", nil
}

// completeDeployment is for Azure, where each customer has an address and names the models.
func (s *setup) completeDeployment(c *choice, b models.Builtin) error {
	if s.call.Getenv(b.AddressVariable) == "" {
		usual := s.state.Config.Current().Providers[b.Name].BaseURL
		question := "The resource's endpoint, such as https://NAME.openai.azure.com"
		err := s.settle(s.baseURL, question, usual, func(address string) error {
			if address == "" {
				return errors.New("the resource's endpoint is needed; type it, or give --base-url")
			}
			if !strings.Contains(address, "://") {
				address = "https://" + address
			}
			c.address = address
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.settle(c.id, "The deployment's name", "", func(name string) error {
		if name == "" {
			return fmt.Errorf("the deployment's name is needed; type it, or give --model %s/NAME", b.Name)
		}
		c.id = name
		return nil
	})
}

// completeOwnServer asks where the server is, and which of its models to use.
func (s *setup) completeOwnServer(ctx context.Context, c *choice, b models.Builtin) error {
	var offered []string
	registry := s.services.Models.Providers(ctx)
	usual := cmp.Or(registry.AddressesFromEnvironment()[c.provider], registry.BaseURL(c.provider))
	err := s.settle(s.baseURL, "The server's HOST:PORT or address", usual, func(address string) (err error) {
		c.address = serverURL(address, b.BaseURL)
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
		s.console.Tell("%3d  %s", i+1, clip.Line(id, 100))
	}
	if len(offered) == 0 {
		s.console.Tell("The server lists no model. With Ollama, fetch one first: ollama pull MODEL")
	}
	return s.settle("", "Model", cmp.Or(offered...), func(answer string) error {
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(offered) {
			answer = offered[n-1]
		}
		c.id = answer
		if answer == "" {
			return errors.New("a model is needed; give its name")
		}
		return nil
	})
}

// providers returns the providers as they would be with c saved.
func (s *setup) providers(ctx context.Context, c choice) *provider.Registry {
	r := s.services.Models.Providers(ctx)
	stored := r.Secret
	r.Secret = func(name string) string {
		if name == c.provider && c.key != "" {
			return c.key
		}
		return stored(name)
	}
	if c.address == "" && c.workspace == "" {
		return r
	}
	entry := r.Custom[c.provider]
	entry.BaseURL = cmp.Or(c.address, entry.BaseURL)
	if c.workspace != "" {
		headers := map[string]string{}
		maps.Copy(headers, entry.Headers)
		headers[models.WorkspaceHeader] = c.workspace
		entry.Headers = headers
	}
	r.Custom = map[string]models.Provider{c.provider: entry}
	return r
}

// adopt gets a first answer from a model, and then makes it the default.
func (s *setup) adopt(ctx context.Context, c choice) error {
	err := s.tryChoice(ctx, c)
	for needsWorkspace(err) && s.console.Attended() {
		s.console.Tell("This key needs the id of a workspace. The Claude Console shows it under Settings, Workspaces.")
		id, askErr := s.console.Ask("Workspace id, which starts with wrkspc_", false)
		if askErr != nil {
			return askErr
		}
		if id == "" {
			return err
		}
		c.workspace = id
		err = s.tryChoice(ctx, c)
	}
	if err != nil {
		return err
	}
	return s.saveChoice(c)
}

func needsWorkspace(err error) bool {
	failure, ok := errors.AsType[*llm.Error](err)
	return ok && failure.NeedsWorkspace
}

// saveAccess stores a choice's key, and returns the settings that are needed to reach its provider.
func (s *setup) saveAccess(c choice) (settings map[string]string, err error) {
	if c.key != "" {
		if err := s.state.Auth.Set(c.provider, c.key); err != nil {
			return nil, err
		}
	}
	settings = map[string]string{}
	if c.address != "" {
		settings["providers."+c.provider+".base_url"] = c.address
	}
	if c.workspace != "" {
		settings["providers."+c.provider+".headers."+models.WorkspaceHeader] = c.workspace
	}
	return settings, nil
}

func (s *setup) saveChoice(c choice) error {
	settings, err := s.saveAccess(c)
	if err != nil {
		return err
	}
	// A preferred provider's default is left free to move on. Any other would give way to the next key.
	b, _ := models.FindBuiltin(c.provider)
	if s.services.Models.Name("") != c.ref() || b.KeyVariable != "" && !b.Preferred {
		settings["agents.defaults.model"] = c.ref()
	}
	if len(settings) == 0 {
		return nil
	}
	return config.SetAll(s.state.Home, settings)
}

func (s *setup) tryChoice(ctx context.Context, c choice) error {
	s.console.Tell("Asking %s…", c.ref())
	model, client, err := s.providers(ctx, c).Open(ctx, c.ref())
	if err != nil {
		return err
	}
	if err := s.tryModel(ctx, model, client); err != nil {
		return err
	}
	notices, err := budget.PriceNotices(s.state.Store, s.state.Config.Current())
	for _, notice := range notices {
		s.console.Tell("%s", notice)
	}
	return err
}

func (s *setup) tryModel(ctx context.Context, model llm.Model, client llm.Client) error {
	settings := s.state.Config.Current()
	meter := budget.Meter{Store: s.state.Store, Config: settings, Group: home.Main, Model: model, Client: client}
	ask := func(text string, tools ...llm.Tool) (llm.Message, error) {
		return meter.Stream(ctx, llm.Request{
			Tools: tools, Messages: []llm.Message{{Role: llm.User, Content: llm.Text(text)}},
		}, func(llm.Delta) {})
	}
	message, err := ask("You are " + settings.Assistant.Name +
		", a personal assistant. Greet your new owner in one short sentence.")
	if err != nil {
		return err
	}
	s.console.Tell("%s: %s", settings.Assistant.Name, clip.Line(reply.Visible(message.Content.Text()), 300))
	if model.Price != nil && !model.Local {
		return nil // the hosted models that Chela knows all call tools, and have room
	}
	message, err = ask("Call the tool ping.", llm.Tool{
		Name: "ping", Description: "Checks that tools work.",
		Parameters: json.RawMessage(`{"type":"object","properties":{}}`),
	})
	const fix = "choose a model that supports tools, or start llama.cpp with --jinja, " +
		"or vLLM with --enable-auto-tool-choice and --tool-call-parser"
	switch {
	case err != nil: // every run offers tools, so none would work
		return fmt.Errorf("%s failed when offered a tool (%w); %s", model, err, fix)
	case len(message.Content.Calls()) == 0:
		s.console.Tell("It did not call a tool when asked to, so it may only chat. To fix that, %s.", fix)
	default:
		s.console.Tell("It can call tools.")
	}
	if fix := doctor.Enlarge(model); fix != "" {
		s.console.Tell("Its window of %d tokens is too small for more than a short chat. To enlarge it, %s.",
			model.ContextWindow, fix)
	}
	return nil
}
