package office

import (
	"fmt"
	"strings"
)

// An openDocument reads a text, a spreadsheet or a presentation of LibreOffice.
// Its cells hold their values as they are shown.
type openDocument struct {
	document *document
	isSheet  bool
	rows     int // of the table so far
	slides   int
}

func writeOpenDocument(d *document) {
	o := &openDocument{document: d}
	d.walk("content.xml", []string{"p", "h", "list", "table-row", "tracked-changes", "notes"}, o.write)
}

func (o *openDocument) write(e *element) {
	switch {
	case e.name == "spreadsheet":
		o.isSheet = true
	case e.name == "table" && o.isSheet:
		o.rows = 0
		o.document.line("# Sheet " + e.attr("name"))
	case e.name == "table-row" && o.isSheet:
		o.writeRows(e)
	case e.name == "page":
		o.slides++
		o.document.line(fmt.Sprint("# Slide ", o.slides))
	case e.children != nil:
		o.document.line(o.text(e))
	}
}

// writeRows writes a row once, however often it is repeated. An empty one may be a million times.
func (o *openDocument) writeRows(e *element) {
	r := row{number: o.rows + 1}
	column := 0
	for cell := range e.all("table-cell", "covered-table-cell") {
		end := min(column+max(cell.number("number-columns-repeated", 1), 1), maxColumns)
		for text := o.cell(cell); text != "" && column < end; column++ {
			r.add(column, text)
		}
		column = end
	}
	times := max(e.number("number-rows-repeated", 1), 1)
	o.rows += times
	var mark string
	if times > 1 {
		mark = fmt.Sprint(" to ", o.rows)
	}
	o.document.line(r.line(mark + hiddenMark(e.attr("visibility") == "collapse" || e.attr("visibility") == "filter")))
}

// cell returns a cell as it is shown. A date such as 04/03/2027 is followed by one that has one meaning.
func (o *openDocument) cell(e *element) string {
	text := strings.TrimSpace(o.within(e))
	date, _, _ := strings.Cut(e.attr("date-value"), "T")
	year, _, _ := strings.Cut(date, "-")
	if text != "" && !strings.HasPrefix(text, year) && strings.ContainsAny(text, "/.-") {
		return text + " (" + date + ")"
	}
	return text
}

func (o *openDocument) text(e *element) string {
	switch e.name {
	case "":
		if strings.TrimSpace(e.text) == "" && strings.Contains(e.text, "\n") { // it only indents the XML
			return ""
		}
		return e.text
	case "s":
		return " "
	case "tab":
		return "\t"
	case "line-break":
		return "\n"
	case "tracked-changes", "note-citation":
		return ""
	case "p":
		return o.within(e) + "\n"
	case "h":
		return strings.Repeat("#", max(levelOf(e, "outline-level"), 1)) + " " + o.within(e) + "\n"
	case "list-item":
		return "- " + o.within(e)
	case "note", "notes", "annotation":
		return o.note(e)
	case "table-row":
		var text strings.Builder
		for cell := range e.all("table-cell", "covered-table-cell") {
			text.WriteString("| " + inCell(o.within(cell)) + " ")
		}
		return text.String() + "|\n"
	}
	return o.within(e)
}

func (o *openDocument) within(e *element) string {
	var text strings.Builder
	for _, child := range e.children {
		text.WriteString(o.text(child))
	}
	return text.String()
}

// note returns a footnote, a comment or a speaker's notes.
func (o *openDocument) note(e *element) string {
	var text strings.Builder
	for paragraph := range e.all("p") {
		text.WriteString(o.within(paragraph) + " ")
	}
	if strings.TrimSpace(text.String()) == "" {
		return ""
	}
	return "[note: " + strings.TrimSpace(text.String()) + "] "
}
