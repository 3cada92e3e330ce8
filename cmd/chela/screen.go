//go:build !no_screen

package main

import "chela/internal/part/screen"

func init() { parts = append(parts, screen.Part()) }
