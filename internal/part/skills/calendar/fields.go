package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/spf13/pflag"
	"github.com/teambition/rrule-go"
)

// fields are what the command line says of an event.
type fields struct {
	given func(flag string) bool

	title, location, notes string
	start, end, zone, rule string
	alarm                  time.Duration
}

func newFields(flags *pflag.FlagSet) *fields {
	f := &fields{given: flags.Changed}
	flags.StringVar(&f.title, "title", "", "what the event is called")
	flags.StringVar(&f.start, "start", "", "a time such as 2027-03-01T17:00, or a date for whole days")
	flags.StringVar(&f.end, "end", "", "the end, or the last of the whole days")
	flags.StringVar(&f.zone, "zone", "", "the time zone of --start and --end, such as Asia/Tokyo")
	flags.StringVar(&f.location, "location", "", "where it is")
	flags.StringVar(&f.notes, "notes", "", "its description")
	flags.StringVar(&f.rule, "repeat", "", "an RRULE, such as FREQ=WEEKLY;BYDAY=MO,TH;UNTIL=20270630")
	flags.DurationVar(&f.alarm, "alarm", 0, "how long before it the calendar app reminds, such as 30m")
	return f
}

// apply changes an event. One that is new has no start yet.
func (f *fields) apply(e *event, local *time.Location) error {
	for _, field := range []struct{ flag, property, value string }{
		{"title", ical.PropSummary, f.title},
		{"location", ical.PropLocation, f.location},
		{"notes", ical.PropDescription, f.notes},
	} {
		if f.given(field.flag) {
			e.component.Props.SetText(field.property, strings.ReplaceAll(field.value, "\r", ""))
		}
	}
	if f.given("alarm") {
		setAlarm(e.component, f.alarm)
	}
	if f.given("zone") {
		var found bool
		if local, found = findLocation(f.zone); !found || !f.given("start") {
			return errors.New("--zone takes a name such as Asia/Tokyo, and needs --start")
		}
	}
	if err := f.applyTimes(e, local); err != nil {
		return err
	}
	if f.given("repeat") {
		return setRule(e, f.rule)
	}
	return nil
}

func (f *fields) applyTimes(e *event, location *time.Location) (err error) {
	if !f.given("start") && !f.given("end") {
		return nil
	}
	if f.given("start") {
		start, err := parseTime(f.start, location)
		if err != nil {
			return err
		}
		if old := e.series.first; old.zone == nil || old.isDate() != start.isDate() {
			e.inDays = start.isDate()
			e.length = usualLength(start)
		} else if old.zoneID != "" && !f.given("zone") { // a series stays in its own zone
			start = old.at(old.zone.wall(start.instant()))
		}
		e.series.first = start
	}
	start := e.series.first
	end := e.end(start)
	if f.given("end") {
		if end, err = parseEnd(f.end, start, location); err != nil {
			return err
		}
	}
	setTimes(e.component, start, end)
	return nil
}

func usualLength(start moment) time.Duration {
	if start.isDate() {
		return day
	}
	return time.Hour
}

// parseEnd returns an end in the form of the start. iCalendar ends whole days with the day after the last.
func parseEnd(value string, start moment, location *time.Location) (moment, error) {
	end, err := parseTime(value, location)
	switch {
	case err != nil:
		return end, err
	case end.isDate() != start.isDate():
		return end, errors.New("the start and the end must both be dates, or both be times")
	case end.isDate():
		end = start.at(end.wall.Add(day))
	default:
		end = start.at(start.zone.wall(end.instant()))
	}
	if !end.instant().After(start.instant()) {
		return end, errors.New("the end must come after the start")
	}
	return end, nil
}

func setTimes(c *ical.Component, start, end moment) {
	c.Props.Set(start.property(ical.PropDateTimeStart))
	c.Props.Del(ical.PropDateTimeEnd)
	if end.wall.After(start.wall) { // an event without a length has no end
		c.Props.Set(end.property(ical.PropDateTimeEnd))
	}
	c.Props.Del(ical.PropDuration)
	c.Props.Del("X-MICROSOFT-CDO-ALLDAYEVENT")
}

// setRule checks a rule, and gives its UNTIL the form that RFC 5545 wants for the event's start.
func setRule(e *event, rule string) error {
	e.series.rule = rule
	if rule == "" {
		e.component.Props.Del(ical.PropRecurrenceRule)
		return nil
	}
	first := e.series.first
	options, err := e.series.options()
	if err != nil {
		return fmt.Errorf("--repeat takes a rule such as FREQ=WEEKLY;BYDAY=MO: %w", err)
	}
	checked, err := rrule.NewRRule(*options)
	if err != nil {
		return fmt.Errorf("--repeat: %w", err)
	}
	// Calendar apps disagree about a start that is not among the rule's days.
	if !checked.After(first.wall, true).Equal(first.wall) {
		return fmt.Errorf("the start, %s, must be the first day of the rule", first.wall.Format(dayLayout))
	}
	parts := ruleParts(rule)
	switch {
	case options.Until.IsZero():
	case options.Count > 0:
		return errors.New("--repeat takes COUNT or UNTIL, not both")
	case first.zoneID == "":
		parts["UNTIL"] = options.Until.Format(first.layout)
	default:
		parts["UNTIL"] = first.zone.instant(options.Until).Format(utcLayout)
	}
	setValue(e.component, ical.PropRecurrenceRule, joinRule(parts))
	return nil
}

// setAlarm replaces the event's alarms.
func setAlarm(c *ical.Component, before time.Duration) {
	alarm := ical.NewComponent(ical.CompAlarm)
	alarm.Props.SetText(ical.PropAction, "DISPLAY")
	alarm.Props.SetText(ical.PropDescription, text(c, ical.PropSummary))
	setValue(alarm, ical.PropTrigger, fmt.Sprintf("-PT%dM", int(before.Abs().Minutes())))
	c.Children = []*ical.Component{alarm}
}

// defineZone adds the definition of a time's zone, unless the document has it.
func (d *document) defineZone(m moment) {
	isIt := func(c *ical.Component) bool { return text(c, ical.PropTimezoneID) == m.zoneID }
	location, err := time.LoadLocation(m.zoneID)
	if m.zoneID != "" && err == nil && !slices.ContainsFunc(d.calendar.Children, isIt) {
		d.calendar.Children = slices.Insert(d.calendar.Children, 0, describeZone(location, m.instant()))
	}
}
