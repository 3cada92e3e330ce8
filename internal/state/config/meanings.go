package config

// meanings says what each setting is for. `chela config explain` shows it, and the manual's table is made from it.
func meanings() map[string]string {
	return map[string]string{
		"assistant.name":                "The assistant's name. In a group chat, @NAME wakes it",
		"assistant.language":            "en or zh, for what Chela itself says",
		"assistant.timezone":            "An IANA name. Without one, the machine's zone is used",
		"assistant.transcription_model": "PROVIDER/ID that reads voice notes. With an OpenAI key, none is needed",
		"assistant.speech_model":        "PROVIDER/ID that lets the assistant send voice notes",
		"assistant.voice":               "One of the speech model's voices",
		"assistant.max_sends_per_hour":  "How many messages one group may send",

		"agents.defaults.model":                 "PROVIDER/ID. Without one, the first provider with a key is used",
		"agents.defaults.thinking":              "The thinking level, from off to max",
		"agents.defaults.fallbacks":             "Models to try when the first is unavailable",
		"agents.defaults.engine":                "builtin or claude-code",
		"agents.defaults.restrict_to_workspace": "false lets main read your home directory",
		"agents.defaults.keep_messages":         "How many messages stay word for word after a break; at least 20",
		"agents.defaults.daily_budget_usd":      "The most that models may cost in a day",

		"sandbox.backend":       "auto, native, podman, docker or apple",
		"sandbox.image":         "The image for a container backend",
		"sandbox.mount_roots":   "Folders within which main may ask for mounts",
		"sandbox.network.mode":  "ask, public, listed or none",
		"sandbox.network.allow": "Hosts and addresses that every group may reach",
		"sandbox.network.deny":  "Hosts and addresses that no group may reach",

		"tools.exec.enabled":                    "Whether commands run at all",
		"tools.exec.allow_remote":               "Whether commands run for chats, tasks from chats and the web",
		"tools.exec.enable_deny_patterns":       "Whether the guard's built-in rules apply",
		"tools.exec.custom_deny_patterns":       "Patterns that block a command",
		"tools.exec.custom_allow_patterns":      "Patterns that exempt a command",
		"tools.exec.strict":                     "Whether the guard's strict rules apply too",
		"tools.exec.timeout_seconds":            "How long a command may run, up to 86400; 0 means 60",
		"tools.exec.expose_session_environment": "Whether the model's commands get the PI_ variables",

		"tools.web.search":         "The search service. Without one, Chela chooses",
		"tools.web.searxng_url":    "The address of your SearXNG",
		"tools.web.brave_url":      "Replaces Brave's address",
		"tools.web.tavily_url":     "Replaces Tavily's address",
		"tools.web.duckduckgo_url": "Replaces DuckDuckGo's address",

		"resources.skills.enabled":     "Whether skills load",
		"resources.skills.paths":       "More skills: paths that start with / or ~/, and pass through no link",
		"resources.prompts.enabled":    "Whether prompt templates load",
		"resources.prompts.paths":      "More prompt templates",
		"resources.themes.enabled":     "Whether themes load",
		"resources.themes.paths":       "More themes",
		"resources.extensions.enabled": "Whether extensions load",
		"resources.extensions.paths":   "More extensions, one folder each",
		"resources.context.enabled":    "Whether memory files are in the prompt",
		"resources.theme":              "The terminal's theme",

		"proxy":      "An HTTP or SOCKS5 proxy for outgoing connections. Without one, the environment's is used",
		"no_proxy":   "Hosts that are reached without the proxy, written as in NO_PROXY",
		"web.listen": "HOST:PORT of the web page and the HTTP API. Without one, they are off",
	}
}
