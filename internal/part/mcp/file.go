package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"chela/internal/state/home"
)

// A File is a home's mcp.json. Its changes keep the owner's comments.
type File struct {
	path string
	*home.Watched[[]Server]
}

// Open returns the servers of a home. It reads nothing yet.
func Open(h home.Home) *File {
	path := h.Path("mcp.json")
	return &File{path, home.Watch(path, func(data []byte) ([]Server, error) { return Parse(path, data) })}
}

// Granted returns the servers that a group may use. While the file is broken
// they are those of the last good one, so that a session keeps its tools; each
// use of one then fails.
func (f *File) Granted(group string, log *slog.Logger) []Server {
	servers, err := f.Get()
	if err != nil {
		log.Warn("no MCP server can be used", "error", err)
	}
	return slices.DeleteFunc(slices.Clone(servers), func(s Server) bool { return !s.Serves(group) })
}

// Find returns a server by its name.
func (f *File) Find(name string) (Server, error) {
	servers, err := f.Get()
	if err != nil {
		return Server{}, err
	}
	if i := slices.IndexFunc(servers, func(s Server) bool { return s.Name == name }); i >= 0 {
		return servers[i], nil
	}
	return Server{}, noServer(name)
}

func noServer(name string) error {
	return fmt.Errorf("there is no MCP server %q; chela mcp list shows them", name)
}

// Add saves a new server, [Server.Confined].
func (f *File) Add(s Server) error {
	s = s.Confined()
	if err := s.Check(); err != nil {
		return err
	}
	return f.change(func(d *document) error {
		if d.servers == nil {
			d.servers = &hujson.Object{}
			top := d.root.Value.(*hujson.Object)
			top.Members = append(top.Members, member("mcpServers", d.servers))
		}
		sameName := func(m hujson.ObjectMember) bool { return strings.EqualFold(nameOf(m), s.Name) }
		if slices.ContainsFunc(d.servers.Members, sameName) {
			return fmt.Errorf("there is already an MCP server %q; remove it first, or edit %s", s.Name, f.path)
		}
		var entry bytes.Buffer
		if err := json.Indent(&entry, []byte(compact(s)), "", "\t"); err != nil {
			return err
		}
		value, err := hujson.Parse(entry.Bytes())
		d.servers.Members = append(d.servers.Members, member(s.Name, value.Value))
		return err
	})
}

func member(name string, value hujson.ValueTrimmed) hujson.ObjectMember {
	return hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra("\n"), Value: hujson.String(name)},
		Value: hujson.Value{Value: value},
	}
}

// Remove forgets a server.
func (f *File) Remove(name string) error {
	return f.change(func(d *document) error {
		named := func(m hujson.ObjectMember) bool { return nameOf(m) == name }
		if d.servers == nil || !slices.ContainsFunc(d.servers.Members, named) {
			return noServer(name)
		}
		d.servers.Members = slices.DeleteFunc(d.servers.Members, named)
		return nil
	})
}

// Revoke takes a group out of every server's grants.
func (f *File) Revoke(group string) error {
	if servers, err := f.Get(); err != nil || len(servers) == 0 {
		return err
	}
	return f.change(func(d *document) error {
		for v := range d.root.All() {
			entry, ok := v.Value.(*hujson.Object)
			if !ok {
				continue
			}
			for _, m := range entry.Members {
				if groups, ok := m.Value.Value.(*hujson.Array); ok && keyOf(m) == "groups" {
					groups.Elements = slices.DeleteFunc(groups.Elements, func(element hujson.Value) bool {
						name, _ := scalar(element)
						return strings.EqualFold(name, group)
					})
				}
			}
		}
		return nil
	})
}

func (f *File) change(edit func(*document) error) error {
	return home.Rewrite(f.path, func(old []byte) ([]byte, error) {
		d, err := parseDocument(f.path, old)
		if err != nil {
			return nil, err
		}
		if err := edit(d); err != nil {
			return nil, err
		}
		d.root.Format()
		return d.root.Pack(), nil
	})
}
