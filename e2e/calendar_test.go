package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const calendarPassword = "canary-app-password-0123"

// A radicale is a real CalDAV server, on which the user ada has the calendar "Personal".
type radicale struct {
	w    *world
	host string
}

func (w *world) startRadicale() radicale {
	program := needProgram(w.t, "radicale")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	r := radicale{w, listener.Addr().String()}
	w.must(listener.Close())
	config := w.write("radicale.conf", fmt.Sprintf("[server]\nhosts = %s\n[storage]\nfilesystem_folder = %s/radicale\n"+
		"[auth]\ntype = htpasswd\nhtpasswd_encryption = plain\ndelay = 0\nhtpasswd_filename = %s\n",
		r.host, w.dir, w.write("users", "ada:"+calendarPassword+"\n")))
	cmd := exec.CommandContext(w.ctx, program, "--config", config)
	cmd.Stderr = w.t.Output()
	w.must(cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Wait() }) // the context ends it
	w.eventually("Radicale to listen", func() bool {
		conn, err := net.Dial("tcp", r.host)
		return err == nil && conn.Close() == nil
	})
	r.addCalendar("personal", "Personal")
	return r
}

func (r radicale) addCalendar(path, name string) {
	r.do("MKCALENDAR", path+"/", `<c:mkcalendar xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">`+
		"<set><prop><displayname>"+name+"</displayname></prop></set></c:mkcalendar>")
}

