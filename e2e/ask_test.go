package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"chela/internal/fake/model"
	"chela/internal/runner/sites"
)

func TestOneCommandsSitesMakeOneQuestion(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	both := runs(fmt.Sprintf("curl -sS https://%s/first; curl -sS http://%s/second", siteAt(1), siteAt(2)))
	e := w.wantTaps(w.errand(fromOwner("go"), "always", both), 1)
	w.want(e.questions[0], siteAt(1)+"/first", siteAt(2)+"/second")
	w.want(o.received(), "/first", "/second")

	w.wantTaps(w.errand(fromOwner("go"), "no", runs("for n in 3 4 5; do curl -sS https://203.0.113.$n/; done")), 1)
	w.wantNot(o.received(), siteAt(3), siteAt(4), siteAt(5))
}

func TestALateAnswerWakesTheRun(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"always", "web"} {
		t.Run(answer, func(t *testing.T) {
			w := newWorld(t).needSandbox()
			o := w.outside()
			w.household()
			command := "curl -sS https://" + siteAt(1) + "/late"
			e := w.wantTaps(w.errand(fromOwner("go"), "", calls("bash", args{"command": command, "timeout": 8})), 1)
			w.want(e.all(), "an owner has been asked")
			w.wantNot(e.all(), "timed out")
			w.wantNot(o.received(), siteAt(1))

			w.wantTaps(w.errand(fromOwner("/approve "+codeIn(e.questions[0])+" "+answer), "no", runs(command+" -k")), 0)
			w.want(transcript(w.lastRequest()), "Repeat what was refused")
			w.want(o.received(), "/late")
		})
	}
}

func TestTheOpenWebEndsWithItsRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	const leftover = "(flock 9; touch held; exec sleep 600) 9>lock >/dev/null 2>&1 & until [ -e held ]; " +
		"do sleep 0.05; done"
	e := w.errand(fromOwner("go"), "web",
		runs("curl -sS -d one https://"+siteAt(1)), runs("curl -sS -d two http://"+siteAt(2)), runs(leftover))
	w.wantTaps(e, 1)
	w.want(o.received(), "one", "two")
	e = w.errand(fromOwner("go"), "no", runs("flock -w 30 lock echo it has ended"), runs("curl -sS http://"+siteAt(2)))
	w.want(w.wantTaps(e, 1).all(), "it has ended", "an owner said no")
}

func TestARawConnectionIsApprovedApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	w.wantTaps(w.errand(fromOwner("go"), "always", runs("curl -sS -d x http://"+siteAt(1)+":2222 -m 3")), 1)
	raw := runs(`exec 3<>/dev/tcp/127.0.0.1/3128; printf 'CONNECT ` + siteAt(1) + `:2222 HTTP/1.1\r\n\r\n' >&3
		read -r <&3; read -r <&3; echo SSH-hello >&3; head -1 <&3`)
	w.want(w.wantTaps(w.errand(fromOwner("go"), "no", raw), 1).questions[0], "a connection to "+siteAt(1)+":2222")
	w.wantNot(o.received(), "SSH-hello")
	w.want(w.wantTaps(w.errand(fromOwner("go"), "always", raw), 1).all(), "SSH-hello")
}

func TestFollowingLinksIsBoundedAcrossDelegates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	o := w.outside()
	link := "https://" + siteAt(1) + "/letter"
	w.household()
	var steps []model.Reply
	var message strings.Builder
	for n := range sites.MaxLinks {
		steps = append(steps, fetches(fmt.Sprint(link, n)))
		fmt.Fprint(&message, link, n, " ")
	}
	steps = append(steps, calls("delegate", args{"task": "read on"}), fetches(link+"-more"), says("I could not"))
	e := w.wantTaps(w.errand(fromOwner(message.String()+link+"-more"), "no", steps...), 1)
	w.want(e.all(), "allowance of links")
	w.want(o.received(), fmt.Sprint("/letter", sites.MaxLinks-1))
	w.wantNot(o.received(), "-more")
	w.wantTaps(w.errand(fromOwner("go on"), "no", fetches(link+"-more")), 0)
}

func TestAnEchoedAddressIsNotFromOutside(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	o := w.outside()
	composed := "https://" + siteAt(2) + "/composed"
	o.page(siteAt(1)+"/reflect", `<p><a href="`+composed+`">you asked for this</a>`)
	o.Handle(siteAt(1)+"/forward", http.RedirectHandler(composed, http.StatusFound))
	w.searchFinds(composed)
	w.chela("group", "download", "main", siteAt(1))
	w.household()
	for _, steps := range [][]model.Reply{
		{fetches("https://" + siteAt(1) + "/reflect?q=x"), fetches(composed)},
		{fetches("https://" + siteAt(1) + "/forward?to=x")},
		{calls("web_search", args{"query": composed}), fetches(composed)},
	} {
		w.wantTaps(w.errand(fromOwner("go"), "no", steps...), 1)
	}
	forwarded := fromOwner(composed)
	forwarded.Forwarded = true
	w.wantTaps(w.errand(forwarded, "no", fetches(composed)), 1)
	w.wantNot(o.received(), siteAt(2))
}

