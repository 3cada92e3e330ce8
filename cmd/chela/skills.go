//go:build !no_skills

package main

import (
	"chela/internal/part/skills"
	"chela/internal/part/skills/programs"
)

func init() {
	programs.RunIfNamed()
	parts = append(parts, skills.Part())
}
