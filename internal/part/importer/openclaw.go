package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"chela/internal/part/mcp"
	"chela/internal/runner/memory"
)

// An openClaw is an import from OpenClaw.
type openClaw struct {
	move   *move
	report *Report
	config clawConfig
	agent  clawAgent // the one that becomes main
	env    variables
}

// OpenClaw imports from OpenClaw's state folder.
func OpenClaw(ctx context.Context, m *move) error {
	names := []string{"openclaw.json", "moltbot.json", "clawdbot.json"} // it has been renamed twice
	i := slices.IndexFunc(names, func(name string) bool { return exists(m.from.resolve(name)) })
	if i < 0 {
		return fmt.Errorf("%s has no openclaw.json; name OpenClaw's folder, usually ~/.openclaw", m.from.path)
	}
	config, sections, err := readClawConfig(m.from.resolve(names[i]))
	if err != nil {
		return err
	}
	fromFile, err := m.from.readEnv()
	if err != nil {
		return err
	}
	agent, others := config.agents()
	o := &openClaw{move: m, report: m.report, config: config, agent: agent, env: config.variables()}
	maps.Copy(o.env, fromFile)
	workspace := o.folder(agent.Workspace, "workspace", "workspace-"+agent.ID)

	o.addLimits() // first, so that they hold if the import gets no further
	m.settings.set("assistant.name", cmp.Or(agent.Identity.Name, nameIn(workspace)))
	m.settings.set("assistant.timezone", agent.UserTimezone)
	m.settings.set("agents.defaults.thinking", agent.ThinkingDefault)
	o.addModels(ctx)
	o.addChannels()
	for _, name := range slices.Sorted(maps.Keys(config.MCP.Servers)) {
		m.addServer(config.MCP.Servers[name].convert(name), o.env)
	}
	o.leaveRest(sections, others)
	if err := o.addWorkspace(ctx, workspace); err != nil {
		return err
	}
	return o.addSkills(ctx, workspace)
}

// folder returns the folder that a setting names, or else the first of the usual ones that exists.
func (o *openClaw) folder(setting string, usual ...string) string {
	from := o.move.from
	// A folder that was copied or moved still names its old place.
	if _, inside, found := strings.Cut(setting, ".openclaw/"); found && exists(from.resolve(inside)) {
		return from.resolve(inside)
	}
	i := slices.IndexFunc(usual, func(name string) bool { return exists(from.resolve(name)) })
	return from.resolve(cmp.Or(setting, usual[max(i, 0)]))
}

// nameIn returns the name in IDENTITY.md. Its template has a hint in brackets instead.
func nameIn(workspace string) string {
	text, _ := readText(workspace, "IDENTITY.md") // the memory reports the problem
	match := regexp.MustCompile(`(?im)^[-* ]*name[* ]*:[* ]*([\pL\pN][^*(\r\n]*)`).FindSubmatch(text)
	if match == nil {
		return ""
	}
	return strings.TrimSpace(string(match[1]))
}

// addLimits switches commands off where OpenClaw ran none.
func (o *openClaw) addLimits() {
	for _, tools := range []clawTools{o.config.Tools, o.agent.Tools} {
		if !tools.runCommands() {
			o.move.settings.set("tools.exec.enabled", false)
		}
	}
	o.report.leave("OpenClaw's other limits on tools, and its command approvals", otherLimits)
}

func (t clawTools) runCommands() bool {
	namesExec := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern = strings.ToLower(pattern)
			matches, _ := path.Match(pattern, "exec") // a bad pattern matches nothing
			return matches || pattern == "bash" || pattern == "group:runtime"
		})
	}
	narrow := len(t.Allow) > 0 || t.Profile == "minimal" || t.Profile == "messaging"
	allowed := !narrow || namesExec(t.Allow) || namesExec(t.AlsoAllow)
	return allowed && !namesExec(t.Deny) && t.Exec.Security != "deny"
}

