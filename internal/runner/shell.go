package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"chela/internal/agent/session"
	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/runner/sites"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox"
	"chela/internal/sandbox/guard"
	"chela/internal/state/home"
	"chela/internal/state/models"
	"chela/internal/state/store"
	"chela/internal/tool"
)

// The limits of a background job.
const (
	maxJobTime   = 6 * time.Hour
	maxJobOutput = 8 << 10
)

// A shell runs the model's commands. An owner can approve one that the guard refuses.
type shell struct {
	home       home.Home
	session    *session.Session
	scope      *scope
	link       *link
	memory     *memoryWatch
	workspaces *workspace.Workspaces
	asker      approval.Asker
	sites      *sites.Run
	background func(command string, work JobWork) (string, error)
}

func (s *shell) run(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	permitted, err := s.permit(command)
	if err != nil {
		return sandbox.Result{}, err
	}
	return permitted.Run(ctx, s.sites)
}

// start runs a command as a background job.
func (s *shell) start(command sandbox.Command) (string, error) {
	if s.background == nil {
		return "", errors.New("nothing here could be woken when a job ends; run the command in the foreground")
	}
	command.MaxBytes = min(command.MaxBytes, maxJobOutput)
	permitted, err := s.permit(command)
	if err != nil {
		return "", err
	}
	permitted.Limit = maxJobTime
	return s.background(command.Script, func(ctx context.Context, onOutput func(string)) string {
		defer s.memory.record(true)
		permitted.Watch(onOutput)
		result, err := permitted.Run(ctx, s.sites)
		if err != nil {
			return err.Error()
		}
		text, _ := tool.Describe(result)
		return text
	})
}

func (s *shell) permit(command sandbox.Command) (*workspace.Permitted, error) {
	s.memory.beforeChange()
	if s.scope.settings().Tools.Exec.ExposeSessionEnvironment {
		command.Env = s.sessionEnvironment()
	}
	appeal := func(refusal *guard.Refusal) error { return s.appeal(command.Script, refusal) }
	return s.workspaces.Permit(s.scope.caller, command, appeal)
}

// sessionEnvironment tells a command of its session, in the variables that Pi sets.
func (s *shell) sessionEnvironment() []string {
	env := []string{
		"PI_SESSION_ID=" + s.session.ID(),
		"PI_PROVIDER=" + s.link.model.Provider,
		"PI_MODEL=" + s.link.model.ID,
		"PI_REASONING_LEVEL=" + string(cmp.Or(s.link.thinking, models.Medium)),
	}
	if path := s.session.Path(); filepath.Dir(path) == s.home.Sessions(s.scope.caller.Group) {
		env = append(env, "PI_SESSION_FILE="+workspace.SessionsDir+"/"+filepath.Base(path))
	}
	return env
}

// appeal uses up an owner's approval of a refused command, or else asks for one.
func (s *shell) appeal(command string, refusal *guard.Refusal) error {
	question := s.asker.Language.Say("guard.question",
		refusal.Rule, s.scope.caller.Group, clip.Fenced(clip.Exact(command)))
	if err := s.asker.Require(store.ForCommand, command, question); err != nil {
		return fmt.Errorf("%w\n%w", refusal, err)
	}
	return nil
}
