package calendar

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/base/masked"
	"chela/internal/part/skills/fetch"
)

// A source is a feed or a CalDAV account. It holds no secret, only placeholders.
type source struct {
	Name     string `json:"name"`
	Address  string `json:"address"` // of a feed, of one calendar, or of the collection that holds an account's
	CalDAV   bool   `json:"caldav,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
}

// do makes a request with the source's credentials. header alternates names and values.
func (s source) do(ctx context.Context, method, address, body string, header ...string) (fetch.Response, error) {
	request := fetch.Request{Method: method, Address: address, Body: body, Header: http.Header{}}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if s.User != "" {
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(s.User+":"+s.Password)))
	}
	response, err := fetch.Do(ctx, request)
	if err != nil || response.OK() {
		return response, err
	}
	answer := response.Address.Host + " answered " + response.Status
	switch {
	case masked.In(response.Address.String()):
		return response, fmt.Errorf("the secret address has moved to %s; the owner must store and bind the new one",
			response.Address.Host)
	case response.Code == http.StatusUnauthorized:
		return response, fmt.Errorf("%s: %w", answer, errLogin)
	case response.Code == http.StatusPreconditionFailed:
		return response, errors.New("someone else has just changed the event; list it and try again")
	}
	return response, fmt.Errorf("%s: %s", answer, clip.Line(string(response.Body), 300))
}

var errLogin = errors.New("the user or the password is wrong or missing, or the password is not bound to that host")

// A resource is what a server says of one address. Names have no namespace, so
// that any prefix will do.
type resource struct {
	Href       string     `xml:"href"`
	Name       string     `xml:"propstat>prop>displayname"`
	Principal  string     `xml:"propstat>prop>current-user-principal>href"`
	Home       []string   `xml:"propstat>prop>calendar-home-set>href"`
	IsCalendar *struct{}  `xml:"propstat>prop>resourcetype>calendar"`
	Components []kindName `xml:"propstat>prop>supported-calendar-component-set>comp"`
	Data       string     `xml:"propstat>prop>calendar-data"`
}

type kindName struct {
	Name string `xml:"name,attr"`
}

func (r resource) holdsEvents() bool {
	return r.IsCalendar != nil && (len(r.Components) == 0 || slices.Contains(r.Components, kindName{"VEVENT"}))
}

const namespaces = `xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"`

// ask returns the resources of a multistatus answer, with full addresses.
func (s source) ask(ctx context.Context, method, address, depth, body string) ([]resource, error) {
	response, err := s.do(ctx, method, address, xml.Header+body,
		"Depth", depth, "Content-Type", "application/xml; charset=utf-8")
	if err != nil {
		return nil, err
	}
	var answer struct {
		XMLName   xml.Name   `xml:"multistatus"`
		Resources []resource `xml:"response"`
	}
	if err := xml.Unmarshal(response.Body, &answer); err != nil {
		return nil, fmt.Errorf("%s gave no CalDAV answer: %w", response.Address.Host, err)
	}
	resolve := func(href *string) {
		if full, err := response.Address.Parse(strings.TrimSpace(*href)); err == nil && *href != "" {
			*href = full.String()
		}
	}
	for i := range answer.Resources {
		r := &answer.Resources[i]
		resolve(&r.Href)
		resolve(&r.Principal)
		for j := range r.Home {
			resolve(&r.Home[j])
		}
	}
	return answer.Resources, nil
}

func (s source) propfind(ctx context.Context, address, depth, properties string) ([]resource, error) {
	return s.ask(ctx, "PROPFIND", address, depth, "<propfind "+namespaces+"><prop>"+properties+"</prop></propfind>")
}

// findHome returns where the account's calendars are, starting from any address of its server (RFC 6764).
func (s source) findHome(ctx context.Context) (string, error) {
	home, err := s.homeFrom(ctx, s.Address)
	if err == nil || errors.Is(err, errLogin) {
		return home, err
	}
	server, _ := url.Parse(s.Address) // connect has checked it
	home, wellKnownErr := s.homeFrom(ctx, server.Scheme+"://"+server.Host+"/.well-known/caldav")
	if wellKnownErr == nil || errors.Is(wellKnownErr, errLogin) {
		return home, wellKnownErr
	}
	return "", err
}

// homeFrom goes from an address to the user's principal, and from there to the calendars.
func (s source) homeFrom(ctx context.Context, address string) (string, error) {
	for range 2 {
		found, err := s.propfind(ctx, address, "0", "<resourcetype/><current-user-principal/><c:calendar-home-set/>")
		switch {
		case err != nil:
			return "", err
		case len(found) == 0:
		case found[0].IsCalendar != nil:
			return found[0].Href, nil
		case len(found[0].Home) > 0:
			return found[0].Home[0], nil
		case found[0].Principal != "":
			address = found[0].Principal
		}
	}
	return "", errors.New("the server names no calendars for this user")
}

// A collection is one calendar.
type collection struct {
	source  source
	name    string // the source's, and for CalDAV a slash and its own
	address string
}

func (s source) collections(ctx context.Context) (all []collection, err error) {
	if !s.CalDAV {
		return []collection{{s, s.Name, s.Address}}, nil
	}
	found, err := s.propfind(ctx, s.Address, "1", "<resourcetype/><displayname/><c:supported-calendar-component-set/>")
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b resource) int { return strings.Compare(a.Href, b.Href) })
	for _, r := range found {
		if !r.holdsEvents() {
			continue
		}
		name := s.Name + "/" + cmp.Or(clip.Line(r.Name, 80), path.Base(r.Href))
		if slices.ContainsFunc(all, func(c collection) bool { return strings.EqualFold(c.name, name) }) {
			name += "-" + path.Base(r.Href)
		}
		all = append(all, collection{s, name, r.Href})
	}
	return all, nil
}

// files returns at least those of the calendar's files that have an event in the span.
func (c collection) files(ctx context.Context, within span) ([]resource, error) {
	if !c.source.CalDAV {
		response, err := c.source.do(ctx, http.MethodGet, c.address, "")
		return []resource{{Data: string(response.Body)}}, err
	}
	// The server does not know in which zone a whole day is meant.
	from := within.from.Add(-day).UTC().Format(utcLayout)
	to := within.to.Add(day).UTC().Format(utcLayout)
	return c.source.ask(ctx, "REPORT", c.address, "1", "<c:calendar-query "+namespaces+">"+
		`<prop><getetag/><c:calendar-data/></prop>`+
		`<c:filter><c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">`+
		`<c:time-range start="`+from+`" end="`+to+`"/>`+
		`</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>`)
}

// idOf returns a short name for the event at an address, however the server escapes that.
func idOf(address string) string {
	if plain, err := url.PathUnescape(address); err == nil {
		address = plain
	}
	return fmt.Sprintf("%.5x", sha256.Sum256([]byte(address)))
}

// findEvent returns the address of the event with an id, or "".
func (c collection) findEvent(ctx context.Context, id string) (string, error) {
	found, err := c.source.propfind(ctx, c.address, "1", "<getetag/><resourcetype/>")
	for _, r := range found {
		if r.IsCalendar == nil && idOf(r.Href) == id {
			return r.Href, nil
		}
	}
	return "", err
}
