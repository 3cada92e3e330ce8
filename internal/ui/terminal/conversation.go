package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"chela/internal/assistant"
	"chela/internal/assistant/command"
	"chela/internal/assistant/toolkit"
	"chela/internal/runner"
	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

// A conversation has what the owner types answered. It is a [kit.Chat].
type conversation struct {
	call     *kit.Call
	services *runner.Services
	local    *assistant.Local
	flags    chatFlags
	sessions sessionChooser
	view     kit.View
	news     *mailbox
	events   kit.Events // with --mode json

	switching sync.Mutex // held to change request.Session, which Approve reads beside a command
	request   runner.Request
	files     []string // to attach to the next message
}

// ShowOn implements [kit.Chat].
func (c *conversation) ShowOn(view kit.View) {
	c.view = view
	c.sessions.aside = view.Aside
	c.request.Emit = view.Follow
	c.request.Show = func(tx *store.Tx, a store.Approval, text string) {
		q := kit.Question{Approval: a, Text: text, Language: c.call.State.Config.Language()}
		tx.After(func() { view.Ask(q) })
	}
}

// Request implements [kit.Chat].
func (c *conversation) Request() runner.Request { return c.request }

// News implements [kit.Chat].
func (c *conversation) News() <-chan struct{} { return c.news.woken }

func (c *conversation) greeting() string {
	caller := c.request.Caller
	group, _ := c.call.State.Store.Group(caller.Group) // it was there a moment ago
	settings := c.services.Policy.Settings(caller, group)
	model := c.services.Models.Name(cmp.Or(c.request.Model, settings.Agents.Defaults.Model))
	greeting := fmt.Sprintf("%s, in %s, on %s.", settings.Assistant.Name, group.Name, model)
	if len(c.request.Session.Messages()) > 0 {
		greeting += " This goes on from last time; /new starts afresh."
	}
	return greeting + "\n/help lists the commands. Ctrl-C stops a run, and Ctrl-D leaves."
}

// Answer implements [kit.Chat].
func (c *conversation) Answer(ctx context.Context, text string) error {
	if text == "" {
		if news := c.news.take(); news != nil {
			return c.run(ctx, news)
		}
		return nil
	}
	if path, ok := strings.CutPrefix(text+" ", "/attach "); ok {
		return c.attach(strings.Trim(path, ` '"`))
	}
	if id, ok := strings.CutPrefix(text+" ", "/resume "); ok {
		return c.resume(ctx, strings.TrimSpace(id))
	}
	if cmd, arg, ok := command.Parse(strings.TrimSpace(text)); ok {
		return c.runCommand(ctx, cmd, arg, command.After(text))
	}
	input, err := c.inputOf(ctx, text)
	if err != nil {
		return err
	}
	return c.run(ctx, input)
}

// inputOf expands a message, and adds the files that wait for one.
func (c *conversation) inputOf(ctx context.Context, text string) (*runner.Input, error) {
	expanded, _, err := c.services.Library.Expand(c.request.Caller, text)
	if err != nil {
		return nil, err
	}
	files := c.files
	c.files = nil
	input, err := withFiles(ctx, c.call.Assistant.Inbox, c.request.Caller.Group, expanded, files)
	if err != nil {
		return nil, err
	}
	input.Typed = text
	return input, nil
}

func (c *conversation) run(ctx context.Context, input *runner.Input) error {
	q := c.request
	q.Input = input
	q.Steer = func() (*runner.Input, error) {
		typed := c.view.Steer()
		if len(typed) == 0 {
			return nil, nil
		}
		return c.inputOf(ctx, strings.Join(typed, "\n\n"))
	}
	if c.events != nil {
		c.events.Begin(ctx, c.services.Runner, q)
	}
	answer, err := c.local.Run(ctx, q, toolkit.Local{Say: c.showSent, Wake: c.news.put})
	if c.events != nil {
		c.events.End(err)
		return err
	}
	if err != nil {
		return err
	}
	if answer.CutOff() {
		defer c.view.Aside(runner.CutOffNotice(phrase.English))
	}
	if c.flags.oneShot {
		return printAnswer(c.call.Console, answer.Visible())
	}
	return nil
}

// showSent is send_message at the terminal.
func (c *conversation) showSent(text string, files []chats.File) error {
	if c.flags.oneShot {
		c.view.Aside(text)
	} else if text != "" {
		_ = c.view.Say(text) // the files are kept even if the output is broken
	}
	paths, err := keepSent(c.call.State.Home, files)
	for _, path := range paths {
		c.view.Aside("File: " + path)
	}
	return err
}

func (c *conversation) attach(path string) error {
	if path == "" {
		return errors.New("name a file, as in /attach notes.pdf")
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(c.services.Policy.Mounts().UserHome, rest)
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("cannot attach %s: %w", path, errors.Unwrap(err))
	}
	c.files = append(c.files, path)
	c.view.Aside("It will go with your next message.")
	return nil
}
