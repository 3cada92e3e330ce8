package approval

import (
	"strings"
	"testing"

	"chela/internal/state/phrase"
)

func TestACodeIsConcealedHoweverItsCommandIsWritten(t *testing.T) {
	const code = "ABCD2345"
	for _, text := range []string{
		phrase.English.Say("approval.how", "", code),
		phrase.Chinese.Say("approval.how", "", code),
		"/approve@bot " + code,
		"／approve " + code + " 2",
		"／Ａｐｐｒｏｖｅ\u3000" + code,
		"/approve\u00a0" + code + "好",
	} {
		if got := Conceal(text); got != strings.Replace(text, code, "[code]", 1) {
			t.Errorf("%q became %q", text, got)
		}
	}
}
