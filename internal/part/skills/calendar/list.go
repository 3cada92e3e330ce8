package calendar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/spf13/cobra"

	"chela/internal/base/clip"
)

// These keep a list within what the model is shown of a command's output.
const (
	maxListBytes = 30 << 10
	maxProblems  = 10
	maxDays      = 3660
)

// A query is what to list.
type query struct {
	from, search, calendar, file string
	days                         int
	details                      bool
}

// An entry is an occurrence, and where it is from.
type entry struct {
	occurrence occurrence
	calendar   string
	id         string // empty if it cannot be changed
}

// An agenda collects entries from several calendars.
type agenda struct {
	local    *time.Location
	within   span
	entries  []entry
	problems []string
}

func (p *program) listCommand() *cobra.Command {
	var q query
	cmd := command("list", "Show events", 0, func(ctx context.Context, _ []string) error { return p.list(ctx, q) })
	flags := cmd.Flags()
	flags.StringVar(&q.from, "from", "", "the first `DATE` (default today)")
	flags.IntVar(&q.days, "days", 7, "how many days")
	flags.StringVar(&q.search, "search", "", "only events with this `TEXT` in the title, place or notes")
	flags.StringVar(&q.calendar, "calendar", "", "only this calendar")
	flags.StringVar(&q.file, "file", "", "read this .ics file instead")
	flags.BoolVar(&q.details, "details", false, "add notes, people and the rule of repetition")
	return cmd
}

// days returns the span of so many days from a date.
func (p *program) days(date string, count int) (span, error) {
	first, err := parseTime(date, p.local)
	if count < 1 || count > maxDays {
		err = fmt.Errorf("--days takes 1 to %d", maxDays)
	}
	return span{first.instant(), first.zone.instant(first.wall.AddDate(0, 0, count))}, err
}

func (p *program) list(ctx context.Context, q query) error {
	within, err := p.days(cmp.Or(q.from, p.now.In(p.local).Format(time.DateOnly)), q.days)
	if err != nil {
		return err
	}
	a := &agenda{local: p.local, within: within}
	if q.file != "" {
		data, err := os.ReadFile(q.file)
		if err != nil {
			return err
		}
		if err := a.add("file", resource{Data: string(data)}); err != nil {
			return notRead(q.file, err)
		}
		a.print(p.out, q)
		return nil
	}
	calendars, failures := p.collections(ctx, q.calendar)
	read := 0
	for _, c := range calendars {
		if err := a.addCalendar(ctx, c); err != nil {
			failures = errors.Join(failures, notRead(c.name, err))
		} else {
			read++
		}
	}
	if read > 0 { // or "No events" would mislead
		a.print(p.out, q)
	}
	return failures
}

func (a *agenda) addCalendar(ctx context.Context, c collection) error {
	files, err := c.files(ctx, a.within)
	if err != nil {
		return err
	}
	if !c.source.CalDAV {
		return a.add(c.name, files[0])
	}
	for _, file := range files {
		if file.Data == "" { // some servers list the calendar itself
			continue
		}
		if err := a.add(c.name, file); err != nil {
			a.problems = append(a.problems, fmt.Sprintf("%s: an event is left out: %v", c.name, err))
		}
	}
	return nil
}

func (a *agenda) add(calendar string, file resource) error {
	d, err := readDocument([]byte(file.Data), a.local)
	if err != nil {
		return err
	}
	id := ""
	if file.Href != "" {
		id = idOf(file.Href)
	}
	for _, o := range d.occurrences(a.within) {
		a.entries = append(a.entries, entry{o, calendar, id})
	}
	for _, problem := range d.problems {
		a.problems = append(a.problems, calendar+": "+problem)
	}
	return nil
}

const dayLayout = "Mon 2006-01-02"

