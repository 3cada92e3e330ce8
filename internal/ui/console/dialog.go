package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mdp/qrterminal/v3"
	"golang.org/x/term"

	"chela/internal/base/textfile"
)

// ErrNoAnswer means that the input ended, or that Ctrl-C ended a question.
var ErrNoAnswer = errors.New("there was no answer")

// Ask asks a question at the terminal, or takes the answer from a line of
// standard input. A hidden answer is not echoed.
func (c *Console) Ask(prompt string, hidden bool) (answer string, err error) {
	if c.Attended() {
		answer, err = c.askTerminal(strings.TrimRight(prompt, ": ")+": ", hidden)
	} else {
		answer, err = c.readLine()
	}
	if errors.Is(err, io.EOF) {
		return "", fmt.Errorf("%w to %q", ErrNoAnswer, prompt)
	}
	return strings.TrimSpace(answer), err
}

func (c *Console) readLine() (string, error) {
	line, err := c.Input.ReadBytes('\n')
	if len(line) == 0 {
		return "", err
	}
	text, err := textfile.Decode(line)
	if err != nil {
		return "", fmt.Errorf("standard input %w", err)
	}
	return string(text), nil
}

func (c *Console) askTerminal(prompt string, hidden bool) (string, error) {
	screen := newScreen(c.Input, c.Stderr, prompt)
	return readRaw(c.Stdin, screen, func() (string, error) {
		if hidden {
			return screen.ReadPassword(prompt)
		}
		return screen.ReadLine()
	})
}

// Confirm asks a question to which only a typed yes is yes.
func (c *Console) Confirm(question string) bool {
	if !c.Attended() {
		return false
	}
	answer, _ := c.Ask(question+" [y/N]", false) // no answer is no
	return IsYes(answer)
}

// IsYes reports whether an answer is y or yes.
func IsYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// Lines returns the lines of standard input as they come. A read cannot be
// interrupted, so its goroutine ends only with the input or the process.
func (c *Console) Lines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for {
			line, _ := c.Input.ReadString('\n')
			if line == "" {
				return
			}
			lines <- line
		}
	}()
	return lines
}

// newScreen returns a line editor.
func newScreen(keys io.Reader, out io.Writer, prompt string) *term.Terminal {
	both := struct {
		io.Reader
		io.Writer
	}{keys, out}
	return term.NewTerminal(both, prompt)
}

// readRaw calls read in raw mode. There Ctrl-C ends the line, and does not kill us with echo off.
func readRaw(in *os.File, screen *term.Terminal, read func() (string, error)) (string, error) {
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(in.Fd()), before) //nolint:errcheck // nothing more could be done
	if width, height, err := term.GetSize(int(in.Fd())); err == nil && width > 0 {
		_ = screen.SetSize(width, height) // it only redraws
	}
	return read()
}

// A Dialog is a console as a channel's set-up uses it.
type Dialog struct{ Console *Console }

// Say prints a line.
func (d Dialog) Say(text string) { d.Console.Tell("%s", text) }

// Ask is [Console.Ask].
func (d Dialog) Ask(prompt string, hidden bool) (string, error) { return d.Console.Ask(prompt, hidden) }

// ShowQR prints a QR code.
func (d Dialog) ShowQR(content string) {
	qrterminal.GenerateHalfBlock(content, qrterminal.L, d.Console.Stdout)
}