// do makes a request as ada's own calendar app would.
func (r radicale) do(method, path, body string) string {
	r.w.t.Helper()
	req, err := http.NewRequestWithContext(r.w.ctx, method, "http://"+r.host+"/ada/"+path, strings.NewReader(body))
	r.w.must(err)
	req.SetBasicAuth("ada", calendarPassword)
	resp, err := http.DefaultClient.Do(req)
	r.w.must(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode/100 != 2 {
		r.w.t.Fatalf("%s %s: %s, %v\n%s", method, path, resp.Status, err, answer)
	}
	return string(answer)
}

// standUp is at 09:00 in New York, whose clocks change on 14 March, two weeks before those of Paris.
const standUp = `BEGIN:VCALENDAR
VERSION:2.0
PRODID:-//test//EN
BEGIN:VTIMEZONE
TZID:America/New_York
BEGIN:DAYLIGHT
DTSTART:20070311T020000
RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=2SU
TZOFFSETFROM:-0500
TZOFFSETTO:-0400
END:DAYLIGHT
BEGIN:STANDARD
DTSTART:20071104T020000
RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=1SU
TZOFFSETFROM:-0400
TZOFFSETTO:-0500
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
UID:stand-up
DTSTAMP:20270101T000000Z
SUMMARY:Stand-up
X-APPLE-TRAVEL-ADVISORY-BEHAVIOR:AUTOMATIC
DTSTART;TZID=America/New_York:20270301T090000
DTEND;TZID=America/New_York:20270301T091500
RRULE:FREQ=WEEKLY;COUNT=6
END:VEVENT
END:VCALENDAR
`

func (w *world) eventID(text string) string {
	w.t.Helper()
	match := regexp.MustCompile(`\| id (\w+)`).FindStringSubmatch(text)
	if match == nil {
		w.t.Fatalf("no event has an id in:\n%s", text)
	}
	return match[1]
}

func TestTheCalendarSkillWithCalDAV(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	r := w.startRadicale()
	r.do("PUT", "personal/stand-up.ics", standUp)
	w.want(w.bash("chela-calendar list"), "ERROR", "no calendar is connected")

	connect := "chela-calendar connect home http://" + r.host + ` --user ada --password "$CALDAV"`
	w.want(w.bash(connect), "ERROR", "a bound secret")
	w.pipe("a-wrong-password", "auth", "set", "caldav")
	w.chela("auth", "bind", "caldav", "--host", r.host)
	w.want(w.bash(connect), "ERROR", "chela group allow main "+r.host)
	w.chela("group", "allow", "main", r.host)
	w.want(w.bash(connect), "ERROR", "the user or the password is wrong")
	w.pipe(calendarPassword, "auth", "set", "caldav")
	w.want(w.bash(connect), "Connected.\nhome/Personal")

	const list = "chela-calendar list --from 2027-03-08 --days 22"
	id := w.eventID(w.bash(list))
	w.want(w.lastResult(), "in Europe/Paris", `Mon 2027-03-08 15:00-15:15 | "Stand-up"`,
		"Mon 2027-03-15 14:00-14:15", "Mon 2027-03-22 14:00-14:15", "Mon 2027-03-29 15:00-15:15")

	w.want(w.bash("chela-calendar delete "+id), "ERROR", "it repeats")
	w.bash(fmt.Sprintf("chela-calendar change %s --on 2027-03-15 --start 2027-03-16T10:00 && "+
		"chela-calendar delete %[1]s --on 2027-03-22", id))
	w.want(w.lastResult(), "Changed: Tue 2027-03-16", "Deleted: Mon 2027-03-22")
	w.want(w.bash(list), "Mon 2027-03-08 15:00", `Tue 2027-03-16 10:00-10:15 | "Stand-up"`, "Mon 2027-03-29 15:00")
	w.wantNot(w.lastResult(), "2027-03-15", "2027-03-22")
	w.want(r.do("GET", "personal/stand-up.ics", ""), "X-APPLE-TRAVEL", "EXDATE;TZID=America/New_York:20270322T090000",
		"RECURRENCE-ID;TZID=America/New_York:20270315T090000", "DTSTART;TZID=America/New_York:20270316T050000")

	r.addCalendar("choir", "合唱")
	const add = "chela-calendar add --title '练习; with tea, cake' --notes $'one\\nEND:VEVENT' --alarm 30m " +
		"--start 2027-03-25T19:00 --repeat 'FREQ=WEEKLY;UNTIL=20270401'"
	w.want(w.bash(add), "ERROR", `"home/合唱", "home/Personal"`)
	id = w.eventID(w.bash(add + " --calendar home/合唱"))
	w.want(r.do("GET", "choir/", ""), `SUMMARY:练习\; with tea\, cake`, `DESCRIPTION:one\nEND:VEVENT`, "TRIGGER:-PT30M",
		"DTSTART;TZID=Europe/Paris:20270325T190000", "UNTIL=20270401T215959Z", "BEGIN:VTIMEZONE")
	w.want(w.bash("chela-calendar add --calendar home/Personal --title Away --start 2027-03-31 --end 2027-04-02 && "+
		"chela-calendar list --from 2027-04-01 --days 1"),
		"Thu 2027-04-01 19:00-20:00 | \"练习; with tea, cake\"", "Wed 2027-03-31 to Fri 2027-04-02, all day")
	w.want(w.bash("chela-calendar delete --all "+id), "Deleted")
	w.wantNot(r.do("GET", "choir/", ""), "VEVENT")

	w.wantNot(w.bash("env; cat /workspace/group/calendars.json"), calendarPassword)
}

func TestTheCalendarSkillWithASecretFeed(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	const token = "private-0123456789abcdef0123"
	feed := siteAt(1) + "/ical/" + token + "/basic.ics"
	o.Handle(feed, serving("text/calendar", strings.Replace(standUp, "UID:", "DESCRIPTION:See "+token+"\nUID:", 1)))
	o.Handle(siteAt(2)+"/holidays.ics", serving("text/calendar", strings.ReplaceAll(standUp, "Stand-up", "Public")))
	for _, other := range []string{"a-key", "https://a-key.example.com/"} { // a stand-in would show the host
		w.pipe(other, "auth", "set", "calendar-work")
		w.want(w.fails(2, "auth", "bind", "calendar-work"), "--host")
	}
	w.pipe("webcal://"+feed, "auth", "set", "calendar-work")
	w.wantNot(w.chela("auth", "bind", "calendar-work"), token)

	w.bash(`chela-calendar connect work "$CALENDAR_WORK"`)
	w.want(w.lastResult(), "work (a feed, read-only)")
	w.want(w.bash(`chela-calendar list --from 2027-03-15 --details; env`),
		`Mon 2027-03-15 14:00-14:15 | "Stand-up"`, `notes "See `)
	w.wantNot(w.lastResult()+w.lastRequest().System, token)
	w.want(w.bash("chela-calendar add --title x --start 2027-03-01"), "ERROR", "read-only")

	// The secret opens its own address for downloads, and nothing else of the site.
	w.bash(`curl -sS "$CALENDAR_WORK" https://` + siteAt(1) + `/other "$CALENDAR_WORK?other"; ` +
		`curl -sS -d other "$CALENDAR_WORK"`)
	w.want(w.lastResult(), "SUMMARY:Stand-up", "chela refused")
	w.chela("group", "network", "main", "public")
	w.want(w.bash(`curl -sS -d other "$CALENDAR_WORK"`), "only for downloads")
	w.chela("group", "network", "main", "ask")
	w.wantNot(o.received(), "other")

	w.household()
	connect := runs("chela-calendar connect holidays https://" + siteAt(2) + "/holidays.ics")
	w.want(w.wantTaps(w.errand(fromOwner("go"), "always", connect), 1).all(), "Connected.")
	w.chela("auth", "unbind", "calendar-work")
	w.want(w.bash("chela-calendar list --from 2027-03-15"), "ERROR", `"Public"`, "could not read work")
}
