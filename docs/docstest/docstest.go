// Package docstest keeps the generated parts of the manual current.
package docstest

import (
	"os"
	"strings"
	"testing"
)

const (
	begin = "<!-- Made from the code by `go generate ./docs`. -->\n"
	end   = "<!-- The end of what is made from the code. -->\n"
)

// Check fails the test unless the generated part of a page is want. Under
// `go generate`, it writes that part instead.
func Check(t *testing.T, page, want string) {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(content), begin)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s lacks the comments around its generated part", page)
	case got == want:
	case os.Getenv("GOPACKAGE") == "docs":
		if err := os.WriteFile(page, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is out of date; run go generate ./docs", page)
	}
}

// Row returns one line of a Markdown table.
func Row(cells ...string) string {
	var line strings.Builder
	for _, cell := range cells {
		line.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	return line.String() + "|\n"
}
