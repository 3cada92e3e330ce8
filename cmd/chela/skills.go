//go:build !no_skills

package main

import "chela/internal/part/skills"

func init() { parts = append(parts, skills.Part()) }
