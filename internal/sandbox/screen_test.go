package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/sandbox/credential"
)

const gitIdentity = "export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com " +
	"GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com; set -e; "

// onHost runs a script as the owner would, with the real git.
func onHost(t *testing.T, dir, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		unavailableHere(t, "git is not installed")
	}
	cmd := exec.Command("bash", "-c", gitIdentity+script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// repository returns a folder in which these files are committed.
func repository(t *testing.T, names ...string) string {
	dir := tempDir(t)
	for _, name := range append(names, "app/main.js") {
		write(t, dir, name, "committed "+name+"\n")
	}
	onHost(t, dir, "git init -q -b main; git add -A; git commit -qm first")
	return dir
}

func searched(t *testing.T, options Options, dir string) *Sandbox {
	return project(t, options, Mount{Source: dir, Search: true}, true)
}

const noCanary = `test -z "$(grep -rs canary /workspace /var/pins)"`

func TestCredentialsAreHiddenAtAnyDepth(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		dir := tempDir(t)
		hidden := []string{".env", "app/.env", "a/b/c/d/id_rsa", "a/.aws/config", "a/.docker/config.json"}
		for _, name := range hidden {
			write(t, dir, name, "canary")
		}
		write(t, dir, "jest.environment.js", "one ")
		write(t, dir, "Router credentials.md", "two")
		write(t, dir, "app/main.js", "")
		s := searched(t, options, dir)

		prints(t, s, noCanary+" && cat jest* Router*", "one two")
		prints(t, s, "cat .env app/.env a/b/c/d/id_rsa a/.aws/* a/.docker/config.json | uniq", notice)
		for _, script := range []string{
			"echo >app/.env", "mv app/.env shown", "mv -T a/.docker shown", "mv -T app node_modules",
		} {
			fails(t, s, script)
		}
		succeeds(t, s, "ln app/main.js linked") // which, like git mv, cannot cross from one mount to another

		write(t, dir, "new/er/.env.local", "canary")
		succeeds(t, s, noCanary)
		must(t, os.Remove(dir+"/app/.env"))
		succeeds(t, s, "mv app moved")
	})
}

func TestGitSeesACleanTreeAsClean(t *testing.T) {
	t.Parallel()
	dir := repository(t, ".npmrc", "credentials.py", ".docker/Dockerfile", "test/id_rsa", ".aws/config", "conf/dev")
	onHost(t, dir, `ln -s ../conf/dev app/.env; printf 'a\r\n' >crlf.env; echo 'crlf.env text eol=crlf' >.gitattributes
		git add -A; git commit -qm second; git gc -q
		git checkout -qb other; echo other >>.npmrc; git commit -qam other; git checkout -q main`)
	for _, untracked := range []string{".env", "app/[my] keys/.env", ".aws/credentials", ".ssh/key"} {
		write(t, dir, untracked, "canary")
	}
	s := searched(t, nativeOptions(t), dir)

	prints(t, s, noCanary+" && "+mark+" && git status --porcelain && cat .npmrc app/.env",
		"committed .npmrc\ncommitted conf/dev")
	succeeds(t, s, gitIdentity+"echo more >>app/main.js; git stash -u; git stash pop; "+
		"git add -A; git commit -am change")
	succeeds(t, s, gitIdentity+"git rebase other; git mv app/main.js moved.js; git commit -m move")
	prints(t, s, marked+" && git status --porcelain && tail -n 1 .npmrc", "other")
	if got := onHost(t, dir, "git diff --name-only --no-renames other main"); got != "app/main.js\nmoved.js" {
		t.Errorf("the commits changed %q", got)
	}
}

func TestAnUncommittedSecretInATrackedFile(t *testing.T) {
	t.Parallel()
	dir := repository(t, "app/.npmrc")
	s := searched(t, nativeOptions(t), dir)
	prints(t, s, "cat app/.npmrc", "committed app/.npmrc")

	write(t, dir, "app/.npmrc", "a canary is in here!\n") // in place, and of the same size
	prints(t, s, "cat app/.npmrc", notice)
	succeeds(t, s, gitIdentity+"echo more >>app/main.js; git commit -am change; git add -A; git diff --cached --quiet")
	got := onHost(t, dir, "git show HEAD:app/.npmrc; git status --porcelain")
	if got != "committed app/.npmrc\n M app/.npmrc" {
		t.Errorf("the owner finds %q", got)
	}

	onHost(t, dir, "git commit -qam 'on purpose'")
	prints(t, s, "git status --porcelain; cat app/.npmrc", "a canary is in here!")
}

