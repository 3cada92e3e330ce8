package e2e

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A window is chela in tmux, which shows what a person would see.
type window struct {
	w      *world
	socket string
}

// inShell runs its arguments, and then says how they ended and whether the terminal's settings are as before.
const inShell = `before=$(stty -g); sh -c 'echo $$ > chela.pid; exec "$@"' sh "$@"; status=$?
[ "$before" = "$(stty -g)" ] && echo "exit $status, restored"; exec cat`

// window starts chela in a window of 60 columns and 20 rows, and waits for its footer.
func (w *world) window(args ...string) *window {
	w.t.Helper()
	needProgram(w.t, "tmux")
	win := &window{w: w, socket: "tmux-" + rand.Text()[:6]}
	win.tmux(append([]string{"new-session", "-d", "-x60", "-y20", "sh", "-c", inShell, "sh", w.binary}, args...)...)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("the window shows:\n%s", win.text())
		}
		if !strings.Contains(win.text(), ", restored") {
			_ = syscall.Kill(win.pid(), syscall.SIGKILL) // or it would write to a home that is being removed
		}
		win.tmux("kill-server")
	})
	win.expect(" today")
	return win
}

func (win *window) tmux(args ...string) string {
	win.w.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", win.socket}, args...)...)
	cmd.Dir, cmd.Env = win.w.dir, slices.Concat(win.w.env, []string{"LC_ALL=C.UTF-8"})
	out := win.w.run(cmd)
	if out.status != 0 {
		win.w.t.Fatalf("tmux %s: %s", args[0], out.stderr)
	}
	return out.stdout
}

func (win *window) pid() int {
	pid, err := strconv.Atoi(strings.TrimSpace(win.w.read("chela.pid")))
	win.w.must(err)
	return pid
}

// press sends keys by tmux's names for them. Any other word is typed.
func (win *window) press(keys ...string) { win.tmux(append([]string{"send-keys", "--"}, keys...)...) }

func (win *window) paste(text string) {
	win.tmux("load-buffer", win.w.write("pasted", text))
	win.tmux("paste-buffer", "-p")
}

// text returns the scrollback and the window. What the terminal itself has wrapped is one line.
func (win *window) text() string {
	text := win.tmux("capture-pane", "-p", "-J", "-S", "-")
	return strings.TrimSpace(regexp.MustCompile(`(?m) +$`).ReplaceAllString(text, ""))
}

// expect waits until the window has shown the texts in this order.
func (win *window) expect(texts ...string) {
	win.w.t.Helper()
	win.await(strings.Join(texts, "\n…\n"), "(?s)"+strings.Join(quoteAll(texts), ".*"))
}

// endsWith waits until the last lines are exactly these. A "*" stands for any part of a line.
func (win *window) endsWith(lines ...string) {
	win.w.t.Helper()
	pattern := strings.ReplaceAll(strings.Join(quoteAll(lines), "\n"), `\*`, ".*")
	win.await(strings.Join(lines, "\n"), "(^|\n)"+pattern+"$")
}

// The last lines of a window in which nothing goes on.
const (
	footer = "  * · context *% · $* today"
	idle   = "\n>\n" + footer
)

func (win *window) await(what, pattern string) {
	win.w.t.Helper()
	wanted := regexp.MustCompile(pattern)
	win.w.eventually("the window to show\n"+what, func() bool { return wanted.MatchString(win.text()) })
}

func quoteAll(texts []string) (quoted []string) {
	for _, text := range texts {
		quoted = append(quoted, regexp.QuoteMeta(text))
	}
	return quoted
}

// answer presses a key once a question is ready for it.
func (win *window) answer(keys ...string) {
	win.w.t.Helper()
	win.expect("Press a number")
	win.press(keys...)
}

func (win *window) wantCursorAt(column int) {
	win.w.t.Helper()
	win.w.eventually(fmt.Sprint("the cursor to be in column ", column), func() bool {
		return win.tmux("display-message", "-p", "#{cursor_x}") == fmt.Sprintln(column)
	})
}
