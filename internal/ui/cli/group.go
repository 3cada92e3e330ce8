package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/assistant/explain"
	"chela/internal/assistant/group"
	"chela/internal/runner/policy"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/netpolicy"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

func groupCommand() *cobra.Command {
	return kit.Family("group", "Manage groups: their chats, folders, network, model and tools",
		groupAddCommand(),
		kit.WithJSON(kit.Command("list", "Show the groups and their chats", listGroups)),
		kit.Command("detach ADDRESS", "Stop hearing a chat", detachChat),
		kit.Command("remove FOLDER", "End a group and archive its data",
			func(_ context.Context, call *kit.Call, args []string) error {
				archive, err := group.Remove(call.State, call.Services.Runner.Servers, args[0])
				if err != nil {
					return err
				}
				return call.Console.Say("Its data is now in %s", archive)
			}),
		groupMountCommand(),
		groupSetting("unmount FOLDER NAME", "Take a mounted folder away",
			func(_ *kit.Call, g *store.Group, value string) error { return group.Unmount(g, value) }),
		groupSetting("allow FOLDER HOST", "Let a group reach a HOST, *.HOST, CIDR or HOST:PORT",
			func(_ *kit.Call, g *store.Group, value string) error {
				if !slices.Contains(g.Allow, value) {
					g.Allow = append(g.Allow, value)
				}
				return netpolicy.CheckEntry(value)
			}),
		groupSetting("download FOLDER HOST", "Let a group only download from a HOST or HOST:PORT",
			func(_ *kit.Call, g *store.Group, value string) error { return group.AllowDownloads(g, value) }),
		groupSetting("disallow FOLDER HOST", "Take back an allowed host or an approved site",
			func(_ *kit.Call, g *store.Group, value string) error { return group.Disallow(g, value) }),
		groupSetting("disallow-command FOLDER NUMBER", "Take back a command that was allowed for good",
			disallowCommand),
		groupSetting("network FOLDER MODE", "Set a group's network to ask, public, listed, none or default",
			func(_ *kit.Call, g *store.Group, value string) error {
				g.Network = value
				if g.Network == "default" {
					g.Network = ""
				}
				return netpolicy.Mode(g.Network).Check()
			}),
		groupSetting("engine FOLDER ENGINE", "Run a group on builtin, claude-code or the default",
			func(_ *kit.Call, g *store.Group, value string) error {
				g.Engine = value
				if g.Engine == "default" {
					g.Engine = ""
					return nil
				}
				return config.CheckEngine(g.Engine)
			}),
		kit.Command("tools FOLDER LIST", "Offer a group only these tools, such as read,recall, or all", setTools),
		kit.Command("model FOLDER PROVIDER/ID|LEVEL|default...", "Set a group's model and thinking level",
			func(ctx context.Context, call *kit.Call, args []string) error {
				if _, err := call.Assistant.Commands.SetModel(ctx, args[0], args[1:]); err != nil {
					return err
				}
				return showGroups(call, args[0])
			}))
}

type groupChange func(call *kit.Call, g *store.Group, value string) error

// groupSetting returns a command that takes a group and a value.
func groupSetting(use, short string, change groupChange) *cobra.Command {
	return kit.Command(use, short, func(_ context.Context, call *kit.Call, args []string) error {
		return changeGroup(call, args[0], func(g *store.Group) error { return change(call, g, args[1]) })
	})
}

// changeGroup changes a group, and shows it.
func changeGroup(call *kit.Call, name string, change func(*store.Group) error) error {
	if err := group.Edit(call.State, name, change); err != nil {
		return err
	}
	return showGroups(call, name)
}

func disallowCommand(_ *kit.Call, g *store.Group, value string) error {
	number, err := strconv.Atoi(value)
	if err != nil || number < 1 || number > len(g.Commands) {
		return fmt.Errorf("the group has no command number %q; chela group list shows the numbers", value)
	}
	return group.DisallowCommand(g, g.Commands[number-1])
}

func setTools(ctx context.Context, call *kit.Call, args []string) error {
	g, err := call.State.Store.Group(args[0])
	caller := policy.Caller{Group: g.Name, Origin: store.Local}
	if err == nil && args[1] != "all" {
		caller.Tools = strings.Split(strings.ReplaceAll(args[1], " ", ""), ",")
		_, err = kit.NarrowTools(ctx, call, caller, nil)
	}
	if err != nil {
		return err
	}
	return changeGroup(call, g.Name, func(g *store.Group) error {
		g.Tools = caller.Tools
		return nil
	})
}

