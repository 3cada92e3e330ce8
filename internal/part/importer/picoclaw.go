package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"chela/internal/assistant/hub"
	"chela/internal/assistant/task"
	"chela/internal/part/mcp"
	"chela/internal/state"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// picoConfig is config.json, in any of its versions.
type picoConfig struct {
	Agents struct {
		Defaults struct {
			Workspace, Provider, Model string
			ModelName                  string   `json:"model_name"`
			Fallbacks                  []string `json:"model_fallbacks"`
			Restrict                   *bool    `json:"restrict_to_workspace"`
		}
		List []struct{ ID string }
	}
	Models      []picoModel                `json:"model_list"`
	Providers   map[string]json.RawMessage // before model_list
	ChannelList map[string]json.RawMessage `json:"channel_list"`
	Channels    map[string]json.RawMessage // before channel_list
	Tools       struct {
		Exec                         picoExec
		Cron, Web, Message, Subagent picoSwitch
		ReadFile                     picoSwitch `json:"read_file"`
		WriteFile                    picoSwitch `json:"write_file"`
		EditFile                     picoSwitch `json:"edit_file"`
		WebFetch                     picoSwitch `json:"web_fetch"`
		MCP                          struct {
			Enabled bool
			Servers map[string]picoServer
		}
	}
}

type picoSwitch struct{ Enabled *bool }

type picoServer struct {
	Enabled      bool
	Command, URL string
	Args         []string
	Env, Headers map[string]string
	EnvFile      string `json:"env_file"`
}

// picoSecrets is .security.yml.
type picoSecrets struct {
	Models map[string]struct {
		Keys []string `yaml:"api_keys"`
	} `yaml:"model_list"`
	ChannelList map[string]struct{ Settings picoTokens } `yaml:"channel_list"`
	Channels    map[string]picoTokens
}

// A picoClaw is an import from PicoClaw.
type picoClaw struct {
	from      sourceDir
	report    *Report
	ledger    *ledger
	files     *files
	settings  *settings
	providers *providers
	tasks     *tasks
	state     *state.State
	hub       *hub.Hub

	config  picoConfig
	secrets picoSecrets
}

// PicoClaw imports from PicoClaw's home.
func PicoClaw(ctx context.Context, m *move) error {
	p := &picoClaw{
		from: m.from, report: m.report, ledger: m.ledger, files: m.files, settings: m.settings,
		providers: m.providers, tasks: m.tasks, state: m.state, hub: m.hub,
	}
	path := m.from.resolve("config.json")
	found, err := readJSON(path, &p.config)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("there is no %s, or it is empty; name PicoClaw's home, usually ~/.picoclaw", path)
	}
	if data, err := readOwn(m.from.resolve(".security.yml")); err != nil || yaml.Unmarshal(data, &p.secrets) != nil {
		m.report.leave(".security.yml", "it cannot be read; run chela auth set and chela channel add")
	}
	// A home that was copied or moved still names its old place.
	workspace := p.config.Agents.Defaults.Workspace
	if workspace == "" || strings.HasSuffix(workspace, ".picoclaw/workspace") && exists(m.from.resolve("workspace")) {
		workspace = "workspace"
	}
	workspace = m.from.resolve(workspace)

	// What restricts comes first, so that it holds if the import gets no further.
	p.addPolicy()
	p.addToolList()
	p.addModels()
	p.addChannels()
	p.addServers()
	p.addJobs(workspace)
	for _, agent := range p.config.Agents.List {
		m.report.leave("the agent "+agent.ID,
			"only agents.defaults is carried; make a group for it with chela group add")
	}
	m.report.leave("PicoClaw's other settings", "its heartbeat, hooks, search services and voice are not carried")
	m.from.leaveFiles("only PicoClaw can renew these logins", "auth.json")
	if err := p.addWorkspace(ctx, workspace); err != nil {
		return err
	}
	return m.files.copy(ctx, m.from.resolve("skills"), "skills", asNamed)
}

// readSecret returns the first of the values that is one, as PicoClaw would read it.
func (p *picoClaw) readSecret(values ...string) (string, error) {
	value := cmp.Or(slices.DeleteFunc(values, func(v string) bool { return v == "[NOT_HERE]" })...)
	if file, ok := strings.CutPrefix(value, "file://"); ok {
		data, err := readText(p.from.path, file)
		value = strings.TrimSpace(string(data))
		if err != nil || value == "" {
			return "", errors.New("its file cannot be read")
		}
	}
	if strings.HasPrefix(value, "enc://") {
		return "", errors.New("it is encrypted")
	}
	return value, nil
}

// addToken carries a channel's token, which is the first of the values that is one.
func (p *picoClaw) addToken(name string, values ...string) {
	token, err := p.readSecret(values...)
	if err != nil {
		p.settings.askAgain(name, err.Error())
		return
	}
	p.settings.setSecret(name, token)
}

