package credential

import (
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A walk is one pass over a tree. It reads only the folders that have changed since the last.
type walk struct {
	match    Matcher
	root     string
	skip     []string
	limits   Limits
	deadline time.Time
	earlier  map[string]*folder

	folders  map[string]*folder
	entries  int
	findings Findings
}

// A branch is a folder at the top of the tree, and the folders in it that are still to be visited.
type branch struct {
	top     string
	pending []string
}

// run takes the branches in turns, so that one huge folder does not use up the limits of the others.
func (w *walk) run() Findings {
	var branches []branch
	for _, top := range w.visit(".") {
		branches = append(branches, branch{top: top, pending: []string{top}})
	}
	if w.overLimit() || slices.Contains(w.findings.Closed, ".") {
		return Findings{Unsearched: []string{"."}}
	}
	for len(branches) > 0 {
		b := branches[0]
		below := w.visit(b.pending[0])
		if w.overLimit() {
			break
		}
		branches = branches[1:]
		b.pending = append(b.pending[1:], below...)
		if len(b.pending) > 0 {
			branches = append(branches, b)
		}
	}
	return w.result(branches)
}

// visit records a folder's findings, and returns the folders in it.
func (w *walk) visit(name string) []string {
	path := filepath.Join(w.root, name)
	f := w.earlier[name]
	if f == nil || f.mayHaveChanged(path) {
		f = readFolder(path, w.limits, w.match)
	}
	w.folders[name] = f
	w.entries += f.entries
	if f.closed {
		w.findings.Closed = append(w.findings.Closed, name)
	}
	for _, found := range f.found {
		w.findings.Found = append(w.findings.Found, filepath.Join(name, found))
	}
	var below []string
	for _, child := range f.below {
		child = filepath.Join(name, child)
		if !slices.Contains(w.skip, child) {
			below = append(below, child)
		}
	}
	return below
}

func (w *walk) overLimit() bool {
	found := len(w.findings.Found) + len(w.findings.Closed)
	return w.entries > w.limits.Entries || len(w.folders) > w.limits.Folders || found > w.limits.Found ||
		time.Now().After(w.deadline)
}

// result leaves out what was found in the unfinished branches, since those are hidden whole.
func (w *walk) result(unfinished []branch) Findings {
	if len(unfinished) > w.limits.Found {
		return Findings{Unsearched: []string{"."}}
	}
	var unsearched []string
	for _, b := range unfinished {
		unsearched = append(unsearched, b.top)
	}
	slices.Sort(unsearched)
	finished := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(names, func(name string) bool {
			top, _, _ := strings.Cut(name, "/")
			return slices.Contains(unsearched, top)
		})
	}
	return Findings{
		Found:      finished(w.findings.Found),
		Closed:     finished(w.findings.Closed),
		Unsearched: unsearched,
	}
}