func groupMountCommand() *cobra.Command {
	var writable bool
	cmd := groupSetting("mount FOLDER PATH", "Show a group a folder of yours, under /workspace/extra",
		func(call *kit.Call, g *store.Group, value string) (err error) {
			g.Mounts, err = group.WithMount(call.Services.Policy.Mounts(), g.Mounts, value, writable)
			return err
		})
	cmd.Flags().BoolVar(&writable, "rw", false, "let the group change it")
	return cmd
}

func groupAddCommand() *cobra.Command {
	var chat, trigger string
	var noTrigger bool
	var senders []string
	var cmd *cobra.Command
	cmd = kit.Command("add FOLDER", "Create a group if need be, and attach a chat",
		func(ctx context.Context, call *kit.Call, args []string) (err error) {
			change := group.Change{Group: args[0]}
			var person chats.Person
			if chat != "" {
				change.Chat, person, err = call.Assistant.Hub.Parse(chat)
				if err != nil {
					return err
				}
			}
			if noTrigger {
				trigger = group.NoTrigger
			}
			if noTrigger || cmd.Flags().Changed("trigger") {
				change.Trigger = &trigger
			}
			if cmd.Flags().Changed("senders") {
				change.Senders = &[]chats.Person{}
				for _, sender := range senders {
					*change.Senders = append(*change.Senders, chats.Person(sender))
				}
			}
			return addGroup(ctx, call, change, person)
		})
	cmd.Flags().StringVar(&chat, "chat", "", "the chat's `ADDRESS`, such as telegram:-100123")
	cmd.Flags().StringVar(&trigger, "trigger", "", "the `WORD` that wakes the assistant, in place of @ and its name")
	cmd.Flags().BoolVar(&noTrigger, "no-trigger", false, "wake it with every message")
	cmd.Flags().StringSliceVar(&senders, "senders", nil,
		"hear only these `PEOPLE`, such as telegram:42, and the owners")
	cmd.MarkFlagsMutuallyExclusive("trigger", "no-trigger")
	return cmd
}

// addGroup applies a change. person is the one in its chat, if that is private.
func addGroup(ctx context.Context, call *kit.Call, change group.Change, person chats.Person) error {
	err := call.State.Store.Write(func(tx *store.Tx) {
		change.ApplyWith(tx, person)
		tx.After(call.State.Home.Wake)
	})
	if err != nil {
		return err
	}
	if change.Chat != "" && person == "" {
		if steps, err := call.Assistant.Adviser.Advice(ctx, change.Chat); err != nil {
			call.Console.Warn("the chat is attached, but its settings could not be checked: " + err.Error())
		} else if steps != "" {
			defer call.Console.Tell("\n%s", steps)
		}
	}
	return showGroups(call, change.Group)
}

func detachChat(_ context.Context, call *kit.Call, args []string) error {
	if err := group.StopHearing(call.State, chats.Address(args[0])); err != nil {
		return err
	}
	return call.Console.Say("%s is no longer heard.", args[0])
}

func listGroups(_ context.Context, call *kit.Call, _ []string) error { return showGroups(call, "") }

// showGroups shows one group, or all.
func showGroups(call *kit.Call, group string) error {
	type listed struct {
		store.Group
		Chats []store.Chat `json:"chats"`
	}
	var all []listed
	var owners []chats.Person
	err := call.State.Store.Read(func(tx *store.Tx) {
		owners = tx.Owners()
		for _, g := range tx.Groups() {
			if group == "" || strings.EqualFold(group, g.Name) {
				all = append(all, listed{g, append([]store.Chat{}, tx.Chats(g.Name)...)})
			}
		}
	})
	if err != nil {
		return err
	}
	var lines []string
	detail := func(label, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("  %-8s %s", label, value))
		}
	}
	for _, g := range all {
		lines = append(lines, g.Name)
		for _, c := range g.Chats {
			detail("chat", strings.TrimSpace(string(c.Address)+" "+c.Name)+": "+explain.Rules(c))
		}
		if g.Name == home.Main {
			detail("owners", cmp.Or(strings.Trim(fmt.Sprint(owners), "[]"),
				"none yet; chela channel add NAME pairs one"))
		}
		for _, m := range g.Mounts {
			detail("mount", describeMount(m))
		}
		detail("network", g.Network)
		detail("allow", strings.Join(g.Allow, " "))
		detail("sites", g.Sites.String())
		for i, command := range g.Commands {
			detail("command", fmt.Sprintf("%d: %q", i+1, command))
		}
		detail("model", strings.TrimSpace(g.Model+" "+g.Thinking))
		detail("engine", g.Engine)
		detail("tools", strings.Join(g.Tools, ","))
	}
	return call.Console.Report(all, strings.Join(lines, "\n"))
}

func describeMount(m store.Mount) string {
	text := m.Path + " as /workspace/extra/" + m.Name
	if !m.Writable {
		text += ", read-only"
	}
	return text
}