// addToolList keeps from main the tools that were switched off in PicoClaw.
func (p *picoClaw) addToolList() {
	tools := p.config.Tools
	list := []string{"bash", "jobs", "recall", "inspect", "register_group", "mcp", "mail"}
	narrowed := false
	for names, toggle := range map[string]picoSwitch{
		"read": tools.ReadFile, "write": tools.WriteFile, "edit": tools.EditFile,
		"web_search": tools.Web, "web_fetch": tools.WebFetch,
		"send_message": tools.Message, "delegate": tools.Subagent,
		"schedule_task list_tasks update_task pause_task resume_task cancel_task": tools.Cron,
	} {
		if toggle.Enabled == nil || *toggle.Enabled {
			list = append(list, strings.Fields(names)...)
		} else {
			narrowed = true
		}
	}
	if !narrowed {
		return
	}
	slices.Sort(list)
	const what = "PicoClaw's switches for single tools, as main's tool list"
	p.ledger.once(what, func() error {
		return p.ledger.commit(what, func(tx *store.Tx) {
			main := tx.MustGroup(home.Main)
			if main.Tools != nil {
				tx.Fail(errAlready)
			}
			main.Tools = list
			tx.SaveGroup(main)
		})
	})
}

func (p *picoClaw) addServers() {
	file := mcp.Open(p.state.Home)
	for _, name := range slices.Sorted(maps.Keys(p.config.Tools.MCP.Servers)) {
		s := p.config.Tools.MCP.Servers[name]
		what := serverTitle(name)
		switch {
		case !s.Enabled || !p.config.Tools.MCP.Enabled:
			p.report.leave(what, "it is switched off")
		case s.EnvFile != "" || strings.Contains(fmt.Sprint(s), "${"):
			// Here that would be filled from the owner's secrets.
			p.report.leave(what, "it has an env_file or a ${NAME}; add it with chela mcp add")
		default:
			server := mcp.Server{
				Name: name, Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers,
			}
			p.ledger.serverOnce(file, name, func() error { return saveServer(file, server) })
		}
	}
}

// addWorkspace gives main the memory and the skills that the agent could write.
// The rest stays, since a workspace may be any folder, with anything in it.
func (p *picoClaw) addWorkspace(ctx context.Context, dir string) error {
	addMemory(p.ledger, p.files, "PicoClaw's USER.md and MEMORY.md as main's memory", dir,
		"USER.md", "memory/MEMORY.md")
	return p.files.copy(ctx, dir, mainDir(), under(func(top string) bool {
		wanted := top == "memory" || top == "skills" || filepath.Ext(top) == ".md"
		if !wanted && top != "cron" && top != "state" {
			p.report.leave(filepath.Join(dir, top),
				"only notes, memory and skills are copied; chela group mount shows main a folder")
		}
		return wanted
	}))
}

type picoJob struct {
	ID       string
	Enabled  bool
	Schedule struct {
		Kind, Expr, TZ string
		AtMs, EveryMs  int64
	}
	Payload struct {
		Message, Command, Channel, To string
		Deliver                       bool // in older files: send the message as it is
	}
	State struct{ NextRunAtMs int64 }
}

func (p *picoClaw) addJobs(workspace string) {
	var file struct{ Jobs []picoJob }
	data, err := readText(workspace, "cron/jobs.json")
	if err == nil {
		err = decodeJSON("cron/jobs.json", data, &file)
	}
	if err != nil {
		p.report.leave("the jobs", "%v", err)
	}
	for _, source := range file.Jobs {
		j := job{
			Spec: source.spec(), name: "PicoClaw's job " + source.ID,
			paused: !source.Enabled || isOff(p.config.Tools.Cron.Enabled),
		}
		if source.State.NextRunAtMs > 0 {
			j.due = time.UnixMilli(source.State.NextRunAtMs)
		}
		id, thread, _ := strings.Cut(source.Payload.To, "/")
		if address, _, err := p.hub.Parse(source.Payload.Channel + ":" + id); err == nil {
			j.chat = address
			j.thread = thread
			// If this fails, so does adding the task.
			j.group, _ = store.Get(p.state.Store, func(tx *store.Tx) string { return tx.Chat(address).Group })
		}
		// Anyone whom PicoClaw heard could have asked for it, and main administers every group.
		held := j.group == "" && !j.paused
		j.group = cmp.Or(j.group, home.Main)
		j.paused = j.paused || held
		if p.tasks.add(j) && held {
			p.report.leave("the start of "+j.name, "its chat is in no group, so it was paused in main; "+
				"read it in chela task list, then run chela task resume")
		}
	}
}

func (j picoJob) spec() task.Spec {
	spec := task.Spec{ScheduleType: j.Schedule.Kind, ScheduleValue: j.Schedule.Expr, Zone: j.Schedule.TZ}
	switch j.Schedule.Kind {
	case "at":
		spec.ScheduleType = "once"
		spec.ScheduleValue = time.UnixMilli(j.Schedule.AtMs).UTC().Format(time.RFC3339)
	case "every":
		spec.ScheduleType = "interval"
		spec.ScheduleValue = fmt.Sprint(j.Schedule.EveryMs)
	}
	switch {
	case j.Payload.Command != "":
		spec.Command = j.Payload.Command
	case j.Payload.Deliver:
		spec.Message = j.Payload.Message
	default:
		spec.Prompt = j.Payload.Message
	}
	return spec
}

func isOff(setting *bool) bool { return setting != nil && !*setting }
