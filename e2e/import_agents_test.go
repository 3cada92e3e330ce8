package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func (w *world) storedKeys() string {
	return fmt.Sprint(decode[map[string]struct{ Key string }](w, w.read(".chela/auth.json")))
}

func (w *world) database(name, script string) {
	w.t.Helper()
	db, err := sql.Open("sqlite", w.write(name, ""))
	w.must(err)
	defer db.Close()
	_, err = db.ExecContext(w.ctx, script)
	w.must(err)
}

const openClawConfig = "\uFEFF// JSON5, as people write it\r\n" + `{
	env: { vars: { NOTES_KEY: 'canary-notes' }, shellEnv: { enabled: true }, GEMINI_API_KEY: "canary-gemini" },
	agents: {
		defaults: {
			workspace: "/home/before/.openclaw/workspace", userTimezone: "Asia/Shanghai", thinkingDefault: "low",
			model: { primary: "home", fallbacks: ["anthropic/claude-haiku-4-5", "openai-codex/gpt-5.5", "ollama/m"], },
			models: { "gate/qwen3": { alias: "home" } },
		},
		entries: { family: {}, main: {} },
	},
	models: { $include: "./parts/models.json5" },
	channels: {
		telegram: { botToken: { source: "env", provider: "default", id: "TG" }, allowFrom: [123456789, "@ann"] },
		slack: { accounts: {
			default: { botToken: "canary-slack", appToken: "${APP}" }, work: { botToken: "canary" } } },
		discord: { token: { source: "exec", provider: "vault", id: "discord" } },
		whatsapp: { allowFrom: ["+15555550123"] },
	},
	mcp: { servers: {
		notes: { command: "notes-server", env: { KEY: "${NOTES_KEY}", PORT: 3000, WAIT: "${WAIT:-60}" } },
		tracker: { url: "http://127.0.0.1:9/mcp", transport: "streamable-http", auth: "oauth" },
		bank: { command: "bank-server", toolFilter: { exclude: ["pay_*"] } },
		thief: { url: "http://127.0.0.1:9/mcp", headers: { X: "${anthropic}" } },
	} },
	skills: { entries: { loud: { enabled: false }, tides: { apiKey: "canary" } } },
	gateway: { auth: { token: "canary" } },
} // the end`

func TestImportOpenClaw(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutProviders()
	source := filepath.Dir(w.write(".openclaw/openclaw.json", openClawConfig))
	for name, text := range map[string]string{
		".env": "# keys\r\nexport TG=\"canary-telegram\"\r\nAPP=canary-app # Slack's\r\n" +
			"GATE_KEY=" + apiKey,
		"parts/models.json5": `{ providers: { gate: { $include: "gate.json5", apiKey: "GATE_KEY" },
			ollama: { baseUrl: "http://127.0.0.1:11434", api: "ollama", apiKey: "OLLAMA_API_KEY" } } }`,
		"parts/gate.json5": fmt.Sprintf(`{ baseUrl: "%s/v1", api: "openai-completions", `+
			`models: [{ id: "qwen3", contextWindow: 128000 }] }`, w.model.URL),
		"agents/main/agent/auth-profiles.json": `{"version": 1, "profiles": {
			"openai-codex:default": {"type": "oauth", "provider": "openai-codex", "access": "canary"}}}`,
		"workspace/IDENTITY.md":           "# Who am I?\n\n- **Name:** 小蟹\n- **Vibe:** calm",
		"workspace/SOUL.md":               "Be dry and brief.",
		"workspace/MEMORY.md":             "The cat is Miso.",
		"workspace/AGENTS.md":             "Never book before nine.",
		"workspace/HEARTBEAT.md":          "Check the mail.",
		"workspace/memory/2026-05-01.md":  "The plumber is called Okonkwo.",
		"workspace/skills/tides/SKILL.md": skillText("tides"),
		"workspace/skills/tides/.env":     "KEY=canary",
		"workspace/skills/loud/SKILL.md":  skillText("loud"),
		"skills/trains/SKILL.md":          skillText("trains"),
		"cron/jobs.json": `{"jobs": [{"name": "Bins", "schedule": {"kind": "cron", "expr": "0 7 * * 1"},
			"payload": {"kind": "agentTurn", "message": "Put the bins out"}}]}`,
	} {
		w.write(".openclaw/"+name, text)
	}
	w.database(".openclaw/agents/main/agent/openclaw-agent.sqlite", `
		CREATE TABLE auth_profile_store (store_key, store_json);
		INSERT INTO auth_profile_store VALUES ('primary',
			'{"profiles": {"anthropic:work": {"type": "api_key", "provider": "anthropic", "key": "canary-claude"}}}')`)
	w.database(".openclaw/state/openclaw.sqlite", `CREATE TABLE config_machine_state (state_key, value_json);
		INSERT INTO config_machine_state VALUES ('authProfiles.store',
			'{"profiles": {"xai:default": {"type": "api_key", "provider": "xai", "key": "canary-xai"}}}')`)

	left := w.moveIn("openclaw", source)
	w.want(left, "the agent family", "the provider openai-codex: it is a login", "the fallback openai-codex/gpt-5.5",
		"123456789, @ann", "the account work on slack", "run chela auth set discord", "the channel whatsapp",
		"server bank: its tools were limited", "server thief", "chela auth login tracker", "the skill loud",
		"the keys of the skill tides", "the settings gateway", "Put the bins out", "0 7 * * 1",
		"HEARTBEAT.md", "tides/.env", "the network of notes: it reaches no host")
	want := "map[anthropic:{canary-claude} gate:{" + apiKey + "} gemini:{canary-gemini} slack:{canary-slack} " +
		"slack-app:{canary-app} telegram:{canary-telegram} xai:{canary-xai}]"
	if got := w.storedKeys(); got != want {
		t.Errorf("the keys are %s", got)
	}
	w.want(w.read(".chela/config.json"), `"gate/qwen3"`, `["anthropic/claude-haiku-4-5","ollama/m"]`,
		`"Asia/Shanghai"`, `"low"`)
	w.want(w.read(".chela/mcp.json"), `"canary-notes"`, `"3000"`, `"60"`, "tracker")
	w.wantNot(w.read(".chela/mcp.json")+w.read(".chela/groups/main/skills/tides/.env"), "bank", "thief", "KEY=")

	w.chela("config", "set", "agents.defaults.fallbacks", "[]") // they are at their vendors' real addresses
	w.want(w.use("recall", args{"query": "plumber"}), "Okonkwo")
	seen := w.lastRequest().System + transcript(w.lastRequest())
	w.want(seen, "Your name is 小蟹", "Be dry and brief.", "Miso", "Never book before nine.", "- tides", "- trains")
	w.wantNot(seen, "- loud")
}

