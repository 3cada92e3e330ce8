// Package config reads the owner's settings: defaults, then config.json, then
// the environment. Every mistake is reported with its place and its key.
// [Config.With] and [Config.Within] lay a caller's own layers over those.
//
// To add a setting, give [Config] a field, and meanings.go a line. If it needs
// a default, a check or any other rule, give it one entry in definitions.go.
package config

import (
	"fmt"
	"os"
	"strings"
	"time"

	"chela/internal/state/home"
	"chela/internal/state/models"
	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
)

// Config is all the settings. It is shared, so nobody changes it after [Parse].
type Config struct {
	Assistant Assistant `json:"assistant"`
	Agents    struct {
		Defaults Agent `json:"defaults"`
	} `json:"agents"`
	Providers map[string]models.Provider `json:"providers"`
	Channels  map[string]Channel         `json:"channels"` // read it with [Config.Channel]
	Sandbox   Sandbox                    `json:"sandbox"`
	Tools     struct {
		Exec Exec `json:"exec"`
		Web  Web  `json:"web"`
	} `json:"tools"`
	Resources Resources `json:"resources"`
	Proxy     string    `json:"proxy"`
	NoProxy   string    `json:"no_proxy"`
	Web       struct {
		Listen string `json:"listen"`
	} `json:"web"`

	// Derived from the settings above.
	Zone     *time.Location     `json:"-"`
	Upstream netpolicy.Upstream `json:"-"`

	origins []Origin // the weakest first
	getenv  func(string) string
}

// Assistant is how the assistant meets people.
type Assistant struct {
	Name               string          `json:"name"`
	Language           phrase.Language `json:"language"`
	Timezone           string          `json:"timezone"`
	TranscriptionModel string          `json:"transcription_model"`
	SpeechModel        string          `json:"speech_model"`
	Voice              string          `json:"voice"`
	MaxSendsPerHour    int             `json:"max_sends_per_hour"`
}

// Agent is how a group runs unless it has settings of its own.
type Agent struct {
	Model               string       `json:"model"`
	Thinking            models.Level `json:"thinking"`
	Fallbacks           []string     `json:"fallbacks"`
	Engine              string       `json:"engine"`
	RestrictToWorkspace bool         `json:"restrict_to_workspace"`
	KeepMessages        int          `json:"keep_messages"`
	DailyBudgetUSD      float64      `json:"daily_budget_usd"`
}

// Channel is one channel's settings.
type Channel struct {
	APIURL string `json:"api_url"`
}

// Sandbox says how sandboxes are made, and what they can reach.
type Sandbox struct {
	Backend    string           `json:"backend"`
	Image      string           `json:"image"`
	MountRoots []string         `json:"mount_roots"`
	Network    netpolicy.Policy `json:"network"`
}

// Exec is the command policy.
type Exec struct {
	Enabled                  bool     `json:"enabled"`
	AllowRemote              bool     `json:"allow_remote"`
	EnableDenyPatterns       bool     `json:"enable_deny_patterns"`
	CustomDenyPatterns       []string `json:"custom_deny_patterns"`
	CustomAllowPatterns      []string `json:"custom_allow_patterns"`
	Strict                   bool     `json:"strict"`
	TimeoutSeconds           int      `json:"timeout_seconds"`
	ExposeSessionEnvironment bool     `json:"expose_session_environment"`
}

// Web is how the assistant searches.
type Web struct {
	Search string `json:"search"` // the service; empty is "auto"

	SearXNGURL string `json:"searxng_url"`
	// These replace the services' own addresses.
	BraveURL      string `json:"brave_url"`
	TavilyURL     string `json:"tavily_url"`
	DuckDuckGoURL string `json:"duckduckgo_url"`
}

// Resources says which of the owner's files are loaded.
type Resources struct {
	Skills     Resource `json:"skills"`
	Prompts    Resource `json:"prompts"`
	Themes     Resource `json:"themes"`
	Extensions Resource `json:"extensions"`
	Context    struct {
		Enabled bool `json:"enabled"`
	} `json:"context"`
	Theme string `json:"theme"`
}

// A Resource is the settings of one kind.
type Resource struct {
	Enabled bool     `json:"enabled"`
	Paths   []string `json:"paths"`
}

const defaultTimeoutSeconds = 60

// Timeout returns how long a command may run.
func (e Exec) Timeout() time.Duration {
	if e.TimeoutSeconds == 0 {
		return defaultTimeoutSeconds * time.Second
	}
	return time.Duration(e.TimeoutSeconds) * time.Second
}

// Parse returns the settings that a file and the environment give.
func Parse(path string, data []byte, getenv func(string) string) (*Config, error) {
	c := defaults()
	c.getenv = getenv
	from := origins{}
	if err := decodeFile(c, path, data, from); err != nil {
		return nil, err
	}
	for key, place := range from {
		c.origins = append(c.origins, Origin{key, homeLayer, place})
	}
	if err := c.applyEnvironment(from); err != nil {
		return nil, err
	}
	if key, err := c.finish(); err != nil {
		return nil, from.blame(key, err)
	}
	return c, nil
}

// Read is [Parse] of the file at path, which may be missing.
func Read(path string, getenv func(string) string) (*Config, error) {
	data, err := home.ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, getenv)
}

// NoEnvironment is the getenv for the settings as a file alone has them.
func NoEnvironment(string) string { return "" }

// finish checks the values and fills in what follows from them. With an error
// it returns the key at fault.
func (c *Config) finish() (key string, err error) {
	c.Assistant.Name = strings.TrimPrefix(strings.TrimSpace(c.Assistant.Name), "@")
	if key, err := c.check(); err != nil {
		return key, err
	}
	c.Zone, err = zone(c.Assistant.Timezone, c.getenv)
	if err != nil {
		return "assistant.timezone", err
	}
	c.Upstream, err = netpolicy.ReadUpstream(c.Proxy, c.getenv)
	if err != nil {
		return "proxy", err
	}
	if c.NoProxy != "" {
		c.Upstream.NoProxy = c.NoProxy
	}
	return "", nil
}

// DefaultImage is the image that `chela sandbox build` makes and containers start from.
const DefaultImage = "localhost/chela-sandbox"

// The engines.
const (
	Builtin    = "builtin"
	ClaudeCode = "claude-code"
)

// zone returns the named zone, or else the machine's. It looks for the
// machine's by name, because a task stores the name of its zone.
func zone(name string, getenv func(string) string) (*time.Location, error) {
	if name != "" {
		loc, err := time.LoadLocation(name)
		if err != nil {
			return nil, fmt.Errorf("%q is not a time zone; use an IANA name such as Europe/Paris", name)
		}
		return loc, nil
	}
	name = strings.TrimPrefix(getenv("TZ"), ":")
	if name == "" {
		link, _ := os.Readlink("/etc/localtime") // not a link on every system
		_, name, _ = strings.Cut(link, "zoneinfo/")
	}
	if loc, err := time.LoadLocation(name); err == nil && name != "" {
		return loc, nil
	}
	return time.Local, nil
}
