package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/sandbox"
	"chela/internal/state/home"
	"chela/internal/state/writable"
)

// A scan is one reading of the sources, and the files that its result rests on.
type scan struct {
	set     *Set
	rules   sandbox.Rules
	options Options
	seen    []stamp

	places   writable.Places
	verdicts map[string]string // what places said of each path
}

func newScan(rules sandbox.Rules, options Options) *scan {
	set := &Set{names: map[claim]Origin{}, programs: map[string]string{}}
	return &scan{set: set, rules: rules, options: options, verdicts: map[string]string{}}
}

// isCurrent reports whether a new scan would find the same.
func (s *scan) isCurrent(places writable.Places) bool {
	check := places.Checker()
	for path, verdict := range s.verdicts {
		if fmt.Sprint(check(path)) != verdict {
			return false
		}
	}
	return !slices.ContainsFunc(s.seen, stamp.outdated)
}

// isSafe reports whether no sandbox can change what path leads to. An extension
// for which one can is kept with that problem: a model that deleted or rewrote
// it may have removed a guard.
func (s *scan) isSafe(kind Kind, source, path string) bool {
	err := s.places.Check(path)
	s.verdicts[path] = fmt.Sprint(err)
	if err == nil {
		return true
	}
	o := Origin{cleanName(filepath.Base(path)), source, path}
	s.set.report("error", kind, o, err.Error())
	if kind == Extensions {
		s.set.Extensions = append(s.set.Extensions, Extension{Origin: o, Version: err.Error(), Problem: err})
	}
	return false
}

// A stamp is the state of a file or folder, or of its absence.
type stamp struct {
	path     string
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{path: path}
	}
	return stamp{path, info.Size(), info.Mode(), info.ModTime()}
}

func (s stamp) outdated() bool { return stampOf(s.path) != s }

// watch makes a change to path outdate the scan.
func (s *scan) watch(path string) stamp {
	now := stampOf(path)
	s.seen = append(s.seen, now)
	return now
}

// list returns the entries of a folder that are not dot-entries.
func (s *scan) list(dir string) []fs.DirEntry {
	if !s.watch(dir).mode.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds nothing
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
}

func kinds() []Kind { return []Kind{Skills, Prompts, Themes, Extensions} }

func (s *scan) all(builtIn map[string]Bundle) {
	if s.options.On(Skills) {
		for _, name := range slices.Sorted(maps.Keys(builtIn)) {
			bundle := builtIn[name]
			s.set.addSkill(Skill{Origin: Origin{Name: name, Source: BuiltIn}, bundle: &bundle, file: skillFile})
			maps.Copy(s.set.programs, bundle.Programs)
		}
	}
	s.folders(Home, s.rules.Home)
	for _, path := range s.options.Extra[Extensions] { // before another can take the name of the owner's guard
		s.named(Extensions, Extra, path)
	}
	if s.options.Project != "" {
		s.folders("project", s.options.Project)
	}
	packages := filepath.Join(s.rules.Home, packagesDir)
	for _, p := range s.list(packages) {
		s.unpack("package "+p.Name(), filepath.Join(packages, p.Name()))
	}
	for _, kind := range []Kind{Skills, Prompts, Themes} {
		for _, path := range s.options.Extra[kind] {
			s.named(kind, Extra, path)
		}
		for _, path := range s.options.Discovered[kind] {
			if s.options.On(kind) {
				s.named(kind, "discovered", path)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.options.Inline[kind])) {
			s.set.addText(kind, Origin{Name: name, Source: "inline"}, s.options.Inline[kind][name], nil)
		}
	}
}

// unpack reads a package, which may be a single skill.
func (s *scan) unpack(source, dir string) {
	if !slices.ContainsFunc(s.list(dir), func(e fs.DirEntry) bool { return isSkillFile(e.Name()) }) {
		s.folders(source, dir)
	} else if s.options.On(Skills) {
		s.skills(source, sandbox.Mount{Source: dir})
	}
}

// folders reads a folder that has one for each kind.
func (s *scan) folders(source, parent string) {
	for _, kind := range kinds() {
		if s.options.On(kind) {
			s.folder(kind, source, parent)
		}
	}
}

