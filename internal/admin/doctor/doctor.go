// Package doctor gathers every diagnostic in one place, each with its fix.
//
// No check asks a model anything, so a visit costs no tokens. To add one, write
// a function for a [Check] and give it a row in [Run].
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/admin/backup"
	"chela/internal/assistant"
	"chela/internal/state/auth"
	"chela/internal/state/config"
	"chela/internal/state/store"
)

// patience bounds the checks, which wait for other programs and servers.
const patience = time.Minute

// A Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // Chela works, but perhaps not as its owner expects
	Broken  Level = "broken"
)

// A Finding is one fact about a home. Its text may hold other people's words.
type Finding struct {
	Area  string `json:"area"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitempty"`
}

// A Check examines one area, and reports what it finds there.
type Check struct {
	Area string
	Run  func(context.Context, *assistant.Assistant, *Report)
}

// Run examines an open home. extra are the checks of the optional parts. All run side by side.
func Run(ctx context.Context, a *assistant.Assistant, extra []Check) []Finding {
	checks := []Check{
		{"config", checkConfig},
		{"credentials", checkCredentials},
		{"model", checkModels},
		{"voice", checkVoice},
		{"sandbox", checkSandbox},
		{"mounts", checkMounts},
		{"channels", checkChannels},
		{"service", checkService},
		{"resources", checkResources},
		{"sessions", checkSessions},
		{"sessions", checkLogs},
		{"database", checkDatabase},
		{"policy", checkPolicy},
	}
	checks = append(checks, extra...)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() {
			r := &Report{area: c.Area}
			c.Run(ctx, a, r)
			findings[i] = r.Findings
		})
	}
	running.Wait()
	return slices.Concat(findings...)
}

// Unopened examines a home that could not be opened for the given cause. It
// tries each file by itself, so that one fault does not hide the next.
func Unopened(getenv func(string) string, cause error) []Finding {
	r := &Report{area: "home"}
	dir, _, err := backup.OpenHome(getenv)
	if err == nil {
		r.area = "config"
		_, err = config.Open(dir, getenv)
		r.Failed(err, fixConfig)

		r.area = "credentials"
		_, err = auth.Open(dir).Get()
		r.Failed(err, fixSecrets)

		r.area = "database"
		if db, err := store.Open(dir.Path("chela.db")); !r.Failed(err, fixDatabase) {
			db.Close()
		}
		r.area = "home"
	}
	if len(r.Findings) == 0 {
		r.Failed(cause, "fix that")
	}
	r.Warn("run chela doctor again once this is fixed", "nothing else could be checked")
	return r.Findings
}

// A Report collects the findings of one area.
type Report struct {
	area     string
	Findings []Finding
}

func (r *Report) add(level Level, fix, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{r.area, level, fmt.Sprintf(format, args...), fix})
}

// OK reports something that works.
func (r *Report) OK(format string, args ...any) { r.add(OK, "", format, args...) }

// Warn reports something that may not work as its owner expects.
func (r *Report) Warn(fix, format string, args ...any) { r.add(Warning, fix, format, args...) }

// Broken reports something that does not work.
func (r *Report) Broken(fix, format string, args ...any) { r.add(Broken, fix, format, args...) }

// Failed reports err, unless it is nil. Most of Chela's errors end in their own
// fix, after a semicolon; the others get the one that is given.
func (r *Report) Failed(err error, fix string) bool {
	if err != nil {
		cause, next, _ := strings.Cut(err.Error(), "; ")
		r.Broken(cmp.Or(next, fix), "%s", cause)
	}
	return err != nil
}

// read asks the database, and reports if it cannot answer.
func read[T any](a *assistant.Assistant, r *Report, query func(*store.Tx) T) T {
	value, err := store.Get(a.State.Store, query)
	r.Failed(err, fixDatabase)
	return value
}
