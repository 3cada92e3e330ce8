// Package workspace gives a caller its sandbox: what is mounted there, where it
// may connect, and which commands run. [Workspaces.Permit] is the only way in
// which a command starts.
package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/runner/library"
	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/sandbox/wire"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// Where things are inside a sandbox.
const (
	GroupDir    = "/workspace/group"
	ProjectDir  = "/workspace/project"
	GlobalDir   = "/workspace/global"
	SessionsDir = "/workspace/sessions"
	AgentHome   = wire.Home
	extraDir    = "/workspace/extra"
)

// Dir returns a caller's working directory inside its sandbox.
func Dir(c policy.Caller) string {
	if c.Project != "" {
		return ProjectDir
	}
	return GroupDir
}

// Workspaces are the sandboxes of a home's callers.
type Workspaces struct {
	Home    home.Home
	Config  config.Source
	Store   *store.Store
	Policy  *policy.Policy
	Library *library.Library
	Network *Network
	Pool    *sandbox.Pool
}

// Sandbox returns the caller's sandbox, as its rights are now. Nothing starts
// until the sandbox is used.
func (w *Workspaces) Sandbox(c policy.Caller) (*sandbox.Sandbox, error) {
	group, err := w.Store.Group(c.Group)
	if err != nil {
		return nil, err
	}
	return w.sandboxIn(c, group)
}

func (w *Workspaces) sandboxIn(c policy.Caller, group store.Group) (*sandbox.Sandbox, error) {
	class := w.classOf(c)
	spec, err := w.describe(c, group, class)
	if err != nil {
		return nil, err
	}
	return w.Pool.Sandbox(c.Group+"/"+string(class)+c.Project, spec), nil
}

// A class is those callers of a group whose rights are the same. Only they share
// a sandbox and /home/agent, where one could leave a program for the other to run.
type class string

const (
	local  class = "local"
	shared class = "shared"
)

func (w *Workspaces) classOf(c policy.Caller) class {
	if c.Origin == store.Local && (c.Project != "" || !w.Config.Current().Tools.Exec.AllowRemote) {
		return local
	}
	return shared
}

// homeName names the folder that a sandbox has as /home/agent. Each project has
// its own, because a program left there by one would run in the next.
func homeName(class class, project string) string {
	if project == "" {
		return string(class)
	}
	place := sha256.Sum256([]byte(project))
	return fmt.Sprintf("%s-%.40s-%x", class, filepath.Base(project), place[:8])
}

// describe works out what a caller's sandbox is given.
func (w *Workspaces) describe(c policy.Caller, group store.Group, class class) (sandbox.Spec, error) {
	own, err := w.ownFolders(c, class)
	if err != nil {
		return sandbox.Spec{}, err
	}
	if err := w.Policy.RecordWritable(c, group); err != nil {
		return sandbox.Spec{}, fmt.Errorf("the sandbox is not started: %w", err)
	}
	extra, _ := w.ExtraMounts(c, group) // the model is told of those that are missing
	spec := sandbox.Spec{
		Main:     c.IsMain(),
		Dir:      Dir(c),
		Env:      []string{"TZ=" + w.Config.Current().Zone.String()},
		Mounts:   own,
		Proxy:    w.Network.commandProxy(c, nil),
		Commands: w.runsCommands(c, group, class),
	}
	spec.Revoked = w.revocation(c, group, class, extra, spec.Commands)
	if err := w.Library.Equip(c, &spec); err != nil {
		return sandbox.Spec{}, err
	}
	spec.Mounts = append(spec.Mounts, extra...)
	if c.Project != "" {
		if err := w.addProject(c, &spec); err != nil {
			return sandbox.Spec{}, err
		}
	}
	openLoopback(w.Policy.Network(c, group).Allow, &spec)
	if err := w.Network.equip(c, group, &spec); err != nil {
		return sandbox.Spec{}, err
	}
	return spec, nil
}

// ownFolders returns the mounts that are in the home, and makes any that is missing.
func (w *Workspaces) ownFolders(c policy.Caller, class class) ([]sandbox.Mount, error) {
	agentHome := filepath.Join(w.Home.AgentHomes(c.Group), homeName(class, c.Project))
	mounts := []sandbox.Mount{
		{Source: string(w.Home.Group(c.Group)), Target: GroupDir, Writable: true},
		{Source: string(w.Home.Group(home.Global)), Target: GlobalDir, Writable: c.IsMain()},
		{Source: w.Home.Sessions(c.Group), Target: SessionsDir},
		{Source: agentHome, Target: AgentHome, Writable: true},
	}
	for _, m := range mounts {
		if err := os.MkdirAll(m.Source, 0o700); err != nil {
			return nil, err
		}
	}
	return mounts, nil
}

// runsCommands reports whether the callers who share a sandbox may run commands.
func (w *Workspaces) runsCommands(c policy.Caller, group store.Group, class class) bool {
	c.Tools = nil
	if class == shared {
		c.Origin = store.Remote
	}
	return w.Policy.MayRunCommands(c, group) == nil
}

// revocation returns a test of whether a caller's group is gone, or has lost a
// mount or the commands that its sandbox was started with, or the open web.
func (w *Workspaces) revocation(
	c policy.Caller, started store.Group, class class, mounts []sandbox.Mount, commands bool,
) func() bool {
	closings := w.Network.Sites.Closings(c.Group)
	return func() bool {
		if w.Network.Sites.Closings(c.Group) != closings {
			return true
		}
		group, err := w.Store.Refresh(started)
		if err != nil || commands && !w.runsCommands(c, group, class) {
			return true
		}
		allowed, _ := w.ExtraMounts(c, group)
		return slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return !covers(allowed, m) })
	}
}

func covers(allowed []sandbox.Mount, m sandbox.Mount) bool {
	return slices.ContainsFunc(allowed, func(a sandbox.Mount) bool {
		return a.Source == m.Source && a.Target == m.Target && (a.Writable || !m.Writable)
	})
}

// ExtraMounts returns the owner's folders that the caller may see, and why any
// of them cannot be mounted now.
func (w *Workspaces) ExtraMounts(c policy.Caller, group store.Group) (mounts []sandbox.Mount, problems []string) {
	add := func(name string, writable bool, m sandbox.Mount, err error) {
		m.Target = extraDir + "/" + name
		m.Writable = writable
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s is not mounted: %v", m.Target, err))
			return
		}
		mounts = append(mounts, m)
	}
	rules := w.Policy.Mounts()
	for _, stored := range group.Mounts {
		m, err := rules.Stored(stored.Path)
		add(stored.Name, stored.Writable, m, err)
	}
	if c.IsMain() && !w.Policy.Settings(c, group).Agents.Defaults.RestrictToWorkspace {
		m, err := rules.OwnerHome()
		add("home", false, m, err)
	}
	return mounts, problems
}
