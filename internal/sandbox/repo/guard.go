package repo

import (
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"chela/internal/sandbox/credential"
)

// A Guard disables what sandboxes leave for git to run in the repositories under one folder.
//
// It cannot see who changed a file. So it accepts all that is there while no
// sandbox is at work, and distrusts all that appears while one is.
type Guard struct {
	dir  string
	skip []string
	git  Git

	mu       sync.Mutex
	tree     *credential.Tree
	working  int // calls of Begin that have not been ended
	accepted map[risk]bool
	settings map[string]Settings // by work tree, while settingsOf stays the same
	// settingsOf holds the statements of all configuration files that could change settings.
	settingsOf string
}

// A risk is something in a file that could make git run a program.
type risk struct{ file, content string }

// NewGuard returns the guard of dir, without the relative paths in skip. It reads nothing yet.
func NewGuard(dir string, skip []string, git Git) *Guard {
	return &Guard{dir: dir, skip: skip, git: git}
}

// Begin must be called before a sandbox may change the folder.
func (g *Guard) Begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.working == 0 {
		g.accepted = make(map[risk]bool)
		first := sweep{guard: g, accepts: true}
		first.run()
	}
	g.working++
}

// Check disables the new risks, and says what it did. It then ends that many calls of Begin.
func (g *Guard) Check(ended int) (done []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := sweep{guard: g}
	s.run()
	g.working -= ended
	return s.done
}

// search finds all links, and the entries that mark a repository. Unlike the
// search for credentials it enters node_modules, where git may be led too.
func (g *Guard) search() credential.Findings {
	match := func(path string, kind fs.FileMode) (found, enter bool) {
		name := filepath.Base(path)
		found = kind == fs.ModeSymlink || isDotGit(path) || strings.EqualFold(name, "HEAD")
		return found, name != "objects" || !isDotGit(filepath.Dir(path))
	}
	if g.tree == nil {
		limits := credential.Limits{
			Entries: 10_000_000, Folders: 500_000, Found: 1_000_000, Time: time.Minute, Path: math.MaxInt,
		}
		g.tree = credential.NewTreeOf(match, g.dir, g.skip, limits)
	}
	findings := g.tree.Search()
	if len(findings.Unsearched) > 0 {
		g.tree = nil // it would not try again
	}
	return findings
}

func isDotGit(path string) bool { return strings.EqualFold(filepath.Base(path), ".git") }
