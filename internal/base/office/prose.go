package office

import (
	"cmp"
	"fmt"
	"strings"
)

// maxSpan bounds the columns that one cell of a table covers.
const maxSpan = 64

// A prose reads the paragraphs and tables of one part. Word and PowerPoint name those alike.
type prose struct {
	document  *document
	relations relations
	outline   *outline // nil outside Word
}

// write writes the paragraphs and tables of a part. A long table is read a row at a time.
func (p prose) write(part string) {
	p.document.each(part, func(e *element) { p.document.line(p.text(e)) }, "p", "tr", "chart", "relIds", "Fallback")
}

// text returns what an element shows. Paragraphs and rows end with a line break.
func (p prose) text(e *element) string {
	switch e.name {
	case "t":
		return e.content()
	case "tab", "ptab":
		return "\t"
	case "br", "cr":
		return "\n"
	case "noBreakHyphen":
		return "-"
	case "pPr", "del", "moveFrom", "rt", "Fallback": // a Fallback repeats its neighbour for older programs
		return ""
	case "r":
		if hidden := e.find("rPr", "vanish"); hidden != nil && (hidden.attr("val") == "" || hidden.isSet("val")) {
			return ""
		}
	case "p":
		return p.paragraph(e)
	case "tr":
		return p.row(e)
	case "sup", "sub", "num", "den": // in an equation, whose parts would otherwise run together
		return bracketed(map[string]string{"sup": "^", "sub": "_", "den": "/"}[e.name], p.within(e))
	case "rad":
		return bracketed("√", p.within(e))
	case "deg":
		return bracketed("degree", p.within(e))
	case "txbxContent":
		return "\n" + p.within(e)
	case "hyperlink":
		return p.link(e)
	case "footnoteReference", "endnoteReference", "commentReference":
		return noteLabel(strings.TrimSuffix(e.name, "Reference"), e)
	case "pic":
		return "[" + strings.TrimSpace("image "+e.find("nvPicPr", "cNvPr").attr("descr")) + "]"
	case "chart":
		return p.chart(p.relations.byID[e.attr("id")].target)
	case "relIds": // a SmartArt diagram
		return p.diagram(p.relations.byID[e.attr("dm")].target)
	}
	return p.within(e)
}

func (p prose) within(e *element) string {
	var text strings.Builder
	for _, child := range e.children {
		text.WriteString(p.text(child))
		if text.Len() > maxElement {
			p.document.fail(errTooLarge)
			break
		}
	}
	return text.String()
}

func (p prose) paragraph(e *element) string {
	label := strings.Repeat("  ", min(max(e.find("pPr").number("lvl", 0), 0), maxLevel))
	if p.outline != nil {
		label = p.outline.label(e.find("pPr"))
	}
	text := p.within(e)
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return label + text + "\n"
}

func (p prose) row(e *element) string {
	if e.find("trPr", "del") != nil {
		return ""
	}
	bars := func(columns int) string { return strings.Repeat(" |", min(max(columns, 0), maxSpan)) }
	var text strings.Builder
	text.WriteString("|" + bars(e.find("trPr", "gridBefore").number("val", 0)))
	for cell := range e.all("tc") {
		text.WriteString(" " + inCell(p.within(cell)) + bars(cell.find("tcPr", "gridSpan").number("val", 1)))
	}
	return text.String() + "\n"
}

func (p prose) link(e *element) string {
	text := p.within(e)
	if address := p.relations.byID[e.attr("id")].target; address != "" && !strings.Contains(address, text) {
		return fmt.Sprintf("[%s](%s)", text, address)
	}
	return text
}

func bracketed(sign, text string) string {
	if text == "" {
		return ""
	}
	return sign + "(" + text + ")"
}

func noteLabel(kind string, e *element) string { return fmt.Sprintf("[%s %s]", kind, e.attr("id")) }

// chart returns the values that a chart draws, with a line for each series.
func (p prose) chart(part string) string {
	var text strings.Builder
	p.document.each(part, func(e *element) {
		if e.name == "title" {
			text.WriteString(prose{document: p.document}.within(e))
			return
		}
		for name := range e.find("tx").all("v") {
			text.WriteString(name.content() + ":")
		}
		labels := map[string]string{}
		for point := range cmp.Or(e.find("cat"), e.find("xVal")).all("pt") {
			labels[point.attr("idx")] += point.find("v").content() + " "
		}
		for point := range cmp.Or(e.find("val"), e.find("yVal")).all("pt") {
			fmt.Fprintf(&text, " %s= %s;", labels[point.attr("idx")], point.find("v").content())
			delete(labels, point.attr("idx"))
		}
		text.WriteString("\n")
	}, "title", "ser")
	return "[chart]\n" + text.String()
}

func (p prose) diagram(part string) string {
	var text strings.Builder
	p.document.each(part, func(e *element) { text.WriteString(prose{document: p.document}.text(e)) }, "p")
	return "[diagram]\n" + text.String()
}
