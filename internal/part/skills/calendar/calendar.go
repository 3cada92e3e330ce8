// Package calendar is the program of the skill calendar. It runs inside a
// sandbox, reads iCalendar feeds, and reads and writes CalDAV calendars.
//
// Start at [Command]. list.go shows events and edit.go changes them. event.go,
// series.go and zone.go work out when an event takes place.
package calendar

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
)

const sourcesFile = "/workspace/group/calendars.json"

// A program is one run of a subcommand.
type program struct {
	out     io.Writer
	local   *time.Location
	now     time.Time
	sources []source
}

// Command returns the program.
func Command() *cobra.Command {
	p := &program{}
	root := &cobra.Command{
		Use: "chela-calendar", Short: "Read and change calendars",
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return p.open(cmd.OutOrStdout()) },
	}
	root.AddCommand(p.listCommand(), p.addCommand(), p.changeCommand(), p.deleteCommand(), p.connectCommand(),
		command("calendars", "Name the calendars", 0, p.showCalendars),
		command("disconnect NAME", "Forget a feed or an account", 1, p.disconnect))
	return root
}

func command(use, short string, arguments int, run func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(arguments),
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

func (p *program) open(out io.Writer) error {
	p.out = out
	p.now = time.Now()
	p.local = time.Local
	if os.Getenv("TZ") == "Local" { // which here would mean UTC
		return errors.New("the machine's time zone has no name; the setting assistant.timezone must give one")
	}
	data, err := os.ReadFile(sourcesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &p.sources)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", sourcesFile, err)
	}
	return nil
}

func (p *program) save() error {
	data, _ := json.MarshalIndent(p.sources, "", "  ") // they are plain values
	return renameio.WriteFile(sourcesFile, data, 0o600)
}

func (p *program) connectCommand() *cobra.Command {
	var s source
	cmd := command("connect NAME ADDRESS", "Add a feed, or with --user a CalDAV account", 2,
		func(ctx context.Context, args []string) error {
			s.Name = args[0]
			s.Address = args[1]
			return p.connect(ctx, s)
		})
	cmd.Flags().StringVar(&s.User, "user", "", "the account's user name")
	cmd.Flags().StringVar(&s.Password, "password", "", `the variable of a bound secret, as in "$CALDAV"`)
	return cmd
}

// connect stores a source once it has been read.
func (p *program) connect(ctx context.Context, s source) error {
	if rest, ok := strings.CutPrefix(s.Address, "webcal://"); ok {
		s.Address = "https://" + rest
	}
	address, err := url.Parse(s.Address)
	switch {
	case s.Name == "" || strings.Contains(s.Name, "/"):
		return errors.New("the name must be a word without a slash")
	case err != nil || address.Host == "" || address.User != nil:
		return errors.New("the address must be like https://HOST/PATH; a variable must be bound to this group")
	case s.User != "" && !strings.HasPrefix(s.Password, "chela_placeholder_"):
		return errors.New(`--password takes the variable of a bound secret, as in "$CALDAV"; ` +
			"the skill calendar says how the owner binds one")
	}
	if s, err = s.detect(ctx); err != nil {
		return err
	}
	p.sources = slices.DeleteFunc(p.sources, func(old source) bool { return old.Name == s.Name })
	p.sources = append(p.sources, s)
	if err := p.save(); err != nil {
		return err
	}
	fmt.Fprintln(p.out, "Connected.")
	return p.showCalendars(ctx, []string{s.Name})
}

// detect finds out whether a source is a CalDAV account or a feed. A feed may have a password too.
func (s source) detect(ctx context.Context) (source, error) {
	var accountErr error
	if s.User != "" {
		home, err := s.findHome(ctx)
		if err == nil {
			s.Address = home
			s.CalDAV = true
			return s, nil
		}
		accountErr = err
	}
	response, err := s.do(ctx, http.MethodGet, s.Address, "")
	if err == nil {
		_, _, err = decode(response.Body)
	}
	if err != nil {
		return s, cmp.Or(accountErr, err)
	}
	return s, nil
}

func (p *program) disconnect(_ context.Context, args []string) error {
	i := slices.IndexFunc(p.sources, func(s source) bool { return s.Name == args[0] })
	if i < 0 {
		return fmt.Errorf("nothing is connected as %q", args[0])
	}
	p.sources = slices.Delete(p.sources, i, i+1)
	fmt.Fprintln(p.out, "Disconnected. Its events are untouched.")
	return p.save()
}

// showCalendars names all the calendars, or those of the source in args.
func (p *program) showCalendars(ctx context.Context, args []string) error {
	all, err := p.collections(ctx, strings.Join(args, ""))
	for _, c := range all {
		if c.source.CalDAV {
			fmt.Fprintln(p.out, c.name)
		} else {
			fmt.Fprintln(p.out, c.name, "(a feed, read-only)")
		}
	}
	return err
}

// collections returns the calendars that a name means: all, a source's, or one.
// With an error it also returns those that could be found.
func (p *program) collections(ctx context.Context, name string) (all []collection, err error) {
	if len(p.sources) == 0 {
		return nil, errors.New("no calendar is connected; the skill calendar says what to tell the owner")
	}
	sourceName, _, isOne := strings.Cut(name, "/")
	for _, s := range p.sources {
		if name != "" && !strings.EqualFold(s.Name, sourceName) {
			continue
		}
		found, failure := s.collections(ctx)
		if failure != nil {
			err = errors.Join(err, notRead(s.Name, failure))
		}
		all = append(all, found...)
	}
	if isOne {
		all = slices.DeleteFunc(all, func(c collection) bool { return !strings.EqualFold(c.name, name) })
	}
	if len(all) == 0 && err == nil {
		err = errors.New("there is no such calendar; chela-calendar calendars names those that there are")
	}
	return all, err
}

func notRead(name string, why error) error { return fmt.Errorf("could not read %s: %w", name, why) }

// parseTime reads a date or a time that the model gave. One without an offset is in the location.
func parseTime(value string, location *time.Location) (moment, error) {
	m := moment{zone: zoneAt(location), zoneID: location.String(), layout: wallLayout}
	value = strings.Replace(value, " ", "T", 1)
	if wall, err := time.Parse(time.DateOnly, value); err == nil {
		return moment{wall: wall, zone: m.zone, layout: dateLayout}, nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if wall, err := time.Parse(layout, value); err == nil {
			return m.at(wall), nil
		}
		if instant, err := time.Parse(layout+"Z07:00", value); err == nil {
			return m.at(m.zone.wall(instant)), nil
		}
	}
	return m, fmt.Errorf("%q is not like 2027-03-01 or 2027-03-01T17:00", value)
}
