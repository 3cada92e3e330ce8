package reply

import (
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/tidwall/gjson"

	"chela/internal/agent/llm"
)

// A DiffLine is one line of what a call changes in a file.
type DiffLine struct {
	Mark Mark
	Text string // as the model wrote it, without its line break
}

// A Mark says what becomes of a line.
type Mark string

// The marks, which are those of a unified diff.
const (
	Kept    Mark = " "
	Removed Mark = "-"
	Added   Mark = "+"
	Gap     Mark = "@" // stands between two places in the file, and has no text
)

// Diff returns what a call of edit or write asks to change, and nil for any other call. It reads
// only the arguments: there are no line numbers, and all that write puts in a file counts as added.
func Diff(call llm.Block) (lines []DiffLine) {
	arguments := gjson.ParseBytes(call.Arguments)
	switch call.Name {
	case "write":
		lines = compare("", arguments.Get("content").String())
	case "edit":
		// Some models send the list as a string of JSON, which the tool accepts too.
		for _, edit := range gjson.Parse(arguments.Get("edits").String()).Array() {
			lines = append(lines, compare(edit.Get("oldText").String(), edit.Get("newText").String())...)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return lines[1:] // the first is a gap
}

// compare returns each place in which two texts differ, after a gap.
func compare(before, after string) (lines []DiffLine) {
	_, hunks, found := strings.Cut(string(diff.Diff("", wholeLines(before), "", wholeLines(after))), "\n@")
	if !found {
		return nil
	}
	for line := range strings.Lines("@" + hunks) {
		next := DiffLine{Mark: Mark(line[:1])}
		if next.Mark != Gap {
			next.Text = strings.TrimRight(line[1:], "\r\n")
		}
		lines = append(lines, next)
	}
	return lines
}

func wholeLines(text string) []byte {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return []byte(text)
}
