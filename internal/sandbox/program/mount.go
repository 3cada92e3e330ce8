package program

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/sandbox"
	"chela/internal/state/home"
)

// place works out where a sandbox sees one file.
func (f Finder) place(path string) (Program, error) {
	if err := f.Writable.Check(path); err != nil {
		return Program{}, err
	}
	source, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Program{}, err
	}
	// A snap's command is a link to the snap program, or a script that runs such a link.
	runsSnap := strings.Contains(head(source), "exec /snap/bin/")
	if home.IsUnder(source, "/snap") || filepath.Base(source) == "snap" || runsSnap {
		return Program{}, fmt.Errorf("%s %w", path, ErrSnap)
	}
	p := Program{Source: source, Command: []string{inside(source)}, Path: []string{filepath.Dir(inside(source))}}
	if isSystem(source) {
		return p, nil
	}
	m := sandbox.Mount{Source: f.installation(source)}
	if err := f.Writable.Check(m.Source); err != nil {
		return Program{}, err
	}
	// The rules refuse all of Chela's home, but no sandbox writes this part, and it holds no secret.
	if !home.IsUnder(m.Source, filepath.Join(f.Rules.Home, ToolsDir)) {
		m, err = f.Rules.Project(m.Source)
		if err != nil {
			return Program{}, fmt.Errorf("a sandbox cannot run %s: %w", path, err)
		}
	}
	m.Target = inside(m.Source)
	// Go's defaults are named as a credential is, and without them it downloads no module.
	if defaults := readSmall(m.Source, "go.env"); defaults != "" {
		m.Replace = map[string]string{"go.env": defaults}
	}
	if filepath.Base(m.Source) == "bin" { // the owner's other scripts may hold keys
		others, err := os.ReadDir(m.Source)
		if err != nil {
			return Program{}, err
		}
		for _, other := range others {
			if other.Name() != filepath.Base(source) && !slices.Contains(m.Hide, other.Name()) {
				m.Hide = append(m.Hide, other.Name())
			}
		}
	}
	p.Mounts = []sandbox.Mount{m}
	return p, nil
}

// installation returns the smallest folder that holds a program and the files
// that it needs.
func (f Finder) installation(source string) string {
	if before, _, found := strings.Cut(source, "/node_modules/"); found {
		return before + "/node_modules"
	}
	folder := filepath.Dir(source)
	prefix := filepath.Dir(folder)
	user, _ := filepath.EvalSymlinks(f.Rules.UserHome)
	personal := prefix == user || prefix == user+"/.local" // these hold much besides programs
	if _, err := os.Stat(prefix + "/lib"); err == nil && filepath.Base(folder) == "bin" && !personal {
		return prefix
	}
	return folder
}

// inside returns where a path of the host is in a sandbox.
func inside(path string) string {
	if isSystem(path) || strings.HasPrefix(path, "/opt/") {
		return path
	}
	return "/opt/host" + path
}

// isSystem reports whether every sandbox sees path.
func isSystem(path string) bool {
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"}
	return slices.ContainsFunc(system, func(dir string) bool { return home.IsUnder(path, dir) })
}

// Merge joins the mounts of several programs into a list with no overlap.
func Merge(lists ...[]sandbox.Mount) []sandbox.Mount {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, func(a, b sandbox.Mount) int { return strings.Compare(a.Target, b.Target) })
	var merged []sandbox.Mount
	for _, m := range all {
		i := slices.IndexFunc(merged, func(outer sandbox.Mount) bool { return home.IsUnder(m.Target, outer.Target) })
		if i < 0 {
			merged = append(merged, m)
		} else if merged[i].Target == m.Target { // hide only what neither needs
			needed := func(name string) bool { return !slices.Contains(m.Hide, name) }
			merged[i].Hide = slices.DeleteFunc(slices.Clone(merged[i].Hide), needed)
		}
	}
	return merged
}
