package workspace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/runner/sites"
	"chela/internal/sandbox"
	"chela/internal/sandbox/egress"
	"chela/internal/sandbox/guard"
)

const notUTF8Note = "[This output is not UTF-8, and \uFFFD stands for the bytes that cannot be shown. " +
	"To read it, pipe it through iconv -f ENCODING -t UTF-8.]\n"

// NetworkNote starts each line that follows a command's output to say which connection was refused.
const NetworkNote = "\n[Network: "

// Exec runs a command that belongs to no run, if the policy allows it. asker is
// for its unknown sites; with the zero value nobody is asked.
func (w *Workspaces) Exec(
	ctx context.Context, c policy.Caller, command sandbox.Command, asker approval.Asker,
) (sandbox.Result, error) {
	permitted, err := w.Permit(c, command, func(refusal *guard.Refusal) error { return refusal })
	if err != nil {
		return sandbox.Result{}, err
	}
	asker.Group = c.Group
	network := w.Network.Sites.Begin(asker, sites.ForTask)
	network.End() // so that only lasting approvals are offered
	return permitted.Run(ctx, network)
}

// A Permitted command has passed the policy. There is no other way to run one.
type Permitted struct {
	// Limit is the longest that the command may run. It starts as the setting.
	Limit time.Duration

	workspaces *Workspaces
	caller     policy.Caller
	command    sandbox.Command
}

// Permit checks a command. If the guard refuses it, appeal can overrule that by
// returning nil. Nothing overrules the rest of the policy.
func (w *Workspaces) Permit(
	c policy.Caller, command sandbox.Command, appeal func(*guard.Refusal) error,
) (*Permitted, error) {
	group, err := w.Store.Group(c.Group)
	if err != nil {
		return nil, err
	}
	err = w.Policy.CheckCommand(c, group, command.Script)
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		err = appeal(refusal)
	}
	if err != nil {
		return nil, err
	}
	limit := w.Policy.Settings(c, group).Tools.Exec.Timeout()
	return &Permitted{Limit: limit, workspaces: w, caller: c, command: command}, nil
}

// Watch has the command's output given to onOutput while it runs.
func (p *Permitted) Watch(onOutput func(piece string)) { p.command.OnOutput = onOutput }

// Run runs the command to its end. It asks about unknown sites as part of network.
func (p *Permitted) Run(ctx context.Context, network *sites.Run) (sandbox.Result, error) {
	w := p.workspaces
	group, err := w.Store.Group(p.caller.Group)
	if err != nil {
		return sandbox.Result{}, err
	}
	box, err := w.sandboxIn(p.caller, group)
	if err != nil {
		return sandbox.Result{}, err
	}
	// If commands went off before the sandbox was described, nothing else would end this one.
	if err := w.Policy.MayRunCommands(p.caller, group); err != nil {
		return sandbox.Result{}, err
	}
	var refused refusals
	command := p.command
	command.Timeout = min(cmp.Or(command.Timeout, p.Limit), p.Limit)
	gate, end := network.Command(ctx,
		sites.Command{Timeout: command.Timeout, Named: p.namedSites, Refused: refused.add})
	defer end()
	command.Proxy = w.Network.commandProxy(p.caller, gate)
	result, err := box.Run(ctx, command)
	result.Output = p.leadingNotes(result) + result.Output + refused.notes(result.Output)
	return result, err
}

func (p *Permitted) namedSites() []egress.Request {
	grant, err := p.workspaces.Network.Grant(p.caller)
	if err != nil {
		return nil // the connection that asks will meet the same error
	}
	return p.workspaces.Network.Unknown(grant, p.command.Script)
}

// leadingNotes come before the output, because a task's script gives its verdict last.
func (p *Permitted) leadingNotes(result sandbox.Result) (notes string) {
	quiet := p.caller.Task != "" && result.ExitCode == 0 // a task that prints nothing sends nothing
	if result.Note != "" && !quiet {
		notes = "[" + result.Note + "]\n"
	}
	if result.NotUTF8 {
		notes += notUTF8Note
	}
	return notes
}
