package credential

import (
	"io/fs"
	"slices"
	"time"
)

// Limits bound one search.
type Limits struct {
	Entries int // files and folders
	Folders int
	Found   int
	Time    time.Duration
	Path    int // bytes; a folder with a longer path counts as closed
}

// DefaultLimits are enough for the largest source trees.
func DefaultLimits() Limits {
	// The limit of a path leaves room for the place where a sandbox mounts the tree.
	return Limits{Entries: 2_000_000, Folders: 100_000, Found: 1000, Time: 20 * time.Second, Path: 900}
}

// Findings are sorted paths, relative to the root of a [Tree].
type Findings struct {
	Found  []string // files, folders and links
	Closed []string // folders that cannot be read
	// Unsearched are the folders at the top in which the search gave up. It is
	// "." alone if the search gave up on the whole tree.
	Unsearched []string
}

// A Matcher tells whether an entry is one to find, and whether to search a folder.
type Matcher func(path string, kind fs.FileMode) (found, enter bool)

// A Tree knows the credentials under one folder. It has no goroutine, does
// nothing between calls, and is not safe for concurrent use.
type Tree struct {
	match  Matcher
	root   string
	skip   []string
	limits Limits

	folders    map[string]*folder // what the last search read, by relative path
	unsearched []string
}

// NewTree returns the tree under root, without the relative paths in skip. It reads nothing yet.
func NewTree(root string, skip []string, limits Limits) *Tree {
	return NewTreeOf(matchCredential, root, skip, limits)
}

// NewTreeOf is [NewTree] for entries other than credentials.
func NewTreeOf(match Matcher, root string, skip []string, limits Limits) *Tree {
	return &Tree{match: match, root: root, skip: skip, limits: limits}
}

// Search returns what the tree holds now. It does not try again where it has given up.
func (t *Tree) Search() Findings {
	if slices.Contains(t.unsearched, ".") {
		return Findings{Unsearched: []string{"."}}
	}
	w := walk{
		match:    t.match,
		root:     t.root,
		skip:     slices.Concat(t.skip, t.unsearched),
		limits:   t.limits,
		deadline: time.Now().Add(t.limits.Time),
		earlier:  t.folders,
		folders:  make(map[string]*folder, len(t.folders)),
	}
	findings := w.run()
	t.folders = w.folders
	t.unsearched = slices.Concat(t.unsearched, findings.Unsearched)
	findings.Unsearched = t.unsearched
	return findings
}
