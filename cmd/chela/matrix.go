//go:build !no_matrix

package main

import "chela/internal/channel/matrix"

func init() { channels = append(channels, matrix.Kind()) }
