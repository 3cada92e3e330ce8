package e2e

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
	"chela/internal/state/store"
)

func taskID(text string) string {
	return regexp.MustCompile(`Task (\w{8}) `).FindStringSubmatch(text + " Task notfound ")[1]
}

func soon(d time.Duration) string { return time.Now().Add(d).UTC().Format("2006-01-02T15:04:05.000Z") }

// change edits the database as time would have.
func (w *world) change(change func(*store.Tx)) {
	w.t.Helper()
	db, err := store.Open(w.home + "/chela.db")
	w.must(err)
	defer db.Close()
	w.must(db.Write(change))
}

func TestAReminderCostsNoTokensAndJoinsTheConversation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	in := inFamily(guestID, "@Andy remind us")
	in.Topic = 5
	got, early := w.useFrom(in, "schedule_task",
		args{"schedule_type": "once", "schedule_value": soon(5 * time.Second), "message": "Take the bins out"})
	w.want(got, "next run", "Europe/Paris")
	asks := len(w.model.Requests())
	if early == nil {
		early = append(early, w.next())
	}
	if sent := early[0]; sent.Text != "Take the bins out" || sent.Topic != 5 || len(w.model.Requests()) != asks {
		t.Errorf("sent %+v", sent)
	}
	w.ask(in)
	w.want(w.lastRequest().LastUserText(), "Take the bins out")
	w.settle()
	w.want(w.chela("task", "runs"), "done", "delivered")
	w.want(w.chela("task", "list", "--all"), "completed")
}

func TestAPromptTask(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.ask(fromOwner("chat history"))
	id := taskID(w.chela("task", "add", "--cron", "0 9 * * 1-5", "--prompt", "Watch the price",
		"--script", `echo noise; [ -e wake ] && echo '{"wakeAgent": true, "data": {"price": 12}}' `+
			`|| echo '{"wakeAgent": false}'`))

	asks := len(w.model.Requests())
	w.want(w.chela("task", "run", id), "nothing to do")
	if len(w.model.Requests()) != asks {
		t.Error("the script did not keep the model asleep")
	}

	w.write(".chela/groups/main/wake", "")
	w.script(
		calls("schedule_task", args{"schedule_type": "interval", "schedule_value": "1h", "prompt": "again"}),
		says("<internal>still 12</internal>"),
	)
	w.chela("task", "run", id)
	w.want(w.lastResult(), "ERROR", "cannot create")
	w.want(transcript(w.lastRequest()), `{"price": 12}`, "Watch the price")
	w.wantNot(transcript(w.lastRequest()), "chat history")

	w.script(calls("cancel_task", args{"task_id": id}), says("It dropped."))
	w.chela("task", "run", id)
	w.want(transcript(w.lastRequest()), "<previous-result>&lt;internal>still 12")
	w.want(w.next().Text, "It dropped.")
	w.want(w.chela("task", "list"), "no tasks")
	w.want(w.chela("usage"), "By task:\n- "+id)

	id = taskID(w.chela("task", "add", "--interval", "5400000", "--prompt", "Sum up", "--context", "group", "--silent"))
	w.script(calls("send_message", args{"text": "Said aloud"}), says("Kept quiet"))
	w.chela("task", "run", id)
	w.want(transcript(w.lastRequest()), "chat history")
	w.want(w.next().Text, "Said aloud")
	w.want(w.ask(fromOwner("and?")), "ok")
	w.want(w.lastRequest().LastUserText(), "It dropped.")
	w.wantNoRefusals()
}

func TestATaskRunsWithoutServe(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := taskID(w.chela("task", "add", "--interval", "1d", "--prompt", "Brief me"))
	w.script(says("The briefing"))
	w.want(w.chela("task", "run", id), "The briefing")
}

func TestRepeatedFailurePausesATask(t *testing.T) {
	t.Parallel()
	failures := map[string][]string{"wakeAgent": {"--script", "echo not a verdict"}, "no such luck": nil}
	for reason, flags := range failures {
		w := newWorld(t).needSandbox()
		w.household().stop()
		w.play(func(model.Request) model.Reply { return model.Reply{Status: 400, Error: "no such luck"} })
		id := taskID(w.chela(append([]string{"task", "add", "--interval", "1h", "--prompt", "Brief me"}, flags...)...))
		for n := 1; n <= 3; n++ {
			w.makeDue(id)
			s := w.serve()
			w.eventually("a failure", func() bool { return strings.Count(w.chela("task", "runs"), ": failed") == n })
			s.stop()
		}
		w.serve()
		w.want(w.next().Text, "I paused task "+id, reason)
		w.want(w.ask(fromOwner("/tasks")), "; paused")
		w.want(w.chela("task", "resume", id), "next run")
	}
}

