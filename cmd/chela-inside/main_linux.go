package main

import (
	"chela/internal/part/skills/programs"
	_ "chela/internal/sandbox/extract" // makes this binary the reader of documents too
	"chela/internal/sandbox/inside"
)

func main() {
	programs.RunIfNamed()
	inside.Main()
}
