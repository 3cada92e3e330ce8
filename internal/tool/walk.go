package tool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/sandbox"
	"chela/internal/sandbox/wire"
)

// The limits of one search.
const (
	maxEntries    = 200_000
	maxOutput     = 64 << 20 // of one program
	maxIgnoreFile = 64 << 10
	maxIgnores    = 512 << 10 // bytes of all rules, each with ruleOverhead
	ruleOverhead  = 64
	maxGlob       = 1024
	batchSize     = 200 // paths on one command line
)

// errEnough ends a search that has all that was asked for.
var errEnough = errors.New("enough")

// A recordReader takes one record from a program's output. At the end it returns [io.EOF].
type recordReader func(*bufio.Reader) error

// system runs one of the system's programs, with no shell to read its
// arguments. It returns what the program wrote to standard error.
func (s *search) system(ctx context.Context, args []string, read recordReader) (complaint string, err error) {
	// The usual PATH starts with folders that a command may have written.
	process, err := s.files.Spawn(ctx, sandbox.Program{Args: args, Env: []string{sandbox.SystemPath}})
	if err != nil {
		return "", err
	}
	defer process.Kill()
	output := &io.LimitedReader{R: process.Stdout, N: maxOutput}
	records := bufio.NewReader(output)
	for err == nil {
		err = read(records)
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	if output.N == 0 {
		return "", fmt.Errorf("there is over %d MiB to look through; narrow the path", maxOutput>>20)
	}
	exit, err := process.Wait()
	return clip.Line(exit.Stderr, 300), err
}

// expandHome does with ~ what a shell would, for a program that is started without one.
func expandHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return wire.Home + name[1:]
	}
	return name
}

// operand writes a path so that no program can take it for an option.
func operand(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return "./" + name
}

// field reads up to a separator, and drops that.
func field(r *bufio.Reader, separator byte) (string, error) {
	text, err := r.ReadString(separator)
	return strings.TrimSuffix(text, string(separator)), err
}

// An entry is something in a folder.
type entry struct {
	path string
	kind byte // as find's %y has it
}

const (
	folder  = 'd'
	regular = 'f'
)

// list returns what is in folders, sorted. A path that is no folder stands for
// itself. It fails if nothing could be listed, and notes a gap if only a part could.
func (s *search) list(ctx context.Context, paths []string) ([]entry, error) {
	args := []string{"find", "-H"}
	for _, p := range paths {
		args = append(args, operand(p))
	}
	args = append(args, "-maxdepth", "1", "-printf", `%d%y%p\0`) // depth, kind and path
	var found []entry
	listed := false
	complaint, err := s.system(ctx, args, func(r *bufio.Reader) error {
		record, err := field(r, 0)
		if err != nil || len(record) < 3 {
			return err
		}
		listed = true
		if record[:2] != "0d" { // that is one of the folders themselves
			found = append(found, entry{path: path.Clean(record[2:]), kind: record[1]})
		}
		if len(found) > maxEntries {
			return errTooMany()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	complaint = strings.TrimPrefix(complaint, "find: ")
	if !listed {
		return nil, errors.New(complaint)
	}
	s.miss(complaint)
	slices.SortFunc(found, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return found, nil
}

func errTooMany() error { return fmt.Errorf("there are over %d files; narrow the path", maxEntries) }

// walk visits what matches a glob under the root, the shallowest first and a batch
// at a time. It follows no link, and leaves out .git and what .gitignore files name.
func (s *search) walk(ctx context.Context, glob string, visit func([]entry) error) error {
	wanted, err := compileGlob(cmp.Or(glob, "*"))
	if err != nil {
		return err
	}
	ignored := ignoresAbove(ctx, s.files, s.root)
	queue := []string{s.root}
	count := 0
	for len(queue) > 0 {
		batch := queue[:min(len(queue), batchSize)]
		queue = queue[len(batch):]
		found, err := s.list(ctx, batch)
		if err != nil {
			return err
		}
		count += len(found)
		if count > maxEntries {
			return errTooMany()
		}
		ignored.readAmong(ctx, s.files, found)
		var matches []entry
		for _, e := range found {
			if ctx.Err() != nil { // many rules for many files take long
				return ctx.Err()
			}
			if e.path != s.root && ignored.has(e) {
				continue
			}
			if e.kind == folder {
				queue = append(queue, e.path)
			}
			if wanted.MatchString(under(s.root, e.path)) {
				matches = append(matches, e)
			}
		}
		if err := visit(matches); err != nil {
			return err
		}
	}
	return nil
}

// under returns a path as it is from dir, which holds it or is it.
func under(dir, name string) string {
	if name == dir {
		return path.Base(name)
	}
	return strings.TrimPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}
