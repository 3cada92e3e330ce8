package screen

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

const tabWidth = 8

// A printer holds finished lines until they are printed. Bubble Tea would print them out of order
// if it had several batches at once, and garbles a batch that does not fit above the view.
type printer struct {
	lines    []string
	added    int  // how many there have ever been
	batches  int  // how many have been taken
	hasAsked bool // a printTurn is on its way
}

// A printTurn stands for the next batch.
type printTurn struct{}

func (p *printer) add(lines []string) {
	p.lines = append(p.lines, lines...)
	p.added += len(lines)
}

// paragraph adds lines after an empty one.
func (p *printer) paragraph(lines []string) { p.add(paragraph(lines)) }

func paragraph(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return append([]string{""}, lines...)
}

func (p *printer) isDone() bool { return len(p.lines) == 0 }

func (p *printer) askForTurn() tea.Cmd {
	if p.hasAsked || p.isDone() {
		return nil
	}
	p.hasAsked = true
	return func() tea.Msg { return printTurn{} }
}

// take returns the next lines that fit into some rows. The terminal wraps a long line by itself
// where it can, so that the line is copied as one.
func (p *printer) take(width, room int) string {
	p.hasAsked = false
	p.batches++
	var batch []string
	for free := room; free > 0 && !p.isDone(); {
		line := p.lines[0]
		rows := fold(line, width)
		if len(rows) > 1 {
			line = expandTabs(line)
			// Bubble Tea counts rows by dividing, which fails if a wide character leaves a column empty.
			if len(rows) > room || len(rows) != (ansi.StringWidth(line)+width-1)/width {
				p.lines = slices.Replace(p.lines, 0, 1, rows...)
				continue
			}
		}
		if len(rows) > free {
			break
		}
		batch = append(batch, line)
		free -= len(rows)
		p.lines = p.lines[1:]
	}
	return strings.Join(batch, "\n") + ansi.ResetStyle // and so never empty, which would print no line
}

// fold returns the rows that a line takes on a terminal, each with its own styles.
func fold(line string, width int) []string {
	const widestCharacter = 4
	folded := ansi.Hardwrap(expandTabs(line), max(width, widestCharacter), true)
	if !strings.Contains(folded, "\n") {
		return []string{folded}
	}
	var rows strings.Builder
	restyler := lipgloss.NewWrapWriter(&rows)
	fmt.Fprint(restyler, folded)
	restyler.Close()
	return strings.Split(rows.String(), "\n")
}

func expandTabs(line string) string {
	var expanded strings.Builder
	column := 0
	for {
		before, after, found := strings.Cut(line, "\t")
		expanded.WriteString(before)
		if !found {
			return expanded.String()
		}
		column += ansi.StringWidth(before)
		spaces := tabWidth - column%tabWidth
		expanded.WriteString(strings.Repeat(" ", spaces))
		column += spaces
		line = after
	}
}
