package calendar

import (
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

// listed returns what is shown in Paris of a file, from 1 March 2027 on.
func listed(t testing.TB, file string, days int) string {
	t.Helper()
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	within, err := (&program{local: paris}).days("2027-03-01", days)
	if err != nil {
		t.Fatal(err)
	}
	a := &agenda{local: paris, within: within}
	if err := a.add("c", resource{Data: file}); err != nil {
		return err.Error()
	}
	var out strings.Builder
	a.print(&out, query{})
	_, lines, _ := strings.Cut(out.String(), "\n")
	return strings.TrimSpace(strings.NewReplacer(" | repeats", "", " | c", "", ` | ""`, "").Replace(lines))
}

// file returns a calendar with these events, in which a space stands for the end of a line and __ for a space.
func file(events ...string) string {
	for i, event := range events {
		if !strings.HasPrefix(event, "BEGIN:") {
			events[i] = "BEGIN:VEVENT UID:1 " + event + " END:VEVENT"
		}
	}
	text := "BEGIN:VCALENDAR " + strings.Join(events, " ") + " END:VCALENDAR "
	return strings.NewReplacer(" ", "\r\n", "__", " ").Replace(text)
}

func TestOccurrences(t *testing.T) {
	const ownZone = "BEGIN:VTIMEZONE TZID:Customized " +
		"BEGIN:STANDARD DTSTART:16010101T020000 TZOFFSETFROM:-0400 TZOFFSETTO:-0500 " +
		"RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11 END:STANDARD " +
		"BEGIN:DAYLIGHT DTSTART:16010101T020000 TZOFFSETFROM:-0500 TZOFFSETTO:-0400 " +
		"RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3 END:DAYLIGHT END:VTIMEZONE"
	const weekly = "DTSTART;TZID=Europe/Paris:20270301T090000 RRULE:FREQ=WEEKLY;COUNT=3"
	for name, test := range map[string]struct{ file, want string }{
		"UTC":      {file("DTSTART:20270301T230000Z DURATION:PT90M"), "Tue 2027-03-02 00:00-01:30"},
		"floating": {file("DTSTART:20270330T090000"), "Tue 2027-03-30 09:00"},
		"begun before": {
			file("DTSTART;VALUE=DATE:20270227 DTEND;VALUE=DATE:20270302"), "Sat 2027-02-27 to Mon 2027-03-01, all day",
		},
		"ended before": {file("DTSTART;VALUE=DATE:20270228 DTEND;VALUE=DATE:20270301"), "No events."},
		"cancelled":    {file("DTSTART:20270302T090000 STATUS:CANCELLED"), "No events."},
		"an old birthday": {
			file("DTSTART;VALUE=DATE:16040305 RRULE:FREQ=YEARLY"), "Fri 2027-03-05 all day",
		},
		"last Friday": {
			file("DTSTART:20200131T090000 RRULE:FREQ=MONTHLY;BYDAY=-1FR"), "Fri 2027-03-26 09:00",
		},
		"every other week": {
			file("DTSTART:20270104T090000 RRULE:FREQ=WEEKLY;INTERVAL=2;UNTIL=20270315"),
			"Mon 2027-03-01 09:00\nMon 2027-03-15 09:00",
		},
		"until an instant": {
			file("DTSTART;TZID=Asia/Tokyo:20270302T080000 RRULE:FREQ=DAILY;UNTIL=20270302T230000Z"),
			"Tue 2027-03-02 00:00\nWed 2027-03-03 00:00",
		},
		"a skipped hour": {file("DTSTART;TZID=Europe/Paris:20270328T023000"), "Sun 2027-03-28 03:30"},
		"excluded and added": {
			file(weekly + " EXDATE:20270301T080000Z,20270308T080000Z RDATE:20270317T110000Z"),
			"Mon 2027-03-15 09:00\nWed 2027-03-17 12:00",
		},
		"moved away and cancelled": {
			file(weekly, "RECURRENCE-ID:20270308T080000Z DTSTART:20270601T090000",
				"RECURRENCE-ID:20270315T080000Z DTSTART:20270315T080000Z STATUS:CANCELLED"),
			"Mon 2027-03-01 09:00",
		},
		"a Windows zone": {
			file("DTSTART;TZID=China__Standard__Time:20270302T150000"), "Tue 2027-03-02 08:00",
		},
		"a zone of its own": {
			file(ownZone, "DTSTART;TZID=Customized:20270308T090000 RRULE:FREQ=WEEKLY;COUNT=2"),
			"Mon 2027-03-08 15:00\nMon 2027-03-15 14:00",
		},
		"an unknown zone": {
			file("SUMMARY:A DTSTART;TZID=Mars:20270302T090000"),
			"No events.\nWarning: c: \"A\", which starts at 20270302T090000, is left out: " +
				"its time zone \"Mars\" is unknown",
		},
		"a rule without an hour": {
			file("SUMMARY:A DTSTART:20270302T080000 RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=9"),
			"No events.\nWarning: c: \"A\", which starts at 20270302T080000, is left out: " +
				"its rule FREQ=HOURLY;INTERVAL=2;BYHOUR=9: it repeats too often",
		},
		"a rule without a day": {
			file("DTSTART:20200101T090000 RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"), "No events.",
		},
		"text stays on its line": {
			file(`DTSTART:20270302T090000 SUMMARY:a,b\n"c"`), `Tue 2027-03-02 09:00 | "a,b \"c\""`,
		},
		"a bad line": {
			file(`DTSTART:20270302T090000 X;Y="`), "Tue 2027-03-02 09:00\nWarning: c: invalid lines were left out (1)",
		},
		"a sign-in page": {"<html>", errNoCalendar.Error()},
		"cut short":      {strings.TrimSuffix(file(weekly), "END:VCALENDAR\r\n"), "it is cut short"},
	} {
		if got := listed(t, test.file, 31); got != test.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, test.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := file("DTSTART:20270302T090000 SUMMARY:牙医")
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"BOM":                    "\uFEFF" + plain,
		"UTF-16":                 string(wide),
		"LF and blank lines":     strings.ReplaceAll(plain, "\r\n", "\n\n"),
		"lower case":             strings.ToLower(plain),
		"folded within a letter": strings.Replace(plain, "牙", "\xe7\r\n \x89\x99", 1),
	} {
		if got := listed(t, text, 7); got != `Tue 2027-03-02 09:00 | "牙医"` {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAWrittenZoneReadsBack(t *testing.T) {
	from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"Europe/Paris", "Australia/Lord_Howe", "Asia/Shanghai", "UTC"} {
		location, _ := findLocation(name)
		read, err := readZone(describeZone(location, from))
		if err != nil {
			t.Fatal(name, err)
		}
		for at := from; at.Year() < 2050; at = at.Add(100 * time.Hour) {
			if read(at) != zoneAt(location)(at) {
				t.Fatalf("%s is %v from UTC at %v", name, read(at), at)
			}
		}
	}
}

func TestEveryWindowsZoneIsKnown(t *testing.T) {
	for line := range strings.Lines(windowsZones) {
		name, _, _ := strings.Cut(line, "=")
		if _, found := findLocation(name); !found {
			t.Error(line)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add(file("DTSTART;TZID=Europe/Paris:20270301T090000 DURATION:P1D RRULE:FREQ=WEEKLY;BYDAY=MO EXDATE:20270308"))
	f.Fuzz(func(t *testing.T, text string) {
		if got := listed(t, text, 7); strings.ContainsAny(got, "\x00\x1b") {
			t.Errorf("a control character is shown: %q", got)
		}
	})
}
