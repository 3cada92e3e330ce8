// Package memory is what a group remembers: the Markdown files that every run
// reads, their history, and a search over its past messages and notes.
//
// The files lie in folders that a sandbox can write, so this package reaches
// them only through [home.Hostile]. Their history lies in the store, out of
// the model's reach.
package memory

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"chela/internal/home"
)

// MainFile is the memory file that the model is told to write.
const MainFile = "CLAUDE.md"

// MaxBytes is the most of one memory file that a model is shown.
const MaxBytes = 32 << 10

// A File is a memory file as a model is shown it.
type File struct {
	Name string
	Text string
	Cut  bool // the file goes on
}

func isMemoryFile(name string) bool {
	return strings.EqualFold(name, MainFile) || strings.EqualFold(name, "AGENTS.md")
}

// Read returns a folder's memory files, in at most limit bytes together.
func Read(dir home.Hostile, limit int) []File {
	// The usual names are tried even when they are links, or the folder is too full to list.
	names := []string{MainFile, "AGENTS.md"}
	listed, _ := dir.Files(isMemoryFile)
	for _, f := range listed {
		if !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	var files []File
	for _, name := range names {
		data, more, err := dir.Read(name, limit)
		text := strings.ReplaceAll(string(home.Decode(data)), "\r\n", "\n")
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			files = append(files, File{Name: name, Text: "[Not loaded: it must be a readable, regular file within its folder.]"})
		case more:
			files = append(files, File{Name: name, Text: strings.TrimSuffix(text, "\ufffd"), Cut: true})
			limit = 0
		case strings.TrimSpace(text) != "" && !slices.ContainsFunc(files, func(f File) bool { return f.Text == text }):
			files = append(files, File{Name: name, Text: text})
			limit -= len(data)
		}
	}
	return files
}
