package discord

import (
	"regexp"
	"strings"
	"sync"

	"chela/internal/channel"
	"chela/internal/channel/markup"
)

// maxText is how many characters a message holds, markup included. Counting
// UTF-16 units is safe however Discord counts.
const maxText = 2000

// Render implements [channel.Channel]. Pings are turned off when sending.
func (b *bot) Render(markdown string) []channel.Chunk {
	var chunks []channel.Chunk
	for _, piece := range markup.Parse(markdown).Split(fits) {
		chunks = append(chunks, channel.Chunk{Markup: toMarkdown(piece), Plain: piece.Plain()})
	}
	return chunks
}

func fits(piece markup.Text) bool {
	return markup.UTF16Len(toMarkdown(piece)) <= maxText && markup.UTF16Len(piece.Plain()) <= maxText
}

func toMarkdown(text markup.Text) string {
	var d dialect
	return text.Render(markup.Dialect{Marks: d.marks, Escape: escape})
}

// A dialect writes one text in Discord's Markdown.
type dialect struct {
	quoteEnd int // where the last quote ends
}

func (d *dialect) marks(span markup.Span, text string) (before, after string) {
	switch span.Style {
	case markup.Bold:
		return "**", "**"
	case markup.Italic:
		return "*", "*"
	case markup.Strike:
		return "~~", "~~"
	case markup.Quote:
		d.quoteEnd = span.End
		return "> ", ""
	case markup.Code:
		if strings.Contains(text, "`") {
			return "`` ", " ``"
		}
		return "`", "`"
	case markup.CodeBlock:
		if span.Start < d.quoteEnd {
			return "```" + span.Language + "\n> ", "\n> ```"
		}
		return "```" + span.Language + "\n", "\n```"
	case markup.Link:
		return linkMarks(span.Target, text)
	}
	return "", ""
}

func linkMarks(target, label string) (before, after string) {
	target = strings.NewReplacer("<", "%3C", ">", "%3E").Replace(target)
	switch {
	case label == target:
		return "<", ">"
	case special().MatchString(label), strings.Contains(label, "\n"):
		// Discord hides a target only behind a simple label that is no URL itself.
		return "", " (<" + target + ">)"
	}
	return "[", "](<" + target + ">)"
}

// special matches a mark, or a URL, in which Discord reads neither marks nor escapes.
var special = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bhttps?://[^\s<]+|[\\*_~|\[\]<>#` + "`]")
})

func escapeMark(match string) string {
	if len(match) > 1 {
		return match
	}
	return `\` + match
}

func escape(text string, styles markup.Style) string {
	// Code has no escapes, so a zero-width space keeps backticks from closing it.
	switch {
	case styles&(markup.Code|markup.CodeBlock) == 0:
		text = special().ReplaceAllStringFunc(text, escapeMark)
	case styles&markup.Code != 0 && strings.Contains(text, "``"), strings.Contains(text, "```"):
		text = strings.ReplaceAll(text, "`", "`\u200b")
	}
	if styles&markup.Quote != 0 {
		text = strings.ReplaceAll(text, "\n", "\n> ")
	}
	return text
}
