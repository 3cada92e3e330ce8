package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"chela/internal/part/mcp"
)

// hermesConfig is config.yaml.
type hermesConfig struct {
	Model             hermesModel
	FallbackModel     oneOrMore[hermesModel] `yaml:"fallback_model"`
	FallbackProviders oneOrMore[hermesModel] `yaml:"fallback_providers"`
	Providers         map[string]hermesEndpoint
	CustomProviders   []hermesEndpoint        `yaml:"custom_providers"` // before providers
	Servers           map[string]hermesServer `yaml:"mcp_servers"`
	Timezone          string
	Agent             struct {
		Effort string `yaml:"reasoning_effort"`
	}
	Skills struct {
		Disabled     oneOrMore[string]
		ExternalDirs oneOrMore[string] `yaml:"external_dirs"`
	}
}

// oneOrMore is a list, which may be written as its only item.
type oneOrMore[T any] []T

func (l *oneOrMore[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode {
		return node.Decode((*[]T)(l))
	}
	*l = make([]T, 1)
	return node.Decode(&(*l)[0])
}

type hermesServer struct {
	Enabled                *bool
	Command, Cwd, URL      string
	Transport, Auth, Trust string
	Args                   []string
	Env, Headers           map[string]string
	ClientCert             any `yaml:"client_cert"`
	Tools                  struct{ Include, Exclude oneOrMore[string] }
}

func (s hermesServer) convert(name string) foundServer {
	return foundServer{
		server: mcp.Server{
			Name: name, Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Cwd, URL: s.URL, Headers: s.Headers,
		},
		transport: s.Transport,
		off:       isOff(s.Enabled),
		limited:   len(s.Tools.Include)+len(s.Tools.Exclude) > 0 || cmp.Or(s.Trust, "full") != "full",
		hasLogin:  s.Auth == "oauth",
		hasCert:   s.ClientCert != nil,
	}
}

// Hermes imports from the home of Hermes Agent, or from one of its profiles.
func Hermes(ctx context.Context, m *move) error {
	config, sections, err := readHermesConfig(m.from)
	if err != nil {
		return err
	}
	env, err := m.from.readEnv()
	if err != nil {
		return err
	}
	m.settings.set("assistant.timezone", cmp.Or(env["HERMES_TIMEZONE"], config.Timezone))
	thinking := strings.NewReplacer("none", "off", "false", "off").Replace(config.Agent.Effort)
	m.settings.set("agents.defaults.thinking", thinking)
	addHermesModels(m, config, env)
	addHermesChannels(m, env)
	for _, name := range slices.Sorted(maps.Keys(config.Servers)) {
		m.addServer(config.Servers[name].convert(name), env)
	}

	m.settings.leaveOthers(sections, strings.Fields("_config_version agent custom_providers fallback_model "+
		"fallback_providers mcp_servers model providers skills timezone"))
	m.report.leave("Hermes's toolsets and command approvals", otherLimits)
	m.leaveJobs("prompt")
	m.from.leaveFiles("only Hermes can use these logins and pools of keys", "auth.json")
	m.from.leaveFiles("each chat starts anew", "state.db", "sessions")
	m.from.leaveFiles("Chela does not run Hermes's plugins and hooks", "plugins", "hooks")
	m.from.leaveFiles("only one profile is carried; name its folder to import another", "profiles")

	addMemory(m.ledger, m.files, "Hermes's SOUL.md, USER.md and MEMORY.md as main's memory", m.from.path,
		"SOUL.md", "memories/USER.md", "memories/MEMORY.md")
	return addHermesSkills(ctx, m, config)
}

// readHermesConfig also returns the names of the file's sections. Its errors
// quote nothing, since the text may be a key.
func readHermesConfig(from sourceDir) (config hermesConfig, sections []string, err error) {
	path := from.resolve("config.yaml")
	if !exists(path) {
		return config, nil, fmt.Errorf("there is no %s; name Hermes's home, usually ~/.hermes", path)
	}
	data, err := readOwn(path)
	if err != nil {
		return config, nil, err
	}
	var all map[string]yaml.Node
	for _, into := range []any{&all, &config} {
		if err := yaml.Unmarshal(data, into); err != nil {
			place := cmp.Or(regexp.MustCompile(`line \d+`).FindString(err.Error()), "the file")
			return config, nil, fmt.Errorf("%s: %s is not valid YAML, repeats a key or has a value "+
				"of the wrong type; fix it there", path, place)
		}
	}
	return config, slices.Sorted(maps.Keys(all)), nil
}

func addHermesChannels(m *move, env variables) {
	for _, kind := range []string{"discord", "slack", "telegram"} {
		prefix := strings.ToUpper(kind)
		token := env[prefix+"_BOT_TOKEN"]
		if token == "" {
			continue
		}
		token, others, _ := strings.Cut(token, ",") // Slack has one for each workspace
		if others != "" {
			m.report.leave("the other tokens of "+kind, "Chela has one bot on each channel")
		}
		m.settings.setSecret(kind, token)
		if kind == "slack" {
			m.settings.setSecret("slack-app", env["SLACK_APP_TOKEN"])
		}
		m.leaveAudience(kind, strings.Fields(strings.ReplaceAll(env[prefix+"_ALLOWED_USERS"], ",", " ")))
	}
	for _, variable := range []string{
		"EMAIL_ADDRESS", "MATRIX_HOMESERVER", "MATTERMOST_TOKEN", "SIGNAL_ACCOUNT", "WHATSAPP_ENABLED",
	} {
		if kind, _, _ := strings.Cut(strings.ToLower(variable), "_"); env[variable] != "" && env[variable] != "false" {
			m.report.leave("the channel "+kind, otherChannel)
		}
	}
	if len(env) > 0 {
		m.report.leave("the rest of .env", "give a skill its key with chela auth set and chela auth bind")
	}
}

// addHermesSkills gives main the skills that the owner or the agent added.
func addHermesSkills(ctx context.Context, m *move, config hermesConfig) error {
	except := config.Skills.Disabled
	// Without it the bundled skills would fill main's prompt.
	manifest, err := readText(m.from.resolve("skills"), ".bundled_manifest")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(manifest)) {
		if name, _, _ := strings.Cut(strings.TrimSpace(line), ":"); name != "" {
			except = append(except, name)
		}
	}
	left, err := m.copySkills(ctx, m.from.resolve("skills"), path.Join(mainDir(), "skills"), except)
	if len(left) > 0 {
		m.report.leave(fmt.Sprintf("the skills that came with Hermes or are switched off (%d)", len(left)),
			"copy any that you changed or need: %s", strings.Join(left, ", "))
	}
	for _, dir := range config.Skills.ExternalDirs {
		m.report.leave("the skills in "+dir, "add the folder to resources.skills.paths")
	}
	return err
}
