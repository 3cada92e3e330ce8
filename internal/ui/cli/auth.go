package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/sandbox/egress"
	"chela/internal/state/auth"
	"chela/internal/state/home"
	"chela/internal/ui/kit"
)

func authCommand() *cobra.Command {
	return kit.Family("auth", "Keep keys and other secrets",
		setSecretCommand(),
		loginCommand(),
		bindCommand(),
		kit.Command("unbind NAME", "Keep a secret from every sandbox",
			func(_ context.Context, call *kit.Call, args []string) error {
				return changeSecret(call, args[0], "is no longer bound.", func(all auth.Secrets, name string) error {
					secret := all[name]
					secret.Binding = nil
					all[name] = secret
					return nil
				})
			}),
		kit.WithJSON(kit.Command("list", "Show the secrets' names and bindings, never their values", listSecrets)),
		kit.Command("remove NAME", "Forget a secret", func(_ context.Context, call *kit.Call, args []string) error {
			return changeSecret(call, args[0], "is removed.", func(all auth.Secrets, name string) error {
				delete(all, name)
				return nil
			})
		}))
}

func setSecretCommand() *cobra.Command {
	var keychain bool
	var command string
	cmd := kit.Command("set NAME", "Store a secret, from a prompt or standard input",
		func(_ context.Context, call *kit.Call, args []string) error {
			name := strings.ToLower(args[0])
			if err := auth.CheckName(name); err != nil {
				return kit.UsageError{Err: err}
			}
			if command != "" {
				return savedSecret(call, call.State.Auth.SetCommand(name, command), name+" is stored as a command.")
			}
			key, err := call.Console.Ask("Secret for "+name, true)
			if err != nil {
				return err
			}
			if more, _ := call.Console.Input.Peek(call.Console.Input.Buffered()); len(bytes.Trim(more,
				" \t\r\n\x00")) > 0 {
				return errors.New("a secret is one line, and more follow it; nothing was stored")
			}
			if keychain {
				return savedSecret(call, call.State.Auth.SetInKeychain(name, key), name+" is stored in the keychain.")
			}
			return savedSecret(call, call.State.Auth.Set(name, key), name+" is stored.")
		})
	cmd.Flags().BoolVar(&keychain, "keychain", false, "keep it in the system keychain")
	cmd.Flags().StringVar(&command, "command", "", "keep only a shell `COMMAND` that prints it")
	cmd.MarkFlagsMutuallyExclusive("keychain", "command")
	return cmd
}

func changeSecret(call *kit.Call, name, outcome string, change func(all auth.Secrets, name string) error) error {
	name = strings.ToLower(name)
	return savedSecret(call, call.State.Auth.Change(func(all auth.Secrets) error {
		if _, ok := all[name]; !ok {
			return fmt.Errorf("there is no secret %q; chela auth set %[1]s stores one", name)
		}
		return change(all, name)
	}), name+" "+outcome)
}

func savedSecret(call *kit.Call, err error, outcome string) error {
	if err != nil {
		return err
	}
	call.State.Home.Wake() // it may be a channel's
	return call.Console.Say("%s", outcome)
}

func bindCommand() *cobra.Command {
	var b auth.Binding
	cmd := kit.Command("bind NAME", "Let groups use a secret with some hosts, without seeing it",
		func(_ context.Context, call *kit.Call, args []string) error {
			b.Variable = cmp.Or(b.Variable, strings.ToUpper(strings.ReplaceAll(args[0], "-", "_")))
			if err := auth.CheckVariable(b.Variable); err != nil {
				return kit.UsageError{Err: err}
			}
			if err := kit.FindGroups(call.State.Store, b.Groups); err != nil {
				return err
			}
			key, err := call.State.Auth.Resolve(strings.ToLower(args[0]))
			if err != nil {
				return err
			}
			if len(b.Hosts) == 0 && key != "" {
				origin, host, err := egress.SplitAddress(key)
				if err != nil {
					return kit.UsageError{Err: err}
				}
				b.Origin = origin
				b.Hosts = []string{host}
			}
			return changeSecret(call, args[0], "is bound: "+describeBinding(&b),
				func(all auth.Secrets, name string) error {
					if all[name].OAuth != nil {
						return fmt.Errorf("%s is a login, whose token keeps changing; only a key can be bound", name)
					}
					for other, s := range all {
						if other != name && s.Binding != nil && s.Binding.Variable == b.Variable &&
							slices.ContainsFunc(b.Groups, func(g string) bool {
								return slices.Contains(s.Binding.Groups, g)
							}) {
							return fmt.Errorf("%s already stands for %s in one of those groups; "+
								"choose another with --env",
								b.Variable, other)
						}
					}
					all[name] = auth.Secret{Type: all[name].Type, Key: all[name].Key, Binding: &b}
					return egress.Secret{
						Placeholder: egress.Placeholder(b.Variable), Value: key, Hosts: b.Hosts,
					}.Validate()
				})
		})
	cmd.Flags().StringVar(&b.Variable, "env", "",
		"the `VARIABLE` that stands for it in the sandbox (default: NAME in capitals)")
	cmd.Flags().StringSliceVar(&b.Hosts, "host", nil,
		"the `HOSTS` that get the real value; none if the secret is an address")
	cmd.Flags().StringSliceVar(&b.Groups, "group", []string{home.Main}, "the `GROUPS` that may use it")
	return cmd
}

func describeBinding(b *auth.Binding) string {
	if b == nil {
		return ""
	}
	return fmt.Sprintf("$%s for %s in %s", b.Variable, strings.Join(b.Hosts, ", "), strings.Join(b.Groups, ", "))
}

func listSecrets(_ context.Context, call *kit.Call, _ []string) error {
	type listed struct {
		Name    string        `json:"name"`
		Source  string        `json:"source"`
		Binding *auth.Binding `json:"binding,omitempty"`
	}
	secrets, err := call.State.Auth.Get()
	if err != nil {
		return err
	}
	var all []listed
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		all = append(all, listed{name, secrets[name].Source(), secrets[name].Binding})
		label := name
		if source := secrets[name].Source(); source != "file" {
			label += " (" + source + ")"
		}
		lines = append(lines, strings.TrimSpace(label+"  "+describeBinding(secrets[name].Binding)))
	}
	return call.Console.List(all, lines, "No secret is stored.")
}
