// Package library finds the skills, prompt templates, themes and extensions that
// a caller has, and decides whether those of a project are among them.
package library

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
	"chela/internal/tool/extension"
	"chela/internal/tool/resource"
)

// A Library is the resources of one home. Set its exported fields before the first run.
type Library struct {
	// Options says what to load besides what the settings name.
	Options resource.Options
	// Inline are the extensions that are part of this process.
	Inline extension.Chain
	// Flags are those of the command line, for the extensions that declare them.
	Flags map[string]string

	// What the optional parts add.
	Bundles  []Bundle
	Programs Programs // nil in a build without them

	home   home.Home
	config config.Source
	store  *store.Store
	log    *slog.Logger
	policy *policy.Policy
	loader resource.Loader
}

// A Bundle is a built-in skill with the programs that it needs.
type Bundle interface {
	// Skills returns the files of the skills that can work now, by name.
	Skills() map[string]resource.Bundle
	// Equip adds the programs to a sandbox.
	Equip(spec *sandbox.Spec)
}

// New returns the library of an open home.
func New(s *state.State, p *policy.Policy) *Library {
	return &Library{home: s.Home, config: s.Config, store: s.Store, log: s.Log, policy: p}
}

// IsOn reports whether a kind of resource is switched on for the caller.
func (l *Library) IsOn(c policy.Caller, kind resource.Kind) bool { return l.optionsFor(c).On(kind) }

// optionsFor adds the settings and the trusted project to l.Options.
func (l *Library) optionsFor(c policy.Caller) resource.Options {
	settings := l.policy.Settings(c, store.Group{}).Resources // a group has no say in them
	options := l.Options
	options.Project = l.policy.Project(c).Dir
	options.Extra = map[resource.Kind][]string{}
	options.Off = slices.Clone(options.Off)
	add := func(kind resource.Kind, setting config.Resource) {
		paths := slices.Clone(l.Options.Extra[kind])
		options.Named = slices.Concat(options.Named, paths)
		if setting.Enabled && options.On(kind) {
			paths = append(paths, l.expandHome(setting.Paths)...)
		} else {
			options.Off = append(options.Off, kind)
		}
		if len(paths) > 0 {
			options.Extra[kind] = paths
		}
	}
	add(resource.Skills, settings.Skills)
	add(resource.Prompts, settings.Prompts)
	add(resource.Themes, settings.Themes)
	// The owner's extensions may be guards, so no project can switch them off.
	add(resource.Extensions, l.config.Current().Resources.Extensions)
	add(resource.Context, config.Resource{Enabled: settings.Context.Enabled})
	return options
}

func (l *Library) expandHome(paths []string) (expanded []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			userHome, _ := filepath.EvalSymlinks(l.policy.Mounts().UserHome) // the loader reports a missing path
			path = userHome + "/" + rest
		}
		expanded = append(expanded, filepath.Clean(path))
	}
	return expanded
}

// Installed returns the caller's resources that no sandbox can have written.
func (l *Library) Installed(c policy.Caller) *resource.Set {
	set, _ := l.load(c)
	return set
}

// load also returns the extensions, which may have added some of the resources.
func (l *Library) load(c policy.Caller) (*resource.Set, extension.Chain) {
	builtIn := map[string]resource.Bundle{}
	for _, bundle := range l.Bundles {
		maps.Copy(builtIn, bundle.Skills())
	}
	options := l.optionsFor(c)
	places := l.policy.WritablePlaces(c.Project)
	set := l.loader.Load(l.policy.Mounts(), places, options, builtIn)
	chain := l.chain(c, set.Extensions)
	options.Discovered = chain.Paths()
	if options.Discovered != nil {
		set = l.loader.Load(l.policy.Mounts(), places, options, builtIn)
	}
	return set, chain
}

// Loaded returns all of the caller's resources, with the skills that its model wrote.
func (l *Library) Loaded(c policy.Caller) *resource.Set {
	set := l.Installed(c)
	if !l.IsOn(c, resource.Skills) {
		return set
	}
	return l.loader.WithOwn(set, l.home.Group(c.Group))
}

// Expand turns an extension's command, "/skill:NAME text" or "/TEMPLATE
// arguments" into a prompt, and reports whether text is one of those. Any other
// text comes back as it is.
func (l *Library) Expand(c policy.Caller, text string) (expanded string, ok bool, err error) {
	command, isCommand := strings.CutPrefix(strings.TrimSpace(text), "/")
	if !isCommand {
		return text, false, nil
	}
	event := extension.Event{Group: c.Group, Name: strings.ToLower(command)}
	if i := strings.IndexFunc(command, unicode.IsSpace); i >= 0 {
		event.Name = strings.ToLower(command[:i])
		event.Text = strings.TrimSpace(command[i:])
	}
	// The wait is bounded by the extension's own time limit.
	if expanded, ok, err := l.Extensions(c).Expand(context.Background(), event); ok {
		return expanded, true, err
	}
	return l.Loaded(c).Expand(text)
}

// Commands lists what [Library.Expand] knows.
func (l *Library) Commands(c policy.Caller) []resource.Command {
	return append(l.Extensions(c).Commands(), l.Loaded(c).Commands()...)
}

// Equip adds the caller's installed skills, and the programs of the bundles, to a sandbox.
func (l *Library) Equip(c policy.Caller, spec *sandbox.Spec) error {
	mounts, err := l.Installed(c).Mounts()
	if err != nil {
		return err
	}
	spec.Mounts = append(spec.Mounts, mounts...)
	spec.Env = append(spec.Env, "PATH="+resource.ProgramsDir+":"+spec.Getenv("PATH"))
	for _, bundle := range l.Bundles {
		bundle.Equip(spec)
	}
	return nil
}
