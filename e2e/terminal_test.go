package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"chela/internal/fake/model"
)

// A terminal is chela in a pseudo-terminal.
type terminal struct {
	w   *world
	cmd *exec.Cmd
	pty *os.File

	mu     sync.Mutex
	unseen bytes.Buffer
}

func (w *world) terminal(args ...string) *terminal {
	w.t.Helper()
	term := &terminal{w: w, cmd: w.command(args...)}
	var err error
	term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 40, Cols: 200})
	w.must(err)
	var reading sync.WaitGroup
	reading.Go(func() {
		chunk := make([]byte, 4096)
		for n, err := term.pty.Read(chunk); err == nil; n, err = term.pty.Read(chunk) {
			term.mu.Lock()
			term.unseen.Write(chunk[:n])
			term.mu.Unlock()
		}
	})
	w.t.Cleanup(func() {
		_ = term.cmd.Process.Kill()
		_ = term.cmd.Wait()
		reading.Wait()
		term.pty.Close()
		if w.t.Failed() {
			w.t.Logf("the terminal went on to show %q", term.unseen.String())
		}
	})
	return term
}

// expect waits for each text in turn, and returns all that was shown up to the last.
func (term *terminal) expect(texts ...string) (shown string) {
	term.w.t.Helper()
	for _, text := range texts {
		term.w.eventually("the terminal to show "+text, func() bool {
			term.mu.Lock()
			defer term.mu.Unlock()
			i := strings.Index(term.unseen.String(), text)
			if i >= 0 {
				shown += string(term.unseen.Next(i + len(text)))
			}
			return i >= 0
		})
	}
	return shown
}

// enter waits for a prompt and types keys.
func (term *terminal) enter(prompt, keys string) {
	term.w.t.Helper()
	term.expect(prompt)
	_, err := term.pty.WriteString(keys)
	term.w.must(err)
}

// prompt is what the line mode shows when it is ready. A world has no TERM, and so gets that mode.
const prompt = "\n> "

func TestADumbTerminal(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.needSandbox()
		w.env = append(w.env, "ANTHROPIC_API_KEY=", "TERM=dumb")
		term := w.terminal()
		term.enter("Provider [anthropic]: ", "\r")
		term.enter("API key (not shown): ", apiKey+"\r")
		w.wantNot(term.expect("/help lists"), apiKey)

		w.script(calls("bash", args{"command": "echo tool-output"}), says("Hi<internal>hidden</internal> there\x1b[2J"))
		term.enter(prompt, "hello\r")
		w.wantNot(term.expect("● bash echo tool-output", "└ tool-output", "Hi there[2J"), "hidden", "\x1b")
		w.want(transcript(w.lastRequest()), "</note>\nhello\n")

		term.enter(prompt, "/attach\r")
		term.expect("name a file")

		w.script(calls("bash", args{"command": "echo begun > begun; sleep 1000"}))
		term.enter(prompt, "slow\r")
		w.eventually("the command", func() bool { return w.read(".chela/groups/main/begun") != "" })
		term.enter("● bash", "\x03")
		term.expect("stopped")

		refused := calls("bash", args{"command": "mkdir d; rm -r d; echo tidied-$?"})
		w.script(refused, says("Asked."), refused)
		term.enter(prompt, "tidy\r")
		asked := term.expect("To agree, type", "For another choice")
		w.wantNot(asked, "```")
		term.enter(prompt, "/approve "+codeIn(asked)+"\r")
		term.expect("└ tidied-0")
		term.enter(prompt, "\x04")
		w.must(term.cmd.Wait())

		w.script(model.Reply{Text: "Welcome back."})
		again := w.terminal()
		again.enter(prompt, "back\r")
		again.expect("Welcome back.")
		w.want(transcript(w.lastRequest()), "hello")
		w.wantNoRefusals()
	})
}
