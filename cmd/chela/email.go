//go:build !no_email

package main

import "chela/internal/channel/email"

func init() { channels = append(channels, email.Kind()) }