// makeDue has a task fall due at the next start.
func (w *world) makeDue(id string) {
	w.change(func(tx *store.Tx) {
		task, _ := tx.Task(id)
		task.NextRun = time.Now()
		tx.SaveTask(task)
	})
}

func TestARestartNeitherRepeatsNorSkipsATask(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household().stop()
	add := func(flags ...string) string {
		id := taskID(w.chela(append([]string{"task", "add", "--interval", "1d"}, flags...)...))
		w.makeDue(id)
		return id
	}
	message := add("--message", "Pills")
	prompt := add("--prompt", "Brief me")
	command := add("--command", "echo once >> ran; sleep 1003")
	asked, _ := w.hold(says("never"))
	s := w.serve()
	<-asked
	w.want(w.next().Text, "Pills")
	w.eventually("the delivery and the command", func() bool {
		return strings.Contains(w.chela("task", "runs", message), "delivered") && w.read(".chela/groups/main/ran") != ""
	})
	s.kill()

	// A tool's error that the model gets over does not hold back its report.
	w.script(calls("read", args{"path": "missing"}), says("The briefing"))
	w.serve()
	w.want(w.next().Text, "Task "+command, "outcome is unknown")
	w.want(w.next().Text, "The briefing")
	w.want(w.lastResult(), "ERROR")
	w.want(w.ask(fromOwner("anything else?")), "ok")
	w.want(w.chela("task", "runs", prompt), ": done")
	w.want(w.chela("task", "runs", command), ": failed", "outcome is unknown")
	if got := w.read(".chela/groups/main/ran"); got != "once\n" {
		t.Errorf("the command wrote %q", got)
	}
}

func TestAfterDowntime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household().stop()
	overdue := func(by time.Duration, flags ...string) string {
		id := taskID(w.chela(append([]string{"task", "add"}, flags...)...))
		w.change(func(tx *store.Tx) {
			task, _ := tx.Task(id)
			task.NextRun = time.Now().Add(-by)
			task.Anchor = task.NextRun.Add(-24 * time.Hour)
			tx.SaveTask(task)
		})
		return id
	}
	fresh := overdue(72*time.Hour+10*time.Minute, "--interval", "1d", "--prompt", "fresh enough")
	stale := overdue(10*time.Hour, "--interval", "1d", "--prompt", "stale digest")
	overdue(10*time.Hour, "--interval", "1d", "--message", "Pills")
	w.serve()
	w.want(w.next().Text+w.next().Text+w.next().Text,
		"ok", "Pills\n\n(Late: this was due", "task "+stale+" (stale digest) did not run")
	w.settle()
	if requests := w.model.Requests(); len(requests) != 1 {
		t.Fatalf("%d runs, want one catch-up", len(requests))
	}
	w.want(w.lastRequest().LastUserText(), "fresh enough", "late")
	w.want(w.chela("task", "runs", fresh), ": done", ": missed")
	w.want(w.chela("task", "runs", stale), "missed", "too stale")
}

func TestTaskRightsAndLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	mains := taskID(w.chela("task", "add", "--interval", "1h", "--message", "main-only"))
	guest := func(tool string, a args) string {
		got, _ := w.useFrom(inFamily(guestID, "@Andy go"), tool, a)
		return got
	}
	hourly := func(more args) args {
		more["schedule_type"], more["schedule_value"] = "interval", "1h"
		return more
	}
	w.wantNot(guest("list_tasks", args{})+guest("inspect", args{"topic": "chats"})+w.ask(inFamily(guestID, "/why")),
		"main-only", "telegram:42")
	for _, tool := range []string{"pause_task", "resume_task", "cancel_task", "update_task"} {
		w.want(guest(tool, args{"task_id": mains}), "ERROR", "no task")
	}
	w.want(guest("schedule_task", hourly(args{"message": "x", "group": "main"})), "ERROR", "only main")
	w.want(guest("schedule_task", hourly(args{"message": "x", "prompt": "y"})), "ERROR", "exactly one")
	w.want(guest("schedule_task", hourly(args{"command": "rm -rf data"})), blocked)
	w.want(guest("schedule_task", args{"schedule_type": "interval", "schedule_value": "5000", "message": "x"}),
		"ERROR", "one minute")
	w.want(guest("schedule_task", args{"schedule_type": "once", "schedule_value": "2020-01-01T09:00", "message": "x"}),
		"ERROR", "has passed")
	w.want(guest("register_group", args{"folder": "mine"}), "ERROR", "no tool")

	got, _ := w.useFrom(fromOwner("go"), "schedule_task", hourly(args{"message": "for the family", "group": "family"}))
	w.want(guest("list_tasks", args{}), "for the family")
	got, _ = w.useFrom(fromOwner("go"), "pause_task", args{"task_id": taskID(got)})
	w.want(got, "paused")

	w.change(func(tx *store.Tx) {
		for i := range 99 {
			tx.SaveTask(store.Task{ID: fmt.Sprint("filler", i), Group: "family", Status: store.Paused})
		}
	})
	w.want(guest("schedule_task", hourly(args{"message": "x"})), "ERROR", "100 tasks")
}

func TestRegisteringAGroupFromMain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"sandbox": {"mount_roots": ["~/shared"]}}`)
	w.write("shared/recipes/a", "")
	w.write("private/a", "")
	w.household()
	club := telegram.Incoming{Chat: -100777, Title: "Chess club", From: guestID, Text: "@Andy hello"}
	w.post(club)
	register := func(a args) (string, []telegram.Sent) { return w.useFrom(fromOwner("go"), "register_group", a) }
	got, _ := w.useFrom(fromOwner("go"), "inspect", args{"topic": "chats"})
	w.want(got, "Chess club telegram:-100777`: not attached")

	for want, a := range map[string]args{
		"only by pairing":            {"folder": "MAIN", "chat": "telegram:-100777"},
		"or on the command line":     {"folder": "club", "chat": "telegram:42"},
		"cannot be a group's folder": {"folder": "../x"},
		"all groups share":           {"folder": "Global"},
		"sandbox.mount_roots":        {"folder": "club", "mounts": []args{{"path": "~/shared/../private"}}},
	} {
		got, sent := register(a)
		if w.want(got, "ERROR", want); sent != nil {
			t.Errorf("an owner was asked about %v", a)
		}
	}

	got, sent := register(args{
		"folder": "club", "chat": "telegram:-100777", "senders": []string{"telegram:77"},
		"mounts": []args{{"path": "~/shared/recipes"}},
	})
	w.want(got, "an owner has been asked")
	w.want(sent[0].Text, "Chess club", "read the folder "+w.dir+"/shared/recipes")
	w.wantNot(w.chela("group", "list"), "club")
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text))), "approved and made")
	w.next() // the model, woken
	w.want(w.ask(club), "ok")
	w.post(telegram.Incoming{Chat: -100777, From: 78, Text: "@Andy let me in"})
	w.want(w.chela("why", "--group", "club"), "telegram:78`: sender not allowed")

	got, _ = register(args{"folder": "club", "trigger": "!bot", "mounts": []args{}})
	w.want(got, "saved")
	got, _ = register(args{"folder": "club", "senders": []string{}})
	w.want(got, "an owner has been asked")

	archive := strings.Fields(w.chela("group", "remove", "club"))[5]
	w.want(w.read(strings.TrimPrefix(archive, w.dir)+"/records.jsonl"), "@Andy hello")
	w.chela("group", "add", "club")
	w.want(w.use("recall", args{"query": "hello"}, "--group", "club"), "Nothing matches")
}

func TestAddingTheBotToAChatBringsAnOffer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.telegram.SetPrivacy(true)
	w.telegram.AddBot(-100888, "Spam", guestID)
	w.telegram.AddBot(-100777, "Book Club", ownerID)
	offer := w.next().Text
	w.want(offer, "Book Club", "book-club")
	w.want(w.ask(fromOwner("/approve "+codeIn(offer))), "book-club")
	w.want(w.next().Text, "BotFather")
	w.want(w.chela("group", "list"), "telegram:-100777")
}

func TestStopOvertakesTheQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.script(calls("bash", args{"command": "echo begun > begun; sleep 1000"}))
	w.telegram.Post(inFamily(guestID, "@Andy slow"))
	w.eventually("the command", func() bool { return w.read(".chela/groups/family/begun") != "" })
	w.post(inFamily(guestID, "@Andy queued"))
	w.want(w.ask(fromOwner("another chat goes on")), "ok")
	for _, command := range []string{"/stop", "/new", "/compact", "/model anthropic/x", "/budget 99"} {
		w.want(w.ask(inFamily(guestID, command)), "Only an owner")
	}
	w.want(w.ask(inFamily(guestID, "/status")), "working, with 1 more")
	w.want(w.ask(inFamily(ownerID, "/stop@"+telegram.Username)), "Stopped.")

	got, sent := w.useFrom(inFamily(guestID, "@Andy anything left?"), "bash", args{"command": "cat /proc/[0-9]*/comm"})
	if w.wantNot(got, "sleep"); sent != nil {
		t.Errorf("sent %+v", sent)
	}
	w.want(w.chela("why"), "`@Andy queued`: stopped")
	w.wantNoRefusals()
}

func TestDelivery(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.household()

	// A failure that will pass delays its own chat and no other.
	w.telegram.Fail("sendMessage", telegram.Fault{Code: 429, RetryAfter: 3600})
	w.script(says("held up"))
	w.post(inFamily(guestID, "@Andy one"))
	w.eventually("the refusal", func() bool { return strings.Contains(w.chela("why"), "waiting to be sent; `") })
	w.want(w.ask(fromOwner("two")), "ok")
	s.stop()

	w.age("outbox", "created_at", 25*time.Hour)
	w.age("outbox", "not_before", 25*time.Hour)
	s = w.serve()
	w.want(w.next().Text, "held up")
	w.want(w.next().Text, "(Late: I could not reach this chat")

	asked, release := w.hold(says("into the void"))
	w.telegram.Post(inFamily(guestID, "@Andy three"))
	<-asked
	w.telegram.Block(familyChat, guestID)
	release()
	w.want(w.next().Text, "could not be delivered", "Family", "into the void")
	w.want(w.chela("why"), "undeliverable")
	s.stop()
}

func TestRepliesWaitForANewToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.telegram.Fail("sendMessage", telegram.Fault{Code: 401})
	w.script(says("kept for you"))
	w.post(fromOwner("one"))
	w.eventually("the refusal", func() bool { return w.telegram.Calls("sendMessage") > 0 })
	w.pipe(telegram.Token+"\n", "channel", "add", "telegram")
	w.want(w.next().Text, "kept for you")
}

func TestSendsPerHourAreCapped(t *testing.T) {
	t.Parallel()
	if time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)) < time.Minute {
		t.Skip("the hour is about to turn, which renews the cap")
	}
	w := newWorld(t)
	w.configure(`{"assistant": {"max_sends_per_hour": 2}}`)
	w.household()
	w.ask(inFamily(guestID, "@Andy one"))
	w.ask(inFamily(guestID, "@Andy two"))
	w.want(w.next().Text, "family", "max_sends_per_hour")
	w.script(calls("send_message", args{"text": "more"}), says("held"))
	w.post(inFamily(guestID, "@Andy three"))
	w.eventually("the reply to be held", func() bool {
		return strings.Contains(w.chela("why"), "`@Andy three`: answered; waiting to be sent")
	})
	w.want(w.lastResult(), "ERROR", "max_sends_per_hour")
	w.want(w.ask(fromOwner("main goes on")), "ok")
	w.want(w.ask(inFamily(ownerID, "/status")), "Group: family")
}

func TestSIGTERMFinishesOrParks(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	s := w.household()
	w.script(calls("bash", args{"command": "echo once >> ran; sleep 1000"}))
	w.telegram.Post(fromOwner("slow"))
	w.eventually("the slow command", func() bool { return w.read(".chela/groups/main/ran") != "" })
	w.script(calls("bash", args{"command": "echo once >> ran; sleep 1"}), says("finished"))
	w.telegram.Post(inFamily(guestID, "@Andy quick"))
	w.eventually("the quick command", func() bool { return w.read(".chela/groups/family/ran") != "" })
	s.stop()
	w.want(w.next().Text, "finished")

	w.script(says("resumed"))
	w.serve()
	w.want(w.next().Text, "resumed")
	w.want(w.lastResult(), "outcome unknown")
	if got := w.read(".chela/groups/main/ran"); got != "once\n" {
		t.Errorf("the command left %q", got)
	}
}

