package calendar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"
)

// An event is one VEVENT.
type event struct {
	component *ical.Component
	series    series
	length    time.Duration
	inDays    bool    // the length counts in wall time
	replaces  *moment // the occurrence of another event that this one replaces
}

func readEvent(c *ical.Component, z *zones) (*event, error) {
	s, seriesErr := readSeries(c, z)
	ends, endErr := z.moments(c, ical.PropDateTimeEnd)
	replaced, replacedErr := z.moments(c, ical.PropRecurrenceID)
	if err := cmp.Or(seriesErr, endErr, replacedErr); err != nil {
		return nil, err
	}
	e := &event{component: c, series: s}
	if len(replaced) > 0 {
		e.replaces = &replaced[0]
		e.series = series{first: s.first} // some programs copy the rule into a replacement
	}
	first := &e.series.first
	if text(c, "X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE" && first.wall.Equal(first.wall.Truncate(day)) {
		*first = moment{wall: first.wall, zone: z.local, layout: dateLayout}
	}
	switch duration := c.Props.Get(ical.PropDuration); {
	case len(ends) > 0 && first.isDate():
		e.length = ends[0].wall.Sub(first.wall)
	case len(ends) > 0:
		e.length = ends[0].instant().Sub(first.instant())
	case duration != nil:
		length, err := duration.Duration()
		if err != nil {
			return nil, err
		}
		e.length = length
		e.inDays = !strings.Contains(duration.Value, "T")
	}
	e.length = max(e.length, 0)
	if first.isDate() {
		e.length = max(e.length, day)
		e.inDays = true
	}
	return e, nil
}

func (e *event) text(name string) string { return text(e.component, name) }

// end returns the end of the occurrence with that start.
func (e *event) end(start moment) moment {
	if e.inDays {
		return start.at(start.wall.Add(e.length))
	}
	return start.at(start.zone.wall(start.instant().Add(e.length)))
}

// An occurrence is an event at one time.
type occurrence struct {
	event      *event
	start, end moment
}

// A span is the time from one instant until just before another.
type span struct{ from, to time.Time }

func (s span) overlaps(o occurrence) bool {
	start := o.start.instant()
	return start.Before(s.to) && (o.end.instant().After(s.from) || start.Equal(s.from))
}

// A document is an iCalendar file with its events read.
type document struct {
	calendar *ical.Calendar
	zones    *zones
	events   []*event
	problems []string // what could not be read
}

func readDocument(data []byte, local *time.Location) (*document, error) {
	calendar, badLines, err := decode(data)
	if err != nil {
		return nil, err
	}
	d := &document{calendar: calendar, zones: newZones(calendar, local)}
	if badLines > 0 {
		d.problems = append(d.problems, fmt.Sprintf("invalid lines were left out (%d)", badLines))
	}
	for _, component := range calendar.Events() {
		e, err := readEvent(component.Component, d.zones)
		if err != nil {
			d.leaveOut(component.Component, err)
			continue
		}
		d.events = append(d.events, e)
	}
	return d, nil
}

func (d *document) leaveOut(c *ical.Component, why error) {
	d.problems = append(d.problems, fmt.Sprintf("%.80q, which starts at %.16s, is left out: %v",
		text(c, ical.PropSummary), text(c, ical.PropDateTimeStart), why))
}

// occurrences returns what takes place in a span. It adds to the document's problems.
func (d *document) occurrences(within span) (all []occurrence) {
	replaced := map[string][]moment{} // by UID
	for _, e := range d.events {
		if e.replaces != nil {
			replaced[e.text(ical.PropUID)] = append(replaced[e.text(ical.PropUID)], *e.replaces)
			d.checkRange(e)
		}
	}
	for _, e := range d.events {
		if strings.EqualFold(e.text(ical.PropStatus), "CANCELLED") {
			continue
		}
		s := e.series
		if e.replaces == nil {
			s.excluded = slices.Concat(s.excluded, replaced[e.text(ical.PropUID)])
		}
		starts, err := s.starts(within.from.Add(-e.length), within.to)
		if err != nil {
			d.leaveOut(e.component, err)
		}
		for _, start := range starts {
			if o := (occurrence{e, start, e.end(start)}); within.overlaps(o) {
				all = append(all, o)
			}
		}
	}
	return all
}

// checkRange reports a change to "this and all later" occurrences, which is applied only to the first.
func (d *document) checkRange(e *event) {
	if e.component.Props.Get(ical.PropRecurrenceID).Params.Get(ical.ParamRange) != "" {
		d.problems = append(d.problems, fmt.Sprintf("%.80q was changed from %s on, but later days show no change",
			e.text(ical.PropSummary), e.replaces.wall.Format(time.DateOnly)))
	}
}
