package rpc

import (
	"context"
	"errors"
	"strings"

	"chela/internal/agent/session"
	"chela/internal/runner"
	"chela/internal/runner/approval"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox"
)

// interrupted is the status of a command that was stopped, as a shell gives it.
const interrupted = 130

// shell has the commands that run and stop the client's own shell commands.
type shell struct {
	conv       *conversation
	workspaces *workspace.Workspaces
	out        *output

	ctx    context.Context // ends at abort_bash
	cancel context.CancelFunc
}

func (s *shell) bash(c command) (any, error) {
	if strings.TrimSpace(c.Command) == "" {
		return nil, errors.New("command needs some text")
	}
	ctx := s.ctx
	q := s.conv.request
	s.conv.workers.Go(func() { s.run(ctx, q, c) })
	return nil, errNotNow
}

// run runs a command, records it in the session of q, and responds.
func (s *shell) run(ctx context.Context, q runner.Request, c command) {
	toRun := sandbox.Command{Script: c.Command, NoGaps: true, OnOutput: func(piece string) { s.update(c, piece) }}
	result, err := s.workspaces.Exec(ctx, q.Caller, toRun, approval.Asker{})
	cancelled := err != nil && ctx.Err() != nil
	if cancelled {
		result.ExitCode = interrupted
		err = nil
	}
	b := session.Bash{
		Command: c.Command, Output: result.Output, ExitCode: result.ExitCode,
		Cancelled: cancelled || result.TimedOut, Truncated: result.Cut, Excluded: c.ExcludeFromContext,
	}
	s.conv.mu.Lock()
	defer s.conv.mu.Unlock()
	if err == nil && q.Session == s.conv.request.Session {
		err = s.conv.change(func(in *session.Session) error { return in.AddBash(b) })
	}
	data := optional(object{
		"exitCode": b.ExitCode, "cancelled": b.Cancelled, "truncated": b.Truncated, "fullOutputPath": result.Spill,
	})
	data["output"] = b.Output
	s.out.respond(c, data, err)
}

func (s *shell) update(c command, piece string) {
	update := object{"delta": piece}
	if c.ID != nil {
		update["id"] = c.ID
	}
	s.out.event("bash_execution_update", update)
}

func (s *shell) abort(command) (any, error) {
	s.cancel()
	s.ctx, s.cancel = context.WithCancel(s.conv.ctx)
	return nil, nil
}
