package e2e

import (
	"strings"
	"testing"

	"chela/internal/state/store"
)

func TestAnUnusedOpenWebGoesToNoOtherRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	brief := calls("bash", args{"command": "curl -sS https://" + siteAt(1), "timeout": 4})
	e := w.wantTaps(w.errand(fromOwner("go"), "", brief), 1)

	// The owner stops the chat before the answer has reached the model.
	asked, release := w.hold(says("never"))
	w.telegram.Post(fromOwner("think"))
	<-asked
	w.want(w.ask(fromOwner("/approve "+codeIn(e.questions[0])+" web")), "The web is open")
	w.telegram.Post(fromOwner("/stop"))
	w.settle()
	release()

	w.wantTaps(w.errand(fromOwner("something else"), "no", fetches("https://"+siteAt(2)+"/composed")), 1)
	w.wantNot(o.received(), siteAt(2))
}

func TestALateKeyAtTheTerminalOpensTheWeb(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	win := w.window()
	brief := calls("bash", args{"command": "curl -sS https://" + siteAt(1), "timeout": 4})
	w.script(brief, says("Asked."), fetches("https://"+siteAt(2)+"/late"), says("I have read it."))
	win.press("go", "Enter")
	win.expect("Asked.")
	win.answer("2")
	win.expect("I have read it.")
	w.want(o.received(), "/late")
}

func TestAnAddressInsideAnotherIsNotApprovedWithIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	o := w.outside()
	inner := "https://" + siteAt(2) + "/composed"
	server := w.household()
	id := decode[store.Task](w, w.chela("task", "add", "--json", "--cron", "0 7 * * *", "--prompt", "Sum it up")).ID
	server.stop()
	w.script(fetches("https://"+siteAt(1)+"/feed?a|"+inner), fetches(inner), says("done"))
	w.makeDue(id)
	w.serve()
	for _, answer := range []string{"always", "no"} {
		code := ""
		for code == "" {
			sent := w.next()
			w.wantNot(sent.Text, "done")
			code = codeIn(sent.Text)
		}
		w.telegram.Post(fromOwner("/approve " + code + " " + answer))
	}
	w.settle()
	w.wantNot(o.received(), "CONNECT "+siteAt(2))
}

func TestAnAddressThatChelaShowedIsNotTheOwners(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	site := "https://" + siteAt(1)
	w.wantTaps(w.errand(fromOwner("go"), "no", runs("n=1; curl -sS https://203.0.113.$n/asked")), 1)
	w.script(says("See " + site + "/hid<internal>x</internal>den and " + site + "/b**ol**d"))
	w.want(w.ask(fromOwner("go")), site+"/hidden", site+"/bold")
	for _, path := range []string{"/asked", "/hidden", "/bold"} {
		w.wantTaps(w.errand(fromOwner("What is "+site+path+"?"), "no", fetches(site+path)), 1)
	}
	w.wantNot(o.received(), siteAt(1))
}

func TestALongMethodDoesNotBuryItsQuestion(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.outside()
	w.household()
	long := runs("curl -sS -X " + strings.Repeat("GET", 2000) + " https://" + siteAt(1) + "/page")
	w.want(w.wantTaps(w.errand(fromOwner("go"), "no", long), 1).questions[0], "needs the network", siteAt(1)+"/page")
}

func TestThePageApprovesASiteAndTakesItBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	o := w.outside()
	w.household()
	w.script(fetches("https://"+siteAt(1)+"/refused"), fetches("https://"+siteAt(2)+"/allowed"),
		says("I have read it."))
	w.openWeb().drive("chromium", "sites.mjs", map[string]func(){
		"approved": func() { w.want(w.chela("group", "list"), siteAt(2)) },
	})
	w.want(o.received(), "/allowed")
	w.wantNot(o.received(), "/refused")
	w.wantNot(w.chela("group", "list"), siteAt(1), siteAt(2))
}

func TestAnAnswerAtTheTerminalLetsAChatsCommandGoOnOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	o := w.outside()
	w.household()
	w.script(runs("curl -sS -d order https://"+siteAt(1)), says("done"))
	code := codeIn(w.ask(fromOwner("order it")))
	w.chela("-p", "/approve "+code)
	w.attend(0, "")
	w.settle()
	w.want(o.received(), "order")
	w.ask(fromOwner("thanks"))
	w.wantNot(transcript(w.lastRequest()), "Repeat what was refused")
}
