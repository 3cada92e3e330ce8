package runner

import (
	"context"
	"fmt"
	"slices"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/tool"
	"chela/internal/tool/web"
)

// A Tool is a tool with all that decides when it is offered.
type Tool struct {
	agent.Tool
	// Optional tools are offered only if a tool list names them.
	Optional bool
	// NeedsCommands tools are offered only to a caller who may run commands.
	NeedsCommands bool
	// Absent tools lack a setting or a right, and are not offered. Their name stays reserved.
	Absent bool
	// Speaks means that a call reaches the person who waits for the answer.
	Speaks bool
}

// ownTools lists the tools that every entry point has, and then the request's.
func (r *Runner) ownTools(q Request, n *run) []Tool {
	files := func() (tool.Files, error) {
		n.memory.beforeChange()
		return r.workspaces.Sandbox(q.Caller)
	}
	sh := &shell{
		home: r.state.Home, session: q.Session, scope: n.scope, link: n.link, memory: n.memory,
		workspaces: r.workspaces, asker: q.Asker(r.state.Store, r.state.Config.Language()),
		background: q.Background, sites: q.network,
	}
	visit := func() web.Visit { return r.workspaces.Network.Visit(q.Caller, q.network) }
	tools := []Tool{
		{Tool: tool.Bash(sh.run, n.scope.settings().Tools.Exec.Timeout(), sh.start), NeedsCommands: true},
		{Tool: readingStubs(tool.Read(files, func() llm.Model { return n.link.model }), q.Session)},
		{Tool: tool.Write(files)},
		{Tool: tool.Edit(files)},
		{Tool: tool.Grep(files), Optional: true}, // bash does the work of these three
		{Tool: tool.Find(files), Optional: true},
		{Tool: tool.List(files), Optional: true},
		{Tool: r.searcher(n.scope).Tool()},
		{Tool: web.Search(n.web.search), Absent: !n.web.maySearch(n.scope.group)},
		{Tool: web.Fetch(visit, n.web.download)},
	}
	if r.Servers != nil {
		tools = append(tools, Tool{Tool: r.Servers.Tool(q.Caller), Absent: len(r.Servers.Names(q.Caller)) == 0})
	}
	return append(tools, q.Tools...)
}

func plainTools(tools ...agent.Tool) (wrapped []Tool) {
	for _, t := range tools {
		wrapped = append(wrapped, Tool{Tool: t})
	}
	return wrapped
}

func namesOf(tools []Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

// A toolbox holds the tools of one run.
type toolbox struct {
	scope *scope
	hooks *hooks
	own   func() []Tool
	all   []Tool
}

func (b *toolbox) load(ctx context.Context) {
	b.hooks.load()
	b.all = b.hooks.extend(ctx, b.own())
}

// reload follows the run's extensions, which may have changed since the last step.
func (b *toolbox) reload(ctx context.Context) {
	if len(b.hooks.chain) > 0 && b.hooks.load() {
		b.all = b.hooks.extend(ctx, b.own())
	}
}

func (b *toolbox) speaks(name string) bool {
	return slices.ContainsFunc(b.all, func(t Tool) bool { return t.Name == name && t.Speaks })
}

// offered returns the tools that the caller may use now.
func (b *toolbox) offered() []agent.Tool {
	tools := make([]agent.Tool, 0, len(b.all))
	mayRunCommands := b.scope.mayRunCommands()
	for _, t := range b.all {
		if t.Absent || !b.scope.mayUse(t.Name) || !t.isWanted(b.scope) {
			continue
		}
		if t.NeedsCommands && !mayRunCommands {
			continue
		}
		tools = append(tools, b.checked(t.Tool))
	}
	return tools
}

// isWanted reports whether a tool is on by default, or else is named in a list.
func (t Tool) isWanted(s *scope) bool {
	return !t.Optional || slices.Contains(s.caller.Tools, t.Name) || slices.Contains(s.group.Tools, t.Name)
}

// checked returns a tool that looks at the caller's rights again when it is
// called. An owner may have taken it away while the model was writing.
func (b *toolbox) checked(t agent.Tool) agent.Tool {
	call := t.Run
	t.Run = func(ctx context.Context, c agent.Call) (llm.Content, error) {
		group, err := b.scope.current()
		if err != nil {
			return nil, err
		}
		if !b.scope.caller.MayUse(group, t.Name) {
			return nil, fmt.Errorf("not run: %s is not in the tool list", t.Name)
		}
		return call(ctx, c)
	}
	return t
}
