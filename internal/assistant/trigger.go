package assistant

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"chela/internal/clip"
)

// maxLead is how much of a message can matter to a trigger or a command.
const maxLead = 512

// cutTrigger reports whether text starts with the trigger, in any letter case
// or width. It returns the start of the text, after the trigger if it is there.
func cutTrigger(text, trigger string) (rest string, found bool) {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	text = norm.NFKC.String(clip.Head(strings.TrimLeftFunc(text, invisible), maxLead))
	rest = text
	var last rune
	for _, last = range norm.NFKC.String(trigger) {
		r, size := utf8.DecodeRuneInString(rest)
		if size == 0 || !strings.EqualFold(string(r), string(last)) {
			return text, false
		}
		rest = rest[size:]
	}
	if next, _ := utf8.DecodeRuneInString(rest); continuesWord(last) && continuesWord(next) {
		return text, false
	}
	return strings.TrimLeft(rest, " \t\n,:"), true
}

func continuesWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) || r == '_') && !clip.Unspaced(r)
}
