package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"chela/docs/docstest"
)

func within(t *testing.T, home, project string, env map[string]string) (before, after *Config, ignored []string) {
	t.Helper()
	before, err := parse(home, env)
	if err != nil {
		t.Fatal(err)
	}
	p, err := ParseProject("project.json", []byte(project))
	if err != nil {
		t.Fatal(err)
	}
	after, ignored = before.Within(p)
	return before, after, ignored
}

func TestAProjectCannotWiden(t *testing.T) {
	before, after, ignored := within(t, `{
		"sandbox": {"network": {"mode": "listed", "allow": ["a.example"]}},
		"resources": {"skills": {"enabled": false}},
		"tools": {"exec": {"enabled": false, "strict": true, "timeout_seconds": 5}}
	}`, `{
		"agents": {"defaults": {"daily_budget_usd": 11, "restrict_to_workspace": false,
			"model": "a/b", "thinking": null}},
		"providers": {"anthropic": {"base_url": "https://b.example"}}, "proxy": "http://b.example",
		"sandbox": {"mount_roots": ["/"], "network": {"mode": "", "allow": ["b.example"]}},
		"resources": {"skills": {"enabled": true, "paths": ["/etc"]}},
		"tools": {"exec": {"enabled": true, "strict": false, "timeout_seconds": 0,
			"enable_deny_patterns": false, "custom_allow_patterns": ["."]}}
	}`, map[string]string{"CHELA_AGENTS_DEFAULTS_MODEL": "c/d"})
	if changes := Changes(before, after); len(changes) > 0 || len(ignored) != 15 {
		t.Errorf("changed %v, and ignored:\n%s", changes, strings.Join(ignored, "\n"))
	}
}

func TestAProjectNarrowsOnlyItsOwnCopy(t *testing.T) {
	const home = `{"sandbox": {"network": {"allow": ["a.example", "b.example"]}},
		"tools": {"exec": {"custom_deny_patterns": ["^ls"]}}}`
	before, after, ignored := within(t, home,
		`{"sandbox": {"network": {"mode": "listed", "allow": ["b.example"]}},
		"tools": {"exec": {"custom_deny_patterns": ["^pwd"]}}}`, nil)
	if got := fmt.Sprint(after.Sandbox.Network); got != "{listed [b.example] []}" || ignored != nil {
		t.Errorf("got %s, and ignored %q", got, ignored)
	}
	if fmt.Sprint(before.Tools.Exec.CustomDenyPatterns, after.Tools.Exec.CustomDenyPatterns) != "[^ls] [^ls ^pwd]" {
		t.Error("the deny lists do not add up for the project alone")
	}
	if fresh, _ := parse(home, nil); Changes(fresh, before) != nil {
		t.Errorf("the home's settings changed: %v", Changes(fresh, before))
	}
}

func TestTheManualIsCurrent(t *testing.T) {
	settings := flatten(reflect.ValueOf(*defaults()), "")
	meanings := meanings()
	var table strings.Builder
	table.WriteString(docstest.Row("Key", "Default", "Meaning") + "|---|---|---|\n")
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if meanings[key] == "" {
			t.Errorf("meanings.go lacks %s", key)
		}
		usual := toText(settings[key])
		if usual != "" {
			usual = "`" + usual + "`"
		}
		table.WriteString(docstest.Row("`"+key+"`", usual, meanings[key]))
		delete(meanings, key)
	}
	if len(meanings) > 0 {
		t.Errorf("these are not settings: %v", meanings)
	}
	docstest.Check(t, "../../../docs/settings.md", table.String())
}

func TestANewProviderChangesOnlyWhatItSets(t *testing.T) {
	next, err := parse(`{"providers": {"nas": {"base_url": "http://nas:8080/v1"}}}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(Differences(defaults(), next))); fmt.Sprint(got) != "[providers.nas.base_url]" {
		t.Errorf("these changed: %v", got)
	}
}
