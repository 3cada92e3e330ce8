package importer

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"chela/internal/state/home"
)

// copySkills copies a folder of skills, but for those named in except, and returns the names that it met of those.
func (m *move) copySkills(ctx context.Context, from, to string, except []string) (met []string, err error) {
	err = m.files.copy(ctx, from, to, func(e home.Entry) string {
		switch base := path.Base(e.Name); {
		case e.Name == ".":
		case base == ".env":
			m.report.leave(filepath.Join(from, e.Name), "no key enters a sandbox; use chela auth bind")
			return ""
		case base[0] == '.' || base == "DESCRIPTION.md": // the program's own records
			return ""
		case e.IsDir():
			if name := skillName(from, e.Name); slices.Contains(except, name) {
				met = append(met, name)
				return ""
			}
		}
		return e.Name
	})
	slices.Sort(met)
	return met, err
}

// skillName returns the name of the skill in a folder, or "" if it holds none.
func skillName(dir, folder string) string {
	text, _ := readText(dir, path.Join(folder, "SKILL.md")) // copying it reports the problem
	if match := regexp.MustCompile(`(?m)^name:[ "']*([^"'\s]+)`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	if text == nil {
		return ""
	}
	return path.Base(folder)
}
