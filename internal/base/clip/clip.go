// Package clip shortens text without breaking a character, and makes it safe
// to show.
package clip

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns the longest start of s that fits in limit bytes.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:max(limit, 0)]
}

// Tail returns at most limit bytes from the end of s, without splitting a character.
func Tail(s string, limit int) string {
	start := max(0, len(s)-limit)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}

// Short is [Head] with an ellipsis where something was cut.
func Short(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(s, limit) + "…"
}

// Line is [Short] on one line, for lists and logs.
func Line(s string, limit int) string {
	return Short(Printable(strings.Join(strings.Fields(Short(s, 4*limit)), " ")), limit)
}

// Printable drops the control characters with which text could take over a
// terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

// Exact spells out every character that would be invisible or would reorder
// its neighbours, for text that a person must be able to check.
func Exact(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "<%U>", r)
		}
	}
	return b.String()
}

// Fenced returns Markdown that shows s as it is, in a block that s cannot end.
func Fenced(s string) string {
	longest := 2 // a fence has at least three
	run := 0
	for _, r := range s {
		if r == '`' {
			run++
		} else {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(s, "\n") + "\n" + fence
}

// Code returns one line of Markdown that shows the start of s as it is.
func Code(s string, limit int) string {
	return "`" + cmp.Or(strings.ReplaceAll(Line(s, limit), "`", "'"), " ") + "`"
}

// Unspaced reports whether r is of a script in which words are not set apart
// from what follows them.
func Unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) ||
		unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}
