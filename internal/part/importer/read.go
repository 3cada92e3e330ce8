package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/textfile"
	"chela/internal/state/config"
	"chela/internal/state/home"
)

const maxText = 4 << 20

// readText reads a file that must lie within dir. A missing file is an empty one.
func readText(dir, name string) ([]byte, error) {
	data, more, err := home.Hostile(dir).Read(name, maxText)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case more:
		return nil, fmt.Errorf("%s is larger than 4 MiB, the limit", filepath.Join(dir, name))
	case err != nil:
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", filepath.Join(dir, name), err)
	}
	return text, nil
}

// readOwn reads a file that only the owner could write, and may have linked.
func readOwn(path string) ([]byte, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return readText(filepath.Dir(path), filepath.Base(path))
}

// readJSON decodes one of the owner's files, if there is anything in it.
func readJSON(path string, into any) (found bool, err error) {
	data, err := readOwn(path)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return false, err
	}
	return true, decodeJSON(path, data, into)
}

// decodeJSON allows comments. Its errors quote nothing, since the text may be a key.
func decodeJSON(path string, data []byte, into any) error {
	root, err := config.ParseSyntax(path, data)
	if err != nil {
		return err
	}
	root.Standardize()
	err = json.Unmarshal(root.Pack(), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: %q has a value of the wrong type; fix it there", path, strings.ToLower(wrong.Field))
	}
	return err
}

// A sourceDir is the folder that is imported from.
type sourceDir struct {
	path     string
	userHome string
	report   *Report
}

// resolve returns the path that the source means: ~ is the user's home, and a
// relative one starts in the source's folder.
func (d sourceDir) resolve(path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(d.userHome, path[1:])
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(d.path, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// leaveFiles lists those of the named files of the source that exist.
func (d sourceDir) leaveFiles(why string, names ...string) {
	for _, name := range names {
		if exists(d.resolve(name)) {
			d.report.leave(name, "%s", why)
		}
	}
}

// copyDatabase copies a program's database, with its log or journal, to scratch.
func copyDatabase(ctx context.Context, path, scratch, program string) error {
	dir, file := filepath.Split(path)
	names := []string{file, file + "-wal", file + "-journal"}
	copied := map[string]fs.FileInfo{}
	err := home.Hostile(dir).Walk(func(e home.Entry) error {
		switch {
		case e.Name == ".":
			return e.Err
		case !slices.Contains(names, e.Name):
			return fs.SkipDir
		case e.File == nil || e.IsDir():
			cause := cmp.Or(e.Err, errors.New("it is not a regular file"))
			return fmt.Errorf("cannot read %s: %w", filepath.Join(dir, e.Name), cause)
		}
		out, err := os.Create(filepath.Join(scratch, e.Name))
		if err != nil {
			return err
		}
		copied[e.Name] = e.Info
		_, err = io.Copy(out, e.File)
		return errors.Join(err, out.Close(), ctx.Err())
	})
	if err != nil {
		return err
	}
	for name, before := range copied {
		if after, err := os.Lstat(filepath.Join(dir, name)); err != nil || !after.ModTime().Equal(before.ModTime()) {
			return fmt.Errorf("the database changed while it was read; stop %s and import again", program)
		}
	}
	return nil
}
