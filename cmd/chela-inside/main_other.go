//go:build !linux

package main

import "log"

func main() { log.Fatal("chela-inside runs only on Linux; build it with GOOS=linux") }
