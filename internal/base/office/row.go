package office

import (
	"fmt"
	"strings"
)

const (
	maxColumns = 16384
	// maxGap is the most empty cells that are written out. After more, the next cell is named.
	maxGap = 8
)

// A row is a row of a sheet as it is shown: "7: milk |  | 2.50 | ZZ7: far away".
// Its cost depends on the cells that have text, however far apart they are.
type row struct {
	number int
	text   strings.Builder
	next   int // the column after the last that has text, from 0
}

func (r *row) add(column int, text string) {
	text = inCell(text)
	if text == "" || r.text.Len() > maxText {
		return
	}
	if r.text.Len() > 0 {
		r.text.WriteString(" | ")
	}
	if gap := column - r.next; gap < 0 || gap > maxGap {
		fmt.Fprintf(&r.text, "%s%d: ", columnName(column), r.number)
	} else {
		r.text.WriteString(strings.Repeat(" | ", gap))
	}
	r.text.WriteString(text)
	r.next = column + 1
}

// line returns "" for an empty row. The mark follows its number.
func (r *row) line(mark string) string {
	if r.text.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("%d%s: %s", r.number, mark, r.text.String())
}

func columnName(column int) string {
	name := string(rune('A' + column%26))
	if column >= 26 {
		return columnName(column/26-1) + name
	}
	return name
}

// columnOf returns the column of a cell such as AB7, from 0, or fallback if it names none.
func columnOf(cell string, fallback int) int {
	column := 0
	for _, letter := range strings.TrimRight(cell, "0123456789") {
		column = column*26 + int(letter-'A') + 1
		if letter < 'A' || letter > 'Z' || column > maxColumns {
			return fallback
		}
	}
	if column == 0 {
		return fallback
	}
	return column - 1
}
