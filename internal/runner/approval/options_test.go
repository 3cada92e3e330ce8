package approval

import (
	"testing"

	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		kind store.ApprovalKind
		word string
		want store.Choice // empty: it is no answer
	}{
		{store.ForCommand, "Yes!", store.Once},
		{store.ForCommand, "ｏｋ", store.Once},
		{store.ForCommand, "２", store.Always},
		{store.ForCommand, "总是", store.Always},
		{store.ForCommand, "不同意。", store.No},
		{store.ForCommand, "yes?", ""},
		{store.ForCommand, "yes no", ""},
		{store.ForCommand, "4", ""},
		{store.ForCommand, "", ""},
		{store.ForMail, "2", store.No},
		{store.ForMail, "always", ""},
		{store.ForRunSite, "好", store.Always},
		{store.ForRunSite, "2", store.OpenWeb},
		{store.ForRunSite, "once", ""},
		{store.ForSite, "web", ""},
	} {
		if got, ok := Choose(c.kind, c.word, phrase.English); got.Choice != c.want || ok != (c.want != "") {
			t.Errorf("%q for a %s: got %q, want %q", c.word, c.kind, got.Choice, c.want)
		}
	}
}
