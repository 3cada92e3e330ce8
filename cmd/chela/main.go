// Chela is a personal assistant that its owner reaches by chat, and that works
// in a sandbox. See the README, or run chela --help.
package main

import (
	"context"
	"os"
	_ "time/tzdata" // tasks keep their zone on a machine that has no zone files

	"chela/internal/ui/cli"
	"chela/internal/ui/kit"
)

// parts are those compiled in. Each adds itself from a file of its own, which
// the build tag no_NAME leaves out. Their order does not matter.
var parts kit.Parts

func main() {
	paceCollector(os.Getenv)
	env := cli.Env{
		Args: os.Args[1:], Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Parts: parts,
	}
	os.Exit(cli.Main(context.Background(), env))
}
