// Package numfmt shows a spreadsheet's number as its format code says, such as
// #,##0.00 or yyyy-mm-dd. Start at [Parse].
//
// The reader's locale is unknown, so the decimal sign is always a point, and a
// date whose form the locale decides is written as 2027-03-04.
package numfmt

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/nfp"
)

// maxCode is the longest format code that Excel takes, in bytes of UTF-8.
const maxCode = 255 * 3

// A Format is a parsed format code. The zero value is General.
type Format struct {
	sections []section // for positive numbers, negative numbers and zero
}

// A section is one of the parts that semicolons separate in a code.
type section []nfp.Token

// Parse reads a format code. What it does not understand is left out.
func Parse(code string) Format {
	var f Format
	if len(code) > maxCode {
		return f
	}
	parser := nfp.NumberFormatParser()
	for _, s := range parser.Parse(code) {
		if len(f.sections) < 3 && !section(s.Items).has(nfp.TokenTypeTextPlaceHolder) {
			f.sections = append(f.sections, s.Items)
		}
	}
	return f
}

// Builtin returns the code of a format that a workbook names only by its number, or "".
func Builtin(id int) string {
	switch id {
	case 1:
		return "0"
	case 2:
		return "0.00"
	case 3:
		return "#,##0"
	case 4:
		return "#,##0.00"
	case 5, 6, 37, 38, 41, 42:
		return "#,##0;(#,##0)"
	case 7, 8, 39, 40, 43, 44:
		return "#,##0.00;(#,##0.00)"
	case 9:
		return "0%"
	case 10:
		return "0.00%"
	case 11:
		return "0.00E+00"
	case 12:
		return "# ?/?"
	case 13:
		return "# ??/??"
	case 14, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58: // from 27 on, those of East Asia
		return "yyyy-mm-dd"
	case 15:
		return "d-mmm-yy"
	case 16:
		return "d-mmm"
	case 17:
		return "mmm-yy"
	case 18:
		return "h:mm AM/PM"
	case 19:
		return "h:mm:ss AM/PM"
	case 20, 32, 34, 55:
		return "h:mm"
	case 21, 33, 35, 56:
		return "h:mm:ss"
	case 22:
		return "yyyy-mm-dd h:mm"
	case 45:
		return "mm:ss"
	case 46:
		return "[h]:mm:ss"
	case 47:
		return "mm:ss.0"
	case 48:
		return "##0.0E+0"
	}
	return ""
}

// Show returns a value as the format shows it, without padding. A date counts its days from epoch.
func (f Format) Show(value float64, epoch Epoch) string {
	if len(f.sections) == 0 || math.IsNaN(value) || math.Abs(value) > 1e100 {
		return general(value)
	}
	s, needsMinus := f.choose(value)
	var text string
	if s.has(nfp.TokenTypeDateTimes) || s.has(nfp.TokenTypeElapsedDateTimes) {
		text = s.date(math.Abs(value), epoch)
	} else {
		text = s.number(math.Abs(value))
	}
	text = strings.TrimSpace(text)
	if needsMinus && strings.ContainsAny(text, "123456789") {
		return "-" + text
	}
	return text
}

// choose returns the section for a value, and whether a minus sign must go before its text.
func (f Format) choose(value float64) (s section, needsMinus bool) {
	chosen := f.sections[0]
	switch {
	case chosen.has(nfp.TokenTypeCondition):
		i := slices.IndexFunc(f.sections, func(s section) bool { return s.admits(value) })
		if i < 0 {
			return section{{TType: nfp.TokenTypeGeneral}}, value < 0
		}
		return f.sections[i], value < 0 && !strings.ContainsAny(f.sections[i].literals(), "-(")
	case value < 0 && len(f.sections) > 1:
		// It may differ from the first only in its colour, which text cannot show.
		return f.sections[1], f.sections[1].literals() == chosen.literals()
	case value == 0 && len(f.sections) > 2:
		return f.sections[2], false
	}
	return chosen, value < 0
}

// admits reports whether a value meets the section's condition, if it has one.
func (s section) admits(value float64) bool {
	i := s.index(nfp.TokenTypeCondition)
	if i < 0 || len(s[i].Parts) != 2 {
		return true
	}
	operator := s[i].Parts[0].Token.TValue
	limit, _ := strconv.ParseFloat(s[i].Parts[1].Token.TValue, 64) // zero if it is no number
	switch {
	case value < limit:
		return strings.Contains(operator, "<")
	case value > limit:
		return strings.Contains(operator, ">")
	}
	return strings.Contains(operator, "=")
}

func (s section) index(kind string) int {
	return slices.IndexFunc(s, func(t nfp.Token) bool { return t.TType == kind })
}

func (s section) has(kind string) bool { return s.index(kind) >= 0 }

// literals returns what the section shows beside the value.
func (s section) literals() string {
	var text strings.Builder
	for _, t := range s {
		text.WriteString(literal(t))
	}
	return strings.TrimSpace(text.String())
}

// literal returns what a token shows whatever the value is.
func literal(t nfp.Token) string {
	switch t.TType {
	case nfp.TokenTypeLiteral, nfp.TokenTypePercent:
		return t.TValue
	case nfp.TokenTypeCurrencyLanguage:
		return part(t, nfp.TokenSubTypeCurrencyString)
	}
	return ""
}

func part(t nfp.Token, kind string) string {
	for _, p := range t.Parts {
		if p.Token.TType == kind {
			return p.Token.TValue
		}
	}
	return ""
}
