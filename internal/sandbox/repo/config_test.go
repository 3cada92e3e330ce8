package repo

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzConfig has the real git read what a guard leaves of a new configuration file.
func FuzzConfig(f *testing.F) {
	git, err := exec.LookPath("git")
	if err != nil && os.Getenv("CI") == "" {
		f.Skip("git is not installed")
	}
	for _, text := range []string{
		"[core]\n\tbare = false\n\tfsmonitor = x\n",
		"[core] fsmonitor = x",
		"[CORE]\r\nFsMonitor=x\r\n",
		"\uFEFF[core]\rfsmonitor=x\n",
		"[core]\n# comment \\\nfsmonitor = x\n",
		"[core]\nbare = \\\\\nfsmonitor = x\n",
		"[user]\nname = \\\n[core]\nfsmonitor = x \\",
		"[alias]\n[user] # comment\nname = !x\n",
		"[include]\npath = x\n[remote \"a\"]\nurl = git@/../x\nuploadpack = x\n",
		"[core]\nworktree = /home\n[filter.a]\nclean = x\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		guard := NewGuard(dir, nil, Git{Getenv: os.Getenv})
		guard.Begin()
		config := filepath.Join(dir, ".git/config")
		if err := os.Mkdir(filepath.Dir(config), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		guard.Check(0)
		if again := guard.Check(1); len(again) > 0 {
			t.Errorf("a second check %s", again)
		}

		// Git may stop at an error. What it read before that counts.
		out, err := exec.Command(git, "config", "--file", config, "--list", "--null").Output()
		if _, exited := err.(*exec.ExitError); err != nil && !exited { //nolint:errorlint // it is not wrapped
			t.Fatal(err)
		}
		for entry := range strings.SplitSeq(string(out), "\x00") {
			key, value, _ := strings.Cut(entry, "\n")
			parts := strings.Split(key, ".")
			s := statement{key: parts[0] + "." + parts[len(parts)-1], value: value}
			if entry != "" && !s.isHarmless() {
				t.Errorf("git still reads %q", entry)
			}
		}
	})
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"url = https://me:pw@host/a@b\n":                      "url = https://host/a@b\n",
		"url = https://me@example.com:pw@host\n":              "url = https://host\n",
		"[url \"https://ghp_0123456789abcdefghij@host/\"]\n":  "[url \"https://host/\"]\n",
		"[http] extraHeader = a \\\r\n b\r\nsslVerify = true": "[http]\nsslVerify = true",
		"\thelper = \"!f() { echo password=pw; }; f\"\n":      "\n",
		"\tsmtpPass=pw\n\toauth-token = pw\n":                 "\n\n",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	const plain = "url = https://me@host:8443/a\nurl = ssh://git@host:22/a\nurl = git@host:a\nhelper = store\n" +
		"[branch \"token\"]\nmerge = refs/heads/secret\nemail = me@example.com\n"
	if got := Redact(plain); got != plain {
		t.Errorf("settings without a token became %q", got)
	}
}

func TestADisabledSettingLeavesTheFilesMode(t *testing.T) {
	dir := t.TempDir()
	guard := NewGuard(dir, nil, Git{Getenv: os.Getenv})
	guard.Begin()
	config := filepath.Join(dir, ".git/config")
	err := errors.Join(
		os.Mkdir(filepath.Dir(config), 0o700),
		os.WriteFile(config, []byte("[alias]\nst = status\n"), 0o600),
		os.Chmod(config, 0o664), // as in a repository that several users share
	)
	if err != nil {
		t.Fatal(err)
	}
	done := guard.Check(1)
	if info, err := os.Stat(config); err != nil || len(done) != 1 || info.Mode() != 0o664 {
		t.Errorf("after %q: %v, %v", done, info, err)
	}
}
