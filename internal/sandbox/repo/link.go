package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/state/home"
)

// maxFile bounds the files of git's that are read whole.
const maxFile = 1 << 20

// A Link leads from a worktree or submodule to its git folder, which lies outside it.
type Link struct {
	Project string
	Own     string // the git folder that has the project's HEAD and index
	Shared  string // the one that has its objects and branches; Own is the same, or lies in it
}

// FindLink returns nil for a project whose .git is not a file. A sandbox may
// have written that file, so the git folder must name the project in return.
func FindLink(project string) (*Link, error) {
	if info, err := os.Lstat(filepath.Join(project, ".git")); err != nil || !info.Mode().IsRegular() {
		return nil, nil //nolint:nilerr // a project needs no .git
	}
	own := gitFolderOf(project)
	if own == "" {
		return nil, errors.New("the project's .git file leads to no folder")
	}
	if home.IsUnder(own, project) {
		return nil, nil
	}
	if _, tree := workTreeOf(own); tree == project {
		return &Link{Project: project, Own: own, Shared: own}, nil
	}
	shared := filepath.Dir(filepath.Dir(own))
	isWorktree := filepath.Base(filepath.Dir(own)) == "worktrees" && follow(own, "commondir", "") == shared
	if !isWorktree || follow(own, "gitdir", "") != filepath.Join(project, ".git") {
		return nil, fmt.Errorf("%s does not name the project as its worktree or submodule; "+
			"if the project was moved, the owner can run `git worktree repair` in it", own)
	}
	return &Link{Project: project, Own: own, Shared: shared}, nil
}

// Unneeded returns the folders in Shared that belong to other checkouts.
func (l *Link) Unneeded() ([]string, error) {
	if l.Own == l.Shared {
		return nil, nil
	}
	needed := []string{"objects", "refs", "reftable", "logs", "info", "hooks", "worktrees", "lfs", "rr-cache"}
	entries, err := os.ReadDir(l.Shared)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(needed, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Rewrite returns new contents for the files that name places of the host, by their paths.
// inside tells where a sandbox has such a place.
func (l *Link) Rewrite(inside func(path string) string) map[string]string {
	files := make(map[string]string)
	if l.Own != l.Shared {
		files[filepath.Join(l.Project, ".git")] = "gitdir: " + inside(l.Own) + "\n"
		files[filepath.Join(l.Own, "gitdir")] = inside(l.Project) + "/.git\n"
		files[filepath.Join(l.Own, "commondir")] = "../..\n"
	}
	for _, dir := range append(submodulesIn(filepath.Join(l.Own, "modules")), l.Own) {
		config, tree := workTreeOf(dir)
		if tree == "" || !home.IsUnder(tree, l.Project) || gitFolderOf(tree) != dir {
			continue
		}
		files[filepath.Join(tree, ".git")] = "gitdir: " + inside(dir) + "\n"
		setting := "\n[core]\nworktree = " + Quote(inside(tree)) + "\n" // the last value counts
		files[filepath.Join(dir, config)] = read(dir, config) + setting
	}
	return files
}

// Sensitive returns the paths that a sandbox with this git folder must not change.
// own is as in [Link].
func Sensitive(gitDir, own string, settings Settings) []string {
	paths := slices.Clone(settings.Includes)
	for _, name := range []string{"config", "config.worktree"} {
		paths = append(paths, filepath.Join(gitDir, name), filepath.Join(own, name))
	}
	for _, dir := range append(submodulesIn(filepath.Join(own, "modules")), gitDir, own) {
		paths = append(paths, withLinkedHooks(filepath.Join(dir, "hooks"))...)
	}
	for _, dir := range settings.Hooks {
		paths = append(paths, withLinkedHooks(dir)...)
	}
	// In the sandbox the other worktrees seem to be gone, and git would prune them.
	worktrees, _ := os.ReadDir(filepath.Join(gitDir, "worktrees")) // there may be none
	for _, entry := range worktrees {
		if path := filepath.Join(gitDir, "worktrees", entry.Name()); path != own {
			paths = append(paths, path)
		}
	}
	return paths
}

// withLinkedHooks returns a folder of hooks, and those in it that are links. They may lead to the project's files.
func withLinkedHooks(dir string) []string {
	paths := []string{dir}
	entries, _ := os.ReadDir(dir) // there may be none
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink && slices.Contains(strings.Fields(hookNames), entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Quote returns text as a value in a configuration file.
func Quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// submodulesIn returns the git folders under dir. A submodule's name may have slashes.
func submodulesIn(dir string) []string {
	if isGitFolder(dir) {
		return append(submodulesIn(filepath.Join(dir, "modules")), dir)
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	var found []string
	entries, _ := os.ReadDir(dir) // git cannot use what cannot be read
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, submodulesIn(filepath.Join(dir, entry.Name()))...)
		}
	}
	return found
}

// isGitFolder reports whether git might take dir for a repository.
func isGitFolder(dir string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// workTreeOf returns the work tree that a git folder's settings name, and the file that names it.
func workTreeOf(gitDir string) (config, tree string) {
	for _, name := range []string{"config", "config.worktree"} {
		var s statement
		for _, part := range splitStatements(read(gitDir, name)) {
			s = parseStatement(part, s.section)
			if s.key == "core.worktree" {
				config = name
				tree, _ = filepath.EvalSymlinks(resolve(gitDir, strings.Trim(s.value, `"`))) // "" if it is gone
			}
		}
	}
	return config, tree
}

func gitFolderOf(tree string) string { return follow(tree, ".git", "gitdir: ") }

// follow returns the real path that a file in dir names after prefix, or "".
func follow(dir, name, prefix string) string {
	path, found := strings.CutPrefix(strings.TrimRight(read(dir, name), "\r\n"), prefix)
	if !found || path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(resolve(dir, path))
	return resolved
}

// read returns "" for a file that cannot be read whole.
func read(dir, name string) string {
	data, more, err := home.Hostile(dir).Read(name, maxFile)
	if err != nil || more {
		return ""
	}
	return string(data)
}