type clawAccount struct {
	Enabled                   *bool
	Token, BotToken, AppToken clawValue
	TokenFile, Proxy, APIRoot string
	AllowFrom                 []clawValue
	Accounts                  map[string]clawAccount
}

// addChannels carries the tokens of each channel's default account.
func (o *openClaw) addChannels() {
	kinds := []string{"discord", "slack", "telegram"} // which a variable alone can set up
	for _, kind := range slices.Sorted(maps.Keys(o.config.Channels)) {
		if !slices.Contains(kinds, kind) && kind != "defaults" && kind != "modelByChannel" {
			o.report.leave("the channel "+kind, otherChannel)
		}
	}
	for _, kind := range kinds {
		var c clawAccount
		if data := o.config.Channels[kind]; data != nil && json.Unmarshal(data, &c) != nil {
			o.report.leave("the channel "+kind, "its settings cannot be read; run chela channel add %s", kind)
			continue
		}
		if account := o.defaultAccount(kind, c); isOff(c.Enabled) || isOff(account.Enabled) {
			o.report.leave("the channel "+kind, "it is switched off")
		} else {
			o.addAccount(kind, account)
		}
	}
}

// defaultAccount returns the one account that Chela can have on a channel, and lists the others.
func (o *openClaw) defaultAccount(kind string, c clawAccount) clawAccount {
	chosen := "default"
	names := slices.Sorted(maps.Keys(c.Accounts))
	if len(names) > 0 && !slices.Contains(names, chosen) && c.Token+c.BotToken == "" {
		chosen = names[0]
	}
	for _, name := range names {
		if name != chosen {
			o.report.leave("the account "+name+" on "+kind, "Chela has one bot on each channel")
		}
	}
	a := c.Accounts[chosen]
	return clawAccount{
		Enabled:   a.Enabled,
		BotToken:  cmp.Or(a.BotToken, a.Token, c.BotToken, c.Token),
		AppToken:  cmp.Or(a.AppToken, c.AppToken),
		TokenFile: cmp.Or(a.TokenFile, c.TokenFile),
		Proxy:     cmp.Or(a.Proxy, a.APIRoot, c.Proxy, c.APIRoot),
		AllowFrom: slices.Concat(c.AllowFrom, a.AllowFrom),
	}
}

func (o *openClaw) addAccount(kind string, a clawAccount) {
	token := cmp.Or(string(a.BotToken), o.env[strings.ToUpper(kind)+"_BOT_TOKEN"])
	switch {
	case a.TokenFile != "":
		o.move.settings.askAgain(kind, "it is in "+a.TokenFile)
	case token != "":
		o.addToken(kind, token)
	case o.config.Channels[kind] != nil:
		o.move.settings.askAgain(kind, "OpenClaw's files do not have it")
	default:
		return
	}
	if kind == "slack" {
		o.addToken("slack-app", cmp.Or(string(a.AppToken), "${SLACK_APP_TOKEN}"))
	}
	if a.Proxy != "" {
		o.report.leave("the proxy and address of "+kind, "set proxy or channels.%s.api_url", kind)
	}
	var allowed []string
	for _, id := range a.AllowFrom {
		allowed = append(allowed, string(id))
	}
	o.move.leaveAudience(kind, allowed)
}

func (o *openClaw) addToken(name, value string) {
	token, err := o.env.expand(value)
	if err != nil {
		o.move.settings.askAgain(name, err.Error())
		return
	}
	o.move.settings.setSecret(name, token)
}

type clawServer struct {
	Enabled                           *bool
	Command, Cwd, URL                 string
	Transport, Type, Auth, ClientCert string
	Args                              []string
	Env, Headers                      map[string]clawValue
	ToolFilter                        struct{ Include, Exclude []string }
}

