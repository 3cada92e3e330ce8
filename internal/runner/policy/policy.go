// Package policy says what a caller may do. Rights follow from the [Caller]
// alone, and nothing here is remembered from one question to the next: a change
// of the settings or of a group holds at the next tool call.
package policy

import (
	"cmp"
	"slices"
	"sync"

	"chela/internal/sandbox"
	"chela/internal/sandbox/guard"
	"chela/internal/state"
	"chela/internal/state/auth"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/models"
	"chela/internal/state/netpolicy"
	"chela/internal/state/store"
)

// A Policy answers for the callers of one home.
type Policy struct {
	home   home.Home
	config config.Source
	auth   *auth.File
	store  *store.Store
	getenv func(string) string
	mounts sandbox.Rules
	guards guard.Cache

	mu       sync.Mutex
	projects map[string]Project // by folder
}

// A Project is what has been loaded from a trusted copy of a project's .chela
// folder. The zero value is a project that is not trusted.
type Project struct {
	Dir      string // of the copy
	Settings *config.Project
}

// New returns the policy of an open home.
func New(s *state.State) *Policy {
	return &Policy{
		home: s.Home, config: s.Config, auth: s.Auth, store: s.Store, getenv: s.Getenv,
		mounts:   sandbox.Rules{Home: string(s.Home), UserHome: s.Getenv("HOME")},
		projects: map[string]Project{},
	}
}

// Mounts returns the rules for which of the host's folders may be mounted.
func (p *Policy) Mounts() sandbox.Rules { return p.mounts }

// SetProject makes project apply to every caller who works in folder.
func (p *Policy) SetProject(folder string, project Project) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.projects[folder] = project
}

// Project returns what applies of the caller's project.
func (p *Policy) Project(c Caller) Project {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.projects[c.Project]
}

// Settings returns a caller's settings: the home's, then its group's, then
// those of its project if that is trusted.
func (p *Policy) Settings(c Caller, group store.Group) *config.Config {
	settings, _ := p.layers(c, group)
	return settings
}

// Ignored says which of the project's settings do not apply, and why.
func (p *Policy) Ignored(c Caller, group store.Group) []string {
	_, ignored := p.layers(c, group)
	return ignored
}

func (p *Policy) layers(c Caller, group store.Group) (settings *config.Config, ignored []string) {
	settings = p.config.Current().With(config.Choice{
		Layer: "group", Place: group.Name,
		Model: group.Model, Thinking: models.Level(group.Thinking), Engine: group.Engine,
		Network: netpolicy.Mode(group.Network), Allow: group.Allow,
	})
	if project := p.Project(c); project.Settings != nil {
		return settings.Within(project.Settings)
	}
	return settings, nil
}

// Network returns where a caller may connect.
func (p *Policy) Network(c Caller, group store.Group) netpolicy.Policy {
	network := p.Settings(c, group).Sandbox.Network
	network.Mode = cmp.Or(network.Mode, netpolicy.Ask)
	return network
}

// Bindings returns how secrets are bound to a group, by the secrets' names.
func (p *Policy) Bindings(group string) map[string]*auth.Binding {
	secrets, _ := p.auth.Get() // the last good ones
	bound := map[string]*auth.Binding{}
	for name, secret := range secrets {
		if secret.Binding != nil && slices.Contains(secret.Binding.Groups, group) {
			bound[name] = secret.Binding
		}
	}
	return bound
}

// BoundHosts returns the hosts that a group's secrets are bound to. In the mode ask the group knows them.
func (p *Policy) BoundHosts(group string) (hosts []string) {
	for _, binding := range p.Bindings(group) {
		if binding.Origin == "" { // a secret address opens only itself
			hosts = append(hosts, binding.Hosts...)
		}
	}
	return hosts
}
