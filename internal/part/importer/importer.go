// Package importer moves an owner in from OpenClaw, Hermes, NanoClaw, PicoClaw or Pi.
//
// Each [Source] reads its program's files and offers what it finds, piece by
// piece, to the parts of a move. Those hold the rules that all share: what the
// owner has is kept, nothing is carried twice, and what stays behind is listed.
// No import makes an owner or a local task.
package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"chela/internal/assistant"
	"chela/internal/assistant/hub"
	"chela/internal/channel"
	"chela/internal/sandbox"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// A Source imports from one program. It fails only if it cannot go on.
type Source func(ctx context.Context, m *move) error

// A move is one import: where it reads, and the parts that carry each kind of thing.
type move struct {
	from      sourceDir
	report    *Report
	ledger    *ledger
	files     *files
	settings  *settings
	providers *providers
	tasks     *tasks

	state   *state.State // in a dry run, of a copy of the home without its folders
	hub     *hub.Hub
	mounts  sandbox.Rules
	scratch string
}

// newMove returns a move into an assistant's settings and database. Its files
// go to target, which in a dry run is not that assistant's home.
func newMove(a *assistant.Assistant, from string, target home.Home, dryRun bool) (*move, error) {
	s := a.State
	report := &Report{Carried: []string{}, Left: []string{}}
	ledger, err := openLedger(s.Store, report, s.Home.Path(oldLedgerFile))
	if err != nil {
		return nil, err
	}
	settings := &settings{state: s, ledger: ledger, report: report}
	return &move{
		from:      sourceDir{path: from, userHome: s.Getenv("HOME"), report: report},
		report:    report,
		ledger:    ledger,
		files:     &files{target: target, dryRun: dryRun, report: report},
		settings:  settings,
		providers: &providers{state: s, settings: settings, ledger: ledger, report: report},
		tasks:     &tasks{manager: a.Tasks, ledger: ledger},
		state:     s,
		hub:       a.Hub,
	}, nil
}

// Run imports from the folder at path. A dry run does the same work on a copy
// of the settings and the database, and so gives the same report.
func Run(
	ctx context.Context, a *assistant.Assistant, kinds []channel.Kind, source Source, path string, dryRun bool,
) (Report, error) {
	target := a.State.Home
	mounts := a.Services.Policy.Mounts()
	from, err := checkSource(path, target)
	if err != nil {
		return Report{}, err
	}
	lock := flock.New(target.Path(".import.lock"))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err != nil {
		return Report{}, err
	}
	if !locked {
		return Report{}, errors.New("another import is running; wait for it to end")
	}
	scratch, remove, err := target.Scratch()
	if err != nil {
		return Report{}, err
	}
	defer remove()
	if dryRun {
		copied, err := copyState(ctx, a.State, scratch)
		if err != nil {
			return Report{}, err
		}
		a = assistant.New(copied, kinds)
		defer a.Close()
	}
	m, err := newMove(a, from, target, dryRun)
	if err != nil {
		return Report{}, err
	}
	m.mounts = mounts
	m.scratch = scratch
	defer a.State.Home.Wake()
	if err := source(ctx, m); err != nil {
		return *m.report, err
	}
	if !dryRun {
		// The owner may delete the source next.
		if err := target.Sync(); err != nil {
			return *m.report, err
		}
	}
	return *m.report, ctx.Err()
}

// checkSource returns the full path of a folder that can be imported into target.
func checkSource(path string, target home.Home) (string, error) {
	from, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder; name the one that the program keeps its files in", path)
	}
	if home.Within(string(target), from) {
		return "", fmt.Errorf("%s contains Chela's home; "+
			"name the program's own folder, or set CHELA_HOME to one outside it", path)
	}
	return from, nil
}

// copyState opens a copy of what an import changes in a home, files aside.
func copyState(ctx context.Context, h *state.State, dir string) (*state.State, error) {
	for _, name := range []string{"config.json", "auth.json", "mcp.json", oldLedgerFile} {
		data, err := home.ReadText(h.Home.Path(name))
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	if err := store.Snapshot(ctx, h.Home.Path("chela.db"), filepath.Join(dir, "chela.db")); err != nil {
		return nil, err
	}
	return state.Open(config.Open, func(name string) string {
		if name == "CHELA_HOME" {
			return dir
		}
		return h.Getenv(name)
	}, h.Log)
}
