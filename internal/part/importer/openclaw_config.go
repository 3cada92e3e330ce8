package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/titanous/json5"
)

// clawConfig is openclaw.json, in its present and its older forms.
type clawConfig struct {
	Env    map[string]json.RawMessage // the variables, directly or under "vars"
	Agents struct {
		Defaults clawAgent
		Entries  map[string]clawAgent
		List     []clawAgent // before entries
	}
	Agent    clawAgent    // before agents
	Identity clawIdentity // before agents
	Auth     struct{ Order map[string][]string }
	Models   struct{ Providers map[string]clawProvider }
	Channels map[string]json.RawMessage
	MCP      struct{ Servers map[string]clawServer }
	Tools    clawTools
	Skills   struct {
		Load    struct{ ExtraDirs []string }
		Entries map[string]struct {
			Enabled     *bool
			APIKey, Env json.RawMessage
		}
	}
}

type clawIdentity struct{ Name string }

type clawAgent struct {
	ID, Workspace, AgentDir       string
	UserTimezone, ThinkingDefault string
	Default                       bool
	Identity                      clawIdentity
	Model                         clawModel
	Models                        map[string]struct{ Alias string }
	Tools                         clawTools
}

type clawTools struct {
	Profile                string
	Allow, AlsoAllow, Deny []string
	Exec                   struct{ Security string }
}

// A clawModel is written as a model's name, or as an object.
type clawModel struct {
	Primary   string
	Fallbacks []string
}

func (m *clawModel) UnmarshalJSON(data []byte) error {
	type object clawModel
	if data[0] == '"' {
		return json.Unmarshal(data, &m.Primary)
	}
	return json.Unmarshal(data, (*object)(m))
}

// A clawValue is a text, a number, or a reference to a secret. A reference
// becomes a ${NAME}, which only that to a variable can fill.
type clawValue string

func (v *clawValue) UnmarshalJSON(data []byte) error {
	var reference struct{ Source, ID string }
	switch {
	case data[0] == '"' || data[0] == 'n':
		return json.Unmarshal(data, (*string)(v))
	case json.Unmarshal(data, &reference) != nil:
		*v = clawValue(data)
	case reference.Source == "env":
		*v = clawValue("${" + reference.ID + "}")
	default:
		*v = clawValue("${" + reference.Source + " " + reference.ID + "}")
	}
	return nil
}

func texts(values map[string]clawValue) map[string]string {
	all := map[string]string{}
	for name, value := range values {
		all[name] = string(value)
	}
	return all
}

// variables returns those that the settings define.
func (c clawConfig) variables() variables {
	var nested map[string]clawValue
	_ = json.Unmarshal(c.Env["vars"], &nested) // it may be missing
	all := variables(texts(nested))
	for name, value := range c.Env {
		var text string
		if json.Unmarshal(value, &text) == nil {
			all[name] = text
		}
	}
	return all
}

// agents returns the agent that becomes main, with the defaults applied, and the ids of the others.
func (c clawConfig) agents() (main clawAgent, others []string) {
	all := slices.Clone(c.Agents.List)
	for _, id := range slices.Sorted(maps.Keys(c.Agents.Entries)) {
		agent := c.Agents.Entries[id]
		agent.ID = id
		all = append(all, agent)
	}
	chosen := slices.IndexFunc(all, func(a clawAgent) bool { return a.Default })
	if chosen < 0 {
		chosen = max(0, slices.IndexFunc(all, func(a clawAgent) bool { return a.ID == "main" }))
	}
	for i, agent := range all {
		if i == chosen {
			main = agent
		} else {
			others = append(others, agent.ID)
		}
	}
	main.ID = cmp.Or(main.ID, "main")
	main.Identity = cmp.Or(main.Identity, c.Identity)
	for _, defaults := range []clawAgent{c.Agents.Defaults, c.Agent} {
		main.Workspace = cmp.Or(main.Workspace, defaults.Workspace)
		main.UserTimezone = cmp.Or(main.UserTimezone, defaults.UserTimezone)
		main.ThinkingDefault = cmp.Or(main.ThinkingDefault, defaults.ThinkingDefault)
		if main.Model.Primary == "" {
			main.Model = defaults.Model
		}
	}
	return main, others
}

