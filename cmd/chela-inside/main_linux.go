package main

import (
	_ "chela/internal/sandbox/extract" // makes this binary the reader of documents too
	"chela/internal/sandbox/inside"
)

func main() { inside.Main() }
