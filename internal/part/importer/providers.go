package importer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/agent/llm/provider"
	"chela/internal/state"
	"chela/internal/state/auth"
	"chela/internal/state/models"
)

// providers carries model providers, with their keys, and the choice of a model.
type providers struct {
	state    *state.State
	settings *settings
	ledger   *ledger
	report   *Report
}

// A foundProvider is a provider as its source had it.
type foundProvider struct {
	name    string
	config  models.Provider // its headers hold their values, secret or not
	builtin string          // the built-in provider that it is, if any
	key     string
	keyErr  error // why its key cannot be read
	err     error // why it cannot be carried at all
}

// A carriedProvider is what became of a provider.
type carriedProvider struct {
	name    string // here
	keyLost bool   // it had a key, which was not carried
	err     error  // why its models cannot be called
}

var errProviderLeft = errors.New("its provider was not carried")

// builtinFor returns the name of the built-in provider that a program means by a
// name and an address, which may be empty. It returns "" if there is none.
func builtinFor(program, name, address string) string {
	named, known := provider.KnownAs(program, name)
	if !known {
		return ""
	}
	if address == "" || provider.ServedAt(named, address) {
		return named.Name
	}
	for _, b := range models.Builtins() { // such as the same vendor's host in another region
		if provider.ServedAt(b, address) && strings.HasPrefix(address, b.BaseURL) {
			return b.Name
		}
	}
	return ""
}

// ownName returns the name here of a provider that is no built-in one at its usual address.
func ownName(program, name string) string {
	if b, known := provider.KnownAs(program, name); known && b.BaseURL == "" {
		return b.Name // it has no usual address
	}
	name = strings.NewReplacer(".", "-", " ", "-").Replace(strings.ToLower(name))
	if _, taken := models.FindBuiltin(name); taken {
		return name + "-custom"
	}
	return name
}

// add carries a provider and its key. A key goes only to the server that
// it went to before: so a built-in provider is never pointed elsewhere, nor a
// new one given a secret of the owner's.
func (c *providers) add(p foundProvider) carriedProvider {
	if p.err != nil {
		c.report.leave("the provider "+p.name, "%v", p.err)
		return carriedProvider{name: p.name, err: errProviderLeft}
	}
	var here carriedProvider
	if p.builtin != "" {
		here = c.addBuiltin(p)
	} else {
		here = c.addOwnProvider(p)
	}
	if p.keyErr != nil {
		c.settings.askAgain(here.name, p.keyErr.Error())
		here.keyLost = true
	}
	return here
}

func (c *providers) addBuiltin(p foundProvider) carriedProvider {
	b, _ := models.FindBuiltin(p.builtin)
	here := carriedProvider{name: b.Name}
	if len(p.config.Models) > 0 {
		c.settings.set("providers."+b.Name+".models", p.config.Models)
	}
	if own := c.state.Config.Current().Providers[b.Name].BaseURL; own != "" && !provider.ServedAt(b, own) {
		if p.key != "" {
			c.settings.askAgain(b.Name, "your providers."+b.Name+".base_url would send it to another server")
			here.keyLost = true
		}
		return here
	}
	here.err = c.addHeaders(b.Name, p.config.Headers)
	c.settings.setSecret(b.Name, p.key)
	return here
}

func (c *providers) addOwnProvider(p foundProvider) carriedProvider {
	name := p.name
	config := p.config
	config.Headers = nil
	c.ledger.once("the provider "+name, func() error {
		_, defined := c.state.Config.Current().Providers[name]
		switch {
		case config.BaseURL == "":
			return fmt.Errorf("it is not built in and has no address; "+
				"set providers.%s.base_url and run chela auth set %[1]s", name)
		case auth.CheckName(name) != nil:
			return errors.New("a name is up to 32 letters, digits, _ and -")
		case !defined && c.state.Auth.Has(name) && (p.key == "" || c.state.Auth.Key(name) != p.key):
			return errors.New("you have another secret of that name, which it would be sent")
		}
		return c.settings.write("providers."+name, config)
	})
	if address := c.state.Config.Current().Providers[name].BaseURL; address == "" || address != config.BaseURL {
		return carriedProvider{name: name, err: errProviderLeft}
	}
	err := c.addHeaders(name, p.config.Headers)
	c.settings.setSecret(name, p.key)
	return carriedProvider{name: name, err: err}
}

