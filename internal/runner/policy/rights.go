package policy

import (
	"maps"
	"slices"

	"chela/internal/base/clip"
	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Rights are what a caller may use, in a form that can be compared.
type Rights struct {
	tools    []string // nil: all
	commands bool
	network  netpolicy.Policy
	sites    netpolicy.Sites
	mounts   []store.Mount
	grants   []string // bound secrets, MCP servers and extensions, in words
}

// Rights returns what a caller would have in a group. grants names, for an owner
// to read, what other parts give it. Rights does not use the store.
func (p *Policy) Rights(c Caller, group store.Group, grants []string) Rights {
	r := Rights{
		tools:    group.Tools,
		commands: p.MayRunCommands(c, group) == nil,
		network:  p.Network(c, group),
		sites:    group.Sites,
		mounts:   group.Mounts,
	}
	if c.Tools != nil {
		r.tools = slices.DeleteFunc(slices.Clone(c.Tools), func(tool string) bool { return !c.MayUse(group, tool) })
	}
	for _, name := range slices.Sorted(maps.Keys(p.Bindings(c.Group))) {
		r.grants = append(r.grants, p.config.Language().Say("right.secret", clip.Code(name, 100)))
	}
	r.grants = append(r.grants, grants...)
	return r
}

// Beyond lists, for an owner to read, what r has and other lacks.
func (r Rights) Beyond(other Rights, l phrase.Language) []string {
	var extra []string
	if r.commands && !other.commands {
		extra = append(extra, l.Say("right.commands"))
	}
	if r.tools == nil && other.tools != nil {
		extra = append(extra, l.Say("right.all_tools"))
	}
	for _, tool := range r.tools {
		if other.tools != nil && !slices.Contains(other.tools, tool) {
			extra = append(extra, l.Say("right.tool", clip.Code(tool, 100)))
		}
	}
	extra = append(extra, networkBeyond(r.network, other.network, l)...)
	extra = append(extra, r.sitesBeyond(other, l)...)
	for _, m := range r.mounts {
		if !slices.ContainsFunc(other.mounts, m.IsWithin) {
			extra = append(extra, l.Say("right.folder", clip.Code(clip.Exact(m.Path), 4096)))
		}
	}
	for _, grant := range r.grants {
		if !slices.Contains(other.grants, grant) {
			extra = append(extra, grant)
		}
	}
	return extra
}

func networkBeyond(p, other netpolicy.Policy, l phrase.Language) (extra []string) {
	if p.Mode == netpolicy.None {
		return nil
	}
	if p.Mode == netpolicy.Public && other.Mode != netpolicy.Public {
		extra = append(extra, l.Say("right.public"))
	}
	if p.Mode == netpolicy.Ask && other.Mode.IsStricter(netpolicy.Ask) {
		extra = append(extra, l.Say("right.search"))
	}
	for _, entry := range p.Allow {
		if other.Mode == netpolicy.None || !slices.Contains(other.Allow, entry) {
			extra = append(extra, l.Say("right.connections", clip.Code(entry, 300)))
		}
	}
	for _, entry := range other.Deny {
		if !slices.Contains(p.Deny, entry) {
			extra = append(extra, l.Say("right.connections", clip.Code(entry, 300)))
		}
	}
	return extra
}

func (r Rights) sitesBeyond(other Rights, l phrase.Language) (extra []string) {
	if r.network.Mode != netpolicy.Ask || other.network.Mode == netpolicy.Public {
		return nil
	}
	for _, site := range r.sites {
		if other.network.Mode != netpolicy.Ask || !other.sites.Include(site) {
			extra = append(extra, l.Say("right.site", clip.Code(site.String(), 300)))
		}
	}
	return extra
}
