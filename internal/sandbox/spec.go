package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/sandbox/repo"
	"chela/internal/sandbox/wire"
	"chela/internal/state/home"
)

// Mount shows a folder of the host inside a sandbox.
type Mount struct {
	// Source is an absolute path with no symbolic link in it, as [Rules] and
	// filepath.EvalSymlinks return. A link is refused and never followed: a
	// sandbox that can write to a parent folder may have put it there.
	Source string
	// Target is under /workspace or /home, or for a read-only mount under
	// /opt, and not within another mount.
	Target   string
	Writable bool
	// Hide lists entries, relative to Source, that show only a notice and cannot
	// be changed or moved.
	Hide []string
	// Search has the credential files at any depth hidden too, except those
	// whose content a repository in the mount already holds, and the tokens in git's settings.
	Search bool
	// Credentials lists entries that the search treats as found, under any
	// name. The host's programs use them, so they can never be changed.
	Credentials []string
	// ReadOnly lists absolute paths. Those that lead into Source when a sandbox
	// starts cannot be changed or moved. A change of the list starts no new sandbox.
	ReadOnly []string
	// Replace has contents to show, read-only, in place of those of the named files.
	// The search does not hide such a file, but takes the tokens out of one that it finds.
	Replace map[string]string
	// Git, if set, has a [repo.Guard] check the repositories in the mount after each operation.
	Git *repo.Git
	// GitFolder is the Target of the mount that has this one's git folder, if another does.
	GitFolder string
	// Aliases are paths of the host that lead to Target in the built-in sandbox, if they are free.
	Aliases []string
	// NativeOnly leaves the mount out of containers, which have their own programs.
	NativeOnly bool

	// The results of the search.
	covered []string // the further entries to hide
	frozen  []string // those of Credentials that are shown
}

func (m Mount) equal(other Mount) bool {
	return m.Source == other.Source && m.Target == other.Target &&
		m.Writable == other.Writable && m.Search == other.Search && maps.Equal(m.Replace, other.Replace) &&
		slices.Equal(m.Hide, other.Hide) && slices.Equal(m.Credentials, other.Credentials) &&
		slices.Equal(m.covered, other.covered) && slices.Equal(m.frozen, other.frozen)
}

// Overlaps reports whether one of two mounts would lie in the other.
func (m Mount) Overlaps(other Mount) bool {
	return home.IsUnder(m.Target, other.Target) || home.IsUnder(other.Target, m.Target)
}

// Spec is everything that a sandbox is given.
type Spec struct {
	Mounts []Mount
	Dir    string        // the working directory inside
	Env    []string      // NAME=value, added to a small fixed environment
	Trust  []byte        // PEM of a CA for programs inside to trust besides the system's
	Author repo.Identity // of git's commits, unless a repository names another
	// Proxy serves one connection made from inside to the proxy port, until
	// ctx ends. The connection has a CloseWrite method, and is closed when
	// Proxy returns. With nil there is no way out.
	Proxy func(ctx context.Context, conn net.Conn)

	// HostPorts are ports of the sandbox's loopback that lead through Proxy to the
	// same port of the host's. Each has the name by which Proxy is asked for it.
	HostPorts map[int]string

	// Main gives it one of the places that are kept for the main group.
	Main bool
	// Commands is set if its users may run commands. The sandbox does not enforce
	// that, but is not shared across a change of it.
	Commands bool
	// Revoked reports whether something that it was given has since been taken
	// away. It may be nil.
	Revoked func() bool
}

// equal reports whether one sandbox can serve both specs. Functions cannot be
// compared, so a sandbox uses the Proxy of its latest operation.
func (s Spec) equal(other Spec) bool {
	return slices.EqualFunc(s.Mounts, other.Mounts, Mount.equal) && s.Dir == other.Dir && s.Author == other.Author &&
		slices.Equal(s.Env, other.Env) && bytes.Equal(s.Trust, other.Trust) &&
		maps.Equal(s.HostPorts, other.HostPorts) &&
		s.Commands == other.Commands && (s.Proxy == nil) == (other.Proxy == nil)
}

func (s Spec) check() error {
	for i, m := range s.Mounts {
		if err := m.check(s.Mounts[:i]); err != nil {
			return fmt.Errorf("cannot mount %s: %w", m.Source, err)
		}
	}
	return checkEnv(s.Env)
}

func (m Mount) check(others []Mount) error {
	under := func(dir string) bool { return strings.HasPrefix(m.Target, dir+"/") }
	forPrograms := under("/opt") && !m.Writable && !home.IsUnder(m.Target, wire.ServerDir)
	if m.Target != filepath.Clean(m.Target) || !under("/workspace") && !under("/home") && !forPrograms {
		return fmt.Errorf("%q is not a place under /workspace or /home, or a read-only one under /opt", m.Target)
	}
	for _, other := range others {
		if m.Overlaps(other) {
			return fmt.Errorf("%s overlaps the mount at %s; give it another name", m.Target, other.Target)
		}
	}
	for _, name := range slices.Concat(m.Hide, m.Credentials) {
		if !filepath.IsLocal(name) || name != filepath.Clean(name) || name == "." || !utf8.ValidString(name) {
			return fmt.Errorf("%q cannot be hidden; rename it", name)
		}
	}
	resolved, err := filepath.EvalSymlinks(m.Source)
	if err != nil {
		return err
	}
	if resolved != m.Source || !filepath.IsAbs(resolved) {
		return fmt.Errorf("it leads to %s; mount a folder by its real, absolute path", resolved)
	}
	if info, err := os.Stat(m.Source); err != nil || !info.IsDir() {
		return errors.New("it is not a folder")
	}
	return nil
}