func TestForgingTheRepositoryRevealsNothing(t *testing.T) {
	t.Parallel()
	elsewhere := repository(t)
	id := onHost(t, elsewhere, "echo canary | git hash-object -w --stdin")
	object := ".git/objects/" + id[:2] + "/" + id[2:]
	name := "git update-index --add --info-only --cacheinfo 100644," + id + ",.env; "
	folder := "mkdir -p " + filepath.Dir(object) + "; "
	for trick, script := range map[string]string{
		"a name":          "git update-index --add --cacheinfo 100644,$(git rev-parse :app/main.js),.env",
		"a name inside":   "git update-index --add --cacheinfo 100644,$(git rev-parse :app/main.js),.ssh/key",
		"the right id":    name,
		"a false object":  name + folder + "cp $(find .git/objects -type f | head -n 1) " + object,
		"a linked object": name + folder + "ln -s " + elsewhere + "/" + object + " " + object,
		"alternates":      name + "echo " + elsewhere + "/.git/objects >.git/objects/info/alternates",
		"a program":       name + "git config core.fsmonitor 'touch ran " + elsewhere + "/ran'",
		"a closed folder": "chmod 0 app",
	} {
		t.Run(trick, func(t *testing.T) {
			dir := repository(t)
			for _, name := range []string{".env", ".ssh/key", "app/.env"} {
				write(t, dir, name, "canary\n")
			}
			t.Cleanup(func() { _ = os.Chmod(dir+"/app", 0o755) })
			succeeds(t, searched(t, nativeOptions(t), dir), "set -e; "+script)
			succeeds(t, searched(t, nativeOptions(t), dir), "chmod 755 app; "+noCanary)
			if exists(dir+"/ran") || exists(elsewhere+"/ran") {
				t.Error("the repository's program was run")
			}
		})
	}
}

func TestTheNextCommandIsToldThatItsSandboxIsNew(t *testing.T) {
	dir := tempDir(t)
	s := searched(t, nativeOptions(t), dir)
	succeeds(t, s, mark)
	write(t, dir, ".env", "canary")
	must(t, s.WriteFile(t.Context(), "note", nil))
	if got := run(t, s, Command{Script: unmarked}); got.ExitCode != 0 || !strings.Contains(got.Note, "new sandbox") {
		t.Errorf("got %+v", got)
	}
	if got := run(t, s, Command{}); got.Note != "" {
		t.Errorf("it was told again: %s", got.Note)
	}
}

func TestACopyOfATemplateStaysVisible(t *testing.T) {
	t.Parallel()
	dir := repository(t, "app/.env.example")
	write(t, dir, "prod.env", "canary")
	symlink(t, "prod.env", dir, "prod.env.example")
	s := searched(t, nativeOptions(t), dir)
	succeeds(t, s, mark+"; cp app/.env.example app/.env.local")
	prints(t, s, marked+" && cat app/.env.local prod.env", "committed app/.env.example\n"+notice)
}

func TestACredentialInAFolderThatClosesAfterTheSearchIsNotForgotten(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("no folder is closed to root")
	}
	dir := tempDir(t)
	write(t, dir, "app/.env", "canary")
	must(t, os.Chmod(dir+"/app", 0))
	defer func() { must(t, os.Chmod(dir+"/app", 0o755)) }()
	reader := secretReader{source: dir}
	found := survey{mount: Mount{Source: dir}, secrets: reader.read([]string{"app/.env", "gone/.env"})}
	if got := fmt.Sprint(found.strictest().hidden()); got != "[app/.env]" {
		t.Errorf("it hides %s", got)
	}
}

func TestALinkHidesWhatItLeadsTo(t *testing.T) {
	dir := tempDir(t)
	write(t, dir, "conf/prod", "canary")
	symlink(t, "conf/current", dir, ".env")
	symlink(t, "prod", dir, "conf/current")
	write(t, dir, "venv/bin/activate", "shown")
	symlink(t, "../venv", dir, "conf/.env")
	s := searched(t, nativeOptions(t), dir)
	prints(t, s, noCanary+" && cat .env", notice)
	prints(t, s, "cat conf/.env/bin/activate", "shown")
	fails(t, s, "rm .env")
	fails(t, s, "rm conf/current")
}

func TestTheUsersCommittedDotfilesCanBeReadButNotChanged(t *testing.T) {
	dir, user := repository(t, "ssh/config", "npmrc"), tempDir(t)
	write(t, dir, "ssh/key", "canary")
	symlink(t, dir+"/ssh", user, ".ssh")
	symlink(t, dir+"/npmrc", user, ".npmrc")
	m, err := Rules{Home: mkdir(t, user, ".chela"), UserHome: user}.Project(dir)
	must(t, err)
	s := project(t, nativeOptions(t), m, true)
	prints(t, s, noCanary+" && git status --porcelain && cat ssh/config", "committed ssh/config")
	for _, script := range []string{"echo >npmrc", "echo >ssh/config", "touch ssh/authorized_keys", "mv ssh moved"} {
		fails(t, s, script)
	}
}

