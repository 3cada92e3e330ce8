package chela

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The errors of a worker that has ended. Each comes with its standard error.
var (
	ErrWorkerExited = errors.New("the worker exited")
	ErrNoRestarts   = errors.New("the worker has used up its restarts")
)

// A Worker describes a "chela --mode rpc" process.
type Worker struct {
	Binary  string // an absolute path; PATH is never searched
	Version string // that the binary must report, as "chela version" does
	SHA256  string // of the binary, in hex; optional

	Dir        string // the project folder; empty: the group's own
	SessionDir string // empty: the home's
	Model      string // provider/id; empty: the home's
	Trust      TrustPolicy
	Sandbox    SandboxPolicy

	// Env is all of the worker's environment: NAME=value, or NAME to pass ours
	// on. It needs HOME or CHELA_HOME.
	Env []string
	// Restarts is how often a worker that has died is started again, in all.
	Restarts int
	// OnEvent is given each event in order. It must not wait for the supervisor.
	OnEvent func(kind string, event json.RawMessage)
}

// A TrustPolicy says whether a worker loads its project's .chela folder.
type TrustPolicy string

// The policies.
const (
	TrustStored TrustPolicy = "" // only if the owner has trusted it before
	TrustAlways TrustPolicy = "approve"
	TrustNever  TrustPolicy = "no-approve"
)

// A SandboxPolicy overrides the home's settings with the fields that are set.
type SandboxPolicy struct {
	Backend     string   // sandbox.backend
	Network     string   // sandbox.network.mode
	Allow, Deny []string // sandbox.network.allow and deny
	Tools       []string // the only ones to offer
}

func (w Worker) arguments() []string {
	args := []string{"--mode=rpc"}
	for flag, value := range map[string]string{"cwd": w.Dir, "session-dir": w.SessionDir, "model": w.Model} {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	if w.Trust != TrustStored {
		args = append(args, "--"+string(w.Trust))
	}
	if w.Sandbox.Tools != nil {
		args = append(args, "--tools="+strings.Join(w.Sandbox.Tools, ","))
	}
	return args
}

func (w Worker) environment() []string {
	env := []string{} // nil would inherit everything
	for _, entry := range w.Env {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value, ok := os.LookupEnv(entry); ok {
			env = append(env, entry+"="+value)
		}
	}
	p := w.Sandbox
	for name, value := range map[string]string{
		"BACKEND": p.Backend, "NETWORK_MODE": p.Network, "NETWORK_ALLOW": strings.Join(p.Allow, ","), "NETWORK_DENY": strings.Join(p.Deny, ","),
	} {
		if value != "" {
			env = append(env, "CHELA_SANDBOX_"+name+"="+value)
		}
	}
	return env
}

func (w Worker) checkBinary() error {
	if !filepath.IsAbs(w.Binary) || w.Version == "" {
		return errors.New("a worker needs the absolute path of its binary, and its version")
	} else if w.SHA256 == "" {
		return nil
	}
	f, err := os.Open(w.Binary)
	if err != nil {
		return err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err = io.Copy(sum, f); err == nil && !strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), w.SHA256) {
		err = fmt.Errorf("%s has the SHA-256 %x, not the pinned one", w.Binary, sum.Sum(nil))
	}
	return err
}

// A Supervisor keeps one worker. If that dies, the calls under way fail with
// [ErrWorkerExited], and the next call starts another in the same session. No
// command is ever sent twice. It is safe for concurrent use.
type Supervisor struct {
	worker Worker
	stderr tail

	mu      sync.Mutex
	process *process
	session string // the file to resume
	closed  bool
}

// Supervise starts a worker, and checks its version. ctx bounds only the start.
func Supervise(ctx context.Context, w Worker) (*Supervisor, error) {
	s := &Supervisor{worker: w}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Supervisor) start(ctx context.Context) error {
	if err := s.worker.checkBinary(); err != nil {
		return err
	}
	args := s.worker.arguments()
	if info, err := os.Stat(s.session); err == nil && info.Size() > 0 {
		args = append(args, "--session="+s.session)
	}
	p, err := startProcess(s.worker, args, &s.stderr)
	if err != nil {
		return err
	}
	var hello struct{ Version string }
	if err = p.ask(ctx, "hello", &hello); err == nil && hello.Version != s.worker.Version {
		err = fmt.Errorf("%s is version %s, not the pinned %s", s.worker.Binary, hello.Version, s.worker.Version)
	}
	if err == nil {
		err = s.noteSession(ctx, p)
	}
	if err != nil {
		p.stop()
		return err
	}
	s.process = p
	return nil
}

func (s *Supervisor) noteSession(ctx context.Context, p *process) error {
	var state struct{ SessionFile string }
	err := p.ask(ctx, "get_state", &state)
	s.session = cmp.Or(state.SessionFile, s.session)
	return err
}

func (s *Supervisor) running(ctx context.Context) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, errors.New("the supervisor is closed")
	case s.process.alive.Err() == nil:
		return s.process, nil
	case s.worker.Restarts <= 0:
		return nil, fmt.Errorf("%w: %w", ErrNoRestarts, context.Cause(s.process.alive))
	}
	s.worker.Restarts--
	err := s.start(ctx)
	return s.process, err
}

// Call sends a command of the protocol, and returns the data of its response.
func (s *Supervisor) Call(ctx context.Context, command string, arguments map[string]any) (json.RawMessage, error) {
	p, err := s.running(ctx)
	if err != nil {
		return nil, err
	}
	data, err := p.call(ctx, command, arguments)
	if err == nil && (command == "new_session" || command == "switch_session" || command == "fork" || command == "clone") {
		s.mu.Lock()
		defer s.mu.Unlock()
		err = s.noteSession(ctx, p)
	}
	return data, err
}

// Prompt sends a message and returns the answer. If ctx ends first, the run is
// aborted.
func (s *Supervisor) Prompt(ctx context.Context, text string) (string, error) {
	p, err := s.running(ctx)
	if err != nil {
		return "", err
	}
	r, err := p.exchange(ctx, "prompt", map[string]any{"message": text}, true)
	if err != nil && ctx.Err() != nil {
		aborting, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
		defer cancel()
		_, _ = p.call(aborting, "abort", nil) // the next call reports a worker that is gone
	}
	if err != nil || len(r.Messages) == 0 {
		return "", err
	}
	last := r.Messages[len(r.Messages)-1]
	if last.ErrorMessage != "" {
		return "", errors.New(last.ErrorMessage)
	}
	return last.Content.Text(), nil
}

// Stderr returns the end of what the workers have written to standard error.
func (s *Supervisor) Stderr() string { return s.stderr.String() }

// Close stops the worker, and returns when it has exited.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.process.stop()
}
