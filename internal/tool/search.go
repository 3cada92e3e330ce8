package tool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"chela/internal/agent"
	"chela/internal/clip"
	"chela/internal/llm"
	"chela/internal/sandbox/wire"
)

const (
	searchTimeout = time.Minute
	maxLineBytes  = 500
)

// A listing is the result of a search, as it grows.
type listing struct {
	text       strings.Builder
	left, room int // results and bytes
}

// add appends a line, which counts as a result unless it is only context.
func (l *listing) add(line string, counts bool) error {
	if counts {
		l.left--
	}
	if l.left < 0 || l.text.Len()+len(line) > l.room {
		return errEnough
	}
	l.text.WriteString(strings.ToValidUTF8(line, "\uFFFD") + "\n")
	return nil
}

// scope is the arguments that every search has.
type scope struct {
	Path  string `json:"path"`
	Limit int    `json:"limit"`
}

const scopeSchema = `"path": {"type": "string"}, "limit": {"type": "integer", "description": "Most results"}`

// search has fill make a listing, of usual results unless the call says otherwise.
func (s scope) search(ctx context.Context, open Open, call agent.Call, usual int, fill func(context.Context, Files, string, *listing) error) (llm.Content, error) {
	files, err := open()
	if err != nil {
		return nil, err
	}
	root := path.Clean(s.Path)
	if root == "~" || strings.HasPrefix(root, "~/") {
		root = wire.Home + root[1:]
	}
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errors.New("the search took over a minute; narrow the path"))
	defer cancel()
	l := &listing{left: cmp.Or(max(s.Limit, 0), usual), room: call.MaxBytes}
	switch err := fill(ctx, files, root, l); {
	case errors.Is(err, errEnough):
		l.text.WriteString("[There is more: narrow the search, or raise limit.]")
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return llm.Text(cmp.Or(strings.TrimSuffix(l.text.String(), "\n"), "(nothing found)")), nil
}

// name returns an entry's path from root, with a slash after a folder's.
func (e entry) name(root string) string {
	if e.kind == folder {
		return under(root, e.path) + "/"
	}
	return under(root, e.path)
}

// List returns the tool that shows a folder.
func List(open Open) agent.Tool {
	return agent.Define("ls", "List a folder. A / marks the folders in it.", `{"type": "object", "properties": {`+scopeSchema+`}}`,
		func(ctx context.Context, call agent.Call, a scope) (llm.Content, error) {
			return a.search(ctx, open, call, 500, func(ctx context.Context, files Files, root string, l *listing) error {
				found, err := entries(ctx, files, []string{root})
				for _, e := range found {
					err = cmp.Or(err, l.add(e.name(root), true))
				}
				return err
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
			glob, err := compileGlob(cmp.Or(a.Pattern, "*"))
			if err != nil {
				return nil, err
			}
			return a.search(ctx, open, call, 1000, func(ctx context.Context, files Files, root string, l *listing) error {
				return walk(ctx, files, root, func(found []entry) (err error) {
					for _, e := range found {
						if err == nil && glob.MatchString(under(root, e.path)) {
							err = l.add(e.name(root), true)
						}
					}
					return err
				})
			})
		})
}

type grepArgs struct {
	scope
	Pattern    string `json:"pattern"`
	Glob       string `json:"glob"`
	IgnoreCase bool   `json:"ignoreCase"`
	Literal    bool   `json:"literal"`
	Context    int    `json:"context"`
}

// Grep returns the tool that looks for text in files.
func Grep(open Open) agent.Tool {
	return agent.Define("grep", "Find lines in text files, except those that .gitignore names.",
		`{"type": "object", "required": ["pattern"], "properties": {
			"pattern": {"type": "string", "description": "A regular expression, unless literal"},
			"glob": {"type": "string", "description": "Only such files, as in *.md"},
			"ignoreCase": {"type": "boolean"}, "literal": {"type": "boolean"},
			"context": {"type": "integer", "description": "Lines around each match"}, `+scopeSchema+`}}`,
		func(ctx context.Context, call agent.Call, a grepArgs) (llm.Content, error) {
			if a.Pattern == "" {
				return nil, errors.New("pattern is required")
			}
			glob, err := compileGlob(cmp.Or(a.Glob, "*"))
			if err != nil {
				return nil, err
			}
			return a.search(ctx, open, call, 100, func(ctx context.Context, files Files, root string, l *listing) error {
				return walk(ctx, files, root, func(found []entry) error {
					found = slices.DeleteFunc(found, func(e entry) bool { return e.kind != regular || !glob.MatchString(under(root, e.path)) })
					for batch := range slices.Chunk(found, batchSize) {
						if err := a.grep(ctx, files, root, batch, l); err != nil {
							return err
						}
					}
					return nil
				})
			})
		})
}

// expression returns the pattern, made to mean for any script and line ending what it does for English and \n.
func (a grepArgs) expression() string {
	if a.Literal {
		return a.Pattern
	}
	if rest, ok := strings.CutSuffix(a.Pattern, "$"); ok && !strings.HasSuffix(rest, `\`) {
		return "(*UCP)" + rest + `\r?$`
	}
	return "(*UCP)" + a.Pattern
}

func (a grepArgs) grep(ctx context.Context, files Files, root string, batch []entry, l *listing) error {
	args := []string{
		"grep", "--with-filename", "--line-number", "--null", "--no-messages", "--binary-files=without-match", "--devices=skip",
		"--no-group-separator", fmt.Sprint("--context=", min(max(a.Context, 0), agent.MaxResultLines)), "--regexp=" + a.expression(),
		map[bool]string{true: "--fixed-strings", false: "--perl-regexp"}[a.Literal],
	}
	if a.IgnoreCase {
		args = append(args, "--ignore-case")
	}
	args = append(args, "--")
	for _, e := range batch {
		args = append(args, operand(e.path))
	}
	complaint, err := system(ctx, files, args, func(r *bufio.Reader) error {
		name, _ := field(r, 0) // the next read fails likewise
		line, err := field(r, '\n')
		text := strings.TrimLeft(line, "0123456789")
		if err != nil || text == "" {
			return err
		}
		// The line's number is followed by a colon for a match, and a dash for context.
		number, mark := line[:len(line)-len(text)], text[:1]
		return l.add(under(root, path.Clean(name))+mark+number+mark+" "+clip.Short(strings.TrimSuffix(text[1:], "\r"), maxLineBytes), mark == ":")
	})
	if complaint != "" {
		return errors.New(complaint)
	}
	return err
}
