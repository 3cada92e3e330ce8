package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/guard"
	"chela/internal/sandbox"
	"chela/internal/store"
)

// mayUse reports whether the group's and the caller's tool lists have a tool.
func mayUse(c Caller, group store.Group, tool string) bool {
	return (group.Tools == nil || slices.Contains(group.Tools, tool)) && (c.Tools == nil || slices.Contains(c.Tools, tool))
}

// mayExec reports why the caller may run no command at all.
func (h *Harness) mayExec(c Caller, group store.Group) error {
	switch exec := h.Config.Current().Tools.Exec; {
	case !exec.Enabled:
		return errors.New("commands are switched off (tools.exec.enabled)")
	case !exec.AllowRemote && c.Origin != store.Local:
		return errors.New("commands run only for the terminal (tools.exec.allow_remote)")
	case !mayUse(c, group, "bash"):
		return errors.New("commands are switched off: bash is not in the tool list")
	}
	return nil
}

// CheckCommand reports why the caller may not run a command. The guard's
// objection is a [*guard.Refusal].
func (h *Harness) CheckCommand(c Caller, group store.Group, command string) error {
	settings, err := h.Config.Get()
	if err != nil {
		// The owner may have been adding the very rule that forbids this command.
		return fmt.Errorf("no command runs until the settings are mended: %w", err)
	}
	if err := h.mayExec(c, group); err != nil {
		return err
	}
	if refusal := settings.Guard.Check(command); refusal != nil {
		return refusal
	}
	return nil
}

// Exec runs a command in the caller's sandbox, under the command policy.
func (h *Harness) Exec(ctx context.Context, c Caller, command sandbox.Command) (sandbox.Result, error) {
	return h.exec(ctx, c, command, func(refusal *guard.Refusal) error { return refusal })
}

// exec lets appeal overrule the guard, by returning nil. Nothing overrules the
// rest of the policy.
func (h *Harness) exec(ctx context.Context, c Caller, command sandbox.Command, appeal func(*guard.Refusal) error) (sandbox.Result, error) {
	group, err := h.Group(c.Folder)
	if err == nil {
		err = h.CheckCommand(c, group, command.Script)
	}
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		err = appeal(refusal)
	}
	if err != nil {
		return sandbox.Result{}, err
	}
	if limit := h.Config.Current().Tools.Exec.Timeout(); command.Timeout == 0 || command.Timeout > limit {
		command.Timeout = limit
	}
	box, err := h.Sandbox(c)
	if err != nil {
		return sandbox.Result{}, err
	}
	result, err := box.Run(ctx, command)
	// Most programs hide the reason that the proxy gave them.
	for _, reason := range h.takeRefusals(c.Folder) {
		if result.ExitCode != 0 && !strings.Contains(result.Output, reason) {
			result.Output += "\n[Network: " + reason + "]"
		}
	}
	return result, err
}
