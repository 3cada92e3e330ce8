package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"chela/internal/agent"
	"chela/internal/egress"
	"chela/internal/mcp"
	"chela/internal/program"
	"chela/internal/sandbox"
	"chela/internal/store"
)

// serverDir is where an MCP server sees the folder that the owner gave it.
const serverDir = "/workspace/server"

// mcpTools returns the mcp tool, if the run's group is granted a server.
func (r *run) mcpTools() []agent.Tool {
	if len(r.Servers(r.Caller)) == 0 {
		return nil
	}
	return []agent.Tool{mcp.NewTool(func() (mcp.Access, error) {
		if _, err := r.MCP.Get(); err != nil {
			// The owner may have been taking this very grant away.
			return mcp.Access{}, fmt.Errorf("no MCP server is used until the file is mended: %w", err)
		}
		group, err := r.Group(r.Caller.Folder)
		return mcp.Access{
			Servers: r.Servers(r.Caller),
			Lists:   [][]string{group.Tools, r.Caller.Tools},
			Open:    func(s mcp.Server) (*mcp.Client, error) { return r.MCPClient(r.Caller, s) },
		}, err
	})}
}

// MCPClient returns the client of a server as it runs for the caller's group.
// It does not check the grant.
func (h *Harness) MCPClient(c Caller, s mcp.Server) (*mcp.Client, error) {
	dir, client := h.MCPHome(c.Folder, s.Name), h.HTTP
	if h.isProjects(s) { // its address is not the owner's, so the network policy judges it
		dir += "@" + filepath.Base(filepath.Dir(s.Dir))
		client = &http.Client{Transport: &http.Transport{DialContext: h.dialer(c), DisableKeepAlives: true}}
	}
	return h.serverClient(c, dir, mcp.Target{Server: s, HTTP: client, Spawn: func(ctx context.Context, s mcp.Server) (_ *sandbox.Process, err error) {
		own := sandbox.Mount{Source: s.Dir}
		if s.Dir != "" && !h.isProjects(s) {
			if own, err = h.Mounts.Project(s.Dir); err != nil {
				return nil, err
			}
		}
		return h.spawnServer(ctx, c, s, dir, own)
	}})
}

// serverClient completes the target of a server that has the given home.
func (h *Harness) serverClient(c Caller, home string, t mcp.Target) (*mcp.Client, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	info, err := os.Stat(home)
	if err != nil {
		return nil, err
	}
	t.Key, t.Auth = home+c.Project, h.Auth
	t.Version += fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino) // a new group of an old name inherits no session
	return h.servers.Client(t)
}

// MCPHome returns the folder that a group's instance of a server has as its home.
func (h *Harness) MCPHome(folder, server string) string {
	return filepath.Join(h.Home.AgentHomes(folder), "mcp-"+url.QueryEscape(server))
}

// spawnServer starts a server in a sandbox that shares no folder with the
// model's. folder is the server's Dir, once that has been vetted.
func (h *Harness) spawnServer(ctx context.Context, c Caller, s mcp.Server, home string, folder sandbox.Mount) (*sandbox.Process, error) {
	p, err := h.serverProgram(ctx, s, folder)
	if err != nil {
		return nil, err
	}
	if err := h.checkUnwritable(c, p); err != nil {
		return nil, err
	}
	spec := sandbox.Spec{
		Dir:    agentHome,
		Env:    []string{"TZ=" + h.Config.Current().Zone.String()},
		Mounts: append(p.Mounts, sandbox.Mount{Source: home, Target: agentHome, Writable: true}),
		Proxy: func(ctx context.Context, conn net.Conn) {
			h.proxy.Serve(ctx, conn, func() (egress.Grant, error) { return h.bareGrant(c) })
		},
	}
	if s.Dir != "" {
		spec.Dir = serverDir
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env = append(env, name+"="+s.Env[name])
	}
	if len(p.Path) > 0 {
		env = append(env, "PATH="+strings.Join(append(p.Path, cmp.Or(s.Env["PATH"], "/usr/local/bin:/usr/bin:/bin")), ":"))
	}
	return h.Sandboxes.Sandbox(home+c.Project, spec).Spawn(ctx, sandbox.Program{Args: p.Command, Env: env})
}

// serverProgram returns a server's whole command line, and what it must see of the host.
func (h *Harness) serverProgram(ctx context.Context, s mcp.Server, folder sandbox.Mount) (p program.Program, err error) {
	words := append([]string{s.Command}, s.Args...)
	if dir, name := filepath.Split(s.Command); name == "uvx" { // which only starts the uv beside it
		words = append([]string{dir + "uv", "tool", "run"}, s.Args...)
	}
	var own []sandbox.Mount
	if s.Dir != "" {
		folder.Target = serverDir
		own = append(own, folder)
		for i, word := range words {
			if rest, ok := strings.CutPrefix(word+"/", filepath.Clean(s.Dir)+"/"); ok {
				words[i] = filepath.Join(serverDir, rest)
			}
		}
	}
	backend, err := h.Sandboxes.Backend(ctx)
	if err != nil {
		return p, err
	}
	command := words[0]
	if rest, ok := strings.CutPrefix(command, "~/"); ok {
		command = filepath.Join(h.Mounts.UserHome, rest)
	}
	inOwn := strings.HasPrefix(command, serverDir+"/") || !filepath.IsAbs(command) && strings.Contains(command, "/")
	if backend != "native" || inOwn {
		return program.Program{Command: words, Mounts: own}, nil
	}
	if p, err = (program.Finder{Rules: h.Mounts, Getenv: h.Getenv}).Find(command); errors.Is(err, program.ErrNotFound) {
		err = fmt.Errorf("%w; install it, or give its full path as the command", err)
	}
	p.Command, p.Mounts = append(p.Command, words[1:]...), append(p.Mounts, own...)
	return p, err
}

// checkUnwritable refuses a program that any group's model could change, and so
// make it give up its keys.
func (h *Harness) checkUnwritable(c Caller, p program.Program) error {
	writable := []store.Mount{{Path: c.Project, Writable: c.Project != ""}}
	err := h.Store.Read(func(tx *store.Tx) {
		for _, group := range tx.Groups() {
			writable = append(writable, group.Mounts...)
		}
	})
	for _, needed := range append(slices.Clone(p.Mounts), sandbox.Mount{Source: p.Source}) {
		for _, m := range writable {
			a, b := m.Path+"/", needed.Source+"/"
			if m.Writable && needed.Source != "" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
				return fmt.Errorf("it runs from %s, and the model can write to %s; install it elsewhere", needed.Source, m.Path)
			}
		}
	}
	return err
}
