package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/state/chats"
	"chela/internal/state/store"
)

// inStore changes the home's database directly, to give it a past.
func (w *world) inStore(change func(*store.Tx)) {
	w.t.Helper()
	db, err := store.Open(filepath.Join(w.home, "chela.db"))
	w.must(err)
	defer db.Close()
	w.must(db.Write(change))
}

// liveForAYear starts a household that has a year of cost, messages and tasks, some of which went wrong.
func (w *world) liveForAYear() {
	w.household()
	w.write("photos/a.jpg", "")
	w.chela("group", "mount", "family", filepath.Join(w.dir, "photos"))
	w.chela("group", "allow", "family", "*.example.org")
	w.chela("group", "download", "family", "recipes.example.com")
	w.chela("task", "add", "--once", "2099-01-15T09:00", "--timezone", "Asia/Tokyo", "--message", "Renew the passport")
	w.inStore(func(tx *store.Tx) {
		allowForGood(tx, "echo 'one\ntwo'")
		addYearOfCalls(tx)
		addYearOfTasks(tx)
		addYearOfMessages(tx)
	})
}

func allowForGood(tx *store.Tx, command string) {
	family := tx.MustGroup("family")
	family.Commands = []string{command}
	tx.SaveGroup(family)
}

// addYearOfCalls knows the price of main's calls, and not of family's.
func addYearOfCalls(tx *store.Tx) {
	paris, _ := time.LoadLocation("Europe/Paris")
	for back := range 365 {
		day := time.Now().In(paris).AddDate(0, 0, -back).Format(time.DateOnly)
		known := 0.2 + float64(back*7%11)/20
		guessed := 0.3 - float64(back*5%7)/25
		call := tx.AddCall(store.Call{Day: day, Group: "main", Task: "news", Model: "anthropic/claude-opus-4-5"}, 0)
		tx.SetUsage(call, store.Usage{Input: 41_000, Output: 2300, Cost: known, Charge: known})
		tx.AddCall(store.Call{Day: day, Group: "family", Model: "other/unpriced"}, guessed)
		tx.SaveDay(day, store.Day{Total: known + guessed, Guests: guessed})
	}
}

func addYearOfTasks(tx *store.Tx) {
	add := func(t store.Task, runs int, last store.TaskRun) {
		t.Group, t.Zone, t.Origin, t.Isolated = "main", "Europe/Paris", store.Local, true
		t.Status, t.ScheduleType, t.ScheduleValue = store.Completed, "once", "2020-01-01"
		if runs > 1 {
			t.Status, t.ScheduleType, t.ScheduleValue = store.Active, "cron", "0 9 * * *"
			t.NextRun = time.Now().Add(20 * time.Hour).Truncate(time.Hour)
		}
		tx.SaveTask(t)
		for back := range runs {
			run := store.TaskRun{State: store.RunDone, Result: "Nothing new today."}
			if back == 0 || last.State == store.RunFailed {
				run = last
			}
			run.Task = t.ID
			run.Due = time.Now().AddDate(0, 0, -back).Add(-4 * time.Hour)
			run.EndedAt = run.Due
			tx.AddTaskRun(run)
		}
	}
	add(store.Task{ID: "news", Kind: store.PromptTask, Body: "Sum up the news"}, 365,
		store.TaskRun{State: store.RunDone, Result: "The council has approved the new bridge."})
	add(store.Task{ID: "status", Kind: store.CommandTask, Body: "curl -f https://status.example.org"}, 365,
		store.TaskRun{State: store.RunFailed, Result: "curl: (22) The requested URL returned error: 503"})
	add(store.Task{ID: "dentist", Kind: store.PromptTask, Body: "Book the dentist"}, 1,
		store.TaskRun{State: store.RunFailed, Result: "the model is overloaded"})
	add(store.Task{ID: "bins", Kind: store.MessageTask, Body: "Bins go out tonight"}, 1,
		store.TaskRun{State: store.RunDone, Reply: undelivered(tx, "bins")})
}

