package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/egress"
	"chela/internal/home"
	"chela/internal/sandbox"
	"chela/internal/store"
)

// Where things are inside a sandbox.
const (
	GroupDir    = "/workspace/group"
	ProjectDir  = "/workspace/project"
	globalDir   = "/workspace/global"
	extraDir    = "/workspace/extra"
	sessionsDir = "/workspace/sessions"
	agentHome   = "/home/agent"
)

// Dir returns the caller's working directory inside its sandbox.
func (c Caller) Dir() string {
	if c.Project != "" {
		return ProjectDir
	}
	return GroupDir
}

// Sandbox returns the caller's sandbox, as its rights are now. Nothing starts
// until the sandbox is used.
func (h *Harness) Sandbox(c Caller) (*sandbox.Sandbox, error) {
	group, err := h.Group(c.Folder)
	if err != nil {
		return nil, err
	}
	rights := h.rightsOf(c)
	spec := sandbox.Spec{
		Dir: c.Dir(),
		Env: []string{"TZ=" + h.Config.Current().Zone.String()},
		Mounts: []sandbox.Mount{
			{Source: string(h.Home.Group(c.Folder)), Target: GroupDir, Writable: true},
			{Source: string(h.Home.Group(home.Global)), Target: globalDir, Writable: c.IsMain()},
			{Source: h.Home.Sessions(c.Folder), Target: sessionsDir},
			{Source: filepath.Join(h.Home.AgentHomes(c.Folder), rights), Target: agentHome, Writable: true},
		},
		Proxy: func(ctx context.Context, conn net.Conn) {
			h.proxy.Serve(ctx, conn, func() (egress.Grant, error) { return h.grant(c.Folder) })
		},
	}
	for _, m := range spec.Mounts {
		if err := os.MkdirAll(m.Source, 0o700); err != nil {
			return nil, err
		}
	}
	if err := h.equip(c, &spec); err != nil {
		return nil, err
	}
	extra, _ := h.extraMounts(c, group) // the model is told of those that are missing
	spec.Mounts = append(spec.Mounts, extra...)
	if c.Project != "" {
		project, err := h.Mounts.Stored(c.Project)
		if err != nil {
			return nil, err
		}
		project.Target, project.Writable = ProjectDir, true
		spec.Mounts = append(spec.Mounts, project)
	}
	if variables := slices.Sorted(maps.Keys(h.secrets(c.Folder))); len(variables) > 0 {
		for _, variable := range variables {
			spec.Env = append(spec.Env, variable+"="+egress.Placeholder(variable))
		}
		if spec.Trust, err = h.proxy.CA(); err != nil {
			return nil, err
		}
	}
	return h.Sandboxes.Sandbox(c.Folder+"/"+rights+c.Project, spec), nil
}

// rightsOf names the callers of a group whose rights are the same. Only they
// share /home/agent, where one could leave a program for the other to run.
func (h *Harness) rightsOf(c Caller) string {
	if c.Origin == store.Local && (c.Project != "" || !h.Config.Current().Tools.Exec.AllowRemote) {
		return "local"
	}
	return "shared"
}

// extraMounts returns the owner's folders that the caller may see, and why
// any of them cannot be mounted now.
func (h *Harness) extraMounts(c Caller, group store.Group) (mounts []sandbox.Mount, problems []string) {
	add := func(name string, writable bool, m sandbox.Mount, err error) {
		m.Target, m.Writable = extraDir+"/"+name, writable
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s is not mounted: %v", m.Target, err))
		} else {
			mounts = append(mounts, m)
		}
	}
	for _, stored := range group.Mounts {
		m, err := h.Mounts.Stored(stored.Path)
		add(stored.Name, stored.Writable, m, err)
	}
	if c.IsMain() && !h.Config.Current().Agents.Defaults.RestrictToWorkspace {
		m, err := h.Mounts.OwnerHome()
		add("home", false, m, err)
	}
	return mounts, problems
}

// secrets returns those that are bound to a group, by variable.
func (h *Harness) secrets(folder string) map[string]egress.Secret {
	all, _ := h.Auth.Get() // the last good ones
	bound := map[string]egress.Secret{}
	for _, s := range all {
		if b := s.Binding; b != nil && slices.Contains(b.Groups, folder) {
			bound[b.Variable] = egress.Secret{Placeholder: egress.Placeholder(b.Variable), Value: s.Key, Hosts: b.Hosts}
		}
	}
	return bound
}

// Network returns a group's network policy.
func (h *Harness) Network(group store.Group) egress.Policy {
	policy := h.Config.Current().Sandbox.Network
	policy.Mode = cmp.Or(egress.Mode(group.Network), policy.Mode, egress.Public)
	policy.Allow = slices.Concat(policy.Allow, group.Allow)
	return policy
}

// maxRefusals bounds what a command's result says of refused connections.
const maxRefusals = 3

func (h *Harness) grant(folder string) (egress.Grant, error) {
	group, err := h.Group(folder)
	return egress.Grant{
		Group: folder, Policy: h.Network(group), Secrets: slices.Collect(maps.Values(h.secrets(folder))),
		Refused: func(reason string) {
			h.mu.Lock()
			defer h.mu.Unlock()
			if known := h.refusals[folder]; len(known) < maxRefusals && !slices.Contains(known, reason) {
				h.refusals[folder] = append(known, reason)
			}
		},
	}, err
}

func (h *Harness) takeRefusals(folder string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer delete(h.refusals, folder)
	return h.refusals[folder]
}
