package markup

import (
	"html"
	"strings"
)

// HTMLTags is the Marks of a [Dialect] of HTML. Telegram, Matrix and mail
// programs all take these tags.
func HTMLTags(span Span, _ string) (before, after string) {
	switch span.Style {
	case Bold:
		return "<b>", "</b>"
	case Italic:
		return "<i>", "</i>"
	case Strike:
		return "<del>", "</del>"
	case Code:
		return "<code>", "</code>"
	case Quote:
		return "<blockquote>", "</blockquote>"
	case Link:
		return `<a href="` + html.EscapeString(span.Target) + `">`, "</a>"
	case CodeBlock:
		if span.Language == "" {
			return "<pre>", "</pre>"
		}
		return `<pre><code class="language-` + span.Language + `">`, "</code></pre>"
	}
	return "", ""
}

// Plain writes t for a service that shows no styles. It keeps what would change
// the meaning if it were dropped: link targets, quoting and striking out.
func (t Text) Plain() string {
	return t.Render(Dialect{Marks: PlainMarks, Escape: ContinueQuote})
}

// Spelled writes out link targets and quoting as [Text.Plain] does, and keeps the
// spans, for a service that takes offsets but shows neither.
func (t Text) Spelled() Text {
	return t.rewrite(Dialect{Marks: spelledMarks, Escape: ContinueQuote})
}

// PlainMarks is the Marks of [Text.Plain].
func PlainMarks(span Span, text string) (before, after string) {
	if span.Style == Strike {
		return "~", "~"
	}
	return spelledMarks(span, text)
}

func spelledMarks(span Span, text string) (before, after string) {
	switch {
	case span.Style == Link && span.Target != text:
		return "", " (" + span.Target + ")"
	case span.Style == Quote:
		return "> ", ""
	}
	return "", ""
}

// ContinueQuote is the Escape of a [Dialect] that starts each line of a quote with "> ".
func ContinueQuote(text string, styles Style) string {
	if styles&Quote == 0 {
		return text
	}
	return strings.ReplaceAll(text, "\n", "\n> ")
}
