package resource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/home"
)

// isGitURL accepts SCHEME://HOST/PATH and USER@HOST:PATH.
func isGitURL(from string) bool {
	host, _, hasColon := strings.Cut(from, ":")
	return strings.Contains(from, "://") || hasColon && strings.Contains(host, "@") && !strings.Contains(host, "/")
}

// withoutPassword drops a web URL's user too, which may be a token.
func withoutPassword(from string) string {
	if u, err := url.Parse(from); err == nil && u.User != nil && u.Scheme != "ssh" {
		u.User = nil
		return u.String()
	}
	return from
}

// checkOut puts one commit's files in dir, with no hook, filter or submodule.
func checkOut(ctx context.Context, a Addition, dir string) (commit string, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	repo := repository{gitDir: dir + ".git", workTree: dir, remote: a.From, proxy: a.Proxy}
	// These attributes outrank the repository's, which could call on a filter of the owner's.
	if err := home.Hostile(repo.gitDir).Write("info/attributes", []byte("* -filter -text\n")); err != nil {
		return "", err
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--template="},
		{"fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", a.From, cmp.Or(a.Ref, "HEAD")},
		{"checkout", "--quiet", "--no-recurse-submodules", "--detach", "FETCH_HEAD"},
	} {
		if _, err := repo.git(ctx, args...); err != nil {
			return "", err
		}
	}
	return repo.git(ctx, "rev-parse", "HEAD")
}

// A repository is a temporary clone of remote.
type repository struct{ gitDir, workTree, remote, proxy string }

// git runs one command and returns its output.
func (r repository) git(ctx context.Context, args ...string) (string, error) {
	options := []string{"--git-dir", r.gitDir, "--work-tree", r.workTree, "-c", "core.hooksPath=" + os.DevNull}
	env := append(os.Environ(),
		"GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_INDEX_FILE="+filepath.Join(r.gitDir, "index"))
	if r.proxy != "" {
		options = append(options, "-c", "http.proxy="+r.proxy)
		env = append(env, "no_proxy=", "NO_PROXY=", "GIT_TERMINAL_PROMPT=0")
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Env = env
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("git is not installed; install it, or add a folder")
	}
	if err != nil {
		complaint := strings.ReplaceAll(stderr.String(), r.remote, withoutPassword(r.remote))
		return "", fmt.Errorf("git %s: %s", args[0], clip.Line(complaint, 300))
	}
	return strings.TrimSpace(string(out)), nil
}
