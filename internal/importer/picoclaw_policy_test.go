package importer

import (
	"regexp/syntax"
	"testing"
)

func TestNeedsCapital(t *testing.T) {
	for pattern, want := range map[string]bool{
		`^git\s+push\b`: false, `\S+\W\D`: false, `(?i)SUDO`: false, `[A-Za-z]+`: false, `[^;]*`: false, `[Ss]udo`: false,
		`SUDO`: true, `ls|rm -Rf`: true, `\$\{[A-Z_]+\}`: true, `\x53udo`: true, `\p{Lu}+`: true,
	} {
		re, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil || needsCapital(re) != want {
			t.Errorf("%s: want %v (%v)", pattern, want, err)
		}
	}
}
