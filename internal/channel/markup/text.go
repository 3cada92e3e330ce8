// Package markup turns the model's Markdown into messages for any service.
//
// [Parse] reads Markdown into a [Text]: the characters that a person sees, and
// spans of style over them. [Text.Split] cuts it into pieces that each fit one
// message. A service that takes tags or marks describes them in a [Dialect];
// one that takes offsets reads the spans of [Text.Spelled].
//
// What no chat app can show, such as a heading, a list or a table, is laid
// out here in characters, so an adapter has only the styles to translate.
package markup

import "unicode/utf16"

// A Style is a way to show text. Styles are bits, so a Style is also a set.
type Style uint8

// The styles. Nothing lies within Code or CodeBlock, Code never lies within a
// Link, and no style lies within itself.
const (
	Bold Style = 1 << iota
	Italic
	Strike
	Code
	CodeBlock
	Quote
	Link
	Heading // only from [Blocks]
)

// A Span gives a style to the bytes from Start up to End. It is never empty.
type Span struct {
	Style      Style
	Start, End int
	Target     string // of a Link, which shows it: an http or https URL of at most 1,024 bytes
	Language   string // of a CodeBlock, if known: letters, digits and "+#._-"
}

// A Text is styled text.
type Text struct {
	Body  string // valid UTF-8
	Spans []Span // nested, never crossing; in order of Start, outermost first
}

// UTF16Len returns the length of s in UTF-16 units, as many services count it.
func UTF16Len(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
