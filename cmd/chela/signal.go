//go:build !no_signal

package main

import "chela/internal/channel/signal"

func init() { channels = append(channels, signal.Kind()) }
