package home

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// Hostile is the path of a folder that a sandbox can write. Its methods stay
// inside it whatever links it holds, touch only regular files, never block on
// a FIFO, and do a bounded amount of work.
type Hostile string

// Read returns the first limit bytes of a file, and whether there are more.
func (d Hostile) Read(name string, limit int) (data []byte, more bool, err error) {
	f, err := d.open(name, os.O_RDONLY)
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	data, err = io.ReadAll(io.LimitReader(f, int64(limit)+1))
	return data[:min(len(data), limit)], len(data) > limit, err
}

// Append adds data to the end of a file, which it makes if need be.
func (d Hostile) Append(name string, data []byte) error {
	return d.write(name, data, os.O_APPEND)
}

// Write replaces a file's content.
func (d Hostile) Write(name string, data []byte) error {
	return d.write(name, data, os.O_TRUNC)
}

func (d Hostile) write(name string, data []byte, flag int) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	f, err := d.open(name, os.O_WRONLY|os.O_CREATE|flag)
	if err != nil {
		return err
	}
	if _, err := f.Write(data); err != nil {
		f.Close()
		return err
	}
	return f.Close()
}

// Remove deletes a file.
func (d Hostile) Remove(name string) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(name)
}

func (d Hostile) open(name string, flag int) (*os.File, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if flag&os.O_CREATE != 0 {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return nil, err
		}
	}
	f, err := root.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return f, nil
}

// A File is a regular file found by [Hostile.Files].
type File struct {
	Name  string // slash-separated, from the top of the folder
	Size  int64
	Stamp string // differs when the file has changed
}

// maxVisited bounds the directory entries that one call of Files looks at.
const maxVisited = 10_000

// Files lists the regular files that want accepts, the shallowest first. It
// asks want about folders too, with a trailing slash. It leaves out links and
// dot-entries, and reports whether it saw everything else.
func (d Hostile) Files(want func(name string) bool) (files []File, complete bool) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, os.IsNotExist(err)
	}
	defer root.Close()
	left, complete := maxVisited, true
	for queue := []string{"."}; len(queue) > 0 && left > 0; queue = queue[1:] {
		entries, err := readDir(root, queue[0], left)
		left -= len(entries)
		complete = complete && err == nil
		for _, entry := range entries {
			name := path.Join(queue[0], entry.Name())
			switch {
			case strings.HasPrefix(entry.Name(), "."):
			case entry.IsDir() && strings.Count(name, "/") < 8 && want(name+"/"):
				queue = append(queue, name)
			case entry.Type().IsRegular() && want(name):
				if info, err := root.Lstat(name); err == nil {
					files = append(files, File{name, info.Size(), fmt.Sprint(info.Size(), info.ModTime().UnixNano())})
				}
			}
		}
	}
	return files, complete && left > 0
}

func readDir(root *os.Root, name string, limit int) ([]fs.DirEntry, error) {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return entries, err
}
