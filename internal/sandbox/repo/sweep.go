package repo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/sandbox/credential"
	"chela/internal/state/home"
)

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
	post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`

// A sweep is one look at all of a guard's repositories. Its names are relative to the guard's folder.
type sweep struct {
	guard   *Guard
	accepts bool // it takes every risk as the owner's, and changes nothing

	links      []string
	dotGits    []string
	gitFolders []string
	statements strings.Builder // the accepted risks in configuration files
	done       []string
}

func (s *sweep) run() {
	s.find()
	for _, link := range s.links {
		if isDotGit(link) || slices.ContainsFunc(s.gitFolders, func(dir string) bool { return isIn(link, dir) }) {
			s.checkLink(link) // git writes through one, such as logs/HEAD, to wherever it leads
		}
	}
	for _, dir := range s.gitFolders {
		s.checkGitFolder(dir)
	}
	for _, dotGit := range s.dotGits {
		s.checkGitFile(dotGit)
	}
	// Git is asked last, when the files that it reads are in order.
	g := s.guard
	if g.settings == nil || g.settingsOf != s.statements.String() {
		g.settings = make(map[string]Settings)
		g.settingsOf = s.statements.String()
	}
	s.checkSettings(".")
	for _, dotGit := range s.dotGits {
		if tree := filepath.Dir(dotGit); tree != "." {
			s.checkSettings(tree)
		}
	}
}

// isNew reports whether a risk was not there before the sandbox's work began.
func (s *sweep) isNew(name, content string) bool {
	r := risk{name, content}
	if s.accepts {
		s.guard.accepted[r] = true
	}
	return !s.guard.accepted[r]
}

func (s *sweep) path(name string) string { return filepath.Join(s.guard.dir, name) }

// name is the reverse of path. It returns false for a place outside the guard's folder.
func (s *sweep) name(path string) (string, bool) {
	name, err := filepath.Rel(s.guard.dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

func isIn(name, dir string) bool { return dir == "." || home.IsUnder(name, dir) }

// find lists the links and repositories.
func (s *sweep) find() {
	findings := s.guard.search()
	for s.reopen(slices.Concat(findings.Closed, findings.Unsearched)) {
		findings = s.guard.search()
	}
	for _, name := range findings.Unsearched {
		if s.isNew(name, "unseen") {
			s.done = append(s.done, fmt.Sprintf("could not check %q, which is too large", name))
		}
	}
	for _, name := range append(findings.Found, ".git", "HEAD") {
		info, err := os.Lstat(s.path(name))
		if err != nil || s.wasUnseen(name) {
			continue
		}
		if info.Mode().Type() == fs.ModeSymlink {
			s.links = append(s.links, name)
		}
		if isDotGit(name) {
			s.dotGits = append(s.dotGits, name)
		}
		if isDotGit(name) && info.IsDir() {
			s.gitFolders = append(s.gitFolders, name)
		}
		if dir := filepath.Dir(name); strings.EqualFold(filepath.Base(name), "HEAD") && isGitFolder(s.path(dir)) {
			s.gitFolders = append(s.gitFolders, dir)
		}
	}
	if isDotGit(s.guard.dir) { // even without its HEAD, which the owner would restore
		s.gitFolders = append(s.gitFolders, ".")
	}
	for _, names := range []*[]string{&s.links, &s.dotGits, &s.gitFolders} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
}

// reopen makes the folders readable that the sandbox has closed, since git
// needs only to enter them. It reports whether there were any.
func (s *sweep) reopen(folders []string) (reopened bool) {
	for _, name := range folders {
		if s.isNew(name, "unseen") && s.unlock(name) {
			s.done = append(s.done, fmt.Sprintf("made %q readable again", name))
			reopened = true
		}
	}
	return reopened
}

// wasUnseen reports whether an entry may be an old one that the first sweep could not see.
func (s *sweep) wasUnseen(name string) bool {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if s.guard.accepted[risk{dir, "unseen"}] {
			return true
		}
	}
	return false
}

func (s *sweep) checkLink(name string) {
	if target, err := os.Readlink(s.path(name)); err == nil && s.isNew(name, "link to "+target) {
		s.change(fmt.Sprintf("removed the link %q", name), name, func(root *os.Root) error { return root.Remove(name) })
	}
}

func (s *sweep) checkGitFolder(dir string) {
	s.checkConfig(filepath.Join(dir, "config"))
	s.checkConfig(filepath.Join(dir, "config.worktree"))
	s.checkHooks(filepath.Join(dir, "hooks"))
	// Git takes its settings and hooks from the folder that this file names.
	s.checkFile(filepath.Join(dir, "commondir"), func(text string) bool {
		shared := filepath.Join(dir, "../..")
		return text == "../..\n" && slices.Contains(s.gitFolders, shared)
	})
	// These can name a merge strategy, which is a program, or a folder to write to.
	for _, name := range []string{
		"rebase-merge/strategy", "rebase-apply/strategy", "rebase-apply/apply-opt", "sequencer/opts",
	} {
		s.checkFile(filepath.Join(dir, name), func(text string) bool { return !strings.Contains(text, "/") })
	}
	s.checkTodo(filepath.Join(dir, "rebase-merge/git-rebase-todo"))
}

// checkGitFile lets a .git file lead only to a git folder that is checked too.
func (s *sweep) checkGitFile(name string) {
	if info, err := os.Lstat(s.path(name)); err != nil || !info.Mode().IsRegular() {
		return
	}
	s.checkFile(name, func(text string) bool {
		target := strings.TrimPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
		if target != filepath.Clean(target) { // ".." after a link does not lead where it seems to
			return false
		}
		if _, err := os.Lstat(target); strings.HasPrefix(target, "/workspace/") && errors.Is(err, fs.ErrNotExist) {
			return true // a worktree that was made in the sandbox, and works only there
		}
		gitFolder, _ := s.name(resolve(filepath.Dir(s.path(name)), target))
		return slices.Contains(s.gitFolders, gitFolder)
	})
}

// checkSettings checks the further places that a work tree's configuration names.
func (s *sweep) checkSettings(tree string) {
	settings, known := s.guard.settings[tree]
	if !known {
		settings = s.guard.git.Settings(s.path(tree))
		s.guard.settings[tree] = settings
	}
	s.checkPlaces(settings.Includes, s.checkConfig)
	s.checkPlaces(settings.Hooks, s.checkHooks)
}

func (s *sweep) checkPlaces(paths []string, check func(name string)) {
	for _, path := range paths {
		name, inside := s.name(path)
		if !inside {
			continue
		}
		for _, link := range s.links {
			if isIn(name, link) {
				s.checkLink(link)
			}
		}
		check(name)
	}
}

func (s *sweep) checkHooks(dir string) {
	for hook := range strings.FieldsSeq(hookNames) {
		name := filepath.Join(dir, hook)
		if info, err := os.Lstat(s.path(name)); err == nil && !info.IsDir() && s.isNew(name, s.fingerprint(name)) {
			s.setAside(name)
		}
	}
}

// fingerprint differs once a file has changed, or the one that it links to.
func (s *sweep) fingerprint(name string) string {
	path, err := filepath.EvalSymlinks(s.path(name))
	if err != nil {
		return "missing"
	}
	info, err := os.Lstat(path)
	text := read(filepath.Split(path))
	if err != nil || text == "" {
		return fmt.Sprint(path, credential.StampOf(path))
	}
	return fmt.Sprint(path, info.Mode()&0o100, sha256.Sum256([]byte(text)))
}

// load returns a file's text. A new file that cannot be read cannot be checked, and is set aside.
func (s *sweep) load(name string) (text string, ok bool) {
	if _, err := os.Lstat(s.path(name)); err != nil {
		return "", false
	}
	data, more, err := home.Hostile(s.guard.dir).Read(name, maxFile)
	if err == nil && !more {
		return string(data), true
	}
	if !errors.Is(err, fs.ErrNotExist) && s.isNew(name, s.fingerprint(name)) {
		s.setAside(name)
	}
	return "", false
}

func (s *sweep) checkFile(name string, isHarmless func(text string) bool) {
	if text, ok := s.load(name); ok && !isHarmless(text) && s.isNew(name, text) {
		s.setAside(name)
	}
}

// checkConfig comments out the new statements that are not known to be harmless.
func (s *sweep) checkConfig(name string) {
	text, ok := s.load(name)
	if !ok {
		return
	}
	var kept strings.Builder
	var section string
	for _, part := range splitStatements(text) {
		st := parseStatement(part, section)
		harmless := st.isHarmless() || st.key == "core.worktree" && s.isSubmodule(filepath.Dir(name), st.value)
		if !harmless && s.isNew(name, section+"\n"+strings.TrimSpace(part)) {
			kept.WriteString(commentOut(part))
			continue
		}
		if !harmless {
			s.statements.WriteString(name + part)
		}
		kept.WriteString(part)
		section = st.section
	}
	s.rewrite(name, text, kept.String())
}

// isSubmodule reports whether a value of core.worktree names a submodule's folder.
// Any other would have git write files to a place of the sandbox's choice.
func (s *sweep) isSubmodule(gitFolder, value string) bool {
	tree, _ := s.name(resolve(s.path(gitFolder), value))
	isPlain := value == filepath.Clean(value) && !strings.ContainsAny(value, "\"\\#;\t\r\x00")
	inGit := slices.ContainsFunc(s.gitFolders, func(dir string) bool { return isIn(tree, dir) })
	return isPlain && !inGit && slices.Contains(s.dotGits, filepath.Join(tree, ".git"))
}

// checkTodo disables the commands that git rebase --continue would run.
func (s *sweep) checkTodo(name string) {
	text, ok := s.load(name)
	if !ok {
		return
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		command := strings.TrimSpace(line)
		if (strings.HasPrefix(command, "x") || strings.HasPrefix(command, "exec")) && s.isNew(name, command) {
			line = commentOut(line)
		}
		kept.WriteString(line)
	}
	s.rewrite(name, text, kept.String())
}
