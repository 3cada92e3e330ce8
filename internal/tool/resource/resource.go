// Package resource loads what people add to Chela as files: skills, prompt
// templates, terminal themes and the folders of extensions.
//
// Start at [Loader.Load]. Its sources are, in order: built in, the home, a
// trusted project, packages, extra paths, discovered paths and inline text. The
// first to claim a name keeps it, except that a built-in skill gives way to any
// other. Nothing that is wrong with a file stops the loading: it becomes a
// [Diagnostic]. The skills that a model writes for itself are hostile, and are
// added separately, by [Loader.WithOwn].
package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

// A Kind of resource is also the name of the folder that holds it.
type Kind string

// The kinds.
const (
	Skills     Kind = "skills"
	Prompts    Kind = "prompts"
	Themes     Kind = "themes"
	Extensions Kind = "extensions"
	Context    Kind = "context" // memory files, which package memory reads; only for Options.Off
)

// Options adds sources to those of the home. Its paths must be absolute and
// free of links, as [RealPath] returns them: a sandbox may be able
// to put a link in the place of one.
type Options struct {
	// Project is the home's copy of a trusted project's .chela folder.
	Project string
	// Extra and Discovered name a skill, a template or a theme, or a folder of
	// them. Extra also names extensions' folders, which come right after the home's.
	Extra, Discovered map[Kind][]string
	// Named are the paths in Extra that this process's command line gave. Except
	// for an extension's, they may be where a sandbox writes, as a project's CLAUDE.md is.
	Named []string
	// Inline holds the text of skills, templates and themes, by name.
	Inline map[Kind]map[string]string
	// Off switches kinds off, except for what Extra and Inline name.
	Off []Kind
}

// RealPath returns a path in the form that [Options] takes.
func RealPath(path string) (string, error) {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no file or folder %s", path)
	}
	return resolved, err
}

// On reports whether a kind is looked for.
func (o Options) On(kind Kind) bool { return !slices.Contains(o.Off, kind) }

// The sources that callers tell apart.
const (
	BuiltIn = "built in"
	Own     = "group"
	Home    = "home"
	Extra   = "extra"
)

// An Origin says which resource this is, and where it is from.
type Origin struct {
	Name   string `json:"name"`
	Source string `json:"source"`         // such as "home" or "package NAME"
	Path   string `json:"path,omitempty"` // on the host: a file, or an extension's folder
}

func (o Origin) origin() Origin { return o }

func (o Origin) place() string {
	if o.Path == "" {
		return o.Name + " (" + o.Source + ")"
	}
	return o.Path
}

// A Diagnostic is something wrong with a resource.
type Diagnostic struct {
	Type    string `json:"type"` // "error" and "collision" leave it out; "warning" does not
	Kind    Kind   `json:"kind"`
	Source  string `json:"source"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

func (d Diagnostic) String() string { return fmt.Sprintf("%s: %s: %s", d.Type, d.Path, d.Message) }

// A Set is what was loaded. It is shared, so do not change it.
type Set struct {
	Skills      []Skill
	Templates   []Template
	Themes      []Theme
	Extensions  []Extension
	Diagnostics []Diagnostic

	names    map[claim]Origin
	programs map[string]string // of the built-in skills, by name
	shelf    *shelf
}

type claim struct {
	kind Kind
	name string
}

func (s *Set) report(severity string, kind Kind, o Origin, message string) {
	s.Diagnostics = append(s.Diagnostics, Diagnostic{severity, kind, o.Source, o.place(), message})
}

// admit reports whether a resource that was read with err may have its name.
func (s *Set) admit(kind Kind, o Origin, err error) bool {
	winner, taken := s.names[claim{kind, o.Name}]
	switch {
	case err != nil:
		s.report("error", kind, o, err.Error())
	case taken:
		problem := fmt.Sprintf("the name %s is taken by %s; rename one of them", o.Name, winner.place())
		s.report("collision", kind, o, problem)
	default:
		s.names[claim{kind, o.Name}] = o
	}
	return err == nil && !taken
}

func find[T interface{ origin() Origin }](list []T, name string) (found T, ok bool) {
	name = cleanName(name)
	if i := slices.IndexFunc(list, func(r T) bool { return r.origin().Name == name }); i >= 0 {
		return list[i], true
	}
	return found, false
}
