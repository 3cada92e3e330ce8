package workspace

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/sandbox/repo"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// gitDir is where a sandbox has the git folder of a project that is a worktree or a submodule.
const gitDir = "/workspace/git"

// addProject gives a sandbox the caller's project, and what working on it takes.
func (w *Workspaces) addProject(c policy.Caller, spec *sandbox.Spec) error {
	project, err := w.Policy.Mounts().Stored(c.Project)
	if err != nil {
		return err
	}
	git := w.Policy.Git(c.Project)
	settings := git.Settings(c.Project)
	spec.Author = settings.Identity

	dotGit := filepath.Join(c.Project, ".git")
	project.Target = ProjectDir
	project.Writable = true
	project.Aliases = []string{project.Source} // a virtual environment has the project's path in its scripts
	project.Git = &git
	project.ReadOnly = repo.Sensitive(dotGit, dotGit, settings)

	if link, shared, _ := w.gitFolder(c); link != nil { // the model is told if it cannot be mounted
		if err := w.Policy.RecordWritable(policy.Caller{Project: shared.Source}, store.Group{}); err != nil {
			return fmt.Errorf("the sandbox is not started: %w", err)
		}
		shared.Git = &git
		shared.ReadOnly = repo.Sensitive(link.Shared, link.Own, settings)
		project.GitFolder = shared.Target
		relink(link, &project, &shared)
		spec.Mounts = append(spec.Mounts, shared)
	}
	spec.Mounts = append(spec.Mounts, project)
	if runtime.GOOS == "linux" {
		w.addToolchains(c, spec)
	}
	return nil
}

// HidesInProject searches the caller's project, and reports whether its sandbox may be kept from an entry.
func (w *Workspaces) HidesInProject(c policy.Caller, name string) bool {
	project, err := w.Policy.Mounts().Stored(c.Project)
	if err != nil {
		return true
	}
	hides, _ := project.Hidden() // what was not searched is hidden
	return hides(name)
}

// GitProblem returns why git cannot work in the caller's project, or nil.
func (w *Workspaces) GitProblem(c policy.Caller) error {
	_, _, err := w.gitFolder(c)
	return err
}

// gitFolder returns the mount of a git folder outside the project. The link is nil if there is to be none.
func (w *Workspaces) gitFolder(c policy.Caller) (*repo.Link, sandbox.Mount, error) {
	link, err := repo.FindLink(c.Project)
	if link == nil {
		return nil, sandbox.Mount{}, err
	}
	m, err := w.Policy.Mounts().Project(link.Shared)
	if err != nil {
		return nil, sandbox.Mount{}, err
	}
	unneeded, err := link.Unneeded()
	if err != nil {
		return nil, sandbox.Mount{}, err
	}
	m.Target = gitDir
	m.Writable = true
	m.Hide = append(m.Hide, unneeded...)
	return link, m, nil
}

// relink makes the project and its git folder name each other by their places in the sandbox.
func relink(link *repo.Link, project, shared *sandbox.Mount) {
	place := func(path string) (*sandbox.Mount, string) {
		m := shared
		if home.IsUnder(path, project.Source) {
			m = project
		}
		return m, strings.TrimPrefix(path[len(m.Source):], "/")
	}
	inside := func(path string) string {
		m, name := place(path)
		return filepath.Join(m.Target, name)
	}
	project.Replace = make(map[string]string)
	shared.Replace = make(map[string]string)
	for path, content := range link.Rewrite(inside) {
		m, name := place(path)
		m.Replace[name] = content
	}
}

// addToolchains puts the owner's toolchains after what the model has installed, and before the system's.
func (w *Workspaces) addToolchains(c policy.Caller, spec *sandbox.Spec) {
	path, mounts := w.Policy.Finder(c.Project).Toolchains(c.Project)
	for _, m := range mounts {
		if !slices.ContainsFunc(spec.Mounts, m.Overlaps) {
			spec.Mounts = append(spec.Mounts, m)
		}
	}
	folders := filepath.SplitList(spec.Getenv("PATH"))
	system := slices.IndexFunc(folders, func(folder string) bool { return home.IsUnder(folder, "/usr") })
	spec.Env = append(spec.Env, "PATH="+strings.Join(slices.Insert(folders, system, path...), ":"))
}
