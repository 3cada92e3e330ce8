package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"chela/internal/state/netpolicy"
)

// A Project is the settings of a trusted project.
type Project struct {
	values *Config
	from   origins
}

// ParseProject reads a project's settings. What they may change is up to [Config.Within].
func ParseProject(path string, data []byte) (*Project, error) {
	p := &Project{defaults(), origins{}}
	if err := decodeFile(p.values, path, data, p.from); err != nil {
		return nil, err
	}
	if key, err := p.values.finish(); err != nil {
		return nil, p.from.blame(key, err)
	}
	return p, nil
}

// Within returns the settings as a project narrows them, and says which of
// the project's values were left out.
func (c *Config) Within(p *Project) (narrowed *Config, ignored []string) {
	next := *c
	for _, key := range slices.Sorted(maps.Keys(p.from)) {
		wish, err := p.values.lookup(key)
		if err != nil || isObject(wish) {
			continue // a part of a list, or the way to other keys
		}
		if reason := next.narrow(key, wish); reason != "" {
			ignored = append(ignored, fmt.Sprintf("%s: %s is ignored: %s", p.from[key], key, reason))
		} else {
			next.record(Origin{key, projectLayer, p.from[key]})
		}
	}
	return &next, ignored
}

// narrow gives a key the value that a project asks for, or says why not.
func (c *Config) narrow(key string, wish reflect.Value) (reason string) {
	now, _ := c.lookup(key) // the project's settings have the same keys
	switch d := definitionOf(key); {
	case d.addsUp:
		now.Set(union(now, wish))
	case d.project == nil:
		return "only the home's settings can set it"
	case !d.project(now.Interface(), wish.Interface()):
		return "a project can only narrow it"
	case c.IsFromEnvironment(key):
		return "the environment sets it"
	default:
		now.Set(wish)
	}
	return ""
}

// A projectRule reports whether a project may replace the value now with wish.
type projectRule func(now, wish any) bool

func mayChoose(_, _ any) bool { return true }

func mayTurnOff(now, wish any) bool { return now.(bool) || !wish.(bool) }

func mayTurnOn(now, wish any) bool { return wish.(bool) || !now.(bool) }

func mayLower(now, wish any) bool { return wish.(float64) <= now.(float64) }

func mayLowerTimeout(now, wish any) bool {
	return Exec{TimeoutSeconds: wish.(int)}.Timeout() <= Exec{TimeoutSeconds: now.(int)}.Timeout()
}

func mayCloseNetwork(now, wish any) bool {
	return !now.(netpolicy.Mode).IsStricter(wish.(netpolicy.Mode))
}

func mayShorten(now, wish any) bool {
	isNew := func(entry string) bool { return !slices.Contains(now.([]string), entry) }
	return !slices.ContainsFunc(wish.([]string), isNew)
}
