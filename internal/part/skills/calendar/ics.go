package calendar

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/emersion/go-ical"

	"chela/internal/base/textfile"
)

// The layouts of iCalendar's times.
const (
	dateLayout = "20060102"
	wallLayout = "20060102T150405"
	utcLayout  = wallLayout + "Z"
)

var errNoCalendar = errors.New("it is not an iCalendar (.ics) file; a sign-in page or a wrong address gives this")

// decode reads an iCalendar file. It leaves out each line that is not valid, and
// counts those: one such line would otherwise hide a whole feed.
func decode(data []byte) (calendar *ical.Calendar, badLines int, err error) {
	// Unfolding comes first, because a fold may lie within a character.
	data = []byte(unfold(string(data)))
	data, _ = textfile.Decode(data) // what is not UTF-8 is shown as U+FFFD
	calendar = ical.NewCalendar()
	var open []*ical.Component
	found := false
	for line := range strings.Lines(unfold(string(data))) {
		line = strings.TrimRight(line, "\r\n")
		keyword, name, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(line)), ":")
		switch {
		case keyword == "BEGIN" && name == ical.CompCalendar: // a file may have several
			open = []*ical.Component{calendar.Component}
			found = true
		case keyword == "" || len(open) == 0:
		case keyword == "BEGIN":
			parent := open[len(open)-1]
			child := ical.NewComponent(name)
			parent.Children = append(parent.Children, child)
			open = append(open, child)
		case keyword == "END" && name == open[len(open)-1].Name:
			open = open[:len(open)-1]
		case keyword == "END":
			return nil, 0, fmt.Errorf("its %.20s has no end", open[len(open)-1].Name)
		case !addProperty(open[len(open)-1], line):
			badLines++
		}
	}
	if !found {
		return nil, 0, errNoCalendar
	}
	if len(open) > 0 {
		return nil, 0, errors.New("it is cut short")
	}
	return calendar, badLines, nil
}

func unfold(text string) string {
	return strings.NewReplacer("\r\n ", "", "\r\n\t", "", "\n ", "", "\n\t", "").Replace(text)
}

// addProperty adds one line to a component, and reports whether the line is valid.
func addProperty(to *ical.Component, line string) (ok bool) {
	defer func() { _ = recover() }() // the decoder panics at some invalid parameters
	parsed, err := ical.NewDecoder(strings.NewReader("BEGIN:VCALENDAR\n" + line + "\nEND:VCALENDAR\n")).Decode()
	if err != nil {
		return false
	}
	for name, props := range parsed.Props {
		to.Props[name] = append(to.Props[name], props...)
	}
	return true
}

func encode(calendar *ical.Calendar) (string, error) {
	var out bytes.Buffer
	err := ical.NewEncoder(&out).Encode(calendar)
	return out.String(), err
}

// text returns a property's text, or "". The library's own method stops at a
// comma that is not escaped, which many feeds have.
func text(c *ical.Component, name string) string {
	prop := c.Props.Get(name)
	if prop == nil {
		return ""
	}
	if !strings.Contains(prop.Value, `\`) {
		return strings.TrimSpace(prop.Value)
	}
	return strings.NewReplacer(`\\`, `\`, `\,`, ",", `\;`, ";", `\n`, "\n", `\N`, "\n").Replace(prop.Value)
}

// setValue sets a property whose value is not text, and so is not escaped.
func setValue(c *ical.Component, name, value string) {
	c.Props.Set(&ical.Prop{Name: name, Value: value})
}

// A moment is a date or a time, as a calendar gives it.
type moment struct {
	wall   time.Time
	zone   zone
	zoneID string // its TZID, if it has one
	layout string
}

func (m moment) instant() time.Time { return m.zone.instant(m.wall) }

func (m moment) isDate() bool { return m.layout == dateLayout }

// at returns the moment with another wall time.
func (m moment) at(wall time.Time) moment {
	m.wall = wall
	return m
}

// names reports whether m, as an EXDATE or a RECURRENCE-ID, means the occurrence
// with that start. Outlook names a whole day by its midnight.
func (m moment) names(start moment) bool {
	switch {
	case m.isDate() || start.isDate():
		return m.wall.Truncate(day).Equal(start.wall.Truncate(day))
	case m.layout == wallLayout && m.zoneID == "":
		return m.wall.Equal(start.wall)
	}
	return m.instant().Equal(start.instant())
}

func (m moment) property(name string) *ical.Prop {
	prop := ical.NewProp(name)
	prop.Value = m.wall.Format(m.layout)
	if m.isDate() {
		prop.SetValueType(ical.ValueDate)
	} else if m.zoneID != "" {
		prop.Params.Set(ical.PropTimezoneID, m.zoneID)
	}
	return prop
}

// parse reads a time in the zone of that name, which may be empty.
func (z *zones) parse(value, zoneID string) (m moment, err error) {
	switch len(value) {
	case len(dateLayout):
		m = moment{layout: dateLayout, zone: z.local}
	case len(utcLayout):
		m = moment{layout: utcLayout, zone: zoneAt(time.UTC)}
	default:
		m = moment{layout: wallLayout, zone: z.floating, zoneID: zoneID}
	}
	if m.wall, err = time.Parse(m.layout, value); err != nil {
		return m, fmt.Errorf("%.30q is not a date or a time", value)
	}
	if m.zoneID != "" {
		m.zone, err = z.find(m.zoneID)
	}
	return m, err
}

// moments returns all the times that the properties of one name list. Of a period it gives the start.
func (z *zones) moments(c *ical.Component, name string) (all []moment, err error) {
	for _, prop := range c.Props[name] {
		zoneID := strings.Join(prop.Params.Values(ical.PropTimezoneID), ",") // Outlook's may have commas
		for value := range strings.SplitSeq(prop.Value, ",") {
			value, _, _ = strings.Cut(strings.ToUpper(strings.TrimSpace(value)), "/")
			if value == "" {
				continue
			}
			m, err := z.parse(value, zoneID)
			if err != nil {
				return nil, err
			}
			all = append(all, m)
		}
	}
	return all, nil
}
