// Package docs holds the manual, for the built-in skill that lets the model read it.
package docs

import "embed"

//go:generate go test -count=1 -run TestTheManualIsCurrent ../cmd/chela ../internal/state/config

// Pages are the Markdown files of this folder and of those in it.
//
//go:embed *.md */*.md
var Pages embed.FS