// addHeaders carries a provider's headers, and fails if one stays behind.
func (c *providers) addHeaders(name string, headers map[string]string) (err error) {
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		key := "providers." + name + ".headers." + strings.ToLower(header)
		carry := func() error { return c.addHeader(key, header, headers[header]) }
		if headers[header] != "" && !c.ledger.once(settingName(key), carry) && !c.settings.hasSetting(key) {
			err = fmt.Errorf("its provider's header %s was not carried", header)
		}
	}
	return err
}

// addHeader keeps a value that may be a key among the secrets.
func (c *providers) addHeader(key, header, value string) error {
	if strings.Contains(value, "${") { // which here would be filled from the owner's secrets
		return errors.New("it has a ${NAME}; set it with chela config set")
	}
	if !models.HeaderMayBeSecret(header, value) {
		return c.settings.write(key, value)
	}
	secret := fmt.Sprintf("header-%.6x", sha256.Sum256([]byte(key)))
	if err := c.settings.writeSecret(secret, value); err != nil && !errors.Is(err, errAlready) {
		return err
	}
	return c.settings.write(key, "${"+secret+"}")
}

// callable returns a model's name here, or says why it could not be called.
func (c *providers) callable(p carriedProvider, id string) (string, error) {
	if p.err != nil {
		return "", p.err
	}
	// That a secret exists is enough: an import runs no command and renews no login.
	secret := func(name string) string {
		if c.state.Auth.Has(name) {
			return "stored"
		}
		return ""
	}
	registry := provider.Registry{Custom: c.state.Config.Current().Providers, Getenv: c.state.Getenv, Secret: secret}
	verdict, err := registry.Check(p.name, id)
	if err != nil {
		return "", err
	}
	ref := p.name + "/" + verdict.ID
	if !verdict.HasKey && (p.keyLost || !verdict.Nearby) {
		return "", fmt.Errorf("%s has no key; run chela auth set %[1]s", p.name)
	}
	if verdict.Unlisted {
		c.report.leave("a check of "+ref, "the catalogue does not have it, so it may be retired; "+
			"try chela --model %s -p hello", ref)
	}
	return ref, nil
}

// setModel carries the default model.
func (c *providers) setModel(p carriedProvider, id string) {
	ref, err := c.callable(p, id)
	if err != nil {
		c.report.leave("the default model "+id, "%v; then import again, or choose it with chela setup --model", err)
		return
	}
	c.settings.set("agents.defaults.model", ref)
}

// A choice is a model of a carried provider.
type choice struct {
	provider carriedProvider
	id       string
}

// setModels carries the default model and its fallbacks. choose knows them by their names in the source.
func (c *providers) setModels(first string, fallbacks []string, choose func(name string) choice) {
	if first != "" {
		chosen := choose(first)
		c.setModel(chosen.provider, chosen.id)
	}
	var refs []string
	for _, name := range fallbacks {
		chosen := choose(name)
		ref, err := c.callable(chosen.provider, chosen.id)
		if err != nil {
			c.report.leave("the fallback "+name, "%v; then add it to agents.defaults.fallbacks", err)
			continue
		}
		refs = append(refs, ref)
	}
	if refs != nil {
		c.settings.set("agents.defaults.fallbacks", refs)
	}
}

// addresses holds those at which a source has each provider, by its name here.
type addresses map[string][]string

// number renames a provider whose name one at another address has taken.
func (a addresses) number(p *foundProvider) {
	if p.builtin != "" {
		return
	}
	if !slices.Contains(a[p.name], p.config.BaseURL) {
		a[p.name] = append(a[p.name], p.config.BaseURL)
	}
	if i := slices.Index(a[p.name], p.config.BaseURL); i > 0 {
		p.name = fmt.Sprint(p.name, "-", i+1)
	}
}
