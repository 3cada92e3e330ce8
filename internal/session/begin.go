package session

import (
	"bytes"
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// Begin starts a session at path, for work in the folder dir, with a copy of a
// branch of the log parent. Both of those may be empty. Without a path the log
// is a file that has no name and ends with the session.
func Begin(path, dir, parent string, branch []Node) (*Session, error) {
	open := openLog
	if path == "" {
		open = openNameless
	}
	l, err := open(path)
	if err != nil {
		return nil, err
	}
	header := newHeader(cmp.Or(path, NewName()), dir)
	header.Parent = parent
	s := newSession(header)
	if len(branch) > 0 {
		if s, err = l.fill(header, branch); err != nil {
			l.file.Close()
			return nil, err
		}
	}
	s.log = l
	return s, nil
}

func (l *log) fill(header Header, branch []Node) (*Session, error) {
	var lines bytes.Buffer
	if err := newEncoder(&lines).Encode(header); err != nil {
		return nil, err
	}
	for _, n := range branch {
		lines.Write(n.line)
		lines.WriteByte('\n')
	}
	var err error
	if l.size, err = lines.WriteTo(l.file); err != nil {
		return nil, err
	}
	return load(l.file, l.size, "")
}

func openNameless(string) (*log, error) {
	f, err := os.CreateTemp("", "chela-session")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &log{file: os.NewFile(uintptr(fd), "")}, nil
}
