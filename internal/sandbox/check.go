package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/sandbox/wire"
)

// Report is what [Pool.Check] found.
type Report struct {
	Backend    string    `json:"backend"`              // the one that ran a command; empty if none did
	Failures   []Failure `json:"failures,omitempty"`   // of those tried before it
	Unenforced []string  `json:"unenforced,omitempty"` // limits that do not hold in full, each with a reason
	Poppler    bool      `json:"poppler"`              // the programs that read PDFs are in it
}

// PopplerFix says how to get the programs that read PDFs into the sandbox.
func (r Report) PopplerFix() string {
	if r.Backend == "native" {
		return "install the packages poppler-utils and poppler-data (on Arch, poppler and poppler-data)"
	}
	return "run chela sandbox build, or add poppler-utils and poppler-data to your own image"
}

// Check tries the backends in turn until one runs a command that writes a file
// which the user then owns. If none does, the error wraps [ErrUnavailable].
func (p *Pool) Check(ctx context.Context) (Report, error) {
	var report Report
	if err := p.backends.checkName(); err != nil {
		return report, err
	}
	dir, err := p.scratchDir()
	if err != nil {
		return report, fmt.Errorf("make a folder for the check: %w", err)
	}
	defer os.RemoveAll(dir)
	for _, candidate := range p.backends.candidates {
		found, err := p.try(ctx, candidate, dir)
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		if err == nil {
			found.Failures = report.Failures
			return found, nil
		}
		report.Failures = append(report.Failures, candidate.diagnose(err))
	}
	return report, unavailable(report.Failures)
}

// Backend returns the name of the backend that sandboxes start on. Only "native"
// runs the host's programs.
func (p *Pool) Backend(ctx context.Context) (string, error) {
	if chosen := p.backends.chosen.Load(); chosen != nil {
		return (*chosen).name(), nil
	}
	if len(p.backends.candidates) == 1 {
		return p.backends.candidates[0].name(), nil
	}
	report, err := p.Check(ctx)
	return report.Backend, err
}

func (p *Pool) scratchDir() (string, error) {
	parent, err := filepath.Abs(cmp.Or(p.options.Dir, os.TempDir()))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	parent, err = filepath.EvalSymlinks(parent)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "check-")
}

func (p *Pool) try(ctx context.Context, b backend, dir string) (Report, error) {
	const target = "/workspace/check"
	spec := Spec{Mounts: []Mount{{Source: dir, Target: target, Writable: true}}, Dir: target}
	planned, err := spec.plan(p.options)
	if err != nil {
		return Report{}, err
	}
	in, err := startInstance(ctx, b, planned)
	if err != nil {
		return Report{}, err
	}
	defer in.stop()
	defer in.session.Close()

	request := wire.Request{Op: wire.OpRun, Timeout: defaultTimeout, MaxBytes: 500, MaxLines: 1}
	reply, said, err := in.call(ctx, request, []byte("touch "+b.name()))
	if err != nil {
		return Report{}, err
	}
	if reply.Exit.Code != 0 {
		return Report{}, fmt.Errorf("a command could not write to its folder: %s", strings.TrimSpace(text(said)))
	}
	if !isOwn(filepath.Join(dir, b.name())) {
		return Report{}, errors.New("a file that a command wrote does not belong to this user")
	}
	reply, _, err = in.call(ctx, request, []byte(SystemPath+" pdftotext -v"))
	return Report{Backend: b.name(), Unenforced: b.unenforced(ctx, in), Poppler: reply.Exit.Code == 0}, err
}
