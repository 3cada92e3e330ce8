package session

import (
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/agent/llm"
)

// Time returns when the entry was written, or the zero time.
func (n Node) Time() time.Time { return gjson.GetBytes(n.line, "timestamp").Time() }

// RepliesBetween returns the model's replies from one time to just before another, on every
// branch, with the results of their calls. A zero time leaves that end open. The log may be in use.
func RepliesBetween(path string, from, to time.Time) ([]Node, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// A log can be very long, so a line is decoded only once it is known to be wanted.
	var wanted [][]byte
	lines := backward{file: f, offset: info.Size()}
	for lines.scan() {
		at := Node{line: lines.line}.Time()
		if !at.IsZero() && at.Before(from) {
			break
		}
		switch role := llm.Role(gjson.GetBytes(lines.line, "message.role").Str); {
		case role == llm.Assistant && !to.IsZero() && !at.Before(to):
			wanted = nil // those were the results of its calls
		case role == llm.Assistant, role == llm.ToolResult:
			wanted = append(wanted, lines.line)
		}
	}
	var nodes []Node
	for _, line := range slices.Backward(wanted) {
		parsed, _ := parseNodes(line)
		nodes = append(nodes, parsed...)
	}
	return nodes, lines.err
}
