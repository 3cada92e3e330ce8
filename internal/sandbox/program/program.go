// Package program finds a program on the host, and works out what the built-in
// sandbox needs in order to run it there.
//
// That sandbox sees /usr and little else. A program elsewhere is mounted
// read-only: a folder under /opt in its own place, any other under /opt/host.
// A container runs the programs of its image, and needs none of this.
package program

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/sandbox"
	"chela/internal/state/writable"
)

// ToolsDir is the folder of Chela's home that it installs programs in. It is
// laid out as an npm prefix, with links in bin.
const ToolsDir = "tools"

// Why a program cannot be used.
var (
	ErrNotFound = errors.New("is not installed")
	ErrSnap     = errors.New("is a snap, which cannot run in a sandbox")
)

// A Program is a program of the host, as a sandbox sees it.
type Program struct {
	Source  string          // its real path on the host
	Command []string        // starts it inside; its own path comes last
	Path    []string        // folders to put first in PATH inside
	Mounts  []sandbox.Mount // read-only
}

// A Finder looks for programs.
type Finder struct {
	Rules  sandbox.Rules
	Getenv func(string) string
	// Writable are the places that no program is taken from, or through.
	Writable writable.Places
}

// Find returns the first usable program with one of the names, any of which
// may be an absolute path. If none is usable, the error is about the first
// that is there.
func (f Finder) Find(names ...string) (Program, error) {
	return first(f.folders(), names, f.Open)
}

// OnHost returns the path of a program for the host to run, or "" if it has none that is safe.
func (f Finder) OnHost(name string) string {
	for _, path := range candidates(f.folders(), name) {
		if f.Writable.Check(path) == nil {
			return path
		}
	}
	return ""
}

func first(folders, names []string, open func(path string) (Program, error)) (Program, error) {
	var problem error
	for _, name := range names {
		for _, path := range candidates(folders, name) {
			p, err := open(path)
			if err == nil {
				return p, nil
			}
			if problem == nil {
				problem = err
			}
		}
	}
	if problem != nil {
		return Program{}, problem
	}
	return Program{}, fmt.Errorf("%s %w", names[0], ErrNotFound)
}

// Open returns the program at an absolute path, with the interpreter that its
// first line names.
func (f Finder) Open(path string) (Program, error) {
	p, err := f.place(path)
	if err != nil {
		return Program{}, err
	}
	words := interpreterOf(p.Source)
	if len(words) == 0 {
		return p, nil
	}
	if filepath.Base(words[0]) == "env" {
		words = words[1:]
		for len(words) > 1 && (words[0][0] == '-' || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return p, nil
	}
	// The one beside the program is the one that it was installed for.
	interpreter, err := first(f.folders(filepath.Dir(path)), words[:1], f.place)
	if err != nil {
		return Program{}, fmt.Errorf("%s needs an interpreter, but %w", path, err)
	}
	switch named := words[0]; {
	case !filepath.IsAbs(named) || isSystem(named):
	case isSystem(interpreter.Source) && filepath.Dir(named) == filepath.Dir(p.Source):
		// Python knows its virtual environment by the link that it is started through.
		p.Command = slices.Concat([]string{inside(named)}, words[1:], p.Command)
	default:
		p.Command = slices.Concat(interpreter.Command, words[1:], p.Command)
	}
	p.Path = append(interpreter.Path, p.Path...)
	p.Mounts = Merge(p.Mounts, interpreter.Mounts)
	return p, nil
}

// head returns the start of a file if it is a script.
func head(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := bufio.NewReader(file).Peek(4096) // or less, with an error
	if !strings.HasPrefix(string(start), "#!") {
		return ""
	}
	return string(start[2:])
}

func interpreterOf(path string) []string {
	line, _, _ := strings.Cut(head(path), "\n")
	return strings.Fields(line)
}
