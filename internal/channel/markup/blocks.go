package markup

import (
	"bytes"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/v2/ast"
)

// A Block is a paragraph, heading, table, quote, code block or list item that lies within no other.
type Block struct {
	Text
	Start  int  // where its first line starts in the Markdown
	Tight  bool // it is a list item on the line right below another
	IsCode bool
}

// Blocks is [Parse] for a terminal of some width, which shows each block once it is complete.
// markdown must be valid UTF-8, and have no carriage returns.
func Blocks(markdown string, columns int) (blocks []Block) {
	source := []byte(markdown + "\n")
	add := func(n ast.Node, write func(*writer)) {
		w := writer{source: source, columns: max(columns, 1)}
		write(&w)
		start := bytes.LastIndexByte(source[:position(n)], '\n') + 1
		b := Block{Text: w.text(), Start: start}
		b.IsCode = n.Kind() == ast.KindCodeBlock && len(b.Spans) > 0
		if item, ok := n.(*ast.ListItem); ok {
			b.Tight = item.PreviousSibling() != nil && !item.HasBlankPreviousLines()
		}
		blocks = append(blocks, b)
	}
	for n := range newParser(source).Parse(source).Children() {
		list, isList := n.(*ast.List)
		if !isList {
			add(n, func(w *writer) { w.block(n) })
			continue
		}
		for item := range list.Children() {
			add(item, func(w *writer) { w.item(list, item, lineBreak) })
		}
	}
	return blocks
}

func position(n ast.Node) int {
	if paragraph, ok := n.(*ast.Paragraph); ok {
		return paragraph.BaseBlock.Pos() // its own method reads lines that are dropped once they are parsed
	}
	return n.Pos()
}

// styledGrid writes a table for a terminal, where any text lines up, and so cells keep their styles.
func (w *writer) styledGrid(table ast.Node, rows [][]Text, widths []int) {
	w.inCell = true
	for i, row := range slices.Collect(table.Children()) {
		if i > 0 {
			w.write(lineBreak + w.indent)
			w.gridRow(row, rows[i], widths)
			continue
		}
		w.styled(Span{Style: Bold}, func() { w.gridRow(row, rows[i], widths) })
		var rules []string
		for _, width := range widths {
			rules = append(rules, strings.Repeat("─", width))
		}
		w.write(lineBreak + w.indent + strings.Join(rules, strings.Repeat(" ", columnGap)))
	}
	w.inCell = false
}

func (w *writer) gridRow(row ast.Node, cells []Text, widths []int) {
	for i, cell := range slices.Collect(row.Children()) {
		w.inlines(cell)
		if i < len(cells)-1 {
			w.write(strings.Repeat(" ", widths[i]-uniseg.StringWidth(cells[i].Body)+columnGap))
		}
	}
}
