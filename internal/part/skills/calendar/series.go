package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/teambition/rrule-go"
)

// maxRepeats bounds the work for one rule. A daily rule gets through five centuries.
const maxRepeats = 200_000

// A series is the starts of one component. One that does not repeat has a single start.
type series struct {
	first           moment
	rule            string
	added, excluded []moment
}

func readSeries(c *ical.Component, z *zones) (series, error) {
	first, firstErr := z.moments(c, ical.PropDateTimeStart)
	added, addedErr := z.moments(c, ical.PropRecurrenceDates)
	excluded, excludedErr := z.moments(c, ical.PropExceptionDates)
	if err := cmp.Or(firstErr, addedErr, excludedErr); err != nil {
		return series{}, err
	}
	if len(first) == 0 {
		return series{}, errors.New("it has no start")
	}
	return series{first[0], text(c, ical.PropRecurrenceRule), added, excluded}, nil
}

func (s series) repeats() bool { return s.rule != "" || len(s.added) > 0 }

// starts returns those between two instants, and may add some just outside them.
func (s series) starts(from, to time.Time) ([]moment, error) {
	repeated, err := s.repeated(from.Add(-day), to.Add(day))
	if err != nil {
		return nil, fmt.Errorf("its rule %.80s: %w", s.rule, err)
	}
	var starts []moment
	seen := map[int64]bool{}
	for _, start := range slices.Concat([]moment{s.first}, repeated, s.added) {
		if start.isDate() && !s.first.isDate() { // an added day has the usual time of day
			start = s.first.at(start.wall.Add(s.first.wall.Sub(s.first.wall.Truncate(day))))
		}
		key := start.instant().Unix()
		if !seen[key] && !slices.ContainsFunc(s.excluded, func(m moment) bool { return m.names(start) }) {
			starts = append(starts, start)
		}
		seen[key] = true
	}
	return starts, nil
}

// repeated returns what the rule gives between two wall times. Rules count in
// wall time, so that an event keeps its hour when the clocks change.
func (s series) repeated(from, to time.Time) (starts []moment, err error) {
	if s.rule == "" {
		return nil, nil
	}
	options, err := s.options()
	if err != nil {
		return nil, err
	}
	if options.Until.IsZero() || options.Until.After(to) {
		options.Until = to
	}
	rule, err := rrule.NewRRule(*options)
	if err != nil {
		return nil, err
	}
	next := rule.Iterator()
	for range maxRepeats {
		wall, ok := next()
		if !ok {
			return starts, nil
		}
		if !wall.Before(from) {
			starts = append(starts, s.first.at(wall))
		}
	}
	return nil, errors.New("it repeats too often")
}

// options parses the rule. Its Until is a wall time.
func (s series) options() (*rrule.ROption, error) {
	parts := ruleParts(s.rule)
	if scale := parts["RSCALE"]; scale != "" && scale != "GREGORIAN" {
		return nil, errors.New("only the Gregorian calendar is supported")
	}
	delete(parts, "RSCALE")
	options, err := rrule.StrToROption(joinRule(parts))
	if err != nil {
		return nil, err
	}
	if options.Freq > rrule.DAILY { // the library never ends on some hourly rules
		return nil, errors.New("it repeats too often")
	}
	options.Dtstart = s.first.wall
	switch until := parts["UNTIL"]; {
	case len(until) == len(dateLayout):
		options.Until = options.Until.Add(day - time.Second)
	case len(until) == len(utcLayout) && !s.first.isDate():
		options.Until = s.first.zone.wall(options.Until)
	}
	return options, nil
}

// ruleParts splits a rule, and drops the empty parts and the extensions, which the library refuses.
func ruleParts(rule string) map[string]string {
	parts := map[string]string{}
	rule = strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(rule, " ", "")), "RRULE:")
	for part := range strings.SplitSeq(rule, ";") {
		if name, value, _ := strings.Cut(part, "="); name != "" && !strings.HasPrefix(name, "X-") {
			parts[name] = value
		}
	}
	return parts
}

// joinRule puts FREQ first, as RFC 5545 asks.
func joinRule(parts map[string]string) string {
	rule := []string{"FREQ=" + parts["FREQ"]}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if name != "FREQ" {
			rule = append(rule, name+"="+parts[name])
		}
	}
	return strings.Join(rule, ";")
}
