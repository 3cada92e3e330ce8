// Package extract is chela-text, the program that reads documents inside a sandbox.
//
// A program that links this package becomes it when it is started under that name.
// It is a process of its own, and no part of the server, so that the sandbox's limits
// hold for it and the server need not wait for its packages to be initialised.
package extract

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"chela/internal/base/office"
	"chela/internal/sandbox/wire"
)

// CountPages is the option with which the program prints how many pages a PDF has, or 0 if it cannot tell.
const CountPages = "--count-pages"

func init() {
	if len(os.Args) == 0 || path.Base(os.Args[0]) != path.Base(wire.TextProgram) {
		return
	}
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(out io.Writer, args []string) error {
	countsPages := len(args) == 2 && args[0] == CountPages
	if len(args) != 1 && !countsPages {
		return errors.New("usage: chela-text FILE; it prints the text of an office file")
	}
	file, err := os.Open(args[len(args)-1])
	if err != nil {
		return err
	}
	defer file.Close()
	if countsPages {
		_, err := fmt.Fprintln(out, countPages(file))
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return office.WriteText(out, file, info.Size())
}
