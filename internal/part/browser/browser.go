// Package browser gives a sandbox agent-browser and Chromium, and the skill
// that teaches them.
//
// The built-in sandbox runs the host's programs, which [Open] locates. A
// container runs those of its image, which only [Browser.Check] can see.
package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/sandbox"
	"chela/internal/sandbox/program"
	"chela/internal/state/home"
	"chela/internal/tool/resource"
)

// Skill is the name of the built-in skill.
const Skill = "browser"

var (
	//go:embed skill/SKILL.md
	instructions string
	//go:embed skill/bin/agent-browser
	launcher string
)

// A Browser is what one backend has of the browser.
type Browser struct {
	Works bool   `json:"works"`
	Needs []Need `json:"needs,omitempty"`

	backend string
	subject string // what a check is about: the image, or the programs
	located bool   // the host has the programs
	mounts  []sandbox.Mount
	env     []string
	path    []string
}

// A Need is something that is missing.
type Need struct {
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Installable is set when [Install] is the fix.
	Installable bool `json:"installable,omitempty"`
}

// A verdict is what the last check found.
type verdict struct {
	Backend string `json:"backend"`
	Subject string `json:"subject"`
	Works   bool   `json:"works"`
}

const verdictFile = "browser.json"

// Open returns a backend's browser, which is looked for again after each check.
// The backend "auto" is the one that was checked last.
func Open(finder program.Finder, backend, image string) *home.Watched[Browser] {
	return home.Watch(home.Home(finder.Rules.Home).Path(verdictFile), func(data []byte) (Browser, error) {
		var last verdict
		_ = json.Unmarshal(data, &last) // without one, nothing has been checked
		b := Browser{backend: backend, subject: image}
		if backend == "auto" {
			b.backend = cmp.Or(last.Backend, "native")
		}
		if b.backend == "native" && runtime.GOOS == "linux" {
			b.locate(finder)
		}
		if last.Backend == b.backend && last.Subject == b.subject {
			b.Works = last.Works
		}
		return b, nil
	})
}

// Skills returns the built-in skills that can work.
func (b Browser) Skills() map[string]resource.Bundle {
	if !b.Works {
		return nil
	}
	bundle := resource.TextBundle(instructions)
	bundle.Programs = map[string]string{"agent-browser": launcher}
	return map[string]resource.Bundle{Skill: bundle}
}

// Equip adds the browser's programs to a sandbox.
func (b Browser) Equip(spec *sandbox.Spec) {
	for _, m := range b.mounts {
		if _, err := os.Stat(m.Source); err == nil { // other commands still run after it is uninstalled
			spec.Mounts = append(spec.Mounts, m)
		}
	}
	path := slices.Concat([]string{spec.Getenv("PATH")}, b.path)
	spec.Env = slices.Concat(spec.Env, b.env, []string{"PATH=" + strings.Join(path, ":")})
}

// probe ends with noVideo if ffmpeg is all that is missing.
const (
	noVideo = 42
	probe   = `"${CHELA_AGENT_BROWSER:-/usr/local/bin/agent-browser}" --version >/dev/null &&
		"${AGENT_BROWSER_EXECUTABLE_PATH:-chromium}" --version >/dev/null || exit 1
		command -v ffmpeg >/dev/null || exit 42`
)

// Check tries the browser's programs in a sandbox of the pool's, which has no
// network, and records the result for [Open].
func (b Browser) Check(ctx context.Context, pool *sandbox.Pool, dir home.Home) (Browser, error) {
	inImage := b.backend != "native"
	if inImage || b.located {
		spec := sandbox.Spec{Dir: "/tmp"}
		b.Equip(&spec)
		result, err := pool.Sandbox("the browser's check", spec).Run(ctx, sandbox.Command{Script: probe})
		if err != nil {
			return b, err
		}
		b.Works = result.ExitCode == 0 || result.ExitCode == noVideo
		fix := "install the libraries that it names, or reinstall it"
		if inImage {
			fix = "run `chela sandbox build`"
		}
		if !b.Works {
			b.Needs = append(b.Needs, Need{Cause: "it does not start: " + clip.Line(result.Output, 300), Fix: fix})
		} else if inImage && result.ExitCode == noVideo {
			b.Needs = append(b.Needs, Need{Cause: "the image has no ffmpeg, which video needs", Fix: fix})
		}
	}
	return b, home.Rewrite(dir.Path(verdictFile), func([]byte) ([]byte, error) {
		return json.Marshal(verdict{b.backend, b.subject, b.Works})
	})
}
