package numfmt

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/xuri/nfp"
)

// An Epoch is the day from which a workbook counts its dates.
type Epoch int

// The two epochs.
const (
	From1900 Epoch = iota
	From1904       // older Macs
)

const (
	lastDay = 2958465 // 9999-12-31
	// falseLeapDay is 29 February 1900, which Excel counts though there was none.
	falseLeapDay = 60
)

// at returns the moment that a number of days stands for, to the nearest unit.
func (e Epoch) at(days float64, unit time.Duration) time.Time {
	start := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if e == From1904 {
		start = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	} else if days < falseLeapDay {
		start = start.AddDate(0, 0, 1)
	}
	whole, rest := math.Modf(days)
	return start.AddDate(0, 0, int(whole)).Add(time.Duration(rest * float64(24*time.Hour)).Round(unit))
}

// A moment is a value as the date codes of one section see it.
type moment struct {
	time       time.Time
	twelveHour bool
	chinese    bool // names of months and days
}

// date shows a date, a time or a length of time.
func (s section) date(days float64, epoch Epoch) string {
	if days > lastDay {
		return general(days)
	}
	decimals := min(len(s.digits()), 3) // of a second
	unit := time.Second / time.Duration(math.Pow10(decimals))
	m := moment{
		time:       epoch.at(days, unit),
		twelveHour: slices.ContainsFunc(s, func(t nfp.Token) bool { return slices.Contains(nfp.AmPm, upper(t)) }),
		chinese:    slices.ContainsFunc(s, namesChinese),
	}
	var text strings.Builder
	var order strings.Builder // of the day, month and year, where they are numbers
	for i, t := range s {
		switch code := upper(t); {
		case t.TType == nfp.TokenTypeElapsedDateTimes:
			text.WriteString(elapsed(days, code))
		case t.TType == nfp.TokenTypeDecimalPoint:
			text.WriteString(".")
		case isDigits(t):
			text.WriteString(m.time.Format(".000")[1 : 1+decimals])
		case t.TType != nfp.TokenTypeDateTimes || code == "":
			text.WriteString(literal(t))
		case s.isMinutes(i):
			text.WriteString(padded(m.time.Minute(), code))
		default:
			text.WriteString(m.field(code))
			if slices.Contains([]string{"D", "DD", "M", "MM", "YYYY"}, code) {
				order.WriteString(code[:1])
			}
		}
	}
	// A reader who does not know the format cannot tell whether 03/04 is in March or in April.
	isAmbiguous := strings.HasPrefix(order.String(), "DM") || strings.HasPrefix(order.String(), "MD")
	if isAmbiguous && m.time.Day() <= 12 && !strings.Contains(text.String(), "月") {
		fmt.Fprintf(&text, " (%s)", m.time.Format(time.DateOnly))
	}
	return text.String()
}

func upper(t nfp.Token) string { return strings.ToUpper(t.TValue) }

func namesChinese(t nfp.Token) bool {
	language := strings.ToLower(part(t, nfp.TokenSubTypeLanguageInfo))
	return language == "804" || language == "404" || strings.HasPrefix(language, "zh")
}

// isMinutes reports whether token i is an m that follows hours or comes before seconds. Any other is the month.
func (s section) isMinutes(i int) bool {
	if code := upper(s[i]); code != "M" && code != "MM" {
		return false
	}
	return strings.HasSuffix(s[:i].dateCodes(), "H") || strings.HasPrefix(s[i+1:].dateCodes(), "S")
}

func (s section) dateCodes() string {
	var codes strings.Builder
	for _, t := range s {
		if t.TType == nfp.TokenTypeDateTimes || t.TType == nfp.TokenTypeElapsedDateTimes {
			codes.WriteString(upper(t))
		}
	}
	return codes.String()
}

func elapsed(days float64, code string) string {
	seconds := int(math.Round(days * 24 * 60 * 60))
	switch {
	case strings.HasPrefix(code, "H"):
		return padded(seconds/(60*60), code)
	case strings.HasPrefix(code, "M"):
		return padded(seconds/60, code)
	}
	return padded(seconds, code)
}

func padded(n int, code string) string { return fmt.Sprintf("%0*d", min(len(code), 2), n) }

// field returns what one code, in upper case, stands for.
func (m moment) field(code string) string {
	t := m.time
	switch letter := code[0]; {
	case code == "上午/下午":
		return strings.Split(code, "/")[t.Hour()/12]
	case code == "AM/PM" || code == "A/P":
		return t.Format("PM")
	case code == "Y" || code == "YY":
		return t.Format("06")
	case letter == 'Y' || letter == 'E': // the year of an era is given as the common one
		return t.Format("2006")
	case letter == 'H' && m.twelveHour:
		return padded((t.Hour()+11)%12+1, code)
	case letter == 'H':
		return padded(t.Hour(), code)
	case letter == 'S':
		return padded(t.Second(), code)
	case letter == 'M':
		return m.month(code)
	case letter == 'D' && len(code) <= 2:
		return padded(t.Day(), code)
	case letter == 'D' || letter == 'A':
		return m.weekday(code)
	}
	return ""
}

func (m moment) month(code string) string {
	switch {
	case len(code) <= 2:
		return padded(int(m.time.Month()), code)
	case m.chinese:
		return m.time.Format("1月")
	case len(code) == 4:
		return m.time.Format("January")
	}
	return m.time.Format("Jan")
}

func (m moment) weekday(code string) string {
	switch {
	case m.chinese || code[0] == 'A':
		return "星期" + string([]rune("日一二三四五六")[m.time.Weekday()])
	case len(code) == 3:
		return m.time.Format("Mon")
	}
	return m.time.Format("Monday")
}
