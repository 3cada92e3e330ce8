package session

import (
	"encoding/json"
	"io"
	"math"
	"slices"
	"sync"

	"chela/internal/llm"
)

// A Follower keeps up with a session's log. Unlike the session, it may be used
// while a run is writing.
type Follower struct {
	mu     sync.Mutex
	file   io.ReaderAt
	offset int64
	tree   Tree
}

// Follow returns a follower of a session that came from [Open] or [Begin].
func (s *Session) Follow() *Follower {
	return &Follower{file: s.log.file, tree: Tree{Header: s.header, path: s.Path()}}
}

// Tree returns the log as it is now. Each line is read once.
func (f *Follower) Tree() (*Tree, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := io.ReadAll(io.NewSectionReader(f.file, f.offset, math.MaxInt64-f.offset))
	f.offset += int64(f.tree.add(data))
	return new(f.tree), err
}

// Entry returns the node as the log has it.
func (n Node) Entry() json.RawMessage { return n.line }

// A Compaction is what an entry of that type says.
type Compaction struct {
	Summary      string `json:"summary"`
	FirstKept    string `json:"firstKeptEntryId"`
	TokensBefore int    `json:"tokensBefore"`
}

// Compaction reports whether the node is one.
func (n Node) Compaction() (c Compaction, ok bool) {
	ok = n.Type == typeCompaction && json.Unmarshal(n.line, &c) == nil
	return c, ok
}

// IsPrompt reports whether the node is something that a user said.
func (n Node) IsPrompt() bool {
	if n.Type != typeMessage || n.Message.Role != llm.User {
		return false
	}
	e, _ := parseEntry(n.line) // it was parsed before
	return e.Message.Role == llm.User
}

// Context returns the messages of the newest branch that no summary has
// replaced, each in Pi's role for it, and without the host's notes.
func (t *Tree) Context() []any {
	branch, _ := t.Branch("") // only a named leaf can be missing
	for i, n := range slices.Backward(branch) {
		if c, ok := n.Compaction(); ok {
			kept := slices.IndexFunc(branch[:i], func(n Node) bool { return n.ID == c.FirstKept })
			if kept < 0 {
				kept = i
			}
			branch = append([]Node{n}, slices.DeleteFunc(branch[kept:], func(n Node) bool { return n.Type == typeCompaction })...)
			break
		}
	}
	messages := []any{}
	for _, n := range branch {
		if m := n.piMessage(); m != nil {
			messages = append(messages, m)
		}
	}
	return messages
}

func (n Node) piMessage() any {
	role := map[string]string{typeCompaction: "compactionSummary", typeBranchSummary: "branchSummary", typeCustomMessage: "custom"}[n.Type]
	var f fields
	switch {
	case n.IsPrompt(), n.Message.Role == llm.Assistant, n.Message.Role == llm.ToolResult:
		return n.Message
	case role == "" && n.Type != typeMessage, json.Unmarshal(n.line, &f) != nil:
		return nil
	case n.Type == typeMessage:
		return f["message"]
	}
	for _, key := range []string{"type", "id", "parentId", "firstKeptEntryId", "chelaState"} {
		delete(f, key)
	}
	f.set("role", role)
	f.set("timestamp", n.Message.Timestamp)
	return f
}
