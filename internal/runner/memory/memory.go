// Package memory is what a group remembers: the Markdown files that every run
// reads, and their history.
//
// The files lie in folders that a sandbox can write, so this package reaches
// them only through [home.Hostile]. Their history lies in the store, out of
// the model's reach.
package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/textfile"
	"chela/internal/state/home"
)

// MainFile is the memory file that the model is told to write.
const MainFile = "CLAUDE.md"

// MaxBytes is the most of one memory file that a model is shown.
const MaxBytes = 32 << 10

// MaxNoteBytes is the most of one note that recall searches.
const MaxNoteBytes = 2 << 20

// Limit returns how many bytes of a folder's memory a model with that window is shown.
func Limit(contextWindow int) int { return min(MaxBytes, contextWindow/3) }

// A File is a memory file as a model is shown it.
type File struct {
	Name string
	Text string
	Cut  bool // the file goes on
}

const unreadableNote = "[Not loaded: it must be a readable, regular file within its folder.]"

func isMemoryFile(name string) bool {
	return strings.EqualFold(name, MainFile) || strings.EqualFold(name, "AGENTS.md")
}

// Read returns a folder's memory files, in at most limit bytes together.
func Read(dir home.Hostile, limit int) []File { return readWith(dir.Read, dir, limit) }

// ReadProject is [Read] for a folder in which the sandbox hides files. The model can
// make a memory file a link to one, so hides is asked where such a link leads.
func ReadProject(dir home.Hostile, limit int, hides func(name string) bool) []File {
	read := func(name string, limit int) ([]byte, bool, error) {
		path, err := filepath.EvalSymlinks(filepath.Join(string(dir), name))
		if err != nil {
			return nil, false, err
		}
		target, inside := strings.CutPrefix(path, string(dir)+"/")
		if !inside || !isMemoryFile(target) && hides(target) {
			return nil, false, fs.ErrPermission
		}
		return home.ReadWithoutLinks(path, limit)
	}
	return readWith(read, dir, limit)
}

func readWith(read func(name string, limit int) ([]byte, bool, error), dir home.Hostile, limit int) []File {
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
		data, more, err := read(name, limit)
		text := Decode(data, more)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			files = append(files, File{Name: name, Text: unreadableNote})
		case more:
			files = append(files, File{Name: name, Text: text, Cut: true})
			limit = 0
		case strings.TrimSpace(text) != "" && !slices.ContainsFunc(files, func(f File) bool { return f.Text == text }):
			files = append(files, File{Name: name, Text: text})
			limit -= len(data)
		}
	}
	return files
}

// Decode returns a file's text. Of one that is not UTF-8 it returns what can be
// read, after a line that says so.
func Decode(data []byte, cut bool) string {
	decode := textfile.Decode
	if cut {
		decode = textfile.DecodeHead
	}
	decoded, err := decode(data)
	text := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	if err != nil {
		return "[This file " + err.Error() + ". Until then some characters are missing here. Tell the user.]\n" + text
	}
	return text
}

// overflowFile takes the facts for which the main file has no room.
const overflowFile = "notes/remembered.md"

// Remember adds facts to a folder's memory, and reports whether [Read] with that
// limit will show them. If it would not, they go to a note that recall finds.
func Remember(dir home.Hostile, facts string, limit int) (shown bool, err error) {
	if appendText(dir, MainFile, facts, mainRoom(dir, limit)) == nil {
		return true, nil
	}
	return false, appendText(dir, overflowFile, facts, MaxNoteBytes)
}

// mainRoom returns how large the main file may be without pushing another memory file out.
func mainRoom(dir home.Hostile, limit int) int {
	room := limit
	for _, f := range Read(dir, limit) {
		if f.Name != MainFile {
			room -= len(f.Text)
		}
	}
	return max(room, 0)
}

// appendText adds a paragraph in the file's own encoding, unless that would take it past limit.
func appendText(dir home.Hostile, name, paragraph string, limit int) error {
	old, more, err := dir.Read(name, limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := textfile.Decode(old)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	paragraph = "\n" + paragraph + "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		paragraph = strings.ReplaceAll(paragraph, "\n", "\r\n")
	}
	whole := textfile.EncodeLike(old, append(text, paragraph...))
	if more || len(whole) > limit {
		return fmt.Errorf("%s is full", name)
	}
	return dir.Append(name, whole[len(old):])
}
