package tool

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/agent"
	"chela/internal/llm"
	"chela/internal/picture"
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

// Read returns the tool that shows a text file or an image.
func Read(open Open) agent.Tool {
	type args struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
		Limit  int    `json:"limit"`
	}
	return agent.Define("read", "Read a text file, or look at an image.",
		`{"type": "object", "required": ["path"], "properties": {
			"path": {"type": "string"},
			"offset": {"type": "integer", "description": "First line, from 1"},
			"limit": {"type": "integer", "description": "Most lines"}}}`,
		func(ctx context.Context, call agent.Call, a args) (llm.Content, error) {
			files, err := open()
			if err != nil {
				return nil, err
			}
			if a.Limit <= 0 || a.Limit > agent.MaxResultLines {
				a.Limit = agent.MaxResultLines
			}
			first := max(a.Offset, 1)
			lines, err := files.ReadLines(ctx, a.Path, first, a.Limit, call.MaxBytes)
			switch {
			case err != nil:
				return nil, err
			case isImageName(a.Path) || strings.ContainsRune(lines.Text, 0):
				return readImage(ctx, files, a.Path)
			case lines.Text == "" && first > 1:
				return nil, fmt.Errorf("offset %d is past the end: the file has %d lines", first, lines.Skipped)
			case lines.Text == "":
				return llm.Text("(the file is empty)"), nil
			case lines.Cut:
				return llm.Text(fmt.Sprintf("%s\n[Line %d is too long to show whole; use bash for the rest of it.]", lines.Text, first+lines.Count-1)), nil
			case lines.More:
				return llm.Text(fmt.Sprintf("%s\n[There is more: continue with offset=%d.]", lines.Text, first+lines.Count)), nil
			}
			return llm.Text(lines.Text), nil
		})
}

func isImageName(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(path.Ext(name)))
}

func readImage(ctx context.Context, files Files, name string) (llm.Content, error) {
	data, err := files.ReadFile(ctx, name, maxWholeFile)
	if err != nil {
		return nil, err
	}
	if !picture.Is(data) {
		return nil, fmt.Errorf("%s is neither UTF-8 text nor a JPEG, PNG, GIF or WebP image; use bash to convert it", name)
	}
	image, err := picture.Fit(data)
	return llm.Content{image}, err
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
			return llm.Text(fmt.Sprintf("Wrote %d bytes to %s.", len(*a.Content), a.Path)), files.WriteFile(ctx, a.Path, []byte(*a.Content))
		}).InOrder()
}
