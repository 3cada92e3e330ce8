package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"chela/internal/agent/session"
	"chela/internal/state/home"
)

type piSettings struct {
	DefaultProvider, DefaultModel, DefaultThinkingLevel, HTTPProxy, SessionDir string
}

// Pi imports from Pi's agent folder, or the folder that holds it.
func Pi(ctx context.Context, m *move) error {
	if exists(m.from.resolve("agent")) {
		m.from.path = m.from.resolve("agent")
	}
	var (
		settings piSettings
		all      map[string]json.RawMessage
		logins   map[string]piLogin
		models   struct{ Providers map[string]piProvider }
	)
	isPi := exists(m.from.resolve("sessions"))
	for _, file := range []struct {
		name string
		into any
	}{{"settings.json", &settings}, {"settings.json", &all}, {"auth.json", &logins}, {"models.json", &models}} {
		found, err := readJSON(m.from.resolve(file.name), file.into)
		if err != nil {
			return err
		}
		isPi = isPi || found
	}
	if !isPi {
		return fmt.Errorf("%s has none of Pi's files; name its agent folder, usually ~/.pi/agent", m.from.path)
	}

	addPiModels(m, settings, models.Providers, logins)
	m.settings.set("agents.defaults.thinking", settings.DefaultThinkingLevel)
	m.settings.set("proxy", settings.HTTPProxy)
	m.settings.leaveOthers(slices.Sorted(maps.Keys(all)), []string{
		"defaultProvider", "defaultModel", "defaultThinkingLevel", "httpProxy", "sessionDir", "lastChangelogVersion",
	})
	m.from.leaveFiles("Chela does not run Pi's extensions, and adds a package with chela package add",
		"extensions", "npm", "git")
	m.from.leaveFiles("trust a project again with chela trust", "trust.json")
	m.from.leaveFiles("Chela has its own", "themes", "keybindings.json", "SYSTEM.md", "APPEND_SYSTEM.md")

	for _, dir := range []string{"skills", "prompts"} {
		if err := m.files.copy(ctx, m.from.resolve(dir), dir, asNamed); err != nil {
			return err
		}
	}
	isMemory := func(top string) bool { return top == "AGENTS.md" || top == "CLAUDE.md" }
	if err := m.files.copy(ctx, m.from.path, mainDir(), under(isMemory)); err != nil {
		return err
	}
	return copyPiSessions(ctx, m, m.from.resolve(cmp.Or(settings.SessionDir, "sessions")))
}

// copyPiSessions gathers the logs of every project in main's one folder.
func copyPiSessions(ctx context.Context, m *move, dir string) error {
	return m.files.copy(ctx, dir, path.Join("sessions", home.Main), func(e home.Entry) string {
		if e.File == nil || e.IsDir() {
			return e.Name
		}
		source := filepath.Join(dir, e.Name)
		if _, err := session.Peek(source); err != nil || path.Ext(e.Name) != ".jsonl" {
			m.report.leave(source, "it is not a session")
			return ""
		}
		return path.Base(e.Name)
	})
}