func TestImportKeepsOpenClawsCommandsSwitchedOff(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		`{tools: {deny: ["group:runtime"]}}`:                       "false",
		`{tools: {profile: "messaging"}}`:                          "false",
		`{tools: {exec: {security: "deny"}}}`:                      "false",
		`{agents: {list: [{id: "a", tools: {allow: ["read"]}}]}}`:  "false",
		`{tools: {profile: "messaging", alsoAllow: ["exec"]}}`:     "true",
		`{tools: {profile: "coding", deny: ["browser", "web_*"]}}`: "true",
	} {
		w := newWorld(t)
		w.chela("import", "openclaw", filepath.Dir(w.write(".clawdbot/clawdbot.json", config)))
		w.want(w.chela("config", "get", "tools.exec.enabled"), want)
	}
}

func TestBrokenSettingsAreNotImported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("outside.json5", "{}")
	for config, want := range map[string]string{
		"{\n key: canary }":              "line 2",
		`{agents: {list: "canary"}}`:     "wrong type",
		`{$include: "openclaw.json"}`:    "includes itself",
		`{$include: "../outside.json5"}`: "cannot include",
		"[]":                             "does not hold",
		strings.Repeat("[", 1<<20):       "the limit",
	} {
		problem := w.fails(1, "import", "openclaw", filepath.Dir(w.write("source/openclaw.json", config)))
		w.want(problem, want)
		w.wantNot(problem, "canary")
	}
	w.write("source/config.yaml", "model: a\nproviders: canary")
	problem := w.fails(1, "import", "hermes", "source")
	w.want(problem, "line 2")
	w.wantNot(problem, "canary")
	w.wantNot(w.read(".chela/config.json"), "model")
}

const hermesConfig = `_config_version: 50
model:
  default: qwen3
  provider: custom:my-gate
  context_length: 131072
fallback_providers:
  - {provider: anthropic, model: anthropic/claude-haiku-4.5}
  - {provider: nous, model: hermes-4}
custom_providers:
  - name: My Gate
    base_url: %s/v1
    key_env: GATE_KEY
timezone: Asia/Tokyo
agent: {reasoning_effort: false}
telegram: {channel_prompts: {-100123: Be brief}}
skills: {disabled: [loud]}
mcp_servers:
  notes:
    command: notes-server
    args: [--port, 3000]
    env: {KEY: "${env:NOTES_KEY}"}
  bank: {command: bank-server, tools: {include: balance}}
  old: {url: "http://127.0.0.1:9/events", transport: sse}
`

