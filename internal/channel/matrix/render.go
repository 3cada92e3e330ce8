package matrix

import (
	"encoding/json"
	"html"
	"strings"

	"chela/internal/channel"
	"chela/internal/channel/markup"
)

// maxChunk is the size in bytes of both forms of a chunk as JSON. An event holds
// 65,536, but encryption adds a third, and the homeserver its signatures.
const maxChunk = 40_000

// Render implements [channel.Channel]. The text needs no muting, since every
// message states that it mentions nobody.
func (a *account) Render(markdown string) []channel.Chunk {
	var chunks []channel.Chunk
	for _, piece := range markup.Parse(markdown).Split(fits) {
		chunks = append(chunks, toChunk(piece))
	}
	return chunks
}

func fits(piece markup.Text) bool {
	encoded, err := json.Marshal(toChunk(piece))
	return err == nil && len(encoded) <= maxChunk
}

func toChunk(piece markup.Text) channel.Chunk {
	return channel.Chunk{Markup: piece.Render(markup.Dialect{Marks: tags, Escape: escape}), Plain: piece.Plain()}
}

func tags(span markup.Span, _ string) (before, after string) {
	switch span.Style {
	case markup.Bold:
		return "<strong>", "</strong>"
	case markup.Italic:
		return "<em>", "</em>"
	case markup.Strike:
		return "<del>", "</del>"
	case markup.Code:
		return "<code>", "</code>"
	case markup.Quote:
		return "<blockquote>", "</blockquote>"
	case markup.Link:
		return `<a href="` + html.EscapeString(span.Target) + `">`, "</a>"
	case markup.CodeBlock:
		if span.Language == "" {
			return "<pre><code>", "</code></pre>"
		}
		return `<pre><code class="language-` + span.Language + `">`, "</code></pre>"
	}
	return "", ""
}

func escape(text string, styles markup.Style) string {
	text = html.EscapeString(text)
	if styles&(markup.Code|markup.CodeBlock) != 0 {
		return text
	}
	// HTML would fold away line breaks and the indent of lists.
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", "<br>"), "  ", "\u00a0\u00a0")
}