// undelivered returns a subject whose reply the service refused.
func undelivered(tx *store.Tx, subject string) string {
	part := store.Part{Subject: subject, Chat: familyAddress()}
	tx.Enqueue(part)
	tx.MarkFailed(part, "Forbidden: bot was kicked from the group chat")
	return subject
}

func familyAddress() chats.Address { return chats.Address(fmt.Sprint("telegram:", familyChat)) }

func addYearOfMessages(tx *store.Tx) {
	lane := tx.EnsureLane(store.Lane{Group: "family", Chat: familyAddress(), Session: "past.jsonl"})
	add := func(m store.Message) {
		m.Lane, m.Kind, m.State, m.SenderName = lane.ID, store.FromPerson, store.Done, "Guest"
		tx.AddMessage(fmt.Sprint("past ", tx.LastMessageID()), m)
	}
	ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }
	for back := 365; back > 0; back-- {
		add(store.Message{SentAt: ago(back * 24 * 60), Text: "What is for dinner?", Fate: store.Answered})
	}
	add(store.Message{SentAt: ago(90), Text: "Is the boiler on?", Fate: store.ModelError, Detail: "overloaded (529)"})
	refused := undelivered(tx, "match")
	add(store.Message{SentAt: ago(80), Text: "When is the match?", Fate: store.Answered, Reply: refused})
	for i := range 30 {
		add(store.Message{SentAt: ago(60 - i), Text: fmt.Sprint("Chatter ", i), Fate: store.NoTrigger})
	}
}

func TestPageControlsTasksGroupsAndMemory(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, func(w *world, browser string) {
		const memory = ".chela/groups/family/CLAUDE.md"
		w.liveForAYear()
		w.write(memory, "\ufeff# Household\r\n\r\n- Keep __init__.py **empty**.\r\n")
		w.write(".chela/groups/family/notes/garden.md", "Leeks in bed 2.\n")
		w.telegram.AddBot(familyChat-1, "<i>Book club</i>", guestID)
		hello := inFamily(guestID, "Hello?")
		hello.Chat--
		w.post(hello)
		nextRun := func(body string) time.Time {
			for _, task := range decode[[]store.Task](w, w.chela("task", "list", "--json")) {
				if task.Body == body {
					return task.NextRun
				}
			}
			w.t.Fatalf("there is no task %q", body)
			return time.Time{}
		}
		var due time.Time

		w.openWeb().drive(browser, "control.mjs", map[string]func(){
			"tried": func() {
				for w.next().Text != "Water <b>it</b>" {
					continue
				}
				due = nextRun("Water <b>it</b>")
			},
			"edited": func() {
				if now := nextRun("Water the fern"); !now.Equal(due) {
					w.t.Errorf("a new text moved the next run from %v to %v", due, now)
				}
			},
			"remembered": func() { w.write(memory, "\ufeffWritten meanwhile\r\n") },
			"saved":      func() { w.want(w.read(memory), "\ufeffNo nuts.\r\n") },
		})
		groups := w.chela("group", "list")
		w.want(groups, "books", "@Librarian", "anthropic/claude-haiku-4-5 low")
		w.wantNot(groups, "example.", "photos", "echo", string(familyAddress()))
		w.want(w.read(memory), "Written meanwhile")
		w.want(w.read(".chela/groups/family/notes/菜谱.md"), "Soup")
		w.want(w.chela("memory", "log", "--group", "family"), "taken back", "菜谱")
	})
}

func TestPageReportsHealthAndCost(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, func(w *world, browser string) {
		w.liveForAYear()
		days := decode[struct{ From, To string }](w, w.chela("usage", "-n", "7", "--json"))
		w.want(w.chela("usage", "-n", "7"), "for "+days.From+" to "+days.To, "- "+days.From+":", "$0.30 of their $5.00")
		var settings string
		w.openWeb().drive(browser, "reports.mjs", map[string]func(){
			"break": func() {
				w.chela("config", "set", "assistant.name", "Andy")
				settings = w.read(".chela/config.json")
				w.post(inFamily(guestID, "Just now"))
				w.configure(settings + "}")
			},
			"mend in Chinese": func() {
				w.configure(strings.Replace(settings, `"name"`, `"language": "zh", "name"`, 1))
			},
		})
	})
}

