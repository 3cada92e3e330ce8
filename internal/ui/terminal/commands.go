package terminal

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/assistant/command"
	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/ui/kit"
)

// runCommand answers a chat command, and adds what it means only at the terminal.
// arg is the rest of its line, and rest all that follows its name.
func (c *conversation) runCommand(ctx context.Context, cmd command.Command, arg, rest string) error {
	if cmd.Name == command.Approve {
		return c.approve(ctx, arg)
	}
	answer, err := c.local.Command(ctx, c.request, cmd, arg)
	if err != nil {
		return err
	}
	switch {
	case cmd.Name == command.New:
		err = c.startAfresh()
	case cmd.Name == "model" && arg != "":
		err = c.followGroupsModel(ctx)
	case cmd.Name == "help":
		answer += c.moreHelp()
	}
	if err != nil {
		return err
	}
	if err := c.view.Say(answer); err != nil {
		return err
	}
	if cmd.Name == command.New && rest != "" {
		return c.Answer(ctx, rest)
	}
	return nil
}

// approve is the command /approve.
func (c *conversation) approve(ctx context.Context, answer string) error {
	reply, wake, err := c.local.Approve(c.request, answer)
	if err != nil {
		return err
	}
	if wake == nil {
		return c.view.Say(reply)
	}
	return c.run(ctx, wake)
}

// Approve implements [kit.Chat].
func (c *conversation) Approve(answer string) error {
	c.switching.Lock()
	defer c.switching.Unlock()
	reply, wake, err := c.local.Approve(runner.Request{Session: c.request.Session}, answer)
	if err != nil {
		return err
	}
	if wake != nil {
		defer c.news.put(wake)
	}
	return c.view.Say(reply)
}

func (c *conversation) startAfresh() error {
	before := c.request.Session.ID()
	fresh, err := c.sessions.openFresh()
	if err != nil {
		return err
	}
	c.switchTo(fresh)
	return c.local.KeepApprovals(before, fresh)
}

// followGroupsModel drops the choices that would outrank the group's: the flags', and the session's own.
func (c *conversation) followGroupsModel(ctx context.Context) error {
	c.request.Model = ""
	c.request.Thinking = ""
	if model, level, err := c.services.Runner.Choice(ctx, c.request); err == nil { // or the next run says why not
		return c.request.Session.Use(model, level)
	}
	return nil
}

// Commands implements [kit.Chat].
func (c *conversation) Commands() (commands []kit.ChatCommand) {
	for _, item := range c.local.Menu() {
		commands = append(commands, kit.ChatCommand{Name: item.Name, Usage: item.Usage, Help: item.Help})
	}
	return append(commands, c.moreCommands()...)
}

// moreCommands returns those that are not the chat commands.
func (c *conversation) moreCommands() []kit.ChatCommand {
	commands := []kit.ChatCommand{
		{Name: "attach", Usage: "FILE", Help: "send a file with the next message"},
		{Name: "resume", Usage: "[ID]", Help: "go on with an earlier conversation"},
		{Name: "quit", Help: "leave"},
	}
	for _, added := range c.services.Library.Commands(c.request.Caller) {
		help := clip.Line(added.Description, 80)
		commands = append(commands, kit.ChatCommand{Name: added.Name, Usage: added.Hint, Help: help})
	}
	return commands
}

func (c *conversation) moreHelp() string {
	var help strings.Builder
	for _, more := range c.moreCommands() {
		fmt.Fprintf(&help, "\n- /%s: %s", strings.TrimSpace(more.Name+" "+more.Usage), more.Help)
	}
	return help.String()
}
