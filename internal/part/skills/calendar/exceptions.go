package calendar

import (
	"maps"
	"slices"

	"github.com/emersion/go-ical"
)

// These change single occurrences in a document that has one event, as a file on a CalDAV server does.

// mainEvent returns the event that the others replace occurrences of. An invitation to
// single occurrences lacks one, and then it returns the first.
func (d *document) mainEvent() *event {
	i := slices.IndexFunc(d.events, func(e *event) bool { return e.replaces == nil })
	return d.events[max(i, 0)]
}

// detach adds an event that replaces one occurrence, so that it can be changed alone.
func (d *document) detach(o occurrence) *event {
	c := ical.NewComponent(ical.CompEvent)
	c.Props = maps.Clone(o.event.component.Props)
	c.Children = o.event.component.Children
	for _, name := range []string{ical.PropRecurrenceRule, ical.PropRecurrenceDates, ical.PropExceptionDates} {
		c.Props.Del(name)
	}
	c.Props.Set(o.start.property(ical.PropRecurrenceID))
	setTimes(c, o.start, o.end)
	e := &event{component: c, series: series{first: o.start}, length: o.event.length, inDays: o.event.inDays}
	e.replaces = &o.start
	d.calendar.Children = append(d.calendar.Children, c)
	d.events = append(d.events, e)
	return e
}

// exclude takes one occurrence out, and returns the main event.
func (d *document) exclude(o occurrence) *event {
	start := o.start
	if o.event.replaces != nil {
		start = *o.event.replaces
		d.remove(o.event)
	}
	main := d.mainEvent()
	if main.replaces == nil {
		main.component.Props.Add(start.property(ical.PropExceptionDates))
	}
	return main
}

// dropStrayReplacements removes the replacements of occurrences that a new rule no longer has.
func (d *document) dropStrayReplacements(main *event) {
	for _, e := range slices.Clone(d.events) {
		if e.replaces == nil || e == main {
			continue
		}
		starts, _ := main.series.starts(e.replaces.instant(), e.replaces.instant()) // the rule has been checked
		if !slices.ContainsFunc(starts, e.replaces.names) {
			d.remove(e)
		}
	}
}

func (d *document) remove(e *event) {
	d.events = slices.DeleteFunc(d.events, func(other *event) bool { return other == e })
	isIt := func(c *ical.Component) bool { return c == e.component }
	d.calendar.Children = slices.DeleteFunc(d.calendar.Children, isIt)
}
