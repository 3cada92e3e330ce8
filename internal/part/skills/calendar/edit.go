package calendar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"chela/internal/base/masked"
)

// A stored event is one file on a CalDAV server: an event, and the changed occurrences of it.
type stored struct {
	collection collection
	address    string
	etag       string // empty if it is new
	document   *document
}

func (p *program) addCommand() *cobra.Command {
	var calendar string
	var f *fields
	cmd := command("add", "Add an event", 0, func(ctx context.Context, _ []string) error {
		return p.add(ctx, calendar, f)
	})
	f = newFields(cmd.Flags())
	cmd.Flags().StringVar(&calendar, "calendar", "", "where it goes, if there are several")
	return cmd
}

func (p *program) add(ctx context.Context, calendar string, f *fields) error {
	if f.title == "" || f.start == "" {
		return errors.New("add needs --title and --start")
	}
	c, err := p.writable(ctx, calendar)
	if err != nil {
		return err
	}
	uid := uuid.NewString()
	e := &event{component: ical.NewComponent(ical.CompEvent)}
	e.component.Props.SetText(ical.PropUID, uid)
	d := &document{calendar: ical.NewCalendar()}
	d.calendar.Props.SetText(ical.PropVersion, "2.0")
	d.calendar.Props.SetText(ical.PropProductID, "-//Chela//calendar//EN")
	d.calendar.Children = []*ical.Component{e.component}
	if err := f.apply(e, p.local); err != nil {
		return err
	}
	s := stored{collection: c, address: strings.TrimSuffix(c.address, "/") + "/" + uid + ".ics", document: d}
	return p.put(ctx, s, e, "Added")
}

// writable returns the one CalDAV calendar that a name means.
func (p *program) writable(ctx context.Context, name string) (collection, error) {
	all, err := p.collections(ctx, name)
	if err != nil {
		return collection{}, err
	}
	all = slices.DeleteFunc(all, func(c collection) bool { return !c.source.CalDAV })
	switch len(all) {
	case 0:
		return collection{}, errors.New("a feed is read-only; adding events needs a CalDAV account")
	case 1:
		return all[0], nil
	}
	var names []string
	for _, c := range all {
		names = append(names, strconv.Quote(c.name))
	}
	return collection{}, fmt.Errorf("choose with --calendar: %s", strings.Join(names, ", "))
}

// A scope says which occurrences of a repeating event are meant.
type scope struct {
	on  string
	all bool
}

func newScope(cmd *cobra.Command) *scope {
	s := &scope{}
	cmd.Flags().StringVar(&s.on, "on", "", "only the occurrence that starts on this `DATE`, or at this time")
	cmd.Flags().BoolVar(&s.all, "all", false, "every occurrence, the past ones too")
	cmd.MarkFlagsMutuallyExclusive("on", "all")
	return s
}

func (p *program) changeCommand() *cobra.Command {
	var f *fields
	var which *scope
	cmd := command("change ID", "Change an event", 1, func(ctx context.Context, args []string) error {
		return p.change(ctx, args[0], *which, f)
	})
	f = newFields(cmd.Flags())
	which = newScope(cmd)
	cmd.MarkFlagsMutuallyExclusive("on", "repeat")
	cmd.MarkFlagsOneRequired("title", "start", "end", "location", "notes", "repeat", "alarm")
	return cmd
}

func (p *program) change(ctx context.Context, id string, which scope, f *fields) error {
	s, o, err := p.find(ctx, id, which)
	if err != nil {
		return err
	}
	d := s.document
	e := o.event
	if which.on != "" && e.series.repeats() {
		e = d.detach(o)
	}
	hasExceptions := len(d.events) > 1 || len(e.series.excluded) > 0 || len(e.series.added) > 0
	if f.given("start") && e.series.repeats() && hasExceptions {
		return errors.New("its exceptions would be lost; end it with UNTIL in --repeat, and add a new event")
	}
	if err := f.apply(e, p.local); err != nil {
		return err
	}
	if f.given("start") && !f.given("repeat") { // the rule must still fit
		if err := setRule(e, e.series.rule); err != nil {
			return err
		}
	}
	if f.given("repeat") {
		d.dropStrayReplacements(e)
	}
	return p.put(ctx, s, e, "Changed")
}

func (p *program) deleteCommand() *cobra.Command {
	var which *scope
	cmd := command("delete ID", "Delete an event", 1, func(ctx context.Context, args []string) error {
		return p.delete(ctx, args[0], *which)
	})
	which = newScope(cmd)
	return cmd
}

