// Package skills is the skills that every home has. The text of each is a
// Markdown file in this folder.
package skills

import (
	_ "embed" // for the skills' texts

	"chela/internal/runner"
	"chela/internal/sandbox"
	"chela/internal/state"
	"chela/internal/tool/resource"
	"chela/internal/ui/kit"
)

//go:embed manual.md
var manualText string

// Part adds the skills to the library.
func Part() kit.Part {
	return kit.Part{Plugin: func(_ *state.State, services *runner.Services) {
		services.Library.Bundles = append(services.Library.Bundles, builtIn{
			"manual": {Header: manualText, Files: manualFiles},
		})
	}}
}

// builtIn is the skills, by name.
type builtIn map[string]resource.Bundle

func (b builtIn) Skills() map[string]resource.Bundle { return b }

func (builtIn) Equip(*sandbox.Spec) {}
