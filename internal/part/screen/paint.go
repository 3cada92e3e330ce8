package screen

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/rivo/uniseg"

	"chela/internal/base/clip"
	"chela/internal/channel/markup"
	"chela/internal/tool/resource"
)

// The SGR parameters that are no colours, and so belong to no theme.
const (
	bold      = "1"
	italic    = "3"
	underline = "4"
	struck    = "9"
)

// A painter turns text into lines for a terminal of some width. No style lasts past the end of a line.
type painter struct {
	styles resource.Styles
	width  int
}

// styled is the one place where text gets escape sequences, and where it loses those that it had.
func styled(style, text string) string {
	text = clip.Printable(text)
	if style == "" || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + ansi.ResetStyle
}

// both joins styles, of which some may be empty.
func both(a, b string) string { return strings.Trim(a+";"+b, ";") }

func (p painter) narrower(columns int) painter {
	p.width = max(p.width-columns, 1)
	return p
}

// cut shortens a painted line to one row.
func (p painter) cut(line string) string { return ansi.Truncate(expandTabs(line), p.width, "…") }

// line paints the start of a text in one row.
func (p painter) line(style, text string) string {
	return p.cut(styled(style, clip.Line(text, 4*p.width)))
}

// prose paints plain text, wrapped at its words.
func (p painter) prose(style, text string) (rows []string) {
	for line := range strings.Lines(clip.Printable(text)) {
		line = expandTabs(strings.TrimSuffix(line, "\n"))
		for _, r := range wrap(line, p.width, 0) {
			rows = append(rows, styled(style, line[r.start:r.end]))
		}
	}
	return rows
}

// message paints what the owner has sent.
func (p painter) message(text string) []string {
	const most = 12
	start := clip.Head(text, most*4*p.width)
	rows := p.narrower(2).prose(bold, start)
	if len(rows) > most || start != text {
		more := fmt.Sprintf("… %s in all", count(strings.Count(strings.TrimSpace(text), "\n")+1, "line"))
		rows = append(rows[:min(len(rows), most)], styled(p.styles.Aside, more))
	}
	return hang(p.prompt(), "  ", rows)
}

func (p painter) prompt() string { return styled(both(bold, p.styles.Accent), ">") + " " }

// hang puts first before the first row, and rest before the others.
func hang(first, rest string, rows []string) []string {
	for i := range rows {
		rows[i] = first + rows[i]
		first = rest
	}
	return rows
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// markdown paints a whole text.
func (p painter) markdown(text string) []string {
	var a answer
	a.write(text)
	lines := a.rest(p)
	return last(lines, len(lines)-1) // without the empty line that sets an answer apart
}

// block paints one block of Markdown. Code gets no margin and is not wrapped, so that it copies as it is.
func (p painter) block(b markup.Block) (lines []string) {
	styles := make([]markup.Style, len(b.Body)+1) // of each byte
	languages := map[int]string{}
	for _, span := range b.Spans {
		for i := span.Start; i < span.End; i++ {
			styles[i] |= span.Style
		}
		if span.Language != "" {
			languages[span.Start] = span.Language
		}
	}
	offset := 0
	for line := range strings.SplitSeq(b.Body, "\n") {
		if language, ok := languages[offset]; ok {
			lines = append(lines, styled(both(italic, p.styles.Aside), language))
		}
		lines = append(lines, p.blockLine(line, styles[offset:])...)
		offset += len(line) + 1
	}
	return lines
}

func (p painter) blockLine(line string, styles []markup.Style) (rows []string) {
	if line != "" && styles[len(line)-1]&markup.CodeBlock != 0 {
		return []string{p.stretches(line, styles)}
	}
	margin := ""
	if styles[0]&markup.Quote != 0 {
		margin = styled(p.styles.Aside, "│") + " "
		p = p.narrower(2)
	}
	indent := min(indentOf(line), p.width/2)
	for _, r := range wrap(line, p.width, indent) {
		rows = append(rows, p.stretches(line[r.start:r.end], styles[r.start:]))
	}
	return hang(margin, margin+strings.Repeat(" ", indent), rows)
}

// stretches paints a text whose bytes have styles.
func (p painter) stretches(text string, styles []markup.Style) string {
	var painted strings.Builder
	start := 0
	for end := 1; end <= len(text); end++ {
		if end == len(text) || styles[end] != styles[start] {
			painted.WriteString(styled(p.styleOf(styles[start]), text[start:end]))
			start = end
		}
	}
	return painted.String()
}

func (p painter) styleOf(set markup.Style) (style string) {
	for _, s := range []struct {
		of    markup.Style
		style string
	}{
		{markup.Heading, both(bold, p.styles.Accent)}, {markup.Bold, bold}, {markup.Italic, italic},
		{markup.Strike, struck}, {markup.Link, underline}, {markup.Code | markup.CodeBlock, p.styles.Code},
	} {
		if set&s.of != 0 {
			style = both(style, s.style)
		}
	}
	return style
}

// indentOf returns the column at which a line's words start, after any marker of a list.
func indentOf(line string) int {
	words := strings.TrimLeft(line, " ")
	indent := len(line) - len(words)
	marker, _, _ := strings.Cut(words, " ")
	afterDigits := strings.TrimLeft(marker, "0123456789")
	if marker == "•" || afterDigits != marker && (afterDigits == "." || afterDigits == ")") {
		indent += uniseg.StringWidth(marker) + 1
	}
	return indent
}

// A byteRange is a part of a line.
type byteRange struct{ start, end int }

// wrap breaks a line at spaces, and where Unicode allows it in scripts such as Chinese.
// The rows after the first are narrower by indent. A word that is wider than a row stays whole.
func wrap(line string, width, indent int) []byteRange {
	rows := []byteRange{{}}
	free := width
	state := -1
	for start, end := 0, 0; end < len(line); {
		var segment string
		segment, _, _, state = uniseg.FirstLineSegmentInString(line[end:], state)
		end += len(segment)
		if end < len(line) && line[end-1] != ' ' && max(line[end-1], line[end]) < utf8.RuneSelf {
			continue // addresses, paths and flags stay whole
		}
		word := strings.TrimRight(line[start:end], " ")
		row := &rows[len(rows)-1]
		if row.end > row.start && uniseg.StringWidth(word) > free {
			rows = append(rows, byteRange{start, start + len(word)})
			free = width - indent
		} else if word != "" {
			row.end = start + len(word)
		}
		free -= uniseg.StringWidth(line[start:end])
		start = end
	}
	return rows
}