func TestPagePolicyAndLogin(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, func(w *world, browser string) {
		w.needSandbox()
		w.env = append(w.env, "CHELA_TOOLS_EXEC_ALLOW_REMOTE=true", "CHELA_TOOLS_EXEC_CUSTOM_DENY_PATTERNS=^telnet")
		w.configure("{\n  // Kept.\n  \"tools\": {\"exec\": {\"allow_remote\": false}}\n}")
		w.household()
		w.inStore(func(tx *store.Tx) { allowForGood(tx, "curl example.org") })
		d := w.openWeb()
		d.spareLink = strings.TrimSpace(w.chela("web"))
		d.drive(browser, "policy.mjs", map[string]func(){
			"changed elsewhere": func() {
				w.wantNot(w.read(".chela/config.json"), "wget", "strict")
				w.chela("config", "set", "tools.exec.custom_deny_patterns", "^curl")
				w.chela("config", "set", "tools.exec.timeout_seconds", "700")
			},
			"a command runs": func() {
				w.want(w.read(".chela/config.json"), "// Kept.", `"strict": true`, `["^curl","^wget"]`)
				w.chela("config", "set", "tools.exec.strict", "false")
				w.script(calls("bash", args{"command": "touch started; sleep 600"}), says("It was ended."))
				w.post(fromOwner("Wait"))
				w.eventually("the command", func() bool {
					_, err := os.Stat(filepath.Join(w.home, "groups", "main", "started"))
					return err == nil
				})
			},
			"the command ends": func() {
				for w.next().Text != "It was ended." {
					continue
				}
			},
			"stop": func() { w.server.stop() },
			"start": func() {
				w.serve()
				w.eventually("the page", d.isOpen)
			},
		})
		w.wantNot(w.read(".chela/config.json"), "telnet")
		w.wantNot(w.chela("web", "list"), "login") // not even the one that Chela did not hear end
	})
}

// The page's own form cannot make these requests, but one that is out of date can.
func TestPageRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "CHELA_TOOLS_EXEC_ALLOW_REMOTE=false")
	w.household()
	w.write(".chela/groups/main/notes/old.md", "caf\xe9")
	d := w.openWeb()
	cookie := d.logIn()
	old := d.expect(200, "GET /page/groups/main/memory/file?name=notes/old.md", "", cookie)
	_, digest, _ := strings.Cut(old, `"digest":"`)
	const memory = "PUT /page/groups/main/memory/file"
	for _, refused := range []struct{ request, body, cause string }{
		{"PUT /page/policy", `{"values": {"allow_remote": true}}`, "CHELA_TOOLS_EXEC_ALLOW_REMOTE decides"},
		{"PUT /page/policy", `{"values": {"timeout_seconds": -1}}`, "must be from 0 to 86400"},
		{"POST /page/tasks", `{"command": "ls", "schedule_type": "interval", "schedule_value": "1h"}`, "allow_remote"},
		{"POST /page/groups/main/attach", `{"chat": "` + string(familyAddress()) + `"}`, "meanwhile"},
		{"POST /page/groups/main/revoke", `{"kind": "command", "value": "ls"}`, "the group has no"},
		{memory, `{"name": "notes/old.md", "text": "x", "digest": "` + digest[:64] + `"}`, "is not UTF-8"},
		{memory, `{"name": "run.sh", "text": "x"}`, "is not a memory file"},
		{"GET /page/groups/nobody/memory", "", "there is no group"},
	} {
		w.want(d.expect(400, refused.request, refused.body, cookie, "Origin: "+d.url), refused.cause)
	}
	w.want(w.read(".chela/groups/main/notes/old.md"), "caf\xe9")
}

func TestPageTaskSpeaksOnThePageIfThereIsNoOtherChat(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.serve()
	d := w.openWeb()
	const task = `{"message": "Tea", "schedule_type": "interval", "schedule_value": "1h", "run_now": true}`
	cookie := d.logIn()
	w.wantNot(d.expect(200, "POST /page/tasks", task, cookie, "Origin: "+d.url), "no chat")
	w.eventually("the delivery", func() bool { return strings.Contains(w.chela("task", "runs"), "; delivered") })
}
