package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/assistant/media"
	"chela/internal/runner"
	"chela/internal/state/chats"
	"chela/internal/state/home"
)

// withFiles makes the input of a message and the files attached to it.
func withFiles(ctx context.Context, inbox *media.Inbox, group, text string, paths []string) (*runner.Input, error) {
	var images llm.Content
	for i, path := range paths {
		taken := inbox.Take(ctx, group, media.File{
			Name:  path,
			Tag:   fmt.Sprint(time.Now().Format("20060102-150405-"), i+1),
			Voice: slices.Contains([]string{".ogg", ".oga", ".opus"}, strings.ToLower(filepath.Ext(path))),
			Open:  func(context.Context) (io.ReadCloser, error) { return os.Open(path) },
		})
		if taken.Err != nil {
			return nil, fmt.Errorf("cannot attach %s: %w", path, taken.Err)
		}
		text += "\n" + taken.Element
		images = append(images, taken.Image...)
	}
	return &runner.Input{Content: append(llm.Text(text), images...)}, nil
}

// keepSent copies files out of the sandbox's reach, so that what the owner
// opens is what was sent.
func keepSent(h home.Home, files []chats.File) (paths []string, err error) {
	dir := h.Path("sent", time.Now().Format("2006-01-02-150405.000"))
	for _, file := range files {
		path := filepath.Join(dir, filepath.Base(file.Name))
		if err := saveFile(path, file.Open()); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func saveFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
