package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/llm"
)

// A Tree is a whole log, for looking at and copying from.
type Tree struct {
	Header Header
	Nodes  []Node // in the order of the file
	path   string
}

// A Node is an entry of a tree.
type Node struct {
	ID      string      `json:"id"`
	Parent  string      `json:"parent,omitempty"`
	Type    string      `json:"type"`
	Message llm.Message `json:"message,omitzero"` // without the host's note
	line    []byte
}

// ReadTree reads every entry of a log, which may be in use, without changing it.
func ReadTree(path string) (*Tree, error) {
	data, err := readUpgraded(path)
	if errors.Is(err, ErrNotSession) {
		return nil, fmt.Errorf("%s %w", path, err)
	} else if err != nil {
		return nil, err
	}
	t := &Tree{path: path}
	if t.Header, err = readHeader(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	t.add(data)
	return t, nil
}

// add takes in the entries of some lines. It returns how many bytes it used,
// which leaves out a last line that is still being written.
func (t *Tree) add(lines []byte) (used int) {
	for raw := range bytes.Lines(lines) {
		line := trimLine(raw)
		e, ok := parseEntry(line)
		if ok {
			m := e.context()
			m.Content = e.words()
			t.Nodes = append(t.Nodes, Node{ID: e.ID, Parent: e.parent(), Type: e.Type, Message: m, line: line})
		}
		if ok || bytes.HasSuffix(raw, []byte("\n")) {
			used += len(raw)
		}
	}
	return used
}

// Branch returns the nodes from the root to leaf, or to the last entry.
func (t *Tree) Branch(leaf string) ([]Node, error) {
	var branch []Node
	want := leaf
	for _, n := range slices.Backward(t.Nodes) {
		if want != "" && n.ID != want {
			continue
		}
		if branch, want = append(branch, n), n.Parent; want == "" {
			break
		}
	}
	if branch == nil && leaf != "" {
		return nil, fmt.Errorf("the session has no entry %s; chela session tree lists them", leaf)
	}
	slices.Reverse(branch)
	return branch, nil
}

// Fork copies the branch that ends at leaf into a new log in dir, and returns
// its path.
func (t *Tree) Fork(leaf, dir string) (string, error) {
	branch, err := t.Branch(leaf)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, NewName())
	header := newHeader(path, t.Header.Dir)
	header.Parent = t.path
	data, err := json.Marshal(header)
	if err != nil {
		return "", err
	}
	for _, n := range branch {
		data = append(append(data, '\n'), n.line...)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return path, writeFile(path, append(data, '\n'))
}

// BranchAt makes a stored conversation go on from an earlier entry. What came
// after it stays in the log.
func (s *Session) BranchAt(id string) error {
	branched, err := load(s.log.file, s.log.size, id)
	if err != nil {
		return fmt.Errorf("%s %w", s.Path(), err)
	}
	if branched.leaf != id {
		return fmt.Errorf("the session has no entry %s; chela session tree lists them", id)
	}
	branched.log = s.log
	*s = *branched
	return s.append(entry{Type: typeCustom, CustomType: customBranch}) // the last entry is the leaf
}

// A File is a stored session.
type File struct {
	ID       string    `json:"id"`
	Path     string    `json:"path"`
	Modified time.Time `json:"modified"`
}

// List returns the sessions in dir, the latest to change first.
func List(dir string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var files []File
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasSuffix(e.Name(), ".jsonl") && info.Size() > 0 {
			files = append(files, File{newHeader(e.Name(), "").ID, filepath.Join(dir, e.Name()), info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(b.Modified.Compare(a.Modified), strings.Compare(b.Path, a.Path)) })
	return files, nil
}

// Peek returns a copy of a log's live context, without locking or changing it.
func Peek(path string) (*Session, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	s, err := load(f, info.Size(), "")
	if errors.Is(err, errOld) {
		var data []byte
		if data, err = readUpgraded(path); err == nil {
			s, err = load(bytes.NewReader(data), int64(len(data)), "")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return s, nil
}
