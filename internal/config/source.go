package config

import (
	"errors"
	"log/slog"
	"sync"

	"chela/internal/home"
)

// A Source gives the home's settings as they are now.
type Source struct {
	*home.Watched[*Config]
	reporter *reporter // may be nil
}

// Path returns where a home's settings are.
func Path(h home.Home) string { return h.Path("config.json") }

// Open reads a home's settings, and fails if they are bad.
func Open(h home.Home, getenv func(string) string) (Source, error) {
	path := Path(h)
	s := Source{Watched: home.Watch(path, func(data []byte) (*Config, error) { return Parse(path, data, getenv) })}
	_, err := s.Get()
	return s, err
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
				r.log.Warn("the old value holds until Chela starts again, since this setting needs a restart", "key", change.Key)
			}
		}
	}
	r.last, r.problem = c, err
	return c, err
}
