package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
)

func TestWhyShowsNoInternalOrSilentText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.script(says("<internal>the gift is a bike</internal>"), says("a silent result"))
	w.chela("task", "run", taskID(w.chela("task", "add", "--group", "family", "--interval", "1h", "--prompt", "p")))
	silentTask := taskID(w.chela("task", "add", "--group", "family", "--interval", "1h", "--prompt", "p", "--silent"))
	w.chela("task", "run", silentTask)
	got := w.ask(inFamily(guestID, "/why"))
	w.want(got, ": done")
	w.wantNot(got, "bike", "silent result")
}

func TestAPairingCodeCanBeCorrectedByAnEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	code := pairingCode(w.chela("channel", "add", "telegram"))
	id := w.post(fromOwner("a typo"))
	w.next()
	w.telegram.Edit(ownerID, id, code)
	w.want(w.next().Text, "Paired")
	w.want(w.ask(fromOwner("still heard?")), "ok")
}

func TestTheLatestEditWins(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	id := w.post(inFamily(guestID, "monday"))
	w.telegram.Edit(familyChat, id, "tuesday")
	w.telegram.Edit(familyChat, id, "monday")
	w.ask(inFamily(guestID, "@Andy when?"))
	text := w.lastRequest().LastUserText()
	if strings.LastIndex(text, ">monday") < strings.LastIndex(text, ">tuesday") {
		t.Errorf("the model was given:\n%s", text)
	}
}

func TestWhatIsSaidWhileAChannelIsNotSetUpArrivesLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household().stop()
	whole := w.env
	w.env = append(slices.Clone(whole), "TELEGRAM_BOT_TOKEN=")
	pills := taskID(w.chela("task", "add", "--interval", "1h", "--message", "**Pills**"))
	w.want(w.chela("task", "run", pills), "waiting to be sent")
	w.env = whole
	w.serve()
	w.want(w.next().HTML, "<b>Pills</b>")
}

func TestAReminderWithNowhereToGoSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	got := w.use("schedule_task", args{"schedule_type": "interval", "schedule_value": "1h", "message": "x"})
	w.want(got, "chela serve", "no chat")
	w.chela("task", "run", taskID(got))
	w.chela("group", "add", "main", "--chat", fmt.Sprint("telegram:", ownerID))
	w.serve()
	w.want(w.ask(fromOwner("hello")), "which has no chat", "x")
}

func TestLeavingMainEndsOwnership(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.want(w.chela("group", "add", "main", "--chat", "telegram:77"), "owners   telegram:77")
	w.chela("group", "add", "kid", "--chat", "telegram:77")
	w.want(w.chela("group", "list"), "owners   none")
}

func TestATaskInheritsItsMakersToolList(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	got := w.use("schedule_task", args{"schedule_type": "interval", "schedule_value": "1h", "prompt": "x"},
		"--tools", "read,schedule_task")
	w.chela("task", "run", taskID(got))
	w.want(toolNames(w.lastRequest().Tools)+"|", " read schedule_task |")
}

func TestStopAndCancelEndACommandTask(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	for name, end := range map[string]func(id string){
		"stop":   func(string) { w.want(w.ask(fromOwner("/stop")), "Stopped.") },
		"cancel": func(id string) { w.chela("task", "cancel", id) },
	} {
		got, _ := w.useFrom(fromOwner("go"), "schedule_task", args{
			"schedule_type": "once", "schedule_value": "1s", "command": "echo x > " + name + "; sleep 1000",
		})
		w.eventually("the command", func() bool { return w.read(".chela/groups/main/"+name) != "" })
		end(taskID(got))
		w.settle()
		w.want(w.chela("task", "runs", taskID(got)), "it was stopped")
	}
}

func TestNewEscapesALockedSessionAndKeepsWhatFollowsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.household()
	w.ask(fromOwner("old"))
	s.stop()
	log, err := os.Open(decode[[]struct{ Path string }](w, w.chela("session", "list", "--json"))[0].Path)
	w.must(err)
	defer log.Close()
	w.must(syscall.Flock(int(log.Fd()), syscall.LOCK_SH))
	w.serve()
	got := w.ask(fromOwner("hello"))
	w.want(got, "in use")
	w.wantNot(got, w.dir)
	w.want(w.ask(fromOwner("/new\nplan my trip")), "new conversation")
	w.next()
	w.want(w.lastRequest().LastUserText(), ">plan my trip<")
}

func TestAnAnswerBesideACallIsAskedForAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.script(model.Reply{Text: "It is 42.", Calls: []model.Call{call("list_tasks", args{})}},
		says(""), says("As I said, 42."))
	w.want(w.ask(fromOwner("what is it?")), "As I said, 42.")
	w.wantNoRefusals()
}

func TestAVoiceNoteThatCannotBeHeardKeepsTheContext(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.chela("task", "run", taskID(w.chela("task", "add", "--interval", "1h", "--message", "The digest")))
	w.next()
	w.ask(withFile(fromOwner(""), telegram.File{Name: "v.oga", Data: []byte("OggS"), Voice: true}))
	w.settle()
	w.ask(fromOwner("its second point?"))
	w.want(w.lastRequest().LastUserText(), "The digest")
}

func TestTheModelIsToldOfAStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	asked, _ := w.hold(says("never"))
	w.telegram.Post(fromOwner("delete my notes"))
	<-asked
	w.ask(fromOwner("/stop"))
	w.ask(fromOwner("what time is it?"))
	w.want(w.lastRequest().LastUserText(), "was stopped")
}

func TestAFailedSummaryIsTriedOnceInARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.pipe(strings.Repeat("word ", 60_000), "-p", "-")
	w.play(func(r model.Request) model.Reply {
		if steps := len(r.Messages); !isSummary(r) && steps < 10 {
			return calls("recall", args{"query": strings.Repeat("x", steps)})
		}
		return model.Reply{Text: "cut", Truncated: isSummary(r)}
	})
	w.pipe(strings.Repeat("word ", 10_000), "--continue", "-p", "-")
	if n := len(slices.DeleteFunc(w.model.Requests(), func(r model.Request) bool { return !isSummary(r) })); n != 1 {
		t.Errorf("%d summaries were asked for", n)
	}
}

func TestATurnWithoutToolsStartsNoSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	s := w.household()
	children := func() (all string) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.cmd.Process.Pid))
		for _, list := range lists {
			data, _ := os.ReadFile(list)
			all += string(data)
		}
		return all
	}
	w.useFrom(fromOwner("go"), "list_tasks", args{})
	before := children()
	w.useFrom(fromOwner("go"), "bash", args{"command": "true"})
	if before != "" || children() == "" {
		t.Errorf("children before a command: %q; after it: %q", before, children())
	}
}

func TestTakingAMountAwayEndsWhatStillHoldsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.write("docs/a", "")
	w.household()
	w.chela("group", "mount", "family", "docs", "--rw")
	w.useFrom(inFamily(guestID, "@Andy go"), "bash",
		args{"command": "exec 9< /workspace/extra/docs/a; flock 9; sleep 1000 &"})
	file, err := os.Open(w.dir + "/docs/a")
	w.must(err)
	defer file.Close()
	free := func() bool { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }
	w.chela("group", "allow", "family", "example.org")
	if w.ask(fromOwner("hi")); free() {
		t.Fatal("nothing holds the file")
	}
	w.chela("group", "unmount", "family", "docs")
	w.eventually("the process to end", free)
}
