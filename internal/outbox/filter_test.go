package outbox

import (
	"strings"
	"testing"
)

func TestInternalTextIsHiddenHoweverItIsSplit(t *testing.T) {
	for text, want := range map[string]string{
		"a<internal>x\ny</internal>b<internal>z</internal>c": "abc",
		"a<Internal>x<internal>y</internal>z</INTERNAL>b":    "ab",
		"a<internal>never closed</inter":                     "a",
		"a</internal>b":                                      "ab",
		"1 < 2 <<internal>x</internal> <internally> <int":    "1 < 2 < <internally> <int",
	} {
		if got := Visible(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
		var f Filter
		var got strings.Builder
		for _, r := range text {
			got.WriteString(f.Write(string(r)))
		}
		if got := got.String() + f.Flush(); got != want {
			t.Errorf("%q in pieces: got %q, want %q", text, got, want)
		}
	}
}