func TestAMessageThatKillsItsRunIsSetAside(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.household()
	poisoned := make(chan struct{})
	w.play(func(r model.Request) model.Reply {
		if strings.Contains(transcript(r), "poison") {
			poisoned <- struct{}{}
			<-r.Context.Done()
		}
		return says("ok")
	})
	w.telegram.Post(fromOwner("poison"))
	for range 5 {
		<-poisoned
		s.kill()
		s = w.serve()
	}
	w.want(w.next().Text, "set it aside")
	w.want(w.ask(fromOwner("hello")), "ok")
	w.want(w.chela("why"), "set aside", "started after a crash")
}

func TestChannelHealthIsTrue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	state := func() string {
		for _, c := range decode[[]struct{ Name, State string }](w, w.chela("channel", "list", "--json")) {
			if c.Name == "telegram" {
				return c.State
			}
		}
		return ""
	}
	w.want(state(), "stopped")
	w.household()
	w.want(state(), "healthy")
	w.telegram.Fail("getUpdates", telegram.Fault{Code: 409}, telegram.Fault{Code: 409})
	w.telegram.Post(fromOwner("one"))
	w.eventually("the channel to be down", func() bool { return state() == "down" })
	w.next()
	w.want(w.ask(fromOwner("two")), "ok")
	w.want(w.chela("why"), "went down", "came back")
}

// age moves a column of times into the past.
func (w *world) age(table, column string, by time.Duration) {
	w.t.Helper()
	db, err := sql.Open("sqlite", w.home+"/chela.db?_busy_timeout=10000")
	w.must(err)
	defer db.Close()
	_, err = db.Exec(fmt.Sprintf("UPDATE %s SET %s = %[2]s - ?", table, column), by.Milliseconds())
	w.must(err)
}

func TestAnOldRequestGivesWayToANewOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	push := func(remote int) (string, []telegram.Sent) {
		return w.useFrom(fromOwner("go"), "bash", args{"command": fmt.Sprint("git push r", remote)})
	}
	_, first := push(0)
	for remote := range 4 {
		push(1 + remote)
	}
	result, _ := push(5)
	w.want(result, "already waiting")
	w.age("approvals", "expires_at", 11*time.Minute)
	result, _ = push(5)
	w.want(result, "an owner has been asked")
	w.want(w.ask(fromOwner("/approve "+codeIn(first[0].Text))), "too old")
}

func TestAnApprovalDoesOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("shared/taxes/a", "")
	w.write("shared/photos/a", "")
	w.configure(fmt.Sprintf(`{"sandbox": {"mount_roots": [%q]}}`, w.dir+"/shared"))
	w.household()
	w.chela("group", "mount", "family", "shared/taxes")
	_, sent := w.useFrom(fromOwner("go"), "register_group", args{
		"folder": "family",
		"mounts": []args{{"path": w.dir + "/shared/taxes"}, {"path": w.dir + "/shared/photos"}},
	})
	w.wantNot(sent[0].Text, "taxes")
	w.chela("group", "unmount", "family", "taxes")
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text))), "has changed since")
	w.wantNot(w.chela("group", "list"), "taxes")

	_, sent = w.useFrom(fromOwner("go"), "register_group", args{"folder": "family", "allow": []string{"nas.example"}})
	w.chela("group", "remove", "family")
	w.chela("group", "add", "family")
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text))), "has changed since")
}

func TestCodesExpire(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	_, sent := w.useFrom(fromOwner("go"), "bash", args{"command": "git push"})
	w.age("approvals", "expires_at", 61*time.Minute)
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text))), "too old")

	code := pairingCode(w.chela("channel", "add", "telegram"))
	w.age("channels", "pairing_until", 61*time.Minute)
	w.post(telegram.Incoming{From: guestID, Text: code})
	w.wantNot(w.chela("group", "list"), "telegram:77")
}
