package tool

import (
	"strings"
	"testing"
)

func TestEdits(t *testing.T) {
	for _, c := range []struct {
		text  string
		pairs []string
		want  string // or a part of the error
	}{
		{"a b c", []string{"c", "a", "a", "c"}, "c b a"},
		{"\ufeffa\r\nb\r\n", []string{"a", "x\ny"}, "\ufeffx\r\ny\r\nb\r\n"},
		{"a\r\nb\nc\n", []string{"b\nc", "d\ne"}, "a\r\nd\ne\n"},
		{"\xff keep", []string{"keep", ""}, "\xff "},
		{"# a\r\nb\nc\n", []string{"b", "x\ny"}, "# a\r\nx\ny\nc\n"},
		{"a\r\nb", []string{"b", "x\ny"}, "a\r\nx\r\ny"},
		{"M\xfcller;Smith", []string{"Smith", "Schäfer"}, "not in UTF-8"},
		{"aaa", []string{"aa", "b"}, "more than once"},
		{"abc", []string{"ab", "x", "bc", "y"}, "overlap"},
		{"abc", []string{"a", "x", "x", "y"}, "edit 2: oldText is not in the file"},
		{"abc", []string{"", "x"}, "required"},
		{"abc", nil, "from 1 to"},
	} {
		var edits []edit
		for i := 0; i < len(c.pairs); i += 2 {
			edits = append(edits, edit{c.pairs[i], &c.pairs[i+1]})
		}
		got, err := applyEdits(c.text, edits)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q: got %q, %v", c.text, c.pairs, got, err)
		}
	}
}
