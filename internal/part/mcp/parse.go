package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"chela/internal/state/config"
)

// A document is the syntax of a file of servers.
type document struct {
	path    string
	data    []byte
	root    hujson.Value
	servers *hujson.Object // within root; nil if the file has none
}

// Parse reads servers as the common clients write them. It passes over those
// clients' own keys. A bad entry is returned with its Problem and spoils no other.
func Parse(path string, data []byte) ([]Server, error) {
	d, err := parseDocument(path, data)
	if err != nil || d.servers == nil {
		return nil, err
	}
	var servers []Server
	for _, member := range d.servers.Members {
		s := d.server(member)
		if i := slices.IndexFunc(servers, func(other Server) bool { return other.Name == s.Name }); i >= 0 {
			servers[i].Problem = d.at(member.Name, errors.New("an earlier server has this name too; keep one of them"))
			continue
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func parseDocument(path string, data []byte) (*document, error) {
	root, err := config.ParseSyntax(path, data)
	if err != nil {
		return nil, err
	}
	d := &document{path: path, data: data, root: root}
	top, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return nil, d.at(d.root, errors.New(`the file must be of the form {"mcpServers": {"NAME": {…}}}`))
	}
	bare := len(top.Members) > 0 // a README may show the servers with nothing around them
	for _, member := range top.Members {
		object, isObject := member.Value.Value.(*hujson.Object)
		bare = bare && isObject
		if key := keyOf(member); key != "mcpservers" && key != "servers" || isNull(member.Value) {
			continue
		}
		if !isObject || d.servers != nil {
			return nil, d.at(member.Name, errors.New("the servers must all be in one object in { }, by name"))
		}
		d.servers = object
	}
	if d.servers == nil && bare {
		d.servers = top
	}
	return d, nil
}

// at puts the place of v before an error.
func (d *document) at(v hujson.Value, err error) error {
	line := 1 + bytes.Count(d.data[:min(v.StartOffset, len(d.data))], []byte("\n"))
	return fmt.Errorf("%s:%d: %w", d.path, line, err)
}

func (d *document) server(entry hujson.ObjectMember) Server {
	s := Server{Name: nameOf(entry)}
	object, ok := entry.Value.Value.(*hujson.Object)
	if !ok {
		s.Problem = d.at(entry.Name, errors.New("a server must be an object in { }"))
		return s
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		key := keyOf(member)
		err := s.set(key, member.Value)
		if seen[key] {
			err = errors.New("is set twice; keep one")
		}
		seen[key] = true
		if err != nil && s.Problem == nil {
			s.Problem = d.at(member.Name, fmt.Errorf("%s %w", nameOf(member), err))
		}
	}
	if err := s.Check(); err != nil && s.Problem == nil {
		s.Problem = d.at(entry.Name, err)
	}
	return s
}

func (s *Server) set(key string, v hujson.Value) (err error) {
	if isNull(v) {
		return nil
	}
	switch key {
	case "command":
		s.Command, err = scalar(v)
		s.Command = strings.TrimSpace(s.Command)
	case "args":
		s.Args, err = list(v)
	case "env":
		s.Env, err = table(v)
	case "cwd":
		s.Dir, err = scalar(v)
	case "url", "serverurl", "httpurl":
		s.URL, err = scalar(v)
	case "headers":
		s.Headers, err = table(v)
	case "oauth":
		s.App, err = parseApp(v)
	case "groups":
		s.Groups, err = list(v)
	case "hosts":
		s.Hosts, err = list(v)
	case "disabled", "enabled":
		value, _ := scalar(v)
		if value != "true" && value != "false" {
			return errors.New("must be true or false")
		}
		s.Disabled = s.Disabled || (value == "true") == (key == "disabled")
	case "disabledtools", "excludetools", "includetools", "enabledtools", "allowedtools":
		// Passing over these would offer the model tools that the owner has switched off.
		if tools, err := list(v); err != nil || len(tools) > 0 {
			return errors.New("is another client's; remove it, and name the allowed tools with chela group tools")
		}
	case "type", "transport":
		if value, _ := scalar(v); strings.EqualFold(value, "sse") {
			return errors.New(`is the old SSE transport; ` +
				`use "http" with the server's streamable address, which often ends in /mcp`)
		}
	}
	return err
}

// scalar takes a number or a truth value as it was written: ports are often left unquoted.
func scalar(v hujson.Value) (string, error) {
	literal, ok := v.Value.(hujson.Literal)
	if !ok || isNull(v) {
		return "", errors.New("must be text in double quotes")
	}
	return literal.String(), nil
}

func list(v hujson.Value) ([]string, error) {
	array, ok := v.Value.(*hujson.Array)
	items := []string{}
	problem := errors.New("must be a list of texts in [ ]")
	if !ok {
		return nil, problem
	}
	for _, element := range array.Elements {
		item, err := scalar(element)
		if err != nil {
			return nil, problem
		}
		items = append(items, item)
	}
	return items, nil
}

func table(v hujson.Value) (map[string]string, error) {
	object, ok := v.Value.(*hujson.Object)
	values := map[string]string{}
	problem := errors.New(`must be of the form {"NAME": "value"}, with each name once`)
	if !ok {
		return nil, problem
	}
	for _, member := range object.Members {
		value, err := scalar(member.Value)
		if _, repeated := values[nameOf(member)]; repeated || err != nil {
			return nil, problem
		}
		values[nameOf(member)] = value
	}
	return values, nil
}

func isNull(v hujson.Value) bool { return v.Value.Kind() == 'n' }

func nameOf(member hujson.ObjectMember) string {
	name, _ := member.Name.Value.(hujson.Literal) // the parser allows nothing else
	return name.String()
}

// keyOf makes mcpServers and mcp_servers one key.
func keyOf(member hujson.ObjectMember) string {
	return strings.ToLower(strings.ReplaceAll(nameOf(member), "_", ""))
}
