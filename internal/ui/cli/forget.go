package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"chela/internal/base/textfile"
	"chela/internal/runner/forget"
	"chela/internal/state/phrase"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

const maxSecretBytes = 64 << 10

// forgetCommand takes no argument, which would put the text in the shell's history.
func forgetCommand() *cobra.Command {
	var yes bool
	cmd := kit.Command("forget", "Erase a text, which it asks for, from all messages, sessions and memory",
		func(ctx context.Context, call *kit.Call, _ []string) error { return forgetText(ctx, call, yes) })
	cmd.Flags().BoolVar(&yes, "yes", false, "erase without asking")
	return cmd
}

func forgetText(ctx context.Context, call *kit.Call, yes bool) error {
	text, err := askSecret(call.Console)
	if err != nil {
		return err
	}
	secret, err := forget.NewSecret(text)
	if err != nil {
		return err
	}
	found, err := forget.Find(ctx, call.State.Home, call.State.Store, secret)
	if err != nil {
		return err
	}
	if found.Matches == nil {
		// Erasing still has a use: it clears the old bytes of whatever was deleted earlier.
		call.Console.Tell("No message, session or note has that text now.")
	} else {
		call.Console.Tell("It stands at […] in:\n%s", found.List(len(found.Matches)))
	}
	if !yes && !call.Console.Confirm("Erase it? This cannot be undone.") {
		return errors.New("nothing is erased; answer yes, or add --yes")
	}
	erased, err := forget.Erase(ctx, call.State.Home, call.State.Store, secret)
	if err != nil {
		return err
	}
	return call.Console.Say("Erased.\n%s", erased.Limits(phrase.English))
}

// askSecret takes one hidden line from a person, or all that is piped in.
func askSecret(c *console.Console) (string, error) {
	if c.Attended() {
		return c.Ask("The text to forget", true)
	}
	data, err := io.ReadAll(io.LimitReader(c.Stdin, maxSecretBytes+1))
	if len(data) > maxSecretBytes {
		return "", errors.New("the text is over 64 KB; forget it in parts")
	}
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("standard input %w", err)
	}
	return string(text), nil
}
