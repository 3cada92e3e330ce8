package config

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"chela/internal/state/home"
	"chela/internal/state/phrase"
)

// A Source gives the home's settings as they are now.
type Source struct {
	*home.Watched[*Config]
	reporter *reporter // may be nil
}

// Path returns where a home's settings are.
func Path(h home.Home) string { return h.Path("config.json") }

func lastGoodPath(h home.Home) string { return h.Path("cache", "last-good-config.json") }

// An Opener is [Open] or [OpenToServe].
type Opener func(h home.Home, getenv func(string) string) (Source, error)

// Open reads a home's settings, and fails if they are bad.
func Open(h home.Home, getenv func(string) string) (Source, error) {
	path := Path(h)
	s := Source{Watched: home.Watch(path, func(data []byte) (*Config, error) { return Parse(path, data, getenv) })}
	_, err := s.Get()
	return s, err
}

// OpenToServe is [Open] for the daemon, which keeps a copy of the last good
// settings. If it starts with a bad file it uses that copy, since failing would
// leave the owner with no chat.
func OpenToServe(h home.Home, getenv func(string) string) (Source, error) {
	path := Path(h)
	copyPath := lastGoodPath(h)
	s := Source{Watched: home.Watch(path, func(data []byte) (*Config, error) {
		c, err := Parse(path, data, getenv)
		if err == nil && keep(copyPath, data) != nil {
			os.Remove(copyPath) // an older copy may allow more
		}
		return c, err
	})}
	_, problem := s.Get()
	if problem == nil {
		return s, nil
	}
	data, err := os.ReadFile(copyPath)
	if err != nil {
		return s, problem
	}
	last, err := Parse(copyPath, data, getenv)
	if err != nil {
		return s, problem
	}
	s.Assume(last)
	return s, nil
}

func keep(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return home.Rewrite(path, func([]byte) ([]byte, error) { return data, nil })
}

// Logged returns a source that logs once what became of each change.
func (s Source) Logged(log *slog.Logger) Source {
	s.reporter = &reporter{log: log, last: s.Current()}
	return s
}

// Get returns the last good settings, and what is wrong with the file now.
func (s Source) Get() (*Config, error) {
	if s.reporter != nil {
		return s.reporter.get(s.Watched)
	}
	return s.Watched.Get()
}

// Current returns the last good settings.
func (s Source) Current() *Config {
	c, _ := s.Get() // Open made sure that there are some
	return c
}

// Language returns the language in which Chela speaks in chats now.
func (s Source) Language() phrase.Language { return s.Current().Assistant.Language }

type reporter struct {
	log *slog.Logger

	mu      sync.Mutex
	last    *Config
	problem error
}

func (r *reporter) get(file *home.Watched[*Config]) (*Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, err := file.Get()
	switch {
	case err != nil && !errors.Is(err, r.problem):
		r.log.Warn("the settings are broken, so the last good ones stay and no command runs", "error", err)
	case c != r.last:
		r.log.Info("the settings are reloaded")
		for _, change := range Changes(r.last, c) {
			if change.Restart {
				const warning = "the old value holds until Chela starts again, since this setting needs a restart"
				r.log.Warn(warning, "key", change.Key)
			}
		}
	}
	r.last = c
	r.problem = err
	return c, err
}
