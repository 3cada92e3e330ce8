//go:build !no_telegram

package main

import "chela/internal/channel/telegram"

func init() { channels = append(channels, telegram.Kind()) }
