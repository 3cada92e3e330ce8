package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"chela/internal/admin/doctor"
	"chela/internal/assistant"
	"chela/internal/assistant/configure"
	"chela/internal/base/clip"
	"chela/internal/part/mcp"
	"chela/internal/part/mcp/host"
	"chela/internal/runner/policy"
)

const optionUsage = `a server for main, as {"name": "docs", "url": "https://…"} or ` +
	`{"name": "notes", "command": "npx", "args": ["-y", "PACKAGE"], "hosts": [all that it and npx connect to]}. ` +
	"One that needs a key is added on Chela's machine, with chela mcp add"

// addOption lets main's model ask an owner for a server.
func addOption(a *assistant.Assistant, _ []doctor.Check) {
	propose := func(_ context.Context, c policy.Caller, value string) (configure.Change, error) {
		return proposeServer(a, c, value)
	}
	usage := func() string { return optionUsage }
	a.AddOption(configure.Option{Name: "mcp", Usage: usage, Propose: propose})
}

func proposeServer(a *assistant.Assistant, c policy.Caller, value string) (configure.Change, error) {
	s, err := parseProposal(value)
	if err != nil {
		return configure.Change{}, err
	}
	file := host.Of(a.Services).File
	if _, err := file.Find(s.Name); err == nil {
		return configure.Change{}, fmt.Errorf("there is a server %q already", s.Name)
	}
	language := a.State.Config.Language()
	name := clip.Code(clip.Exact(s.Name), 1000)
	add := func(context.Context) (string, error) { return language.Say("configure.mcp.added", name), file.Add(s) }
	if s.URL == "" {
		question := language.Say("configure.mcp.program", name, clip.Fenced(clip.Exact(entryOf(s))))
		return configure.Change{Question: question, Make: add}, nil
	}
	destination, err := a.Services.Workspaces.Network.Destination(c, s.URL)
	if err != nil {
		return configure.Change{}, err
	}
	checkAndAdd := func(ctx context.Context) (string, error) {
		if err := destination.Check(ctx); err != nil { // once it is in the file, no policy applies
			return "", err
		}
		return add(ctx)
	}
	question := language.Say("configure.mcp.remote", name, clip.Fenced(clip.Exact(s.URL)))
	return configure.Change{Question: question, Make: checkAndAdd}, nil
}

// entryOf returns a server as JSON in which an owner can read a shell's &, < and >.
func entryOf(s mcp.Server) string {
	var entry strings.Builder
	encoder := json.NewEncoder(&entry)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s) // it has only strings
	return entry.String()
}

// parseProposal reads only those fields of a server that give it nothing of the owner's.
func parseProposal(value string) (mcp.Server, error) {
	var proposal struct {
		Name, URL, Command string
		Args, Hosts        []string
	}
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&proposal); err != nil {
		return mcp.Server{}, err
	}
	s := mcp.Server{
		Name: proposal.Name, URL: proposal.URL, Command: proposal.Command, Args: proposal.Args, Hosts: proposal.Hosts,
	}
	if s.CheckForeign() != nil || strings.Contains(s.Command, "/") {
		return s, errors.New("a server that is added from here can name no secret, and no path of the host")
	}
	return s.Confined(), s.Check()
}
