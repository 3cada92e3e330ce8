package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/sandbox/wire"
)

// mountFlags returns the arguments of "run" that mount the server and binds.
func (c *container) mountFlags(binds []wire.Bind) ([]string, error) {
	files, err := provideFiles(c.options.Dir)
	if err != nil {
		return nil, err
	}
	mounts := []Mount{{Source: files.server, Target: wire.ServerDir}}
	for _, b := range binds {
		mounts = append(mounts, Mount{Source: b.Source, Target: b.Target, Writable: b.Writable})
		for _, dir := range b.Pin {
			pin := Mount{Source: filepath.Join(b.Source, dir), Target: filepath.Join(b.Target, dir), Writable: true}
			mounts = append(mounts, pin)
		}
		for _, name := range b.Hide {
			cover, err := c.cover(b, name, files)
			if err != nil {
				return nil, err
			}
			if cover != "" {
				mounts = append(mounts, Mount{Source: cover, Target: filepath.Join(b.Target, name)})
			}
		}
	}
	var flags []string
	for _, m := range mounts {
		if strings.ContainsAny(m.Source+m.Target, ",=\"\n") {
			return nil, &mountError{m.Target, "has a comma, an equals sign, a quote or a line break in its path"}
		}
		flag := "type=bind,source=" + m.Source + ",target=" + m.Target
		if !m.Writable {
			flag += ",readonly"
		}
		flags = append(flags, "--mount", flag)
	}
	return flags, nil
}

// cover returns what to mount over a hidden entry, or "" if it needs nothing.
func (c *container) cover(b wire.Bind, name string, files containerFiles) (string, error) {
	path := filepath.Join(b.Source, name)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return files.noticeDir, nil
	case info.Mode().Type() == fs.ModeSymlink && b.Writable:
		// A runtime follows the link, so nothing would keep it from being replaced.
		return "", &mountError{path, "is a symbolic link, which a container cannot hide in a writable folder"}
	case info.Mode().Type() == fs.ModeSymlink:
		return "", nil // what it leads to is hidden by its own name, or is not mounted
	case c.backend == "apple":
		return "", &mountError{path, "is a file, and Apple's container tool can hide only folders"}
	}
	return files.noticeFile, nil
}

// mountError is a mount that this kind of backend cannot make safely.
type mountError struct{ path, problem string }

func (e *mountError) Error() string { return e.path + " " + e.problem }
