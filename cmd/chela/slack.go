//go:build !no_slack

package main

import "chela/internal/channel/slack"

func init() { channels = append(channels, slack.Kind()) }