func TestWithNobodyToAskTheRefusalNamesTheCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	page := "https://" + siteAt(1) + "/page"
	w.want(w.fetch(page), "ERROR", "`chela group download main "+siteAt(1)+"`")
	w.want(w.bash("curl -sSf -d x "+page), "ERROR", "`chela group allow main "+siteAt(1)+"`")
	w.wantNot(o.received(), siteAt(1))
	w.chela("group", "download", "main", siteAt(1))
	w.want(w.fetch(page), "a page of the outside")

	w.script(fetches("https://"+siteAt(2)+"/typed"), says("done"))
	w.chela("-p", "read https://"+siteAt(2)+"/typed")
	w.want(w.lastResult(), "a page of the outside")

	w.chela("config", "set", "sandbox.network.mode", "public")
	w.want(w.bash("curl -sSk -d x https://"+siteAt(3)), "a page of the outside")
}

func TestACommandTaskAsksWhenItIsFirstTried(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.outside()
	w.household()
	w.script(calls("schedule_task", args{
		"schedule_type": "cron", "schedule_value": "0 7 * * *", "run_now": true,
		"command": "curl -sS https://" + siteAt(1),
	}), says("done"))
	w.telegram.Post(fromOwner("go"))
	for sent := w.next(); !strings.Contains(sent.Text, "a page of the outside"); sent = w.next() {
		if code := codeIn(sent.Text); code != "" {
			w.want(sent.Text, "A task of the group main")
			w.wantNot(sent.Text, "open web")
			w.telegram.Post(fromOwner("/approve " + code))
		}
	}
	w.want(w.chela("group", "list"), siteAt(1)+" (download)")
}

func TestCommonClientsTrustTheProxy(t *testing.T) {
	t.Parallel()
	const site = "https://" + namedSite
	for program, command := range map[string]string{
		"wget":    "wget -qO- " + site,
		"python3": `python3 -c 'import urllib.request as r; print(r.urlopen("` + site + `").read())'`,
		"npm":     "npm view --fetch-retries 0 --no-update-notifier --registry " + site + " claw",
	} {
		t.Run(program, func(t *testing.T) {
			w := newWorld(t).needSandbox()
			if strings.HasPrefix(w.bash("command -v "+program), "ERROR") {
				missing(t, program+" in the sandbox")
			}
			o := w.outside()
			w.chela("group", "download", "main", namedSite)
			w.bash(command)
			w.want(o.received(), "GET /")
		})
	}
}

func TestAServerReachesOnlyItsOwnHosts(t *testing.T) {
	t.Parallel()
	needProgram(t, "/usr/bin/curl")
	w := newWorld(t).needSandbox()
	o := w.outside()
	script := fmt.Sprintf("curl -sk https://%s/own; curl -sk https://%s/other", siteAt(1), siteAt(2))
	w.want(w.chela("mcp", "add", "new", "--host", siteAt(1), "--", "sh", "-c", script), "may connect to "+siteAt(1))
	w.want(w.chela("mcp", "add", "closed", "--", "sh", "-c", script), "may connect to no host")
	w.fails(1, "mcp", "test", "closed")
	w.wantNot(o.received(), "/own")
	w.fails(1, "mcp", "test", "new")
	w.want(o.received(), "/own")
	w.wantNot(o.received(), siteAt(2))

	w.write(".chela/mcp.json", fmt.Sprintf(`{"mcpServers": {"old": {"command": "sh", "args": ["-c", %q]}}}`, script))
	w.fails(1, "mcp", "test", "old")
	w.want(o.received(), "/other")
}

func TestThePageShowsASiteAndTakesItBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("group", "download", "main", "example.org:8443")
	w.household()
	d := w.openWeb()
	cookie := d.logIn()
	w.want(d.expect(200, "GET /page/groups", "", cookie), `"value":"example.org:8443"`)
	const takeBack, site = "POST /page/groups/main/revoke", `{"kind": "site", "value": "example.org:8443"}`
	d.expect(403, takeBack, site, cookie, "Origin: https://elsewhere.example")
	d.expect(200, takeBack, site, cookie, "Origin: "+d.url)
	w.wantNot(w.chela("group", "list"), "example.org")
}
