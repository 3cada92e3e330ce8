// Package command answers what a person tells the host and not the model, such as /stop.
package command

import (
	"context"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"chela/internal/assistant/explain"
	"chela/internal/assistant/job"
	"chela/internal/channel"
	"chela/internal/runner"
	"chela/internal/runner/clients"
	"chela/internal/runner/policy"
	"chela/internal/state/config"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Commands answers the commands of one home.
type Commands struct {
	Config    config.Source
	Store     *store.Store
	Policy    *policy.Policy
	Models    *clients.Models
	Runner    *runner.Runner
	Reporter  explain.Reporter
	Jobs      *job.Jobs
	Stopper   *Stopper
	Approvals *Approvals
}

// A Command is one line of the table in [all]. It has one of now and inTurn.
type Command struct {
	Name       string
	args, help string
	who        permission

	// now goes ahead of the lane's queue, in the commit that stores the message.
	now func(*Commands, *store.Tx, Invocation) string
	// inTurn waits for the messages before it, and has the session.
	inTurn func(*Commands, context.Context, runner.Request, string) (string, error)
}

type permission int

const (
	anyone        permission = iota
	ownerIfShared            // in a private chat it affects nobody else
	ownerToChange            // anyone may ask, with no argument
	ownerAlways
)

// An Invocation is one use of a command.
type Invocation struct {
	Caller         policy.Caller
	Lane           store.Lane // zero at the terminal
	Arg            string
	Owner, Private bool
}

// New is the name of the command that starts a new conversation. The entry point opens the new session.
const New = "new"

// Approve is the name of the command that answers a request. A button and a short reply stand for it too.
const Approve = "approve"

func all(l phrase.Language) []Command {
	return []Command{
		{Name: "stop", help: l.Say("help.stop"), who: ownerIfShared, now: (*Commands).stop},
		{
			Name: New, args: " [TEXT]", help: l.Say("help.new"),
			who: ownerIfShared, inTurn: (*Commands).archive,
		},
		{
			Name: "compact", help: l.Say("help.compact"),
			who: ownerIfShared, inTurn: (*Commands).compact,
		},
		{Name: "context", help: l.Say("help.context"), inTurn: (*Commands).context},
		{Name: "status", help: l.Say("help.status"), now: (*Commands).status},
		{
			Name: "model", args: " [NAME | default] [LEVEL]",
			help: l.Say("help.model"),
			who:  ownerToChange, inTurn: (*Commands).model,
		},
		{Name: "tasks", help: l.Say("help.tasks"), now: (*Commands).tasks},
		{Name: "usage", help: l.Say("help.usage"), now: (*Commands).usage},
		{Name: "budget", args: " DOLLARS", help: l.Say("help.budget"), who: ownerAlways, now: (*Commands).budget},
		{Name: "why", help: l.Say("help.why"), now: (*Commands).why},
		{
			Name: Approve, args: " CODE [CHOICE]", help: l.Say("help.approve"),
			who: ownerAlways, now: (*Commands).approve,
		},
		{Name: "help", help: l.Say("help.help"), now: (*Commands).help},
	}
}

// Parse reads the first line of a text. A slash that starts no known command
// starts an ordinary message.
func Parse(text string) (_ Command, arg string, ok bool) {
	line, _, _ := strings.Cut(text, "\n")
	words := strings.Fields(line)
	if len(words) == 0 {
		return Command{}, "", false
	}
	name := norm.NFKC.String(words[0]) // a Chinese or Japanese keyboard types full-width characters
	if !strings.HasPrefix(name, "/") {
		return Command{}, "", false
	}
	for _, c := range all(phrase.English) {
		if strings.EqualFold("/"+c.Name, name) {
			return c, strings.Join(words[1:], " "), true
		}
	}
	return Command{}, "", false
}

// After returns what follows a command's name in a text as it was typed, which
// may be in full-width characters.
func After(text string) string {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '/' && r != '／' })
	return strings.TrimSpace(strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) }))
}

// Allows reports whether the sender may use the command like that.
func (c Command) Allows(in Invocation) bool {
	switch c.who {
	case anyone:
		return true
	case ownerIfShared:
		return in.Owner || in.Private
	case ownerToChange:
		return in.Owner || in.Arg == ""
	default:
		return in.Owner
	}
}

// Waits reports whether the command needs the session, and so waits for its turn.
func (c Command) Waits() bool { return c.inTurn != nil }

// Now answers a command that does not wait, as part of tx.
func (s *Commands) Now(tx *store.Tx, c Command, in Invocation) string { return c.now(s, tx, in) }

// InTurn answers a command that waits.
func (s *Commands) InTurn(ctx context.Context, c Command, q runner.Request, arg string) (string, error) {
	return c.inTurn(s, ctx, q, arg)
}

// Menu returns the commands for a chat app's menu. It leaves out the one that a button or a reply stands for.
func (s *Commands) Menu() (menu []channel.MenuItem) {
	for _, c := range all(s.Config.Language()) {
		if c.Name != Approve {
			menu = append(menu, channel.MenuItem{Name: c.Name, Help: c.help, Usage: strings.TrimSpace(c.args)})
		}
	}
	return menu
}

func (s *Commands) help(*store.Tx, Invocation) string {
	var lines []string
	for _, c := range all(s.Config.Language()) {
		lines = append(lines, "- /"+c.Name+c.args+": "+c.help)
	}
	return strings.Join(lines, "\n")
}