func (a *agenda) print(out io.Writer, q query) {
	entries := slices.DeleteFunc(a.entries, func(e entry) bool { return !e.occurrence.event.mentions(q.search) })
	slices.SortStableFunc(entries, func(a, b entry) int {
		return a.occurrence.start.instant().Compare(b.occurrence.start.instant())
	})
	fmt.Fprintf(out, "From %s to %s, in %s:\n", a.within.from.In(a.local).Format(dayLayout),
		a.within.to.Add(-time.Second).In(a.local).Format(dayLayout), a.local)
	if len(entries) == 0 {
		fmt.Fprintln(out, "No events.")
	}
	size := 0
	for i, e := range entries {
		line := e.describe(a.local, q.details)
		size += len(line)
		if size > maxListBytes {
			fmt.Fprintf(out, "[%d more, from %s on. Ask for fewer days.]\n", len(entries)-i, e.occurrence.when(a.local))
			break
		}
		fmt.Fprintln(out, line)
	}
	for i, problem := range a.problems {
		if i == maxProblems {
			fmt.Fprintf(out, "[%d more warnings.]\n", len(a.problems)-i)
			break
		}
		fmt.Fprintln(out, "Warning:", clip.Line(problem, 400))
	}
}

func (e *event) mentions(words string) bool {
	searched := []string{ical.PropSummary, ical.PropLocation, ical.PropDescription}
	return slices.ContainsFunc(searched, func(name string) bool {
		return strings.Contains(strings.ToLower(e.text(name)), strings.ToLower(words))
	})
}

// describe returns one line. Anyone can send an invitation, so an event's own text is quoted.
func (e entry) describe(local *time.Location, details bool) string {
	event := e.occurrence.event
	parts := []string{e.occurrence.when(local), quote(event.text(ical.PropSummary), 200)}
	add := func(label, value string, limit int) {
		if value != "" {
			parts = append(parts, label+" "+quote(value, limit))
		}
	}
	add("at", event.text(ical.PropLocation), 200)
	if strings.EqualFold(event.text(ical.PropStatus), "TENTATIVE") {
		parts = append(parts, "tentative")
	}
	if event.series.repeats() || event.replaces != nil {
		parts = append(parts, "repeats")
	}
	parts = append(parts, e.calendar)
	if e.id != "" {
		parts = append(parts, "id "+e.id)
	}
	if details {
		add("rule", event.series.rule, 200)
		add("people", people(event.component), 1000)
		add("link", event.text(ical.PropURL), 500)
		add("notes", event.text(ical.PropDescription), 2000)
	}
	return strings.Join(parts, " | ")
}

func quote(text string, limit int) string {
	return `"` + strings.ReplaceAll(clip.Line(strings.ToValidUTF8(text, "\uFFFD"), limit), `"`, `\"`) + `"`
}

func (o occurrence) when(local *time.Location) string {
	if o.start.isDate() {
		first := o.start.wall.Format(dayLayout)
		if last := o.end.wall.Add(-time.Second).Format(dayLayout); last != first {
			return first + " to " + last + ", all day"
		}
		return first + " all day"
	}
	const clock = "15:04"
	start := o.start.instant().In(local)
	end := o.end.instant().In(local)
	from := start.Format(dayLayout + " " + clock)
	switch {
	case end.Equal(start):
		return from
	case end.Format(dayLayout) == start.Format(dayLayout):
		return from + "-" + end.Format(clock)
	}
	return from + " to " + end.Format(dayLayout+" "+clock)
}

// people names the organizer and the attendees, with their answers.
func people(c *ical.Component) string {
	var all []string
	for _, person := range slices.Concat(c.Props[ical.PropOrganizer], c.Props[ical.PropAttendee]) {
		name := cmp.Or(person.Params.Get(ical.ParamCommonName), strings.TrimPrefix(person.Value, "mailto:"))
		state := cmp.Or(person.Params.Get(ical.ParamParticipationStatus), person.Name)
		all = append(all, name+" ("+strings.ToLower(state)+")")
	}
	return strings.Join(all, ", ")
}
