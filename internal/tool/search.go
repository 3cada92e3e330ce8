package tool

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
)

const (
	searchTimeout = time.Minute
	maxLineBytes  = 500
)

// How many results a search gives unless the call says otherwise.
const (
	defaultMatches = 100
	defaultEntries = 500
	defaultFiles   = 1000
)

// maxGaps is how many things that could not be searched a result names.
const maxGaps = 10

// A search is one call of grep, find or ls, with its result so far.
type search struct {
	files Files
	root  string

	text        strings.Builder
	resultsLeft int
	maxBytes    int
	gaps        []string // what could not be searched
}

// add appends a line, which counts as a result unless it is only context.
func (s *search) add(line string, counts bool) error {
	if counts {
		s.resultsLeft--
	}
	if s.resultsLeft < 0 || s.text.Len()+len(line) > s.maxBytes {
		return errEnough
	}
	if !utf8.ValidString(line) {
		line = strings.ToValidUTF8(line, "\uFFFD") + " [not UTF-8; convert it with iconv]"
	}
	s.text.WriteString(line + "\n")
	return nil
}

// addEntries appends each entry's path from the root, with a slash after a folder's.
func (s *search) addEntries(found []entry) error {
	for _, e := range found {
		name := under(s.root, e.path)
		if e.kind == folder {
			name += "/"
		}
		if err := s.add(name, true); err != nil {
			return err
		}
	}
	return nil
}

// miss notes something that could not be searched.
func (s *search) miss(what string) {
	if what != "" && len(s.gaps) < maxGaps {
		s.gaps = append(s.gaps, clip.Line(what, 300))
	}
}

// scope is the arguments that every search has.
type scope struct {
	Path  string `json:"path"`
	Limit int    `json:"limit"`
}

const scopeSchema = `"path": {"type": "string"}, "limit": {"type": "integer", "description": "Most results"}`

// run calls fill with a new search, and words the result.
func (sc scope) run(
	ctx context.Context, open Open, call agent.Call, defaultLimit int, fill func(context.Context, *search) error,
) (llm.Content, error) {
	files, err := open()
	if err != nil {
		return nil, err
	}
	root := expandHome(path.Clean(sc.Path))
	s := &search{files: files, root: root, resultsLeft: defaultLimit, maxBytes: call.MaxBytes}
	if sc.Limit > 0 {
		s.resultsLeft = sc.Limit
	}
	tooSlow := errors.New("the search took over a minute; narrow the path")
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, tooSlow)
	defer cancel()
	switch err := fill(ctx, s); {
	case errors.Is(err, errEnough):
		s.text.WriteString("[There is more: narrow the search, or raise limit.]")
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	}
	text := cmp.Or(strings.TrimSuffix(s.text.String(), "\n"), "(nothing found)")
	if s.gaps != nil {
		text += "\n[Not everything was searched: " + strings.Join(s.gaps, "; ") + ".]"
	}
	return llm.Text(text), nil
}

// List returns the tool that shows a folder.
func List(open Open) agent.Tool {
	return agent.Define("ls", "List a folder. A / marks the folders in it.",
		`{"type": "object", "properties": {`+scopeSchema+`}}`,
		func(ctx context.Context, call agent.Call, a scope) (llm.Content, error) {
			return a.run(ctx, open, call, defaultEntries, func(ctx context.Context, s *search) error {
				found, err := s.list(ctx, []string{s.root})
				if err != nil {
					return err
				}
				return s.addEntries(found)
			})
		})
}

// Find returns the tool that looks for files by name.
func Find(open Open) agent.Tool {
	type args struct {
		scope
		Pattern string `json:"pattern"`
	}
	return agent.Define("find", "Find files by name, except those that .gitignore names.",
		`{"type": "object", "required": ["pattern"], "properties": {
			"pattern": {"type": "string", "description": "A glob, such as *.md or src/**/*.go"}, `+scopeSchema+`}}`,
		func(ctx context.Context, call agent.Call, a args) (llm.Content, error) {
			return a.run(ctx, open, call, defaultFiles, func(ctx context.Context, s *search) error {
				return s.walk(ctx, a.Pattern, s.addEntries)
			})
		})
}
