package outbox

import "strings"

const openTag, closeTag = "<internal>", "</internal>"

// Visible returns the model's text without what it marked as internal. A tag
// that is never closed hides all that follows it.
func Visible(text string) string {
	var f Filter
	return strings.TrimSpace(f.Write(text) + f.Flush())
}

// A Filter is [Visible] for text that arrives in pieces.
type Filter struct {
	depth int
	held  string // may be the start of a tag
}

// Write returns what is now known to be visible.
func (f *Filter) Write(piece string) string {
	var out strings.Builder
	text := f.held + piece
	for f.held = ""; text != ""; {
		n := 0
		switch {
		case startsWith(text, openTag):
			f.depth, text = f.depth+1, text[len(openTag):]
		case startsWith(text, closeTag):
			f.depth, text = max(f.depth-1, 0), text[len(closeTag):]
		case startsWith(openTag, text), startsWith(closeTag, text):
			f.held, text = text, ""
		default:
			if n = 1 + strings.IndexByte(text[1:], '<'); n == 0 {
				n = len(text)
			}
		}
		if f.depth == 0 {
			out.WriteString(text[:n])
		}
		text = text[n:]
	}
	return out.String()
}

// Flush returns what was held back, and makes the filter ready for another text.
func (f *Filter) Flush() (rest string) {
	if f.depth == 0 {
		rest = f.held
	}
	*f = Filter{}
	return rest
}

func startsWith(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
