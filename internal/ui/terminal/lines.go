package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"chela/internal/base/textfile"
	"chela/internal/base/worker"
	"chela/internal/channel/markup"
	"chela/internal/runner/approval"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

// maxPrompt bounds what -p reads from standard input.
const maxPrompt = 4 << 20

var errInterrupted = errors.New("stopped")

// A lineMode holds a conversation in plain lines: for -p, for pipes, and where there is no [kit.Screen].
type lineMode struct {
	chat    *conversation
	console *console.Console
	display *display
}

// answerLines answers each line of standard input.
func (m lineMode) answerLines(ctx context.Context) error {
	var failed error
	for {
		line, readErr := m.console.Input.ReadString('\n')
		if isQuit(line) {
			return nil
		}
		if err := m.handle(ctx, strings.TrimSpace(line)); err != nil {
			m.display.failure(err)
			failed = kit.ErrSilent
		}
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr != nil {
			return readErr
		}
	}
	if err := m.awaitJobs(ctx); err != nil {
		return err
	}
	return failed
}

// converse is answerLines for a person, who gets a prompt, and hears news without typing.
func (m lineMode) converse(ctx context.Context) error {
	m.display.Aside(m.chat.greeting())
	lines := m.console.Lines()
	for {
		fmt.Fprint(m.console.Stdout, "> ")
		var line string
		select {
		case <-m.chat.News():
			m.console.Tell("")
		case line = <-lines:
			if line == "" || isQuit(line) {
				return m.console.Say("")
			}
		}
		if err := m.handle(ctx, strings.TrimSpace(line)); err != nil {
			m.display.failure(err)
		}
	}
}

func isQuit(line string) bool {
	line = strings.TrimSpace(line)
	return line == "/quit" || line == "/exit"
}

func (m lineMode) answerOnce(ctx context.Context, prompt string) (err error) {
	if prompt == "-" {
		prompt, err = readPrompt(m.console.Input)
		if err != nil {
			return err
		}
	}
	if strings.TrimSpace(prompt) == "" {
		return kit.Misuse("-p needs some text")
	}
	if err := m.handle(ctx, prompt); err != nil {
		return err
	}
	return m.awaitJobs(ctx)
}

func readPrompt(input io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxPrompt+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxPrompt {
		return "", fmt.Errorf("standard input is larger than %d MiB; attach it with --file", maxPrompt>>20)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("standard input %w", err)
	}
	return string(text), nil
}

// awaitJobs sees background jobs to their end, since they would die with us.
func (m lineMode) awaitJobs(ctx context.Context) error {
	for m.chat.local.HasJobs() || len(m.chat.News()) > 0 {
		worker.Sleep(ctx, time.Second, m.chat.News())
		if err := m.handle(ctx, ""); err != nil {
			return err
		}
	}
	return nil
}

// handle answers a message or command, or without one the news, until Ctrl-C.
func (m lineMode) handle(ctx context.Context, text string) error {
	if text == "" && m.chat.news.isEmpty() {
		return nil
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	m.display.begin()
	err := m.chat.Answer(ctx, text)
	m.display.endLine()
	for _, q := range m.display.takeQuestions() {
		m.ask(q)
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func (m lineMode) ask(q kit.Question) {
	how := "/approve " + q.Code
	if m.chat.flags.oneShot {
		request := m.chat.Request()
		how = fmt.Sprintf("chela --group %s --session %s -p '%s'", request.Caller.Group, request.Session.ID(), how)
	} else {
		q.Text = markup.Parse(q.Text).Plain()
	}
	m.display.styled("", fmt.Sprintf("\n%s\nTo agree, type %s\nFor another choice, put its number after the code: %s.",
		q.Text, how, approval.Menu(q.Kind, q.Language)))
}
