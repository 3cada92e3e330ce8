package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"chela/internal/sandbox/credential"
	"chela/internal/sandbox/repo"
	"chela/internal/state/home"
)

// A screen decides which credential files in its mounts one sandbox may see,
// and notices when that changes.
type screen struct {
	backends *backends
	wrote    func(digest) bool // whether this content was written through the sandbox's handle

	mu      sync.Mutex
	spec    Spec
	mounts  map[string]*screenedMount // by target: those that are searched
	applied []Mount                   // what the sandbox was started with
	notes   string
}

// screenedMount is what a screen remembers of one mount.
type screenedMount struct {
	tree    *credential.Tree
	reader  secretReader
	answers map[string]answer // by file
}

// An answer is what git held for a file, when that had the given content.
type answer struct {
	about     digest
	held      []digest
	index     string // the path of the repository's index
	indexWhen credential.Stamp
}

func (a answer) holds(c content) bool {
	return slices.Contains(a.held, c.exact) || slices.Contains(a.held, c.unix)
}

// stillApplies reports whether git need not be asked again about a file that now has content c.
func (a answer) stillApplies(c content) bool {
	return a.about == c.exact && (a.holds(c) || a.indexWhen == credential.StampOf(a.index))
}

// apply returns spec with its credential files hidden.
func (s *screen) apply(ctx context.Context, spec Spec, limits credential.Limits) (Spec, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spec = spec
	s.mounts = make(map[string]*screenedMount)
	for _, m := range spec.Mounts {
		if m.Search {
			s.mounts[m.Target] = &screenedMount{
				tree:   credential.NewTree(m.Source, slices.Concat(m.Hide, m.Credentials), limits),
				reader: secretReader{source: m.Source},
			}
		}
	}
	var err error
	s.applied, s.notes, err = s.look(ctx)
	spec.Mounts = s.applied
	return spec, err
}

// current reports whether the sandbox still hides just what it should.
func (s *screen) current(ctx context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.mounts) == 0 {
		return true, nil
	}
	mounts, _, err := s.look(ctx)
	return slices.EqualFunc(mounts, s.applied, Mount.equal), err
}

// ignoreOwnGit is called after an operation. Git is asked about a hidden file
// again when its owner may have committed it, but not after each "git add" inside.
func (s *screen) ignoreOwnGit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.mounts {
		for name, a := range m.answers {
			if !slices.Contains(a.held, a.about) {
				a.indexWhen = credential.StampOf(a.index)
				m.answers[name] = a
			}
		}
	}
}

// look returns the mounts as a sandbox should get them now, and what to say of them.
func (s *screen) look(ctx context.Context) (mounts []Mount, notes string, err error) {
	var surveys []survey
	for _, m := range s.spec.Mounts {
		if !m.Search {
			mounts = append(mounts, m)
			continue
		}
		found := s.mounts[m.Target].survey(m)
		notes = strings.TrimSpace(notes + " " + found.note())
		if !found.refused() {
			surveys = append(surveys, found)
		} else if home.IsUnder(s.spec.Dir, m.Target) {
			return nil, "", errors.New(found.note())
		}
	}
	if err := s.consultGit(ctx, surveys); err != nil {
		return nil, "", err
	}
	for _, found := range surveys {
		answers := s.mounts[found.mount.Target].answers
		known := func(file secret) bool {
			return answers[file.name].holds(file.content) || s.wrote(file.content.exact)
		}
		inGit := func(file secret) bool { return len(answers[file.name].held) > 0 }
		mounts = append(mounts, found.view(known, inGit))
	}
	return mounts, notes, nil
}

