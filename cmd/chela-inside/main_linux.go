package main

import "chela/internal/sandbox/inside"

func main() { inside.Main() }
