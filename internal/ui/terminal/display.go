package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/runner/reply"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/tool/resource"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// A display shows runs as they go. The answer goes to standard output, and all else to standard error.
type display struct {
	console *console.Console
	home    home.Home
	styles  resource.Styles // zero where there is no colour
	oneShot bool            // only the whole answer is shown

	draft   reply.Draft
	midLine bool // streamed text has not ended its line
}

// loadTheme loads a theme if there is colour, and checks one that was asked for by name.
func loadTheme(call *kit.Call, c policy.Caller, name string) (resource.Styles, error) {
	colour := console.IsTerminal(call.Console.Stderr) && call.Getenv("NO_COLOR") == ""
	if !colour && name == "" {
		return resource.Styles{}, nil
	}
	styles, err := call.Services.Library.Loaded(c).Theme(cmp.Or(name, "default"))
	if !colour {
		return resource.Styles{}, err
	}
	return styles, err
}

// begin comes before each answer.
func (d *display) begin() {
	d.draft = reply.Draft{Private: true}
	d.midLine = false
}

func (d *display) follow(e agent.Event) {
	if e.Type == agent.Notice {
		d.aside(e.Text)
	}
	if d.oneShot {
		return
	}
	d.stream(d.draft.Follow(e))
	switch e.Type {
	case agent.Writing:
		if e.Delta.Kind == llm.RetryDelta {
			d.aside(describeRetry(e.Delta))
		}
	case agent.Replied:
		d.endLine()
	case agent.CallStarted:
		d.styled(d.styles.Tool, "● "+e.Call.Name+" "+clip.Line(reply.About(e.Call), 160))
	case agent.CallEnded:
		d.styled(d.styles.Tool, "  └ "+describeResult(e.Message))
	}
}

func describeRetry(retry llm.Delta) string {
	if retry.Wait == 0 {
		return retry.Text
	}
	return fmt.Sprintf("%s (retrying in %v)", retry.Text, retry.Wait.Round(100*time.Millisecond))
}

func describeResult(result llm.Message) string {
	text := strings.TrimSpace(result.Content.Text())
	if lines := strings.Count(text, "\n"); lines > 0 && !result.IsError {
		first, _, _ := strings.Cut(text, "\n")
		text = fmt.Sprintf("%s (+%d lines)", clip.Line(first, 80), lines)
	}
	return clip.Line(cmp.Or(text, "done"), 200)
}

func (d *display) stream(text string) {
	if !d.midLine {
		text = strings.TrimLeft(text, "\n")
	}
	if text != "" {
		d.midLine = true
		fmt.Fprint(d.console.Stdout, clip.Printable(text))
	}
}

func (d *display) endLine() {
	if d.midLine {
		fmt.Fprintln(d.console.Stdout)
	}
	d.midLine = false
}

// aside shows something that is not the answer.
func (d *display) aside(text string) { d.styled(d.styles.Aside, text) }

func (d *display) failure(err error) { d.styled(d.styles.Error, "chela: "+err.Error()) }

func (d *display) styled(style, text string) {
	d.endLine()
	if text == "" {
		return
	}
	text = clip.Printable(text)
	if style != "" {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(d.console.Stderr, text)
}

// showAnswer shows what streaming has not.
func (d *display) showAnswer(answer runner.Answer) error {
	if answer.CutOff() {
		defer d.aside(runner.CutOffNotice(phrase.English))
	}
	text := answer.Visible()
	if !d.oneShot || text == "" {
		return nil
	}
	if console.IsTerminal(d.console.Stdout) { // a pipe gets it as it is, since no escape can harm that
		text = clip.Printable(text)
	}
	_, err := io.WriteString(d.console.Stdout, text+"\n")
	return err
}

// showSent is send_message at the terminal.
func (d *display) showSent(text string, files []chats.File) error {
	if d.oneShot {
		d.aside(text)
	} else {
		d.stream(text)
		d.endLine()
	}
	paths, err := d.keepSent(files)
	for _, path := range paths {
		d.aside("File: " + path)
	}
	return err
}

// keepSent copies files out of the sandbox's reach, so that what the owner
// opens is what was sent.
func (d *display) keepSent(files []chats.File) (paths []string, err error) {
	dir := d.home.Path("sent", time.Now().Format("2006-01-02-150405.000"))
	for _, file := range files {
		path := filepath.Join(dir, filepath.Base(file.Name))
		if err := saveFile(path, file.Open()); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func saveFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
