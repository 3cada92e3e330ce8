// Package commands is the share that MCP and extensions have of the command line.
package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/admin/doctor"
	"chela/internal/base/clip"
	"chela/internal/part/mcp"
	"chela/internal/part/mcp/host"
	"chela/internal/state/auth"
	"chela/internal/state/oauth"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

// Part returns MCP and extensions as a part of the chela command.
func Part() kit.Part {
	return kit.Part{
		Plugin: host.Plugin, Command: mcpCommand, Heading: kit.Settings, Login: logIn, Attach: addOption,
		Checks: []doctor.Check{{Area: "extensions", Run: checkExtensions}, {Area: "mcp", Run: checkServers}},
	}
}

func mcpCommand() *cobra.Command {
	var group string
	test := kit.Command("test NAME", "Start a server and show its tools",
		func(ctx context.Context, call *kit.Call, args []string) error {
			return testServer(ctx, call, args[0], group)
		})
	test.Flags().StringVar(&group, "group", "", "start it for the group with this `FOLDER` (default: its first)")
	return kit.Family("mcp", "Give groups the tools of MCP servers",
		addServerCommand(),
		kit.WithJSON(kit.Command("list", "Show the servers and their groups", listServers)),
		kit.WithJSON(test),
		kit.Command("remove NAME", "Forget a server, its login and its files", removeServer))
}

func addServerCommand() *cobra.Command {
	var s mcp.Server
	var env, headers []string
	var cmd *cobra.Command
	add := func(_ context.Context, call *kit.Call, args []string) (err error) {
		s.Name = args[0]
		s.Command = args[1]
		s.Args = args[2:]
		if strings.Contains(s.Command, "://") {
			s.URL = s.Command
			s.Command = ""
		}
		s.Env, err = pairs(env, "=", "--env takes NAME=VALUE")
		if err != nil {
			return err
		}
		s.Headers, err = pairs(headers, ":", "--header takes 'NAME: VALUE'")
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("client-secret") && s.App.ClientSecret == "" {
			return kit.Misuse("--client-secret is empty; put single quotes around '${NAME}'")
		}
		return addServer(call, s.Confined())
	}
	cmd = kit.Command("add NAME URL|COMMAND [ARG...]", "Add a server; put -- before a command that has flags", add)
	cmd.Example = "  chela mcp add notes --env 'NOTES_KEY=${notes}' --host api.example.com -- notes-server\n" +
		"  chela mcp add tracker https://mcp.example.com/mcp --group main,work"
	cmd.Flags().StringArrayVar(&env, "env", nil, "a variable, as `NAME=VALUE`; ${NAME} in a value is a stored secret")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "a header, as `'NAME: VALUE'`; likewise")
	cmd.Flags().StringVar(&s.Dir, "cwd", "", "a `FOLDER` that the server starts in and may read, such as its own code")
	cmd.Flags().StringSliceVar(&s.Hosts, "host", nil, "the `HOSTS` that its program may connect to (default: none)")
	cmd.Flags().StringVar(&s.App.ClientID, "client-id", "", "the `ID` of an OAuth app that you registered")
	cmd.Flags().StringVar(&s.App.ClientSecret, "client-secret", "", "its secret, as `'${NAME}'`")
	cmd.Flags().StringVar(&s.App.RedirectURL, "redirect", "", "its redirect `ADDRESS` (default: "+oauth.AppRedirect+")")
	cmd.Flags().StringSliceVar(&s.App.Scopes, "scope", nil, "the `SCOPES` to ask for (default: all of the server's)")
	cmd.Flags().StringSliceVar(&s.Groups, "group", nil, "the `GROUPS` that may use it (default: main)")
	return cmd
}

func pairs(flags []string, separator, usage string) (map[string]string, error) {
	values := map[string]string{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, separator)
		if !ok || name == "" {
			return nil, kit.UsageError{Err: errors.New(usage)}
		}
		values[name] = strings.TrimSpace(value)
	}
	return values, nil
}

