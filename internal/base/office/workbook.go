package office

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"chela/internal/base/numfmt"
)

// A workbook is what the sheets of an Excel file share.
type workbook struct {
	document *document
	epoch    numfmt.Epoch
	// uncomputed means that the program which wrote it left the formulas for Excel to work out.
	uncomputed bool
	texts      []string
	formats    []*numfmt.Format // by a cell's style
	escape     *regexp.Regexp
}

func writeWorkbook(d *document, main string) {
	w := &workbook{document: d, escape: regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)}
	var sheets []*element
	var names []string
	d.each(main, func(e *element) {
		switch {
		case e.name == "sheet":
			sheets = append(sheets, e)
			names = append(names, e.attr("name"))
		case e.isSet("date1904"):
			w.epoch = numfmt.From1904
		case e.isSet("fullCalcOnLoad"):
			w.uncomputed = true
		}
	}, "sheet", "workbookPr", "calcPr")
	related := d.relations(main)
	d.each(related.first("sharedStrings"), func(e *element) { w.texts = append(w.texts, w.richText(e)) }, "si")
	w.readFormats(related.first("styles"))

	if len(names) > 1 { // so that a reader of the first lines knows of the others
		d.line("Sheets: " + strings.Join(names, ", "))
	}
	for _, sheet := range sheets {
		hidden := cmp.Or(sheet.attr("state"), "visible") != "visible"
		d.line("# Sheet " + sheet.attr("name") + hiddenMark(hidden))
		w.writeSheet(related.byID[sheet.attr("id")].target)
	}
}

func (w *workbook) readFormats(part string) {
	codes := map[int]string{}
	parsed := map[int]*numfmt.Format{}
	w.document.each(part, func(list *element) {
		for e := range list.all("numFmt", "xf") {
			id := e.number("numFmtId", 0)
			if e.name == "numFmt" {
				codes[id] = e.attr("formatCode")
				continue
			}
			if parsed[id] == nil {
				parsed[id] = new(numfmt.Parse(cmp.Or(codes[id], numfmt.Builtin(id))))
			}
			w.formats = append(w.formats, parsed[id])
		}
	}, "numFmts", "cellXfs")
}

func (w *workbook) writeSheet(part string) {
	d := w.document
	number := 0
	d.each(part, func(e *element) {
		switch {
		case e.name == "row":
			number = e.number("r", number+1)
			d.line(w.row(e, number))
		case e.isSet("hidden"):
			name := func(end string) string { return columnName(max(e.number(end, 1), 1) - 1) }
			d.line(fmt.Sprintf("[Columns %s to %s are hidden.]", name("min"), name("max")))
		}
	}, "row", "col")
	d.each(d.relations(part).first("comments"), func(e *element) {
		d.line(fmt.Sprintf("[comment on %s] %s", e.attr("ref"), inCell(w.richText(e))))
	}, "comment")
}

func (w *workbook) row(e *element, number int) string {
	r := row{number: number}
	column := -1
	for cell := range e.all("c") {
		column = columnOf(cell.attr("r"), column+1)
		r.add(column, w.cell(cell))
	}
	return r.line(hiddenMark(e.isSet("hidden")))
}

func (w *workbook) cell(e *element) string {
	value := e.find("v").content()
	// In place of a result that they have not worked out, libraries write nothing or zero.
	hasNoResult := value == "" && e.attr("t") != "str" || w.uncomputed && value == "0"
	if formula := e.find("f"); formula != nil && hasNoResult {
		return "=" + formula.content() + " (not computed)"
	}
	switch e.attr("t") {
	case "s":
		if i, err := strconv.Atoi(value); err == nil && 0 <= i && i < len(w.texts) {
			return w.texts[i]
		}
		return ""
	case "inlineStr":
		return w.richText(e)
	case "b":
		return strings.ToUpper(strconv.FormatBool(value == "1" || value == "true"))
	case "str", "e", "d": // a formula's text, an error, and a date that is written as one
		return value
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return value
	}
	var format numfmt.Format
	if style := e.number("s", 0); 0 <= style && style < len(w.formats) {
		format = *w.formats[style]
	}
	return format.Show(number, w.epoch)
}

// richText joins the runs of a text, without the readings that Japanese ones have.
func (w *workbook) richText(e *element) string {
	var text strings.Builder
	for run := range e.all("t", "rPh") {
		if run.name == "t" {
			text.WriteString(run.content())
		}
	}
	return w.escape.ReplaceAllStringFunc(text.String(), func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern has matched
		return string(rune(code))
	})
}
