//go:build !no_discord

package main

import "chela/internal/channel/discord"

func init() { channels = append(channels, discord.Kind()) }
