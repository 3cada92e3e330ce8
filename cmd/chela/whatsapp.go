//go:build !no_whatsapp

package main

import "chela/internal/channel/whatsapp"

func init() { channels = append(channels, whatsapp.Kind()) }
