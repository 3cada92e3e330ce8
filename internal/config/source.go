package config

import (
	"fmt"
	"log/slog"
	"sync"

	"chela/internal/home"
)

// A Source gives the home's settings as they are now.
type Source struct {
	// Log, if set before the source is shared, is told once of each change.
	Log *slog.Logger

	file    *home.Watched[*Config]
	mu      sync.Mutex
	last    *Config
	problem error
}

// Path returns where a home's settings are.
func Path(h home.Home) string { return h.Path("config.json") }

// Open reads a home's settings, and fails if they are bad.
func Open(h home.Home, getenv func(string) string) (*Source, error) {
	path := Path(h)
	s := &Source{file: home.Watch(path, func(data []byte) (*Config, error) { return Parse(path, data, getenv) })}
	_, err := s.Get()
	return s, err
}

// Get returns the last good settings, and what is wrong with the file now.
func (s *Source) Get() (*Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.file.Get()
	switch {
	case s.Log == nil:
	case err != nil && err.Error() != fmt.Sprint(s.problem):
		s.Log.Warn("the settings are broken, so the last good ones stay and no command runs", "error", err)
	case c != s.last:
		s.Log.Info("the settings are reloaded")
		for _, change := range Changes(s.last, c) {
			if change.Restart {
				s.Log.Warn("a changed setting needs a restart", "key", change.Key)
			}
		}
	}
	s.last, s.problem = c, err
	return c, err
}

// Current returns the last good settings.
func (s *Source) Current() *Config {
	c, _ := s.Get() // Open made sure that there are some
	return c
}