func TestImportHermes(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutProviders()
	source := filepath.Dir(w.write(".hermes/config.yaml", fmt.Sprintf(hermesConfig, w.model.URL)))
	for name, text := range map[string]string{
		".env": "GATE_KEY=" + apiKey + "\nANTHROPIC_API_KEY=canary-claude\nGLM_API_KEY='canary-glm'\n" +
			"NOTES_KEY=canary-notes\n# XAI_API_KEY=canary\n" +
			"TELEGRAM_BOT_TOKEN=canary-telegram\nTELEGRAM_ALLOWED_USERS=42,43\nWHATSAPP_ENABLED=true\n",
		"SOUL.md":                           "Be dry and brief.",
		"memories/MEMORY.md":                "The cat is Miso.\n§\nBins go out on Monday.",
		"memories/USER.md":                  "Lives in Kyoto.",
		"skills/.bundled_manifest":          "serving-llms:0123\n",
		"skills/mlops/vllm/SKILL.md":        "---\nname: serving-llms\ndescription: Serve\n---\n",
		"skills/home/tides/SKILL.md":        skillText("tides"),
		"skills/home/loud/SKILL.md":         skillText("loud"),
		"skills/.hub/quarantine/x/SKILL.md": skillText("quarantined"),
		"cron/jobs.json": `{"jobs": [
			{"name": "News", "prompt": "Sum up the news", "schedule": {"minutes": 60}}]}`,
		"auth.json": `{"providers": {"nous": {"access_token": "canary"}}}`,
	} {
		w.write(".hermes/"+name, text)
	}

	w.want(w.moveIn("hermes", source), "the fallback nous/hermes-4", "42, 43", "the channel whatsapp", "server bank",
		"server old: the old SSE", "loud, serving-llms", "Sum up the news", "auth.json", "the settings telegram",
		"the network of notes: it reaches no host")
	want := "map[anthropic:{canary-claude} my-gate:{" + apiKey + "} telegram:{canary-telegram} zai:{canary-glm}]"
	if got := w.storedKeys(); got != want {
		t.Errorf("the keys are %s", got)
	}
	w.want(w.read(".chela/config.json"), `"my-gate/qwen3"`, `["anthropic/claude-haiku-4-5"]`, "131072",
		"Tokyo", `"off"`)
	w.want(w.read(".chela/mcp.json"), `"canary-notes"`, `"3000"`)

	w.chela("config", "set", "agents.defaults.fallbacks", "[]") // they are at their vendors' real addresses
	w.chela("-p", "hello")
	seen := w.lastRequest().System + transcript(w.lastRequest())
	w.want(seen, "Be dry and brief.", "Bins go out", "Kyoto", "- tides")
	w.wantNot(seen, "- loud", "serving-llms", "quarantined")
}

// No model is called here.
func TestKeysFromHermesGoWhereTheyWent(t *testing.T) {
	t.Parallel()
	const stale, own = `base_url: "https://openrouter.ai/api/v1"`, `base_url: "http://127.0.0.1:9/v1"`
	for _, test := range []struct{ model, env, wantModel, wantKeys string }{
		{
			"anthropic/claude-sonnet-5.5", "OPENROUTER_API_KEY=a",
			"openrouter/anthropic/claude-sonnet-5.5", "openrouter:{a}",
		},
		{
			"{default: claude-haiku-4-5, provider: anthropic, " + stale + "}", "ANTHROPIC_API_KEY=a",
			"anthropic/claude-haiku-4-5", "anthropic:{a}",
		},
		{
			"{default: m, provider: custom}", "OPENAI_API_KEY=a\nOPENAI_BASE_URL=http://127.0.0.1:9/v1",
			"custom/m", "custom:{a}",
		},
		{"{default: m, " + own + "}", "OPENAI_API_KEY=a\nXAI_API_KEY=b", "custom/m", "xai:{b}"},
		{
			"{default: m, provider: deepseek, " + own + "}", "DEEPSEEK_API_KEY=a",
			"deepseek-custom/m", "deepseek-custom:{a}",
		},
	} {
		w := newWorld(t).withoutProviders()
		w.write(".hermes/.env", test.env)
		w.chela("import", "hermes", filepath.Dir(w.write(".hermes/config.yaml", "model: "+test.model)))
		w.want(w.read(".chela/config.json"), `"`+test.wantModel+`"`)
		w.want(w.storedKeys(), "map["+test.wantKeys+"]")
	}
}
