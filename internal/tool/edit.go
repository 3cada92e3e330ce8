package tool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/textfile"
)

// maxEdits bounds the passes over a file.
const maxEdits = 200

type edit struct {
	Old string  `json:"oldText"`
	New *string `json:"newText"`
}

// Edit returns the tool that replaces pieces of a file.
func Edit(open Open) agent.Tool {
	type args struct {
		Path  string `json:"path"`
		Edits []edit `json:"edits"`
	}
	return agent.Define("edit", "Replace exact pieces of a file. Each oldText must occur once.",
		`{"type": "object", "required": ["path", "edits"], "properties": {
			"path": {"type": "string"},
			"edits": {"type": "array", "items": {"type": "object", "required": ["oldText", "newText"], "properties": {
				"oldText": {"type": "string"}, "newText": {"type": "string"}}}}}}`,
		func(ctx context.Context, _ agent.Call, a args) (llm.Content, error) {
			files, err := open()
			if err != nil {
				return nil, err
			}
			data, err := files.ReadFile(ctx, a.Path, maxWholeFile)
			if err != nil {
				return nil, err
			}
			data, err = editFile(data, a.Edits)
			if err != nil {
				return nil, fmt.Errorf("%w; the file was not changed", err)
			}
			if err := files.WriteFile(ctx, a.Path, data); err != nil {
				return nil, err
			}
			return llm.Text("Edited " + a.Path + "."), nil
		}).InOrder()
}

// editFile keeps a file's encoding. In one that cannot be decoded, it leaves
// every byte outside the edits as it is.
func editFile(data []byte, edits []edit) ([]byte, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		edited, err := applyEdits(string(data), edits)
		return []byte(edited), err
	}
	edited, err := applyEdits(string(text), edits)
	return textfile.EncodeLike(data, []byte(edited)), err
}

// A replacement is an edit that has found its place.
type replacement struct {
	start, end int
	text       string
}

// applyEdits makes all the edits, each found in the original text, or none.
func applyEdits(text string, edits []edit) (string, error) {
	if len(edits) == 0 || len(edits) > maxEdits {
		return "", fmt.Errorf("give from 1 to %d edits", maxEdits)
	}
	replacements := make([]replacement, len(edits))
	isUTF8 := utf8.ValidString(text)
	for i, e := range edits {
		found, err := locate(text, isUTF8, e)
		if err != nil {
			return "", fmt.Errorf("edit %d: %w", i+1, err)
		}
		replacements[i] = found
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, r := range replacements {
		if r.start < done {
			return "", errors.New("two edits overlap: merge them")
		}
		out.WriteString(text[done:r.start])
		out.WriteString(r.text)
		done = r.end
	}
	return out.String() + text[done:], nil
}

func locate(text string, isUTF8 bool, e edit) (replacement, error) {
	if e.Old == "" || e.New == nil {
		return replacement{}, errors.New("oldText and newText are required")
	}
	old, fresh := e.Old, *e.New
	if !isUTF8 && strings.ContainsFunc(old+fresh, func(r rune) bool { return r > unicode.MaxASCII }) {
		return replacement{}, errors.New("the file is not in UTF-8, so only ASCII can be edited: " +
			"convert it with iconv, and back afterwards")
	}
	// Models write \n even if the file has \r\n.
	if strings.Contains(text, withCRLF(old)) {
		old = withCRLF(old)
	}
	start := strings.Index(text, old)
	if start < 0 {
		return replacement{}, errors.New("oldText is not in the file: read it and copy the text exactly")
	}
	if strings.Contains(text[start+1:], old) {
		return replacement{}, errors.New("oldText occurs more than once: include more of what surrounds it")
	}
	if endsInCRLF(text, start) {
		fresh = withCRLF(fresh)
	}
	return replacement{start, start + len(old), fresh}, nil
}

// endsInCRLF looks at the line that has an offset, or at the one before if that has no end.
func endsInCRLF(text string, offset int) bool {
	end := strings.LastIndexByte(text, '\n')
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		end = offset + i
	}
	return end > 0 && text[end-1] == '\r'
}

func withCRLF(s string) string { return strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(s) }
