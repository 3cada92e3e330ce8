package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/fake/model"
	"chela/internal/part/web"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

const laidOut = "## Plan\n\n| Day | Where | Who comes along | Cost |\n|---|---|---|---|\n" +
	"| Friday | The market by the harbour | Everyone | €74.20 |\n\n" +
	"3. Pack\n   - the **bold** hat\n7. Leave\n\n```sh\nls -l\n  pwd\n```\n\n" +
	"<img src=x onerror=alert(1)> [x](javascript:alert(1)) " +
	"![pixel](https://example.org/pixel.png) <internal>private thought</internal>"

// A badLine is a proxy between a browser and Chela, which can spoil the posting of messages.
type badLine struct {
	losing atomic.Bool                   // Chela gets the message, and the browser no response
	held   atomic.Pointer[chan struct{}] // a message waits until it is closed
}

// behind returns the listener as a browser reaches it through the line.
func (l *badLine) behind(d webListener) webListener {
	target, err := url.Parse(d.url)
	d.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(out http.ResponseWriter, _ *http.Request, _ error) {
		out.WriteHeader(http.StatusBadGateway)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		isPost := strings.HasSuffix(r.URL.Path, "/messages")
		if held := l.held.Load(); isPost && held != nil {
			select {
			case <-*held:
			case <-d.ctx.Done():
			}
		}
		if isPost && l.losing.Load() {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(out, r)
	}))
	d.t.Cleanup(proxy.Close)
	d.link = strings.Replace(d.link, d.url, proxy.URL, 1)
	return d
}

func TestPageChats(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, testPageChats)
}

func testPageChats(w *world, browser string) {
	w.needSandbox()
	w.configure(`{"tools": {"exec": {"custom_deny_patterns": ["forbidden"]}}}`)
	release := w.stall()
	w.household()
	w.write(".chela/groups/main/list.txt", "leeks\nrye\n")
	forbidden := calls("bash", args{"command": "echo forbidden"})
	w.script(
		says("Slow and steady."), says(laidOut), says("Only once."),
		calls("bash", args{"command": "cp inbox/*-page.html page.html"}),
		calls("send_message", args{"text": "Here.", "files": []string{"page.html"}}), says("It is sent."),
		says("Nice pictures."),
		model.Reply{Text: "First I count.", Calls: []model.Call{
			call("bash", args{"command": "# all of them\nseq 1000"}),
			call("edit", args{"path": "list.txt", "edits": []args{{"oldText": "rye", "newText": "oats"}}}),
		}},
		calls("bash", args{"command": "echo half$((1+1))way; sleep 600"}),
		forbidden, says("I have asked."), forbidden)
	w.play(func(r model.Request) model.Reply {
		return says("The command said " + r.LastResults()[0].Content.Text())
	})
	var line badLine
	d := line.behind(w.openWeb())
	d.drive(browser, "chat.mjs", map[string]func(){
		"release": release,
		"lose":    func() { line.losing.Store(true) },
		"mend":    func() { line.losing.Store(false) },
		"hold":    func() { line.held.Store(new(make(chan struct{}))) },
		"pass":    func() { close(*line.held.Swap(nil)) },
		"revoke":  func() { d.revoke(web.Login) },
		"stop":    func() { w.server.stop() },
		"serve":   func() { w.serve() },
	})
	heard := transcript(w.lastRequest())
	w.want(heard, `owner="true"`, "Show &lt;b>markup", "-dropped.png", "-pasted.png")
	if n := strings.Count(heard, "Do it once"); n != 1 {
		w.t.Errorf("the model got a message %d times", n)
	}
	w.wantNoRefusals()
}

// addAYear stores a year of talk in main: one long conversation on the page, and one for each day on Telegram.
func (w *world) addAYear() {
	db, err := store.Open(filepath.Join(w.home, "chela.db"))
	w.must(err)
	defer db.Close()
	w.must(db.Write(func(tx *store.Tx) {
		page := tx.EnsureLane(store.Lane{Group: "main", Chat: "web:main"})
		phone := tx.EnsureLane(store.Lane{Group: "main", Chat: chats.Address(fmt.Sprint("telegram:", ownerID))})
		for day := 1; day <= 365; day++ {
			exchange := func(lane int64, question, answer string) {
				m := store.Message{Lane: lane, State: store.Done, StoredAt: time.Now().AddDate(0, 0, day-366)}
				asked, answered := m, m
				asked.Kind, asked.SenderName, asked.FromOwner, asked.Text = store.FromPerson, "Owner", true, question
				answered.Kind, answered.SenderName, answered.Text = store.FromAssistant, "Andy", answer
				answered.StoredAt = m.StoredAt.Add(time.Second)
				tx.AddMessage("", asked)
				tx.AddMessage("", answered)
			}
			walked := fmt.Sprintf("You walked **%d** metres.", day*31)
			exchange(page.ID, fmt.Sprintf("How far did I walk on day %d?", day), walked)
			exchange(phone.ID, fmt.Sprintf("What is for dinner on day %d?", day), "Leek soup.")
			tx.SetSession(phone.ID, fmt.Sprint("day-", day, ".jsonl"))
		}
	}))
}

func TestPageHistory(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, testPageHistory)
}

func testPageHistory(w *world, browser string) {
	w.needSandbox()
	w.household()
	w.addAYear()
	w.script(calls("bash", args{"command": "echo sunny"}), says("It is sunny."), says("Noted at the terminal."))
	w.ask(fromOwner("How is the weather?"))
	w.chela("-c", "-p", "A note from the terminal")
	w.script(says("A fresh start."))
	var release func()
	w.openWeb().drive(browser, "history.mjs", map[string]func(){
		"add a group": func() { w.chela("group", "add", "club") },
		"hold":        func() { _, release = w.hold(says("Water the plants.")) },
		"release":     func() { release() },
		"chinese":     func() { w.chela("config", "set", "assistant.language", "zh") },
	})
	w.wantNot(transcript(w.lastRequest()), "How far")
}

func TestThePageRefusesAFileByNameAndKeepsGroupsApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.ask(fromOwner("A secret of main's"))
	d := w.openWeb()
	cookie := d.logIn()

	const part = "--b\r\nContent-Disposition: form-data; name=file; filename=%s\r\n\r\n%s\r\n"
	refusal := func(form string) string {
		return d.expect(413, "POST /page/groups/main/messages", form+"--b--",
			cookie, "Origin: "+d.url, "Content-Type: multipart/form-data; boundary=b")
	}
	small := fmt.Sprintf(part, "a.txt", "a")
	w.want(refusal(strings.Repeat(small, 10)+fmt.Sprintf(part, "last.txt", "a")), "last.txt", "10 files")
	w.want(refusal(small+fmt.Sprintf(part, "film.mp4", strings.Repeat("x", 25<<20))), "film.mp4", "25 MiB")

	w.want(d.expect(200, "GET /page/groups/main/conversations?search=secret", "", cookie), `"conversation":1,`)
	w.want(d.expect(200, "GET /page/groups/main/conversations/1", "", cookie), "A secret")
	w.wantNot(d.expect(200, "GET /page/groups/family/conversations?search=secret", "", cookie), "A secret")
	d.expect(404, "GET /page/groups/family/conversations/1", "", cookie)
	d.expect(401, "GET /page/groups/main/conversations/1", "")
}
