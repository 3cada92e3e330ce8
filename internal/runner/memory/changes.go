package memory

import (
	"maps"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
)

// As much of a folder's changes as a person will read.
const (
	maxChangesShown = 20
	maxChangeBytes  = 3000
)

// Stamps tell whether anything in a folder has changed, whether or not the history keeps it. They are by name.
type Stamps map[string]string

// StampsOf returns a folder's stamps.
func StampsOf(dir home.Hostile) Stamps {
	stamps := Stamps{}
	entries, complete := dir.Entries()
	for _, entry := range entries {
		stamps[entry.Name] = entry.Stamp
	}
	if !complete {
		stamps["(more than can be listed)"] = ""
	}
	return stamps
}

// Changes are the lines that a folder's files have gained and lost, by name.
// A file whose lines are not known has none.
type Changes map[string]string

// Add notes how a file has changed. It suits [History.Changed].
func (c Changes) Add(name, before, after string) {
	c[name] = linesOnlyIn(after, before, "+ ") + linesOnlyIn(before, after, "- ")
}

func linesOnlyIn(text, other, mark string) string {
	unmatched := map[string]int{}
	for line := range strings.Lines(other) {
		unmatched[strings.TrimSuffix(line, "\n")]++
	}
	var only strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		unmatched[line]--
		if unmatched[line] < 0 {
			only.WriteString(mark + line + "\n")
		}
	}
	return only.String()
}

// AddOthers notes the entries that are new or changed, and whose lines are not known.
func (c Changes) AddOthers(before, after Stamps) {
	for name, stamp := range after {
		old, existed := before[name]
		if _, noted := c[name]; !noted && (!existed || old != stamp) {
			c[name] = ""
		}
	}
}

// In returns the changes in Markdown, for an owner.
func (c Changes) In(l phrase.Language) string {
	var passages []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if len(passages) == maxChangesShown {
			passages = append(passages, l.Say("memory.more_files", len(c)-maxChangesShown))
			break
		}
		passage := clip.Code(clip.Exact(name), 200)
		if lines := strings.TrimSpace(c[name]); lines != "" {
			passage += "\n" + clip.Fenced(clip.Exact(clip.Head(lines, maxChangeBytes)))
			if len(lines) > maxChangeBytes {
				passage += "\n" + l.Say("memory.more_bytes", len(lines)-maxChangeBytes)
			}
		}
		passages = append(passages, passage)
	}
	return strings.Join(passages, "\n\n")
}
