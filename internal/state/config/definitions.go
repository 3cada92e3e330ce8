package config

import (
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
)

// A definition is all that Chela knows about one setting beyond its field in
// [Config]. A field without one starts empty, takes any value, applies live and
// cannot be set by a project.
type definition struct {
	key string // a * stands for any name

	byDefault     any                   // of the field's own type
	check         func(value any) error // see [checkWith]
	otherVariable string                // sets it too, unless its CHELA_ variable does

	restart bool     // a running Chela keeps the old value
	effects []string // of any change
	whenSet string   // the effect of a value that is not empty or false

	project projectRule // nil: only the home can set it
	addsUp  bool        // it is a list to which a later layer can only add

	hide func(key, text string) string // makes a text fit to be shown
}

// What can follow from a change.
const (
	trust      = "changes what is trusted"
	toolList   = "can change the tool list"
	sandboxes  = "rebuilds sandboxes"
	extensions = "invalidates extensions"
	cache      = "a resumed session may lose its prompt cache and earlier thinking"
	migration  = "needs a migration by hand: what groups have installed may have to be installed again"
	reconnect  = "the channel connects again"
	secretGoes = "the service's secret goes to this address"
)

// definitions returns the table of settings. The first one that fits a key counts.
var definitions = sync.OnceValue(func() []definition {
	return slices.Concat(
		assistantSettings(), sandboxSettings(), commandSettings(), resourceSettings(), addressSettings(),
	)
})

func assistantSettings() []definition {
	return []definition{
		{key: "assistant.name", byDefault: "Andy", check: checkWith(checkName), otherVariable: "ASSISTANT_NAME"},
		{key: "assistant.language", byDefault: phrase.English, check: checkWith(checkLanguage)},
		{key: "assistant.timezone", effects: []string{sandboxes}},
		{key: "assistant.transcription_model", check: checkWith(checkModel)},
		{key: "assistant.speech_model", check: checkWith(checkModel), effects: []string{toolList}},
		{key: "assistant.voice", byDefault: "alloy"},
		{key: "assistant.max_sends_per_hour", byDefault: 1000, check: checkWith(checkPositive)},

		{key: "agents.defaults.model", check: checkWith(checkModel), effects: []string{cache}, project: mayChoose},
		{key: "agents.defaults.thinking", check: checkWith(CheckLevel), project: mayChoose},
		{key: "agents.defaults.fallbacks", check: checkEach(checkModel), project: mayChoose},
		{key: "agents.defaults.engine", byDefault: Builtin, check: checkWith(CheckEngine), effects: []string{cache}},
		{key: "agents.defaults.keep_messages", byDefault: 20, check: checkWith(checkKeepMessages)},
		{key: "agents.defaults.daily_budget_usd", byDefault: 10.0, check: checkWith(checkBudget), project: mayLower},
	}
}

func sandboxSettings() []definition {
	return []definition{
		{
			key: "agents.defaults.restrict_to_workspace", byDefault: true, project: mayTurnOn,
			effects: []string{trust, sandboxes}, otherVariable: "PICOCLAW_AGENTS_DEFAULTS_RESTRICT_TO_WORKSPACE",
		},
		{
			key: "sandbox.backend", byDefault: "auto", check: checkWith(checkBackend),
			restart: true, effects: []string{sandboxes, migration},
		},
		{key: "sandbox.image", byDefault: DefaultImage, restart: true, effects: []string{sandboxes, migration}},
		{key: "sandbox.mount_roots", effects: []string{trust}},
		{
			key: "sandbox.network.mode", byDefault: netpolicy.Ask, check: checkWith(netpolicy.Mode.Check),
			effects: []string{trust, toolList, cache}, project: mayCloseNetwork,
		},
		{
			key: "sandbox.network.allow", check: checkEach(netpolicy.CheckEntry),
			effects: []string{trust}, project: mayShorten,
		},
		{key: "sandbox.network.deny", check: checkEach(netpolicy.CheckEntry), effects: []string{trust}, addsUp: true},
	}
}