// consultGit brings the answers about the surveys' files up to date.
func (s *screen) consultGit(ctx context.Context, surveys []survey) error {
	var mounts []Mount
	var questions []question
	var record []func(held []digest)
	for _, found := range surveys {
		mounts = append(mounts, found.strictest())
		m := s.mounts[found.mount.Target]
		earlier := m.answers
		m.answers = make(map[string]answer)
		for _, file := range found.files() {
			a, asked := earlier[file.name]
			if asked && a.stillApplies(file.content) {
				m.answers[file.name] = a
				continue
			}
			q, inRepository := questionAbout(found.mount, file.name)
			if !inRepository {
				continue
			}
			index := filepath.Join(found.mount.Source, repositoryOf(found.mount.Source, file.name), ".git/index")
			a = answer{about: file.content.exact, index: index, indexWhen: credential.StampOf(index)}
			questions = append(questions, q)
			record = append(record, func(held []digest) {
				a.held = held
				m.answers[file.name] = a
			})
		}
	}
	if len(questions) == 0 {
		return nil
	}
	answers, err := s.backends.askGit(ctx, mounts, questions)
	for i, held := range answers {
		record[i](held)
	}
	return err
}

func (m *screenedMount) survey(mount Mount) survey {
	findings := m.tree.Search()
	names := slices.Clone(mount.Credentials)
	replace := make(map[string]string) // the spec's own must not change
	maps.Copy(replace, mount.Replace)
	mount.Replace = replace
	for _, name := range findings.Found {
		if !mount.redact(name) {
			names = append(names, throughLinks(mount.Source, name)...)
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return withinAny(name, mount.Hide)
	})
	return survey{mount: mount, findings: findings, secrets: m.reader.read(names)}
}

// redact takes the tokens out of a file that programs cannot work without: a repository's settings,
// or one that the mount replaces. It returns false for a file that must be hidden whole.
func (m Mount) redact(name string) bool {
	text, replaced := m.Replace[name]
	if !replaced {
		path := filepath.Join(m.Source, name)
		if credential.IsFile(path) || !credential.IsGitConfig(path) {
			return false
		}
		data, more, err := home.ReadWithoutLinks(path, maxSecretSize)
		if err != nil || more {
			return false
		}
		text = string(data)
	}
	redacted := repo.Redact(text)
	if redacted == text {
		return true
	}
	if !utf8.ValidString(name) { // a sandbox cannot be told of it
		return false
	}
	m.Replace[name] = redacted
	return true
}

// throughLinks returns what must be hidden for a credential's name. For a link
// that is the place in the mount where it leads, and the links on the way there:
// without them, a later search would not find that place.
func throughLinks(source, name string) []string {
	path := filepath.Join(source, name)
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSymlink {
		return []string{name}
	}
	resolved, _ := trace(path)
	target, under := relative(source, resolved)
	if !under || target == "." || !mayExist(resolved) {
		return nil
	}
	info, err := os.Lstat(resolved)
	if err == nil && info.Mode().IsRegular() && credential.IsFile(resolved) {
		return []string{target}
	}
	if err == nil && info.IsDir() && !namesCredentials(path) { // such as .env, for a Python environment
		return nil
	}
	return namesUnder(source, []string{path})
}

// Hidden searches a mount for credentials, for a host that reads in it on a sandbox's behalf.
// hides reports whether a sandbox might be kept from an entry, given by its relative path.
// Where the search gave up, everything is hidden and complete is false.
func (m Mount) Hidden() (hides func(name string) bool, complete bool) {
	screened := screenedMount{
		tree:   credential.NewTree(m.Source, slices.Concat(m.Hide, m.Credentials), credential.DefaultLimits()),
		reader: secretReader{source: m.Source},
	}
	found := screened.survey(m)
	refused := found.refused()
	hidden := slices.Concat(m.Hide, m.Credentials, found.strictest().covered)
	hidden = slices.AppendSeq(hidden, maps.Keys(found.mount.Replace))
	hides = func(name string) bool {
		// The name is judged too, since a file may have come after the search.
		return refused || withinAny(name, hidden) || credential.IsFile(filepath.Join(m.Source, name))
	}
	return hides, !refused && len(found.findings.Unsearched)+len(found.findings.Closed) == 0
}
