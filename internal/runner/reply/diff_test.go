package reply

import (
	"strings"
	"testing"

	"chela/internal/agent/llm"
)

func TestDiff(t *testing.T) {
	for _, c := range []struct{ tool, arguments, want string }{
		{"edit", `{"edits": [{"oldText": "a\nb\nc", "newText": "a\n@@ B\nc"}]}`, " a|-b|+@@ B| c"},
		{"edit", `{"edits": [{"oldText": "a", "newText": ""}, {"oldText": "b\r\n", "newText": "c"}]}`, "-a|@|-b|+c"},
		{"edit", `{"edits": "[{\"oldText\": \"a\", \"newText\": \"b\"}]"}`, "-a|+b"},
		{"edit", `{"edits": [{"oldText": "same", "newText": "same"}]}`, ""},
		{"edit", `{}`, ""},
		{"write", `{"content": "one\n\n\ttwo\n"}`, "+one|+|+\ttwo"},
		{"bash", `{"content": "one"}`, ""},
	} {
		var got []string
		for _, line := range Diff(llm.Block{Name: c.tool, Arguments: []byte(c.arguments)}) {
			got = append(got, string(line.Mark)+line.Text)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.arguments, got, c.want)
		}
	}
}
