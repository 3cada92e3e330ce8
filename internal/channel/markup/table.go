package markup

import (
	"bytes"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
)

const (
	phoneWidth = 34  // monospace columns that a phone shows without wrapping
	columnGap  = 2   // spaces between columns
	maxLabel   = 100 // bytes of a heading that is repeated in every row of a list
)

// tableFinder turns the end of a paragraph into a table whose first row is the
// heading. Each row keeps exactly the cells it was written with: goldmark's
// tables drop extra cells, and pad short rows at a cost of rows times columns.
type tableFinder struct{}

func (tableFinder) Transform(paragraph *ast.Paragraph, r text.Reader, _ parser.Context) {
	lines := paragraph.Source()
	source := r.Source()
	rule := slices.IndexFunc(lines, func(line text.Segment) bool { return isTableRule(line.Bytes(source)) })
	if rule < 1 {
		return
	}
	table := extast.NewTable()
	table.SetPos(lines[rule-1].Start)
	for _, line := range slices.Concat(lines[rule-1:rule], lines[rule+1:]) {
		table.AppendChild(tableRow(line, source))
	}
	paragraph.Parent().InsertAfter(paragraph, table)
	if rule == 1 {
		paragraph.Parent().RemoveChild(paragraph)
		return
	}
	lines[rule-2] = lines[rule-2].TrimRightSpace(source)
	paragraph.SetSource(lines[:rule-1])
}

func isTableRule(line []byte) bool {
	return len(bytes.Trim(line, "|-: \t\n")) == 0 && bytes.ContainsRune(line, '|') && bytes.ContainsRune(line, '-')
}

func tableRow(line text.Segment, source []byte) ast.Node {
	row := extast.NewTableRow()
	line = line.TrimLeftSpace(source).TrimRightSpace(source)
	start := line.Start
	addCell := func(end int) {
		cell := extast.NewTableCell(extast.AlignNone)
		cell.AppendSource(text.NewSegment(start, end).TrimLeftSpace(source).TrimRightSpace(source))
		row.AppendChild(cell)
	}
	for i := line.Start; i < line.Stop; i++ {
		switch source[i] {
		case '\\':
			i++
		case '|':
			if i > line.Start {
				addCell(i)
			}
			start = i + 1
		}
	}
	if start < line.Stop {
		addCell(line.Stop)
	}
	return row
}

// table writes a grid if the screen can show one, and otherwise a list.
func (w *writer) table(table ast.Node) {
	var rows [][]Text
	for row := range table.Children() {
		var cells []Text
		for cell := range row.Children() {
			content := writer{source: w.source, styles: w.styles, inCell: true}
			content.inlines(cell)
			cells = append(cells, content.text())
		}
		rows = append(rows, cells)
	}
	widths, total := gridWidths(rows)
	switch {
	case w.columns > 0 && total <= w.columns-len(w.indent):
		w.styledGrid(table, rows, widths)
	case w.columns == 0 && total <= phoneWidth && fitsCodeBlock(rows):
		w.styled(Span{Style: CodeBlock}, func() { w.grid(rows, widths) })
	default:
		w.records(table, rows[0])
	}
}

// fitsCodeBlock reports whether the cells can do without their styles.
func fitsCodeBlock(rows [][]Text) bool {
	for _, cell := range slices.Concat(rows...) {
		if slices.ContainsFunc(cell.Spans, func(s Span) bool { return s.Style&(Link|Strike) != 0 }) {
			return false
		}
	}
	return true
}

// gridWidths returns the width of each column, and that of the whole.
func gridWidths(rows [][]Text) (widths []int, total int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(cell.Body))
		}
	}
	total = columnGap * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	return widths, total
}

func (w *writer) grid(rows [][]Text, widths []int) {
	rule := make([]Text, len(widths))
	for i, width := range widths {
		rule[i].Body = strings.Repeat("-", width)
	}
	for i, row := range slices.Insert(rows, 1, rule) {
		if i > 0 {
			w.write(lineBreak)
		}
		for j, cell := range row {
			w.write(cell.Body)
			if j < len(row)-1 {
				w.write(strings.Repeat(" ", widths[j]-uniseg.StringWidth(cell.Body)+columnGap))
			}
		}
	}
}

// records writes each row as a list item with one "heading: value" to a line.
func (w *writer) records(table ast.Node, headings []Text) {
	labels := make([]string, len(headings))
	for i, heading := range headings {
		labels[i] = heading.Plain()
	}
	first := table.FirstChild().NextSibling()
	if first == nil || first.ChildCount() < len(labels) ||
		slices.ContainsFunc(labels, func(label string) bool { return len(label) > maxLabel }) {
		first = table.FirstChild() // the headings become an item of their own
		labels = nil
	}
	w.inCell = true
	for row := first; row != nil; row = row.NextSibling() {
		if row != first {
			w.write(paragraphBreak + w.indent)
		}
		w.indented(bullet, "   ", func() { w.record(row, labels) })
	}
	w.inCell = false
}

func (w *writer) record(row ast.Node, labels []string) {
	for i, cell := range slices.Collect(row.Children()) {
		if i > 0 {
			w.write(lineBreak + w.indent)
		}
		if i < len(labels) && labels[i] != "" {
			w.write(labels[i] + ": ")
		}
		if i == 0 {
			w.styledInlines(Bold, cell)
		} else {
			w.inlines(cell)
		}
	}
}
