package email

import (
	"html"
	"strings"

	"chela/internal/channel"
	"chela/internal/channel/markup"
)

// maxChunk is so large that an answer is one mail in practice.
const maxChunk = 500 << 10 // bytes of text

// Render implements [channel.Channel]. The HTML loads nothing from anywhere.
func (a *account) Render(markdown string) []channel.Chunk {
	var chunks []channel.Chunk
	for _, piece := range markup.Parse(markdown).Split(func(t markup.Text) bool { return len(t.Body) <= maxChunk }) {
		body := piece.Render(markup.Dialect{Marks: tags, Escape: escape})
		chunks = append(chunks, channel.Chunk{Markup: `<div style="white-space:pre-wrap">` + body + "</div>", Plain: piece.Plain()})
	}
	return chunks
}

func tags(span markup.Span, _ string) (before, after string) {
	switch span.Style {
	case markup.Bold:
		return "<b>", "</b>"
	case markup.Italic:
		return "<i>", "</i>"
	case markup.Strike:
		return "<s>", "</s>"
	case markup.Code:
		return "<code>", "</code>"
	case markup.CodeBlock:
		return "<pre>", "</pre>"
	case markup.Quote:
		return "<blockquote>", "</blockquote>"
	case markup.Link:
		return `<a href="` + html.EscapeString(span.Target) + `">`, "</a>"
	}
	return "", ""
}

// escape spells out line breaks, since not every mail program obeys the style.
func escape(text string, _ markup.Style) string {
	return strings.ReplaceAll(html.EscapeString(text), "\n", "<br>")
}
