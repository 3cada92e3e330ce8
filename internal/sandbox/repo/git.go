// Package repo lets git work in a sandbox without giving the sandbox a way to
// run programs on the host through the owner's next git command.
//
// [Git] asks the owner's git for its settings. [FindLink] finds the git folder
// of a worktree or submodule. [Sensitive] names what to mount read-only. A mount
// cannot keep a new file from being made, so a [Guard] disables what is left.
package repo

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// gitTimeout ends a git that waits for a named pipe in place of a file.
const gitTimeout = 10 * time.Second

// Git is the owner's git. It is asked only for settings, which starts no other program.
type Git struct {
	Program string // "" if there is none
	Getenv  func(string) string
}

// An Identity is the author of commits.
type Identity struct{ Name, Email string }

// Settings are what the owner's git would use in one folder.
type Settings struct {
	Identity Identity
	Includes []string // the files that its configuration includes, which need not exist
	Hooks    []string // the folders that its hooks are in
}

// Settings returns those for a folder. What git cannot tell is left empty.
func (g Git) Settings(dir string) Settings {
	var s Settings
	fields := strings.Split(g.output(dir, "config", "--list", "--null", "--show-origin"), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		origin := resolve(dir, strings.TrimPrefix(fields[0], "file:"))
		key, value, _ := strings.Cut(fields[1], "\n")
		switch {
		case key == "user.name":
			s.Identity.Name = value
		case key == "user.email":
			s.Identity.Email = value
		case key == "include.path" || strings.HasPrefix(key, "includeif."):
			if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
				value = filepath.Join(g.Getenv("HOME"), rest)
			}
			s.Includes = append(s.Includes, resolve(filepath.Dir(origin), value))
		case key == "core.hookspath":
			s.Hooks = g.hooks(dir)
		}
	}
	return s
}

func (g Git) hooks(dir string) []string {
	answer := strings.TrimSuffix(g.output(dir, "rev-parse", "--git-path", "hooks"), "\n")
	if answer == "" {
		return nil
	}
	hooks := resolve(dir, answer)
	if filepath.Base(hooks) == "_" { // Husky's hooks run the scripts of the same names one folder up
		return []string{hooks, filepath.Dir(hooks)}
	}
	return []string{hooks}
}

// output returns "" if git fails, as it does outside a repository.
func (g Git) output(dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, g.Program, args...)
	cmd.Dir = dir
	cmd.Env = []string{}
	for _, name := range []string{
		"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
	} {
		if value := g.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

// resolve returns the absolute form of a path that may be relative to dir.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
