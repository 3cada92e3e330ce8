package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/home"
	"chela/internal/llm"
	"chela/internal/llm/provider"
	"chela/internal/session"
)

type piSettings struct {
	DefaultProvider, DefaultModel, DefaultThinkingLevel, HTTPProxy, SessionDir string
}

type piLogin struct{ Type, Key string }

type piProvider struct {
	BaseURL, APIKey string
	API             llm.API
	Headers, Compat json.RawMessage
	ModelOverrides  json.RawMessage
	Models          []piModel
}

type piModel struct {
	ID, BaseURL              string
	API                      llm.API
	ContextWindow, MaxTokens int
	Input                    []string
	Cost                     *struct{ Input, Output, CacheRead, CacheWrite float64 }
}

// Pi imports from Pi's agent folder, or the folder that holds it.
func Pi(ctx context.Context, m *move) error {
	if exists(m.resolve("agent")) {
		m.from = m.resolve("agent")
	}
	var (
		settings piSettings
		all      map[string]json.RawMessage
		logins   map[string]piLogin
		models   struct{ Providers map[string]piProvider }
	)
	hasSettings, settingsErr := readJSON(m.resolve("settings.json"), &settings)
	_, allErr := readJSON(m.resolve("settings.json"), &all)
	hasLogins, loginsErr := readJSON(m.resolve("auth.json"), &logins)
	hasModels, modelsErr := readJSON(m.resolve("models.json"), &models)
	if err := cmp.Or(settingsErr, allErr, loginsErr, modelsErr); err != nil {
		return err
	}
	if !hasSettings && !hasLogins && !hasModels && !exists(m.resolve("sessions")) {
		return fmt.Errorf("%s has none of Pi's files; name its agent folder, usually ~/.pi/agent", m.from)
	}

	names := m.piProviders(models.Providers, logins)
	if settings.DefaultModel != "" {
		name, known := names[settings.DefaultProvider]
		if !known && isBuiltin(piName(settings.DefaultProvider), "") {
			name = piName(settings.DefaultProvider)
		}
		m.setModel(name, settings.DefaultModel)
	}
	m.set("agents.defaults.thinking", settings.DefaultThinkingLevel)
	m.set("proxy", settings.HTTPProxy)
	for _, key := range []string{"defaultProvider", "defaultModel", "defaultThinkingLevel", "httpProxy", "sessionDir", "lastChangelogVersion"} {
		delete(all, key)
	}
	if len(all) > 0 {
		m.leave("the settings "+strings.Join(slices.Sorted(maps.Keys(all)), ", "), "Chela has none that mean the same")
	}
	m.leaveFiles("Chela does not run Pi's extensions, and adds a package with chela package add", "extensions", "npm", "git")
	m.leaveFiles("trust a project again with chela trust", "trust.json")
	m.leaveFiles("Chela has its own", "themes", "keybindings.json", "SYSTEM.md", "APPEND_SYSTEM.md")

	isMemory := func(top string) bool { return top == "AGENTS.md" || top == "CLAUDE.md" }
	return cmp.Or(
		m.copyFiles(ctx, m.resolve("skills"), "skills", asNamed),
		m.copyFiles(ctx, m.resolve("prompts"), "prompts", asNamed),
		m.copyFiles(ctx, m.from, mainDir(), under(isMemory)),
		m.piSessions(ctx, m.resolve(cmp.Or(settings.SessionDir, "sessions"))))
}

// piSessions gathers the logs of every project in main's one folder.
func (m *move) piSessions(ctx context.Context, dir string) error {
	return m.copyFiles(ctx, dir, path.Join("sessions", home.Main), func(e home.Entry) string {
		if e.File == nil || e.IsDir() {
			return e.Name
		}
		source := filepath.Join(dir, e.Name)
		if _, err := session.Peek(source); err != nil || path.Ext(e.Name) != ".jsonl" {
			m.leave(source, "it is not a session")
			return ""
		}
		return path.Base(e.Name)
	})
}

func piName(name string) string {
	if name == "google" {
		return "gemini"
	}
	return name
}

// piProviders returns the providers' names here, by their names in Pi.
func (m *move) piProviders(providers map[string]piProvider, logins map[string]piLogin) map[string]string {
	names := map[string]string{}
	all := slices.Concat(slices.Collect(maps.Keys(providers)), slices.Collect(maps.Keys(logins)))
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		p, login := providers[name], logins[name]
		key, keyErr := piKey(cmp.Or(login.Key, p.APIKey))
		if login.Type == "oauth" {
			key, keyErr = "", errors.New("it is a login that only Pi can renew")
		}
		names[name] = m.addProvider(piName(name), m.piConfig(name, p), key)
		if keyErr != nil {
			m.askAgain(cmp.Or(names[name], name), keyErr.Error())
		}
	}
	return names
}

func (m *move) piConfig(name string, p piProvider) provider.Config {
	if p.Headers != nil || p.Compat != nil || p.ModelOverrides != nil {
		m.leave("the headers, compat and modelOverrides of "+name, "Chela has no such settings")
	}
	c := provider.Config{API: p.API, BaseURL: p.BaseURL}
	for _, model := range p.Models {
		c.API = cmp.Or(c.API, model.API)
		if cmp.Or(model.API, c.API) != c.API || cmp.Or(model.BaseURL, c.BaseURL) != c.BaseURL {
			m.leave("the model "+model.ID, "its protocol or address is not its provider's; give it a provider of its own")
			continue
		}
		mc := provider.ModelConfig{ID: model.ID, ContextWindow: model.ContextWindow}
		if model.ContextWindow == 0 || model.MaxTokens < model.ContextWindow {
			mc.MaxTokens = model.MaxTokens
		}
		if model.Input != nil {
			mc.Vision = new(slices.Contains(model.Input, "image"))
		}
		if cost := model.Cost; cost != nil {
			mc.Price = &llm.Price{Input: cost.Input, Output: cost.Output, CacheRead: cost.CacheRead, CacheWrite: cost.CacheWrite}
		}
		c.Models = append(c.Models, mc)
	}
	return c
}

// piKey returns a key that is written out. It runs no command and reads no variable.
func piKey(value string) (string, error) {
	if strings.HasPrefix(value, "!") || strings.Contains(strings.NewReplacer("$$", "", "$!", "").Replace(value), "$") {
		return "", errors.New("it comes from a command or a variable")
	}
	return strings.NewReplacer("$$", "$", "$!", "!").Replace(value), nil
}
