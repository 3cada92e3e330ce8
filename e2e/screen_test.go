package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestTheScreenEditsAnyText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, `EDITOR=sed -i s/draft/final/`)
	win := w.window()
	win.press("你好世界，帮我写代码", "Left", "Left", "Left", "X")
	win.endsWith("> 你好世界，帮我X写代码", footer)
	win.wantCursorAt(17)
	win.press("End", "BSpace", "BSpace", "BSpace")
	win.endsWith("> 你好世界，帮我X", footer)

	win.press("C-c", "first line", "M-Enter", "第二行 123 second", "Escape", "好👩‍👩‍👧", "BSpace")
	win.endsWith("> first line", "  第二行 123 second好", footer)
	win.press("Enter")
	win.endsWith("> first line", "  第二行 123 second好", "", "ok", idle)
	w.want(w.lastRequest().LastUserText(), "first line\n第二行 123 second好")

	long := strings.Repeat("\t缩进 and a space \n", 3000)
	win.paste("gone\t")
	win.press("BSpace", "see:")
	win.paste(long)
	win.endsWith("> see:[paste 2: 3000 lines]", footer)
	win.press("Enter")
	win.endsWith("  … 3000 lines in all", "", "ok", idle)
	w.want(w.lastRequest().LastUserText(), "see:"+long)

	win.press("a draft", "C-g")
	win.endsWith("ok", "", "> a final", footer)
	win.press("Enter")
	win.endsWith("> a final", "", "ok", idle)
	win.wantCursorAt(2)
	win.press("C-d")
	win.endsWith("ok", "exit 0, restored")

	again := w.window()
	again.endsWith("Resuming the conversation of *", "*another.", "", "> a final", "", "ok", idle)
	again.press("Up")
	again.endsWith("> a final", footer)
	again.press("C-c", "C-r", "二行")
	again.endsWith("> 二行", "→ first line 第二行 123 second好")
	again.press("Enter")
	again.endsWith("ok", "", "> first line", "  第二行 123 second好", footer)

	w.pipe("123 second\n", "memory", "forget", "--yes")
	w.wantNot(w.read(".chela/history.jsonl"), "123 second")
}

func TestTheScreenCompletesAndPicks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("app/src/main.go", "")
	w.write("app/src/make.go", "")
	w.write(".chela/skills/tides/SKILL.md", "---\nname: tides\ndescription: Read tide tables\n---\nHigh water.")
	win := w.window("--cwd", "app")
	win.press("/tid")
	win.endsWith("> /tid", "→ /skill:tides  Read tide tables")
	win.press("Tab", "in sr", "Tab")
	win.endsWith("> /skill:tides in src/", footer)
	win.press("Tab")
	win.endsWith("> /skill:tides in src/ma", "→ main.go", "  make.go")
	win.press("Down", "Enter", "Enter")
	win.endsWith("> /skill:tides in src/make.go", "", "ok", idle)
	w.want(w.lastRequest().LastUserText(), "High water.", "src/make.go")

	win.press("/new", "Enter", "/model", "Enter")
	win.expect("Choose a model")
	win.press("haiku", "Enter")
	win.endsWith(">", "  *haiku* · $* today")
	win.press("about moons", "Enter")
	win.endsWith("> about moons", "", "ok", idle)
	w.want(w.lastRequest().Model, "haiku")

	win.press("/new", "Enter", "/resume", "Enter")
	win.expect("Choose a conversation")
	win.press("moons", "Enter")
	win.endsWith("*another.", "", "> about moons", "", "ok", idle)
	win.press("and then?", "Enter")
	win.endsWith("> and then?", "", "ok", idle)
	w.want(transcript(w.lastRequest()), "about moons")
	w.wantNot(transcript(w.lastRequest()), "High water.")
}

func TestTheScreenLaysOutAnAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(".chela/themes/sea.json", `{"accent": "34"}`)
	var numbers []string
	for n := range 50 {
		numbers = append(numbers, fmt.Sprint("line ", n))
	}
	command := "echo " + strings.Repeat("0123456789", 9)
	table := "| City | Rain in a year |\n|---|---|\n| 北京 | **570** mm |\n| Lima | 16 mm |"
	w.script(says("## Plan\n\n1. A first step that is too long for one row of this narrow window\n2. Second\n\n"+
		table+"\n\n```sh\n"+command+"\n"+strings.Join(numbers, "\n")+"\n```\n"+
		"<internal>hidden</internal>Done\x1b[2J &#27;[2J."), says(table))
	win := w.window("--theme", "sea")
	win.press("plan", "Enter")
	win.endsWith("> plan", "", "Plan", "",
		"1. A first step that is too long for one row of this narrow", "   window", "2. Second", "",
		"City  Rain in a year", "────  ──────────────", "北京  570 mm", "Lima  16 mm", "",
		"sh", command, strings.Join(numbers, "\n"), "", "Done[2J [2J.", idle)
	w.want(win.tmux("capture-pane", "-p", "-e", "-S", "-"), "\x1b[34mPlan")

	win.press("a draft that the window will be too narrow for")
	win.expect("narrow for")
	win.tmux("resize-window", "-x", "18", "-y", "15")
	win.endsWith("Done[2J [2J.", "", "> a draft that", "  the window will", "  be too narrow", "  for", "  *…")
	win.press("C-c", "again", "Enter")
	win.endsWith("> again", "", "• City: 北京", "   Rain in a year:", "   570 mm",
		"*", "• City: Lima", "   Rain in a year:", "   16 mm", "", ">", "  *…")
}

func TestTheScreenFollowsSteersAndStopsARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.env = append(w.env, "NO_COLOR=1")
	w.write(".chela/groups/main/a.txt", "one\ntwo\n")
	w.script(
		calls("bash", args{"command": "echo so far; until [ -e go ]; do sleep .05; done"}),
		calls("edit", args{"path": "a.txt", "edits": []args{{"oldText": "one\ntwo", "newText": "one\n2"}}}),
		calls("bash", args{"command": `printf '\e[31mfirst\e]0;x\a\n0%%\rsecond\n'; exit 3`}),
		calls("bash", args{"command": "echo slow; sleep 1000"}),
	)
	win := w.window()
	win.press("work", "Enter")
	win.endsWith("  └ so far", "", "* Running bash · step 1 · *s · Esc stops", idle)
	win.press("use digits", "Enter")
	win.endsWith("Next: use digits", idle)
	w.write(".chela/groups/main/go", "")
	win.endsWith("  └ so far", "", "> use digits", "",
		"● edit a.txt", "  └   one", "    - two", "    + 2", "",
		"● bash printf *", "  └ first", "    second", "    [Exit status 3]", "",
		"● bash echo slow; sleep 1000", "  └ slow", "", "* Running bash · step 4 · *", idle)
	w.want(transcript(w.lastRequest()), "use digits")

	win.press("too late", "Enter", "Escape")
	win.endsWith("Stopped.", "", "> too late", footer)
	w.wantNot(win.tmux("capture-pane", "-p", "-e", "-S", "-"), "\x1b[31m", "\x1b[32m", "\x1b[35m", "\x1b[36m")

	w.script(calls("bash", job("until [ -e end ]; do sleep .05; done")), says("Started."), says("Ended."))
	win.press("Enter", "half a thought")
	win.expect("Started.", "> half a thought")
	w.write(".chela/groups/main/end", "")
	win.endsWith("Ended.", "", "> half a thought", footer)
}

func TestTheScreenRestoresTheTerminalAfterASignal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT} {
		asked, _ := w.hold(says("never"))
		win := w.window("--no-session")
		win.press("wait", "Enter")
		<-asked
		w.must(syscall.Kill(win.pid(), signal))
		win.endsWith("> wait", "", "Stopped.", fmt.Sprintf("exit %d, restored", 128+signal))
		w.want(win.tmux("display-message", "-p", "#{cursor_flag}"), "1")
		win.paste("plain")
		win.endsWith("plain")
	}
	w.wantNot(w.read(".chela/history.jsonl"), "wait")
}