const (
	maxIncludes = 100
	// maxBrackets bounds how deep the parser goes.
	maxBrackets = 20_000
)

// A clawReader reads JSON5 files that may include one another.
type clawReader struct {
	dir   string // which they must lie in
	files int
}

// readClawConfig also returns the names of the file's sections.
func readClawConfig(path string) (config clawConfig, sections []string, err error) {
	data, err := readOwn(path)
	if err != nil {
		return config, nil, err
	}
	r := &clawReader{dir: filepath.Dir(path)}
	root, err := r.parse(filepath.Base(path), data)
	if err != nil {
		return config, nil, err
	}
	object, isObject := root.(map[string]any)
	plain, err := json.Marshal(object)
	if err != nil || !isObject {
		return config, nil, fmt.Errorf("%s does not hold OpenClaw's settings", path)
	}
	err = decodeJSON(path, plain, &config)
	return config, slices.Sorted(maps.Keys(object)), err
}

// parse quotes nothing in its errors, since the text may be a key.
func (r *clawReader) parse(name string, data []byte) (any, error) {
	path := filepath.Join(r.dir, name)
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("%s has more than %d lists and objects, the limit", path, maxBrackets)
	}
	var value any
	// The newline ends a comment on the last line.
	if err := json5.Unmarshal(append(data, '\n'), &value); err != nil {
		if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
			data = data[:min(int(syntax.Offset), len(data))]
		}
		return nil, fmt.Errorf("%s: line %d is not valid JSON5; fix it there", path, bytes.Count(data, []byte("\n"))+1)
	}
	return r.resolve(filepath.Dir(name), value)
}

// resolve replaces each $include in a value from a file in folder.
func (r *clawReader) resolve(folder string, value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = r.resolve(folder, value[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		included, err := r.include(folder, value["$include"])
		if err != nil {
			return nil, err
		}
		delete(value, "$include")
		for key := range value {
			if value[key], err = r.resolve(folder, value[key]); err != nil {
				return nil, err
			}
		}
		if included != nil && len(value) == 0 { // the file may hold a list
			return included, nil
		}
		return merge(included, value), nil
	}
	return value, nil
}

// include returns what one file or a list of files holds.
func (r *clawReader) include(folder string, names any) (all any, err error) {
	list, isList := names.([]any)
	if !isList && names != nil {
		list = []any{names}
	}
	for _, item := range list {
		name := filepath.Join(folder, fmt.Sprint(item))
		if filepath.IsAbs(fmt.Sprint(item)) {
			name, _ = filepath.Rel(r.dir, fmt.Sprint(item)) // both are absolute
		}
		r.files++
		if r.files > maxIncludes {
			return nil, fmt.Errorf("the settings include more than %d files, or a file includes itself", maxIncludes)
		}
		data, err := readText(r.dir, name)
		if err != nil || len(data) == 0 {
			return nil, fmt.Errorf("cannot include %s; it must be a readable file within %s", name, r.dir)
		}
		value, err := r.parse(name, data)
		if err != nil {
			return nil, err
		}
		all = merge(all, value)
	}
	return all, nil
}

// merge joins two objects or two lists. Of other values the later one counts.
func merge(earlier, later any) any {
	switch earlier := earlier.(type) {
	case []any:
		if list, ok := later.([]any); ok {
			return append(earlier, list...)
		}
	case map[string]any:
		if object, ok := later.(map[string]any); ok {
			for key, value := range object {
				earlier[key] = merge(earlier[key], value)
			}
			return earlier
		}
	}
	return later
}