func TestWhatWasWrittenThroughTheHandleIsNoSecretFromIt(t *testing.T) {
	dir := tempDir(t)
	s := searched(t, nativeOptions(t), dir)
	must(t, s.WriteFile(t.Context(), ".env", []byte("PORT=1")))
	prints(t, s, "cat .env", "PORT=1")
	prints(t, s.pool.Sandbox("another group", s.spec), "cat .env", notice)
	write(t, dir, ".env", "canary")
	prints(t, s, "cat .env", notice)
}

func TestWhatCannotBeSearchedIsHiddenAndSaysSo(t *testing.T) {
	options := nativeOptions(t)
	options.Search = credential.DefaultLimits()
	options.Search.Entries = 30
	dir := tempDir(t)
	write(t, dir, "small/a/note", "shown")
	write(t, dir, "huge/"+strings.Repeat("a/", 40)+".env", "canary")
	s := searched(t, options, dir)
	got := run(t, s, Command{Script: noCanary + " && test ! -w small && cat small/a/note huge/*"})
	if got.Output != "shown"+notice+"\n" ||
		!strings.Contains(got.Note, "gave up") || !strings.Contains(got.Note, ": huge.") {
		t.Errorf("got %+v", got)
	}

	for i := range 40 {
		write(t, dir, fmt.Sprint(i), "")
	}
	_, err := s.Run(t.Context(), Command{})
	wantError(t, err, "/workspace/project is not mounted")
	spec := s.spec
	spec.Dir = "/workspace/group"
	got = run(t, s.pool.Sandbox("group", spec), Command{Script: "test ! -e /workspace/project"})
	if got.ExitCode != 0 || !strings.Contains(got.Note, "is not mounted") {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkLargeMount has 200,000 files in 20,000 folders.
func BenchmarkLargeMount(b *testing.B) {
	dir := tempDir(b)
	for i := range 20_000 {
		first := write(b, dir, fmt.Sprintf("%d/%d/0.go", i/100, i%100), "")
		for j := range 9 {
			must(b, os.Link(first, fmt.Sprint(first, j)))
		}
	}
	write(b, dir, "7/7/.env", "canary")
	f := newFixture(b, nativeOptions(b), func(f *fixture) {
		m := Mount{Source: dir, Target: "/workspace/project", Writable: true, Search: true}
		f.spec.Mounts = append(f.spec.Mounts, m)
	})
	for _, c := range []struct{ name, script string }{
		{"command", ":"}, {"change", "mktemp -p /workspace/project/9/9"},
	} {
		b.Run(c.name, func(b *testing.B) {
			succeeds(b, f.Sandbox, ":")
			for b.Loop() {
				succeeds(b, f.Sandbox, c.script)
			}
		})
	}
	b.Run("start", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f.spec.Env = []string{fmt.Sprint("N=", i)}
			succeeds(b, f.pool.Sandbox("group", f.spec), ":")
		}
	})
}

func TestTokensInGitsSettingsAreLeftOut(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		dir := repository(t)
		onHost(t, dir, `git remote add origin https://me:canary@example.com/a; git init -q deep/er
			git -C deep/er config http.https://example.com/.extraHeader 'Authorization: canary'
			git config extensions.worktreeConfig true; git worktree add -q other
			git -C other config --worktree github.token canary`)
		config := read(t, dir, ".git/config")
		for _, writable := range []bool{false, true} {
			m := Mount{Source: dir, Search: true, ReadOnly: []string{dir + "/.git/worktrees/other"}}
			s := project(t, options, m, writable)
			prints(t, s, noCanary+" && grep url .git/config", "\turl = https://example.com/a")
			fails(t, s, "echo >>.git/config")
			onHost(t, dir, "git -C deep/er config remote.new.url https://canary0123456789abcdef@example.com")
			succeeds(t, s, noCanary)
		}
		if got := read(t, dir, ".git/config"); got != config {
			t.Errorf("the owner finds %q", got)
		}
	})
}

func TestABranchMayBeNamedAsACredentialIs(t *testing.T) {
	t.Parallel()
	dir := repository(t)
	onHost(t, dir, "git checkout -qb fix-credentials; git branch credentials/rotate; git tag prod.env")
	s := searched(t, nativeOptions(t), dir)
	succeeds(t, s, gitIdentity+"git commit -q --allow-empty -m next")
	prints(t, s, "git log --format=%s credentials/rotate prod.env ^HEAD~ HEAD", "next")
}
