package credential

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`.env .ENV.local prod.env .envrc .npmrc .git-credentials
		id_rsa id_ed25519_work credentials credentials.json gcp-credentials.json credentials/prod.json
		private_key.pem client_secret_12.json .docker/config.json .secrets.toml credentials.prod.json
		.env_local .env~ .npmrc.bak prod.env.old credentials.json.orig id_rsa.bak .docker/config.json.backup`) {
		if !IsFile("/project/" + name) {
			t.Errorf("%s is shown", name)
		}
	}
	for _, name := range []string{
		"jest.environment.js", "Router credentials.md", "Router credentials.txt", "credentials.py",
		"credentials.py.orig", "credentials/tls.go", ".docker/Dockerfile", ".dockerignore", ".env.example",
		".env.example~", "id_rsa.pub", "private_key_test.go", "config.json",
	} {
		if IsFile("/project/" + name) {
			t.Errorf("%s is hidden", name)
		}
	}
	if !IsFolder("/project/.git/git-crypt") || IsFolder("/project/git-crypt") {
		t.Error("git-crypt's keys are shown, or its source is hidden")
	}
	if IsFolder("/project/.env") { // a usual name for a Python environment
		t.Error("the folder .env is hidden")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, dir, name string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
}

func TestChangesAreFound(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	create(t, dir, "z/a/b/file")
	create(t, dir, "node_modules/a/.npmrc")
	create(t, outside, "a/b/id_rsa")
	must(t, os.Symlink(outside, dir+"/link"))
	tree := NewTree(dir, nil, DefaultLimits())
	finds := func(want string) {
		t.Helper()
		if got := strings.Join(tree.Search().Found, " "); got != want {
			t.Errorf("found %q, want %q", got, want)
		}
	}
	finds("")
	create(t, dir, "z/a/b/.env")
	finds("z/a/b/.env")
	must(t, os.Rename(dir+"/z/a", dir+"/z/c"))
	must(t, os.Rename(outside+"/a", dir+"/z/a"))
	finds("z/a/b/id_rsa z/c/b/.env")
	create(t, dir, "z/c/b/new/.ssh/key")
	must(t, os.RemoveAll(dir+"/z/a"))
	finds("z/c/b/.env z/c/b/new/.ssh")

	for _, f := range tree.folders {
		f.settled = true // as if it had been read long after its last change
	}
	create(t, outside, "c/b/.netrc") // the same names, but other folders
	must(t, os.Rename(dir+"/z/c", outside+"/old"))
	must(t, os.Rename(outside+"/c", dir+"/z/c"))
	tree.folders["z"].settled = false // the clock may not have moved since its last change
	finds("z/c/b/.netrc")
}

func TestEachLimitGivesUpOnlyTheUnfinishedFolder(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "small/.env")
	for i := range 20 {
		create(t, dir, fmt.Sprint("huge/", i, "/.env"))
	}
	for _, lower := range []func(*Limits){
		func(l *Limits) { l.Entries = 30 }, func(l *Limits) { l.Folders = 10 }, func(l *Limits) { l.Found = 10 },
	} {
		limits := DefaultLimits()
		lower(&limits)
		tree := NewTree(dir, nil, limits)
		for range 2 {
			if got := fmt.Sprint(tree.Search()); got != "{[small/.env] [] [huge]}" {
				t.Errorf("%+v: got %s", limits, got)
			}
			must(t, os.Mkdir(filepath.Join(dir, "small", rand.Text()), 0o755))
		}
	}
	limits := DefaultLimits()
	limits.Time = -1
	if got := fmt.Sprint(NewTree(dir, nil, limits).Search()); got != "{[] [] [.]}" {
		t.Errorf("without time: got %s", got)
	}
}
