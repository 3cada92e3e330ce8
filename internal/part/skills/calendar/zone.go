package calendar

import (
	_ "embed" // for the Windows names
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/emersion/go-ical"

	"chela/internal/base/clip"
)

const day = 24 * time.Hour

// A zone gives the offset from UTC at an instant. It is not a [time.Location],
// because a calendar may define its own.
//
// A wall time is what a clock in the zone shows. It is kept in a [time.Time] in
// UTC, where every day has 24 hours.
type zone func(instant time.Time) time.Duration

func zoneAt(location *time.Location) zone {
	return func(instant time.Time) time.Duration {
		_, seconds := instant.In(location).Zone()
		return time.Duration(seconds) * time.Second
	}
}

func (z zone) wall(instant time.Time) time.Time { return instant.UTC().Add(z(instant)) }

// instant follows RFC 5545: of a repeated time it takes the first, and a skipped
// time has the offset from before the change.
func (z zone) instant(wall time.Time) time.Time {
	before := z(wall.Add(-day))
	after := z(wall.Add(day))
	if z(wall.Add(-before)) != before && z(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

// windowsZones has a line NAME=IANA for each zone of Windows, without " Standard Time".
//
//go:embed windows_zones.txt
var windowsZones string

// findLocation knows IANA names, also after a prefix such as /mozilla.org/20070129_1/, and those of Windows.
func findLocation(name string) (*time.Location, bool) {
	for rest := name; rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if location, err := time.LoadLocation(rest); err == nil {
			return location, true
		}
	}
	for line := range strings.Lines(windowsZones) {
		windows, iana, _ := strings.Cut(strings.TrimSpace(line), "=")
		if strings.EqualFold(name, windows) || strings.EqualFold(name, windows+" Standard Time") {
			return findLocation(iana)
		}
	}
	return nil, false
}

// zones are those that the times of one calendar can name.
type zones struct {
	floating zone // for a time that names none
	local    zone // for whole days
	defined  []*ical.Component
	known    map[string]zone
}

func newZones(calendar *ical.Calendar, local *time.Location) *zones {
	z := &zones{floating: zoneAt(local), local: zoneAt(local), known: map[string]zone{}}
	if location, ok := findLocation(text(calendar.Component, "X-WR-TIMEZONE")); ok {
		z.floating = zoneAt(location)
	}
	for _, child := range calendar.Children {
		if child.Name == ical.CompTimezone {
			z.defined = append(z.defined, child)
		}
	}
	return z
}

// find prefers the zone database to the calendar's definition, which often has only this year's rules.
func (z *zones) find(name string) (zone, error) {
	if known, ok := z.known[name]; ok {
		return known, nil
	}
	if location, ok := findLocation(name); ok {
		z.known[name] = zoneAt(location)
		return z.known[name], nil
	}
	for _, definition := range z.defined {
		if text(definition, ical.PropTimezoneID) != name {
			continue
		}
		defined, err := readZone(definition)
		if err != nil {
			return nil, fmt.Errorf("its time zone %q: %w", name, err)
		}
		z.known[name] = defined
		return defined, nil
	}
	return nil, fmt.Errorf("its time zone %q is unknown", name)
}

// A transition is a change of a zone's offset.
type transition struct {
	at       time.Time
	from, to time.Duration
}

// lastYear is how far the changes of a zone are worked out.
const lastYear = 2100

// readZone reads a VTIMEZONE.
func readZone(definition *ical.Component) (zone, error) {
	var all []transition
	for _, observance := range definition.Children {
		transitions, err := readObservance(observance)
		if err != nil {
			return nil, err
		}
		all = append(all, transitions...)
	}
	if len(all) == 0 {
		return nil, errors.New("it has no offsets")
	}
	slices.SortFunc(all, func(a, b transition) int { return a.at.Compare(b.at) })
	return func(instant time.Time) time.Duration {
		next := sort.Search(len(all), func(i int) bool { return all[i].at.After(instant) })
		if next == 0 {
			return all[0].from
		}
		return all[next-1].to
	}, nil
}

const offsetLayout = "-0700"

func readObservance(observance *ical.Component) (transitions []transition, err error) {
	from, fromErr := readOffset(text(observance, ical.PropTimezoneOffsetFrom))
	to, toErr := readOffset(text(observance, ical.PropTimezoneOffsetTo))
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	before := zone(func(time.Time) time.Duration { return from })
	series, err := readSeries(observance, &zones{floating: before, local: before})
	if err != nil {
		return nil, err
	}
	starts, err := series.starts(time.Time{}, time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, start := range starts {
		transitions = append(transitions, transition{start.instant(), from, to})
	}
	return transitions, err
}

// readOffset leaves out seconds, which only offsets from long ago have.
func readOffset(value string) (time.Duration, error) {
	parsed, err := time.Parse(offsetLayout, clip.Head(value, len(offsetLayout)))
	_, seconds := parsed.Zone()
	return time.Duration(seconds) * time.Second, err
}

// describeZone returns the VTIMEZONE that must come with an event in a named zone.
func describeZone(location *time.Location, from time.Time) *ical.Component {
	definition := ical.NewComponent(ical.CompTimezone)
	definition.Props.SetText(ical.PropTimezoneID, location.String())
	observances := map[string]*ical.Component{} // by their offsets
	for _, at := range clockChanges(from.AddDate(-1, 0, 0).In(location)) {
		before := at.Add(-time.Second)
		offsets := before.Format(offsetLayout) + at.Format(offsetLayout)
		wall := zoneAt(location).wall(before).Add(time.Second).Format(wallLayout)
		observance := observances[offsets]
		if observance == nil {
			observance = ical.NewComponent(ical.CompTimezoneStandard)
			if at.IsDST() {
				observance.Name = ical.CompTimezoneDaylight
			}
			setValue(observance, ical.PropDateTimeStart, wall)
			setValue(observance, ical.PropTimezoneOffsetFrom, before.Format(offsetLayout))
			setValue(observance, ical.PropTimezoneOffsetTo, at.Format(offsetLayout))
			observances[offsets] = observance
			definition.Children = append(definition.Children, observance)
		}
		observance.Props.Add(&ical.Prop{Name: ical.PropRecurrenceDates, Value: wall})
	}
	return definition
}

// clockChanges returns a time, and the changes of its zone's offset in the next 30 years. It goes
// day by day, because the end that ZoneBounds gives does not get past the last day of a leap year.
func clockChanges(first time.Time) []time.Time {
	changes := []time.Time{first}
	offset := zoneAt(first.Location())
	for at := first; at.Year() < first.Year()+30; at = at.Add(day) {
		if next := at.Add(day); offset(next) != offset(at) {
			start, _ := next.ZoneBounds()
			changes = append(changes, start)
		}
	}
	return changes
}
