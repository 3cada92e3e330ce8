package sandbox

import (
	"strings"
	"testing"

	"chela/internal/sandbox/repo"
)

func TestARepositoryIsGuarded(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		dir := repository(t)
		s := project(t, options, Mount{
			Source: dir, Search: true, Git: &repo.Git{Getenv: func(string) string { return "" }},
			ReadOnly: repo.Sensitive(dir+"/.git", dir+"/.git", repo.Settings{}),
			Replace:  map[string]string{"app/main.js": "replaced"},
		}, true)
		prints(t, s, "cat app/main.js", "replaced")
		for _, script := range []string{
			"echo >>.git/config", "touch .git/hooks/x", "mv .git old", "echo >app/main.js",
			"for config in /var/pins/*/.git/config; do echo >>$config; done",
		} {
			fails(t, s, script)
		}

		// While nothing runs, a change is the owner's.
		write(t, dir, "own/.git/hooks/pre-push", "the owner's")
		got := run(t, s, Command{Script: "echo x >own/.git/hooks/pre-commit"})
		if !strings.Contains(got.Note, "pre-commit") || !exists(dir+"/own/.git/hooks/pre-push") {
			t.Errorf("got %+v", got)
		}

		// While a background process runs it may be the sandbox's, up to the sandbox's end.
		succeeds(t, s, "sleep 1000 &")
		late := write(t, dir, ".git/commondir", "../elsewhere")
		s.pool.Close()
		if exists(late) {
			t.Error("the file is still there")
		}
	})
}
