package terminal

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/runner/reply"
	"chela/internal/tool/resource"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// A display is the [kit.View] of the line mode. The answer goes to standard output, and all else to standard error.
type display struct {
	console *console.Console
	styles  resource.Styles // zero where there is no colour
	oneShot bool            // only the whole answer is shown

	draft   reply.Draft
	midLine bool // streamed text has not ended its line

	mu        sync.Mutex
	questions []kit.Question
}

// loadTheme loads a theme if there is colour, and checks one that was asked for by name.
func loadTheme(call *kit.Call, c policy.Caller, name string) (resource.Styles, error) {
	colour := console.IsTerminal(call.Console.Stderr) && call.Getenv("NO_COLOR") == "" && !isDumb(call)
	if !colour && name == "" {
		return resource.Styles{}, nil
	}
	styles, err := call.Services.Library.Loaded(c).Theme(cmp.Or(name, "default"))
	if !colour {
		return resource.Styles{}, err
	}
	return styles, err
}

// isDumb reports whether the terminal may not understand escape sequences.
func isDumb(call *kit.Call) bool {
	name := call.Getenv("TERM")
	return name == "" || name == "dumb"
}

// begin comes before each answer.
func (d *display) begin() {
	d.draft = reply.Draft{Private: true}
	d.midLine = false
}

// Follow implements [kit.View].
func (d *display) Follow(e agent.Event) {
	if e.Type == agent.Notice {
		d.Aside(e.Text)
	}
	if d.oneShot {
		return
	}
	d.stream(d.draft.Follow(e))
	switch e.Type {
	case agent.Writing:
		if e.Delta.Kind == llm.RetryDelta {
			d.Aside(reply.Retry(e.Delta))
		}
	case agent.Replied:
		d.endLine()
	case agent.CallStarted:
		d.styled(d.styles.Tool, "● "+e.Call.Name+" "+clip.Line(reply.About(e.Call), 160))
	case agent.CallEnded:
		d.styled(d.styles.Tool, "  └ "+describeResult(e.Message))
	}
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

// Aside implements [kit.View].
func (d *display) Aside(text string) { d.styled(d.styles.Aside, text) }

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

// Say implements [kit.View].
func (d *display) Say(markdown string) error {
	d.endLine()
	return d.console.Say("%s", markdown)
}

// Ask implements [kit.View]. A question waits for the run's end, so that it stands right above the prompt.
func (d *display) Ask(q kit.Question) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.questions = append(d.questions, q)
}

func (d *display) takeQuestions() []kit.Question {
	d.mu.Lock()
	defer d.mu.Unlock()
	questions := d.questions
	d.questions = nil
	return questions
}

// Steer implements [kit.View]. No line is read during a run.
func (*display) Steer() []string { return nil }

// printAnswer prints the answer of -p.
func printAnswer(c *console.Console, text string) error {
	if text == "" {
		return nil
	}
	if console.IsTerminal(c.Stdout) { // a pipe gets it as it is, since no escape can harm that
		text = clip.Printable(text)
	}
	_, err := io.WriteString(c.Stdout, text+"\n")
	return err
}
