package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/agent/picture"
	"chela/internal/base/clip"
	"chela/internal/base/textfile"
	"chela/internal/sandbox"
)

// maxWholeFile bounds an image to read and a file to edit.
const maxWholeFile = 20 << 20

// Files is a sandbox's file system.
type Files interface {
	ReadFile(ctx context.Context, path string, limit int64) ([]byte, error)
	ReadLines(ctx context.Context, path string, first, maxLines, maxBytes int) (sandbox.Lines, error)
	WriteFile(ctx context.Context, path string, data []byte) error
	Spawn(ctx context.Context, program sandbox.Program) (*sandbox.Process, error)
}

// Open gives the file system for one call, as the caller's rights are now.
type Open func() (Files, error)

// Read returns the tool that shows a text file, a document or an image. model returns the one that will read it.
func Read(open Open, model func() llm.Model) agent.Tool {
	type args struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
		Limit  int    `json:"limit"`
		Page   int    `json:"pdf_page"`
	}
	return agent.Define("read", "Read a text, office or PDF file, or an image.",
		`{"type": "object", "required": ["path"], "properties": {
			"path": {"type": "string"},
			"offset": {"type": "integer", "description": "First line, from 1"},
			"limit": {"type": "integer", "description": "Most lines"},
			"pdf_page": {"type": "integer"}}}`,
		func(ctx context.Context, call agent.Call, a args) (llm.Content, error) {
			files, err := open()
			if err != nil {
				return nil, err
			}
			if a.Limit <= 0 || a.Limit > agent.MaxResultLines {
				a.Limit = agent.MaxResultLines
			}
			want := span{first: min(max(a.Offset, 1), math.MaxInt32/2), maxLines: a.Limit, maxBytes: call.MaxBytes}
			d, err := openDocument(ctx, files, a.Path)
			switch {
			case errors.Is(err, errNotADocument):
				return read(ctx, files, a.Path, want)
			case err != nil:
				return nil, err
			case d.isPDF && a.Page > 0:
				return d.page(ctx, model(), a.Page)
			case d.isPDF:
				return d.readPDF(ctx, model(), want, call.MaxTokens/llm.PageTokens)
			}
			return d.readOffice(ctx, want)
		})
}

// A span is the part of a text file that is asked for.
type span struct{ first, maxLines, maxBytes int }

func read(ctx context.Context, files Files, name string, want span) (llm.Content, error) {
	lines, err := files.ReadLines(ctx, name, want.first, want.maxLines, want.maxBytes)
	if err != nil {
		return nil, err
	}
	if !isImageName(name) && !strings.ContainsRune(lines.Text, 0) && !textfile.IsUTF16([]byte(lines.Text)) {
		return showLines(lines, want.first)
	}
	data, err := files.ReadFile(ctx, name, maxWholeFile)
	if err != nil {
		return nil, err
	}
	if textfile.IsUTF16(data) {
		// UTF-32 starts with the same mark, and would be read with a zero after each character.
		if text, err := textfile.Decode(data); err == nil && !bytes.ContainsRune(text, 0) {
			return showLines(linesOf(string(text), want), want.first)
		}
	}
	if !picture.Is(data) {
		const format = "%s is neither UTF-8 text, a document, nor a JPEG, PNG, GIF or WebP image; convert it with bash"
		return nil, fmt.Errorf(format, name)
	}
	image, err := picture.Fit(data)
	return llm.Content{image}, err
}

func showLines(lines sandbox.Lines, first int) (llm.Content, error) {
	decoded, err := textfile.Decode([]byte(lines.Text))
	text := string(decoded)
	if err != nil {
		text = "[This file " + err.Error() + ". Some characters are missing below.]\n" + text
	}
	switch {
	case text == "" && first > 1:
		return nil, fmt.Errorf("offset %d is past the end: the file has %d lines", first, lines.Skipped)
	case text == "":
		text = "(the file is empty)"
	case lines.Cut:
		text += fmt.Sprintf("\n[Line %d is too long to show whole; use bash for the rest of it.]", first+lines.Count-1)
	case lines.More:
		text += fmt.Sprintf("\n[There is more: continue with offset=%d.]", first+lines.Count)
	}
	return llm.Text(text), nil
}

// linesOf is ReadLines for a text that had to be decoded whole.
func linesOf(text string, want span) sandbox.Lines {
	var lines sandbox.Lines
	var shown strings.Builder
	for line := range strings.Lines(text) {
		if lines.Skipped < want.first-1 {
			lines.Skipped++
			continue
		}
		if lines.Count == 0 && len(line) > want.maxBytes {
			start := clip.Head(line, want.maxBytes)
			return sandbox.Lines{Text: start, Count: 1, Skipped: lines.Skipped, More: true, Cut: true}
		}
		if lines.Count == want.maxLines || shown.Len()+len(line) > want.maxBytes {
			lines.More = true
			break
		}
		lines.Count++
		shown.WriteString(line)
	}
	lines.Text = shown.String()
	return lines
}

func isImageName(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(path.Ext(name)))
}

// Write returns the tool that creates or replaces a file.
func Write(open Open) agent.Tool {
	type args struct {
		Path    string  `json:"path"`
		Content *string `json:"content"`
	}
	return agent.Define("write", "Create or replace a file, and its folders.",
		`{"type": "object", "required": ["path", "content"], "properties": {
			"path": {"type": "string"}, "content": {"type": "string"}}}`,
		func(ctx context.Context, _ agent.Call, a args) (llm.Content, error) {
			if a.Content == nil {
				return nil, errors.New("content is required; the file was not changed")
			}
			files, err := open()
			if err != nil {
				return nil, err
			}
			if strings.ContainsRune(*a.Content, utf8.RuneError) && !isDecodable(ctx, files, a.Path) {
				return nil, fmt.Errorf("nothing was written, since that would lose the characters shown as %c: %s %w",
					utf8.RuneError, a.Path, textfile.ErrNotUTF8)
			}
			if err := files.WriteFile(ctx, a.Path, []byte(*a.Content)); err != nil {
				return nil, err
			}
			return llm.Text(fmt.Sprintf("Wrote %d bytes to %s.", len(*a.Content), a.Path)), nil
		}).InOrder()
}

// isDecodable reports whether all of a file could have been shown. A missing one could.
func isDecodable(ctx context.Context, files Files, name string) bool {
	data, err := files.ReadFile(ctx, name, maxWholeFile)
	if err != nil { // it is missing, or so large that its start must do
		start, _ := files.ReadLines(ctx, name, 1, agent.MaxResultLines, agent.MaxResultBytes)
		data = []byte(start.Text)
	}
	_, err = textfile.Decode(data)
	return err == nil
}