func (s clawServer) convert(name string) foundServer {
	return foundServer{
		server: mcp.Server{
			Name: name, Command: s.Command, Args: s.Args, Env: texts(s.Env), Dir: s.Cwd,
			URL: s.URL, Headers: texts(s.Headers),
		},
		transport: cmp.Or(s.Transport, s.Type),
		off:       isOff(s.Enabled),
		limited:   len(s.ToolFilter.Include)+len(s.ToolFilter.Exclude) > 0,
		hasLogin:  s.Auth == "oauth",
		hasCert:   s.ClientCert != "",
	}
}

// addWorkspace gives main the persona, the memory and the notes.
func (o *openClaw) addWorkspace(ctx context.Context, dir string) error {
	if !exists(dir) {
		o.report.leave("the workspace "+dir, "it is not there; put it there and import again")
		return nil
	}
	addMemory(o.move.ledger, o.move.files, "OpenClaw's persona, USER.md and MEMORY.md as main's memory", dir,
		"IDENTITY.md", "SOUL.md", "USER.md", "MEMORY.md")
	if exists(filepath.Join(dir, "AGENTS.md")) {
		o.report.leave("a check of AGENTS.md", "main reads %s/AGENTS.md in every run; "+
			"delete what it says of OpenClaw's files, tools and heartbeats", mainDir())
	}
	return o.move.files.copy(ctx, dir, mainDir(), under(func(top string) bool {
		source := filepath.Join(dir, top)
		switch {
		case top == "HEARTBEAT.md" || top == "BOOT.md" || top == "BOOTSTRAP.md":
			o.report.leave(source, "nothing runs it here; ask for a scheduled task instead")
		case strings.EqualFold(top, memory.MainFile):
			o.report.leave(source, "main's memory has that name; add what you need to it")
		case top == "memory" || filepath.Ext(top) == ".md":
			return true
		case top != "skills" && top != ".agents" && top != ".openclaw":
			o.report.leave(source, "only notes, memory and skills are copied; chela group mount shows main a folder")
		}
		return false
	}))
}

// addSkills keeps the agent's own skills to main, and installs those that all agents shared.
func (o *openClaw) addSkills(ctx context.Context, workspace string) error {
	var off []string
	for _, name := range slices.Sorted(maps.Keys(o.config.Skills.Entries)) {
		switch entry := o.config.Skills.Entries[name]; {
		case isOff(entry.Enabled):
			off = append(off, name)
			o.report.leave("the skill "+name, "it is switched off")
		case entry.APIKey != nil || entry.Env != nil:
			o.report.leave("the keys of the skill "+name, "store each with chela auth set, and run chela auth bind")
		}
	}
	for _, dir := range o.config.Skills.Load.ExtraDirs {
		o.report.leave("the skills in "+dir, "add the folder to resources.skills.paths")
	}
	own := path.Join(mainDir(), "skills")
	for _, folder := range []struct{ from, to string }{
		{filepath.Join(workspace, "skills"), own},
		{filepath.Join(workspace, ".agents/skills"), own},
		{o.move.from.resolve("skills"), "skills"},
	} {
		if _, err := o.move.copySkills(ctx, folder.from, folder.to, off); err != nil {
			return err
		}
	}
	return nil
}

func (o *openClaw) leaveRest(sections, otherAgents []string) {
	for _, id := range otherAgents {
		o.report.leave("the agent "+id, "only %s is carried; make a group for it with chela group add", o.agent.ID)
	}
	read := strings.Fields("agent agents auth channels env identity mcp meta models skills tools wizard")
	o.move.settings.leaveOthers(sections, read)
	o.move.leaveJobs("payload.message", "payload.text")
	o.report.leave("OpenClaw's conversations, heartbeat and scheduled jobs",
		"each chat starts anew; ask for the tasks again, which openclaw cron list shows")
	o.move.from.leaveFiles("Chela does not run OpenClaw's plugins and hooks", "extensions", "hooks")
	o.move.from.leaveFiles("other programs share it; add the folder to resources.skills.paths", "~/.agents/skills")
}
