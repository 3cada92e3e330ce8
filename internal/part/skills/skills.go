// Package skills is the skills that every home has. The text of each is a
// Markdown file in this folder.
package skills

import (
	_ "embed" // for the skills' texts
	"fmt"

	"chela/internal/part/skills/programs"
	"chela/internal/runner"
	"chela/internal/sandbox"
	"chela/internal/sandbox/wire"
	"chela/internal/state"
	"chela/internal/tool/resource"
	"chela/internal/ui/kit"
)

var (
	//go:embed briefing.md
	briefingText string
	//go:embed calendar.md
	calendarText string
	//go:embed github.md
	githubText string
	//go:embed manual.md
	manualText string
	//go:embed weather.md
	weatherText string
)

// Part adds the skills to the library.
func Part() kit.Part {
	return kit.Part{Plugin: func(_ *state.State, services *runner.Services) {
		services.Library.Bundles = append(services.Library.Bundles, builtIn{
			"briefing": resource.TextBundle(briefingText),
			"calendar": withProgram(calendarText, programs.Calendar),
			"github":   withProgram(githubText, programs.GitHub),
			"manual":   {Header: manualText, Files: manualFiles},
			"weather":  resource.TextBundle(weatherText),
		})
	}}
}

// withProgram returns a skill with a script that starts one of [programs].
func withProgram(text, name string) resource.Bundle {
	bundle := resource.TextBundle(text)
	script := fmt.Sprintf("#!/bin/bash\nexec -a %s %s/%s \"$@\"\n", name, wire.ServerDir, wire.ServerName)
	bundle.Programs = map[string]string{name: script}
	return bundle
}

// builtIn is the skills, by name.
type builtIn map[string]resource.Bundle

func (b builtIn) Skills() map[string]resource.Bundle { return b }

func (builtIn) Equip(*sandbox.Spec) {}
