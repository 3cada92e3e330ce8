package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A Change is a key whose value differs, and what follows from that.
type Change struct {
	Key     string   `json:"key"`
	Restart bool     `json:"restart"` // a running Chela keeps the old value
	Effects []string `json:"effects,omitempty"`
}

func (c Change) String() string {
	when := "applies live"
	if c.Restart {
		when = "needs a restart"
	}
	return c.Key + ": " + strings.Join(append([]string{when}, c.Effects...), "; ")
}

// Changes returns what would happen if the settings went from old to next.
func Changes(old, next *Config) (changes []Change) {
	texts := Differences(old, next)
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		changes = append(changes, describeChange(key, texts[key]))
	}
	return changes
}

// Differences returns what [SetAll] needs to turn old into next. It hides nothing.
func Differences(old, next *Config) map[string]string {
	before, after := flatten(reflect.ValueOf(*old), ""), flatten(reflect.ValueOf(*next), "")
	texts := map[string]string{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)) {
		if text := toText(after[key]); text != toText(before[key]) {
			texts[key] = text
		}
	}
	return texts
}

// toText is the reverse of [fromText]. It is "" for an empty value and for none.
func toText(value any) string {
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	data, _ := json.Marshal(value) // it was read from JSON
	if string(data) == "[]" || string(data) == "null" {
		return ""
	}
	return string(data)
}

// NeedsRestart reports whether a running Chela keeps the old value of a key, or of one under it.
func NeedsRestart(key string) bool {
	return slices.ContainsFunc(definitions(), func(d definition) bool {
		return d.restart && strings.HasPrefix(d.key+".", key+".")
	})
}

func describeChange(key, text string) Change {
	d := definitionOf(key)
	change := Change{Key: key, Restart: d.restart, Effects: d.effects}
	if d.whenSet != "" && text != "" && text != "false" {
		change.Effects = append(change.Effects, d.whenSet)
	}
	if d.hide != nil && d.hide(key, text) != text {
		change.Effects = append(change.Effects, "holds a secret, which shows wherever config.json is read")
	}
	return change
}