// folder reads the folder that parent has for one kind.
func (s *scan) folder(kind Kind, source, parent string) {
	dir := filepath.Join(parent, string(kind))
	inHome := parent == s.rules.Home
	exists := s.watch(dir).mode.IsDir()
	if inHome && !s.isSafe(kind, source, dir) {
		return
	}
	if !exists {
		return
	}
	read := func(path string) {
		// Only the home's links are followed, since only the owner can have made them.
		if resolved, err := filepath.EvalSymlinks(path); err == nil && inHome {
			path = resolved
		}
		s.at(kind, source, path, parent)
	}
	if kind != Extensions {
		read(dir)
	}
	for _, entry := range s.list(dir) {
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.Type() == fs.ModeSymlink:
			s.watch(path)
			if !inHome || s.isSafe(kind, source, path) {
				read(path)
			}
		case kind == Extensions && entry.IsDir():
			read(path)
		case kind == Skills && filepath.Ext(path) == ".md" && !isSkillFile(path) && entry.Name() != "README.md":
			const problem = "a skill is a folder; move this file to NAME/" + skillFile
			s.set.report("error", kind, Origin{Source: source, Path: path}, problem)
		}
	}
}

// named reads a path of the options.
func (s *scan) named(kind Kind, source, path string) {
	exempt := kind != Extensions && slices.Contains(s.options.Named, path)
	if !exempt && !s.isSafe(kind, source, path) {
		return
	}
	trusted := s.options.Project
	for _, name := range []string{packagesDir, string(Extensions)} {
		if dir := filepath.Join(s.rules.Home, name); strings.HasPrefix(path, dir+"/") {
			trusted = dir
		}
	}
	s.at(kind, source, path, trusted)
}

// at reads one resource, or a folder of them. Unless that lies in trusted, a
// sandbox must be allowed to see it.
func (s *scan) at(kind Kind, source, path, trusted string) {
	dir := path
	file := ""
	if !s.watch(path).mode.IsDir() {
		dir = filepath.Dir(path)
		file = filepath.Base(path)
	}
	root, err := s.vet(kind, dir, path, trusted)
	o := Origin{cleanName(filepath.Base(path)), source, path}
	switch {
	case err != nil:
		s.set.admit(kind, o, err)
	case file != "" && (kind == Extensions || kind == Skills && !isSkillFile(file)):
		s.set.admit(kind, o, errors.New("it must be a folder"))
	case kind == Extensions:
		s.extension(o, root)
	case kind == Skills:
		s.skills(source, root)
	case file != "":
		s.file(kind, source, dir, file)
	default:
		suffix := ".md"
		if kind == Themes {
			suffix = ".json"
		}
		for _, entry := range s.list(dir) {
			if entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(entry.Name()), suffix) {
				s.file(kind, source, dir, entry.Name())
			}
		}
	}
}

// vet returns the mount of dir, unless path is behind a link or a sandbox may not see it.
func (s *scan) vet(kind Kind, dir, path, trusted string) (sandbox.Mount, error) {
	resolved, err := filepath.EvalSymlinks(path)
	switch {
	case err != nil:
		return sandbox.Mount{}, errors.New("there is no such file or folder")
	case resolved != path || !filepath.IsAbs(path):
		return sandbox.Mount{}, errors.New("it is a link, or lies behind one; use the real path")
	case trusted == s.rules.Home: // of which the rest holds secrets
		trusted = filepath.Join(trusted, string(kind))
	}
	switch {
	case trusted != "" && strings.HasPrefix(dir+"/", trusted+"/"):
		return sandbox.Mount{Source: dir}, nil
	case kind == Prompts || kind == Themes: // their folder is never mounted
		return s.rules.Folder(dir)
	}
	return s.rules.Project(dir)
}

const skillsLeftOut = "it has too many files or a folder that cannot be read, so skills may be left out"

func (s *scan) skills(source string, root sandbox.Mount) {
	files, folders, complete := skillFiles(home.Hostile(root.Source), "")
	if !complete {
		folder := Origin{Source: source, Path: root.Source}
		s.set.report("error", Skills, folder, skillsLeftOut+"; move some to a package")
	}
	for _, folder := range folders {
		s.watch(filepath.Join(root.Source, folder))
	}
	for _, f := range files {
		file := filepath.Join(root.Source, f.Name)
		s.watch(file)
		s.set.addSkill(Skill{Origin: Origin{path.Base(path.Dir(file)), source, file}, root: root, file: f.Name})
	}
}

func (s *scan) file(kind Kind, source, dir, name string) {
	o := Origin{strings.TrimSuffix(name, filepath.Ext(name)), source, filepath.Join(dir, name)}
	s.watch(o.Path)
	text, err := readText(home.Hostile(dir), name)
	s.set.addText(kind, o, text, err)
}

// addText adds a resource that is one text, which was read with err.
func (s *Set) addText(kind Kind, o Origin, text string, err error) {
	o.Name = cleanName(o.Name)
	switch {
	case err != nil:
		s.admit(kind, o, err)
	case kind == Skills:
		s.addSkill(Skill{Origin: o, bundle: new(TextBundle(text)), file: skillFile})
	case kind == Prompts:
		s.addTemplate(o, text)
	case kind == Themes:
		s.addTheme(o, text)
	}
}
