package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"chela/internal/admin/service"
	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/assistant"
	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/state/home"
	"chela/internal/state/store"
	"chela/internal/tool/resource"
)

func checkSandbox(ctx context.Context, a *assistant.Assistant, r *Report) {
	found, err := a.Services.Sandboxes.Check(ctx)
	level := Warning
	if errors.Is(err, sandbox.ErrUnavailable) && len(found.Failures) > 0 {
		level = Broken
	} else if !r.Failed(err, "chela sandbox tries again") {
		r.OK("the %s sandbox ran a command and wrote a file", found.Backend)
	}
	for _, failure := range found.Failures {
		r.add(level, failure.Fix, "the %s sandbox does not work: %s", failure.Backend, failure.Cause)
	}
	if err == nil && !found.Poppler {
		r.Warn(found.PopplerFix(), "it has no pdftotext, so no PDF can be searched, and only some models can read one")
	}
	for _, limit := range found.Unenforced {
		cause, fix, _ := strings.Cut(limit, "; ")
		r.Warn(cmp.Or(fix, "use another backend if this limit matters to you"), "not enforced here: %s", cause)
	}
}

func checkMounts(_ context.Context, a *assistant.Assistant, r *Report) {
	for _, group := range read(a, r, (*store.Tx).Groups) {
		for _, mount := range group.Mounts {
			_, err := a.Services.Policy.Mounts().Stored(mount.Path)
			if err == nil {
				r.OK("%s sees %s", group.Name, mount.Path)
				continue
			}
			cause, _, _ := strings.Cut(err.Error(), "; ")
			fix := fmt.Sprintf("put the folder back, or run chela group unmount %s %s", group.Name, mount.Name)
			r.Broken(fix, "%s does not see its folder %s: %s", group.Name, mount.Name, cause)
		}
	}
}

func checkService(ctx context.Context, a *assistant.Assistant, r *Report) {
	s, err := service.New(service.Spec{OS: runtime.GOOS, Home: a.State.Home, UID: os.Getuid(), Getenv: a.State.Getenv})
	if err != nil {
		return // without a home folder there is no service
	}
	if _, ours := s.Installed(); !ours {
		return
	}
	r.OK("it is installed, as %s", s.File)
	if fix := s.StopsAtLogout(ctx); fix != "" {
		r.Warn(fix, "the service stops when you log out, and does not start at boot")
	}
}

func checkChannels(_ context.Context, a *assistant.Assistant, r *Report) {
	for _, c := range read(a, r, a.Hub.Health) {
		switch c.State {
		case "not set up":
		case "healthy":
			r.OK("%s is healthy", c.Name)
		case "stopped":
			r.OK("%s is set up", c.Name)
		default:
			r.Failed(fmt.Errorf("%s is %s: %s", c.Name, c.State, c.Detail),
				"check the network, or run chela channel add --new "+c.Name)
		}
	}
	switch {
	case len(r.Findings) == 0:
		r.Warn("run chela channel add telegram, or another of chela channel list", "no channel is set up")
	case len(read(a, r, (*store.Tx).Owners)) == 0:
		r.Warn("send the pairing code that chela channel add NAME shows", "nobody is an owner yet")
	}
	if !a.State.Home.Serving() {
		r.Warn("run chela service install, or chela serve",
			"chela serve is not running, so no message is heard and no task runs")
	}
}

func checkResources(_ context.Context, a *assistant.Assistant, r *Report) {
	seen := map[resource.Diagnostic]bool{} // most are the same for every group
	for _, group := range read(a, r, (*store.Tx).Groups) {
		set := a.Services.Library.Loaded(policy.Caller{Group: group.Name, Origin: store.Local})
		if group.Name == home.Main {
			r.OK("skills: %d, prompt templates: %d, themes: %d", len(set.Skills), len(set.Templates), len(set.Themes))
		}
		for _, d := range set.Diagnostics {
			level := Warning
			if d.Type == "error" && d.Source != resource.Own { // the model is told of its own mistakes
				level = Broken
			}
			if !seen[d] {
				r.add(level, "fix, rename or remove that file; chela skill list shows what loads", "%s", d)
			}
			seen[d] = true
		}
	}
	packages, err := resource.Packages{Home: a.State.Home}.List()
	r.Failed(err, "remove the package, and add it again")
	for _, p := range packages {
		if p.Changed {
			r.Warn("unless you changed them, run chela package remove "+p.Name+" and add it again",
				"the files of the package %s differ from those that were added", p.Name)
		}
	}
}

func checkPolicy(_ context.Context, a *assistant.Assistant, r *Report) {
	switch exec := a.State.Config.Current().Tools.Exec; {
	case !exec.Enabled:
		r.OK("commands are switched off (tools.exec.enabled)")
	case !exec.AllowRemote:
		r.OK("commands run only for the terminal (tools.exec.allow_remote)")
	default:
		r.OK("commands run for every chat")
	}
	for _, log := range recentSessions(a, &Report{}) { // checkSessions reports what cannot be read
		if s, err := session.Peek(log.Path); err == nil {
			reportRefusal(r, log.group, s.Messages())
		}
	}
}

// reportRefusal reports the latest refusal of the past day among messages.
func reportRefusal(r *Report, group string, messages []llm.Message) {
	fixes := [][2]string{
		{"Command blocked by safety guard", "if it was harmless, approve it or add to " +
			"tools.exec.custom_allow_patterns; chela guard check tries a command"},
		{"[Network: ", "if the host is wanted, run chela group allow " + group + " HOST"},
	}
	for _, m := range slices.Backward(messages) {
		if m.ToolName != "bash" || time.Since(time.UnixMilli(m.Timestamp)) > 24*time.Hour {
			continue
		}
		for line := range strings.Lines(m.Content.Text()) {
			if i := slices.IndexFunc(fixes, func(f [2]string) bool { return strings.HasPrefix(line, f[0]) }); i >= 0 {
				r.Warn(fixes[i][1], "refused lately in %s: %s", group, clip.Line(line, 300))
				return
			}
		}
	}
}