func addServer(call *kit.Call, s mcp.Server) (err error) {
	if err := kit.FindGroups(call.State.Store, s.Groups); err != nil {
		return err
	}
	if s.Dir != "" && s.Dir[0] != '~' {
		s.Dir, err = filepath.Abs(s.Dir)
	} else if s.Dir == "" && strings.Contains(s.Command, "/") && s.Command[0] != '~' {
		s.Command, err = filepath.Abs(s.Command)
	}
	if err != nil {
		return err
	}
	if s.Dir != "" {
		if _, err := host.Of(call.Services).CheckFolder(s.Dir, ""); err != nil {
			return err
		}
	}
	if err := host.Of(call.Services).File.Add(s); err != nil {
		return err
	}
	added := fmt.Sprintf("%s is added for %s; chela mcp test %[1]s tries it.", s.Name, strings.Join(s.Granted(), ", "))
	if s.Command != "" {
		added += "\n" + describeHosts(s) + "."
	}
	return call.Console.Say("%s", added)
}

func describeHosts(s mcp.Server) string {
	return "In the network mode ask it may connect to " + s.Reach() + "; its hosts in mcp.json change that, " +
		"and must include any registry that npx or uvx downloads it from"
}

func listServers(_ context.Context, call *kit.Call, _ []string) error {
	type listed struct {
		Name    string   `json:"name"`
		Where   string   `json:"where"`
		Groups  []string `json:"groups"`
		Hosts   []string `json:"hosts,omitzero"`
		Problem string   `json:"problem,omitempty"`
	}
	servers, err := host.Of(call.Services).File.Get()
	if err != nil {
		return err
	}
	var all []listed
	var lines []string
	for _, s := range servers {
		entry := listed{Name: s.Name, Where: s.Where(), Groups: s.Granted(), Hosts: s.Hosts}
		lines = append(lines, fmt.Sprintf("%s  %s  for %s", entry.Name, entry.Where,
			cmp.Or(strings.Join(entry.Groups, ", "), "no group")))
		if s.Command != "" {
			lines = append(lines, "  may connect to "+s.Reach())
		}
		if _, _, err := s.Resolve(call.State.Auth.Key); err != nil {
			entry.Problem = err.Error()
			lines = append(lines, "  cannot be used: "+entry.Problem)
		}
		all = append(all, entry)
	}
	return call.Console.List(all, lines, "There is no MCP server; chela mcp add adds one.")
}

func testServer(ctx context.Context, call *kit.Call, name, group string) error {
	ctx, stop := kit.UntilInterrupted(ctx)
	defer stop()
	s, err := host.Of(call.Services).File.Find(name)
	if err != nil {
		return err
	}
	tools, err := tryServer(ctx, call.Assistant, s, group)
	if err != nil && s.Dir == "" && slices.ContainsFunc(s.Args, filepath.IsAbs) {
		err = fmt.Errorf("%w; it sees none of your files unless its cwd in mcp.json names their folder", err)
	}
	if err != nil && s.Hosts != nil {
		err = fmt.Errorf("%w; it may connect to %s (its hosts in mcp.json)", err, s.Reach())
	}
	if err != nil {
		return fmt.Errorf("%s does not work: %w", name, err)
	}
	lines := []string{fmt.Sprintf("%s works, and has %d tools.", name, len(tools))}
	for _, t := range tools {
		lines = append(lines, fmt.Sprintf("%s/%s  %s", name, t.Name, clip.Line(t.Description, 80)))
	}
	return call.Console.Report(tools, strings.Join(lines, "\n"))
}

func removeServer(_ context.Context, call *kit.Call, args []string) error {
	s, err := host.Of(call.Services).File.Find(args[0])
	if err != nil {
		return err
	}
	// The entry goes last, so that a new server of the same name inherits nothing.
	groups, err := store.Get(call.State.Store, (*store.Tx).Groups)
	if err != nil {
		return err
	}
	for _, group := range groups {
		if err := os.RemoveAll(host.Of(call.Services).HomeOf(group.Name, s.Name)); err != nil {
			return err
		}
	}
	err = call.State.Auth.Change(func(all auth.Secrets) error {
		delete(all, s.Login())
		return nil
	})
	if err != nil {
		return err
	}
	if err := host.Of(call.Services).File.Remove(s.Name); err != nil {
		return err
	}
	call.State.Home.Wake() // so that the service ends it now
	return call.Console.Say("%s is removed.", s.Name)
}
