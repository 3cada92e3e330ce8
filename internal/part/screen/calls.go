package screen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"chela/internal/agent/llm"
	"chela/internal/runner/approval"
	"chela/internal/runner/reply"
)

// How many lines of a call are shown.
const (
	commandLines = 4
	outputLines  = 5
	failureLines = 12
	writeLines   = 12
	editLines    = 60
)

// A call is a tool call that has not ended.
type call struct {
	llm.Block
	output string
}

// running paints a call with the end of its output so far.
func (p painter) running(c call) []string {
	return append(p.callTitle(c.Block, p.styles.Aside), p.under(p.output(p.styles.Tool, c.output, outputLines))...)
}

// finished paints a call with its result.
func (p painter) finished(c llm.Block, result llm.Message) []string {
	text := strings.TrimRight(result.Content.Text(), "\n")
	if result.IsError {
		forTheModel := approval.ErrAsked.Error()
		text = strings.Replace(text, forTheModel, "This needs your approval.", 1)
		return append(p.callTitle(c, p.styles.Error), p.under(p.failure(text))...)
	}
	var lines []string
	switch diff, length := reply.Diff(c), strings.Count(text, "\n")+1; {
	case diff != nil && c.Name == "write":
		lines = p.diff(diff, writeLines)
	case diff != nil:
		lines = p.diff(diff, editLines)
	case c.Name == "bash":
		lines = p.output(p.styles.Tool, text, outputLines)
	case length > 1:
		lines = []string{styled(p.styles.Tool, count(length, "line"))}
	default:
		lines = []string{p.line(p.styles.Tool, cmp.Or(text, "done"))}
	}
	return append(p.callTitle(c, p.styles.Added), p.under(lines)...)
}

func (p painter) callTitle(c llm.Block, dotStyle string) []string {
	name := styled(dotStyle, "●") + " " + p.line(bold, c.Name) + " "
	indent := ansi.StringWidth(name)
	var rows []string
	for line := range strings.SplitSeq(strings.TrimSpace(reply.About(c)), "\n") {
		rows = append(rows, fold(styled("", line), p.width-indent)...)
	}
	if len(rows) > commandLines {
		rows = append(rows[:commandLines-1], styled(p.styles.Tool, "…"))
	}
	return hang(name, strings.Repeat(" ", indent), rows)
}

// underWidth is that of the margin which [painter.under] adds.
const underWidth = 4

// under puts lines below a call's title, each in one row.
func (p painter) under(lines []string) []string {
	for i, line := range lines {
		lines[i] = p.narrower(underWidth).cut(line)
	}
	return hang("  "+styled(p.styles.Tool, "└")+" ", strings.Repeat(" ", underWidth), lines)
}

// output paints the last lines of what a program printed.
func (p painter) output(style, text string, most int) (lines []string) {
	all := slices.Collect(strings.Lines(strings.TrimRight(text, "\r\n")))
	if len(all) > most+1 {
		lines = append(lines, styled(p.styles.Tool, "… "+count(len(all)-most, "earlier line")))
		all = last(all, most)
	}
	for _, line := range all {
		lines = append(lines, styled(style, asShown(line)))
	}
	return lines
}

// failure is [painter.output] with long lines kept whole, since their end may be the cause.
func (p painter) failure(text string) (rows []string) {
	inner := p.narrower(underWidth)
	for _, line := range p.output("", text, failureLines) {
		for _, row := range inner.prose("", ansi.Strip(line)) {
			for _, part := range fold(row, inner.width) {
				rows = append(rows, styled(p.styles.Error, part))
			}
		}
	}
	return last(rows, 3*failureLines)
}

// asShown returns a line without its colours, and without what a progress bar has overwritten.
func asShown(line string) string {
	line = strings.TrimRight(line, "\r\n")
	return ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:])
}

func (p painter) diff(diff []reply.DiffLine, most int) (lines []string) {
	styles := map[reply.Mark]string{
		reply.Kept: p.styles.Tool, reply.Added: p.styles.Added, reply.Removed: p.styles.Removed,
	}
	for _, d := range diff[:min(len(diff), most)] {
		if d.Mark == reply.Gap {
			lines = append(lines, styled(p.styles.Tool, "⋮"))
			continue
		}
		mark := styled(styles[d.Mark], string(d.Mark)+" ")
		for _, row := range fold(styled("", strings.ReplaceAll(d.Text, "\t", "    ")), p.width-underWidth-2) {
			lines = append(lines, mark+styled(styles[d.Mark], row))
			mark = "  "
		}
	}
	if len(diff) > most {
		lines = append(lines, styled(p.styles.Tool, "… "+count(len(diff)-most, "more line")))
	}
	if len(lines) > 2*most { // such as a minified file
		lines = append(lines[:2*most], styled(p.styles.Tool, "…"))
	}
	return lines
}