func commandSettings() []definition {
	return []definition{
		{
			key: "tools.exec.enabled", byDefault: true, project: mayTurnOff,
			effects: []string{trust, toolList, cache}, otherVariable: "PICOCLAW_TOOLS_EXEC_ENABLED",
		},
		{
			key: "tools.exec.allow_remote", byDefault: true, project: mayTurnOff,
			effects: []string{trust, toolList, sandboxes, cache}, otherVariable: "PICOCLAW_TOOLS_EXEC_ALLOW_REMOTE",
		},
		{
			key: "tools.exec.enable_deny_patterns", byDefault: true, project: mayTurnOn,
			effects: []string{trust}, otherVariable: "PICOCLAW_TOOLS_EXEC_ENABLE_DENY_PATTERNS",
		},
		{
			key: "tools.exec.custom_deny_patterns", check: checkEach(CheckPattern), addsUp: true,
			effects: []string{trust}, otherVariable: "PICOCLAW_TOOLS_EXEC_CUSTOM_DENY_PATTERNS",
		},
		{
			key: "tools.exec.custom_allow_patterns", check: checkEach(CheckPattern), project: mayShorten,
			effects: []string{trust}, otherVariable: "PICOCLAW_TOOLS_EXEC_CUSTOM_ALLOW_PATTERNS",
		},
		{
			key: "tools.exec.strict", project: mayTurnOn,
			effects: []string{trust}, otherVariable: "PICOCLAW_TOOLS_EXEC_STRICT",
		},
		{
			key: "tools.exec.timeout_seconds", byDefault: defaultTimeoutSeconds, check: checkWith(checkTimeout),
			project: mayLowerTimeout, effects: []string{trust}, otherVariable: "PICOCLAW_TOOLS_EXEC_TIMEOUT_SECONDS",
		},
		{
			key: "tools.exec.expose_session_environment", byDefault: true, project: mayTurnOff,
			effects: []string{trust}, whenSet: "shows the session's id, log and model to the model's commands",
			otherVariable: "PICOCLAW_TOOLS_EXEC_EXPOSE_SESSION_ENVIRONMENT",
		},
	}
}

func resourceSettings() []definition {
	return []definition{
		{key: "resources.skills.enabled", byDefault: true, project: mayTurnOff, effects: []string{sandboxes}},
		{key: "resources.skills.paths", check: checkEach(checkFullPath), effects: []string{trust, sandboxes}},
		{key: "resources.prompts.enabled", byDefault: true, project: mayTurnOff},
		{key: "resources.prompts.paths", check: checkEach(checkFullPath), effects: []string{trust}},
		{key: "resources.themes.enabled", byDefault: true, project: mayTurnOff},
		{key: "resources.themes.paths", check: checkEach(checkFullPath), effects: []string{trust}},
		{
			key: "resources.extensions.enabled", byDefault: true, project: mayTurnOff,
			effects: []string{toolList, extensions, cache},
		},
		{
			key: "resources.extensions.paths", check: checkEach(checkFullPath),
			effects: []string{trust, toolList, extensions, cache},
		},
		{key: "resources.context.enabled", byDefault: true, project: mayTurnOff},
		{key: "resources.theme", project: mayChoose},
	}
}

func addressSettings() []definition {
	return []definition{
		{key: "proxy", restart: true, hide: hideLogin},
		{key: "no_proxy", restart: true},
		{key: "web.listen", check: checkWith(checkListen), effects: []string{trust}},

		{key: "tools.web.search", check: checkWith(checkSearch)},
		{key: "tools.web.searxng_url", check: checkWith(checkServiceURL), hide: hideLogin},
		{key: "tools.web.brave_url", check: checkWith(checkServiceURL), whenSet: secretGoes, hide: hideLogin},
		{key: "tools.web.tavily_url", check: checkWith(checkServiceURL), whenSet: secretGoes, hide: hideLogin},
		{key: "tools.web.duckduckgo_url", check: checkWith(checkServiceURL), hide: hideLogin},

		{key: "channels.*.api_url", effects: []string{reconnect}, whenSet: secretGoes, hide: hideLogin},

		{key: "providers.*.headers.*", effects: []string{cache}, hide: hideHeader},
		{key: "providers.*_url", effects: []string{cache}, whenSet: secretGoes, hide: hideLogin},
		{key: "providers.*", effects: []string{cache}},

		{key: "*_url", hide: hideLogin}, // so that a new address is safe to show even without a definition
	}
}

// definitionOf returns the definition that fits a key, or the zero one.
func definitionOf(key string) definition {
	key = strings.ReplaceAll(key, "/", "_") // a * would not match a slash
	for _, d := range definitions() {
		if fits, _ := path.Match(d.key, key); fits { // every pattern is valid
			return d
		}
	}
	return definition{}
}

func defaults() *Config {
	c := &Config{getenv: NoEnvironment}
	for _, d := range definitions() {
		if d.byDefault != nil {
			field, _ := c.lookup(d.key) // a test sees to it that the key exists
			field.Set(reflect.ValueOf(d.byDefault))
		}
	}
	return c
}