func (p *program) delete(ctx context.Context, id string, which scope) error {
	s, o, err := p.find(ctx, id, which)
	if err != nil {
		return err
	}
	d := s.document
	if which.on != "" && (o.event.series.repeats() || len(d.events) > 1) {
		err = s.write(ctx, d.exclude(o), p.now)
	} else {
		_, err = s.collection.source.do(ctx, http.MethodDelete, s.address, "", "If-Match", s.etag)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(p.out, "Deleted:", entry{occurrence: o, calendar: s.collection.name}.describe(p.local, which.all))
	return nil
}

// find returns the event with an id, and the occurrence that is meant, or else its first.
func (p *program) find(ctx context.Context, id string, which scope) (stored, occurrence, error) {
	s, err := p.load(ctx, id)
	if err != nil {
		return s, occurrence{}, err
	}
	d := s.document
	if which.on != "" {
		o, err := p.occurrenceOn(d, which.on)
		return s, o, err
	}
	e := d.mainEvent()
	if !which.all && (e.series.repeats() || len(d.events) > 1) {
		return s, occurrence{}, errors.New("it repeats; say --on DATE for one occurrence, or --all")
	}
	return s, occurrence{e, e.series.first, e.end(e.series.first)}, nil
}

func (p *program) occurrenceOn(d *document, value string) (occurrence, error) {
	on, err := parseTime(value, p.local)
	if err != nil {
		return occurrence{}, err
	}
	within := span{on.instant(), on.instant().Add(time.Minute)}
	if on.isDate() {
		within.to = on.at(on.wall.Add(day)).instant()
	}
	found := slices.DeleteFunc(d.occurrences(within), func(o occurrence) bool {
		return o.start.instant().Before(within.from)
	})
	if len(found) != 1 {
		return occurrence{}, fmt.Errorf("%d occurrences start on %s; give --on the start that list shows",
			len(found), value)
	}
	return found[0], nil
}

func (p *program) load(ctx context.Context, id string) (stored, error) {
	all, failures := p.collections(ctx, "")
	for _, c := range all {
		if !c.source.CalDAV {
			continue
		}
		address, err := c.findEvent(ctx, id)
		if address != "" {
			return c.load(ctx, address, p.local)
		}
		failures = errors.Join(failures, err)
	}
	return stored{}, errors.Join(fmt.Errorf("no event has the id %q; list shows the ids", id), failures)
}

func (c collection) load(ctx context.Context, address string, local *time.Location) (stored, error) {
	response, err := c.source.do(ctx, http.MethodGet, address, "")
	if err != nil {
		return stored{}, err
	}
	d, err := readDocument(response.Body, local)
	if err != nil {
		return stored{}, err
	}
	if len(d.problems) > 0 || len(d.events) == 0 {
		return stored{}, errors.New("a part of it cannot be read and would be lost; the owner can use a calendar app")
	}
	// A web server that compresses marks the tag as weak, and a weak one never matches.
	etag := strings.TrimPrefix(cmp.Or(response.Header.Get("ETag"), "*"), "W/")
	return stored{c, address, etag, d}, nil
}

// put stores a changed event, and shows it as it will be read.
func (p *program) put(ctx context.Context, s stored, changed *event, done string) error {
	e, err := readEvent(changed.component, newZones(s.document.calendar, p.local))
	if err != nil {
		return err
	}
	if err := s.write(ctx, e, p.now); err != nil {
		return err
	}
	first := occurrence{e, e.series.first, e.end(e.series.first)}
	fmt.Fprintln(p.out, done+":", entry{first, s.collection.name, idOf(s.address)}.describe(p.local, true))
	return nil
}

// write fails if someone else has changed the file since it was read.
func (s stored) write(ctx context.Context, changed *event, now time.Time) error {
	c := changed.component
	setValue(c, ical.PropDateTimeStamp, now.UTC().Format(utcLayout))
	setValue(c, ical.PropLastModified, now.UTC().Format(utcLayout))
	condition, tag := "If-None-Match", "*"
	if s.etag != "" {
		sequence, _ := strconv.Atoi(text(c, ical.PropSequence)) // without one it is 0
		setValue(c, ical.PropSequence, strconv.Itoa(sequence+1))
		condition, tag = "If-Match", s.etag
	}
	s.document.defineZone(changed.series.first)
	body, err := encode(s.document.calendar)
	if err != nil {
		return err
	}
	if masked.In(body) {
		return errors.New("the event holds a hidden secret, which would be lost; the owner can use a calendar app")
	}
	_, err = s.collection.source.do(ctx, http.MethodPut, s.address, body,
		condition, tag, "Content-Type", "text/calendar; charset=utf-8")
	return err
}
