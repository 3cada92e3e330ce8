package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/store"
)

const (
	policyPrefix = "tools.exec."
	denyList     = "custom_deny_patterns"
	allowList    = "custom_allow_patterns"
)

// policyControl lets the owner see, try and save the command policy.
type policyControl struct{ state *state.State }

func (c policyControl) actions() map[string]action {
	return map[string]action{
		"GET /page/policy":          c.show,
		"PUT /page/policy":          withInput(c.save),
		"POST /page/policy/verdict": withInput(c.judge),
	}
}

// written returns the settings as the file has them, without the environment's.
func (c policyControl) written() (*config.Config, error) {
	return config.Read(config.Path(c.state.Home), config.NoEnvironment)
}

// variables returns the environment's variables that override the policy, by the setting's name.
func (c policyControl) variables() (map[string]string, error) {
	settings := c.state.Config.Current()
	explained, err := settings.Explain("tools.exec")
	found := map[string]string{}
	for _, s := range explained {
		if settings.IsFromEnvironment(s.Key) {
			found[strings.TrimPrefix(s.Key, policyPrefix)] = s.Origins[len(s.Origins)-1].Place
		}
	}
	return found, err
}

func (c policyControl) show(*http.Request) (any, error) {
	inForce, broken := c.state.Config.Get()
	written, err := c.written()
	if err != nil {
		written = inForce // the page says that the file is broken, and edits nothing
	}
	variables, err := c.variables()
	return map[string]any{
		"in_force": inForce.Tools.Exec, "written": written.Tools.Exec, "variables": variables, "broken": broken != nil,
	}, err
}

// A policyEdit is what the owner has changed on the page. It names nothing
// else, so that it undoes nothing that was set elsewhere meanwhile.
type policyEdit struct {
	Values  map[string]json.RawMessage `json:"values"`  // of the switches and the timeout
	Added   map[string][]string        `json:"added"`   // patterns, by their list
	Removed map[string][]string        `json:"removed"` // likewise
}

func (e policyEdit) applyTo(settings *config.Config) error {
	exec := &settings.Tools.Exec
	values, _ := json.Marshal(e.Values) // it was read from JSON
	decoder := json.NewDecoder(bytes.NewReader(values))
	decoder.DisallowUnknownFields()
	if decoder.Decode(exec) != nil {
		return errors.New("a switch must be true or false, and the timeout a whole number")
	}
	exec.CustomDenyPatterns = e.editList(denyList, exec.CustomDenyPatterns)
	exec.CustomAllowPatterns = e.editList(allowList, exec.CustomAllowPatterns)
	return nil
}

func (e policyEdit) editList(name string, patterns []string) []string {
	patterns = slices.DeleteFunc(patterns, func(p string) bool { return slices.Contains(e.Removed[name], p) })
	for _, added := range e.Added[name] {
		added = strings.TrimSpace(added) // nobody sees such a space, and " ^curl" would never match
		if added != "" && !slices.Contains(patterns, added) {
			patterns = append(patterns, added)
		}
	}
	return patterns
}

// touches reports whether the edit changes a setting that a variable would replace. Deny patterns add up.
func (e policyEdit) touches(name string) bool {
	return name != denyList && len(e.Values[name])+len(e.Added[name])+len(e.Removed[name]) > 0
}

// save refuses a change that would have no effect.
func (c policyControl) save(r *http.Request, edit policyEdit) (any, error) {
	variables, err := c.variables()
	if err != nil {
		return nil, err
	}
	for name, variable := range variables {
		if edit.touches(name) {
			return nil, fmt.Errorf("%s decides %s; nothing was saved", variable, policyPrefix+name)
		}
	}
	if err := config.Update(c.state.Home, edit.applyTo); err != nil {
		return nil, err
	}
	c.state.Home.Wake() // which ends the commands that may no longer run
	c.state.Log.Info("the command policy was changed on the page")
	return c.show(r)
}

// after returns the policy that would be in force if edit were saved.
func (c policyControl) after(edit policyEdit) (*config.Config, error) {
	written, err := c.written()
	if err != nil {
		return nil, fmt.Errorf("no command runs until the settings are fixed: %w", err)
	}
	if err := edit.applyTo(written); err != nil {
		return nil, err
	}
	data, _ := json.Marshal(map[string]any{"tools": map[string]any{"exec": written.Tools.Exec}}) // plain values
	settings, err := config.Parse("policy", data, func(name string) string {
		if !strings.Contains(name, "_TOOLS_EXEC_") {
			return ""
		}
		return c.state.Getenv(name)
	})
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "policy:1: "))
	}
	return settings, nil
}

// A trial is a command, and an edit that is not saved.
type trial struct {
	policyEdit
	Command string `json:"command"`
}

// A verdict says why a command is refused, or "" where it is allowed.
type verdict struct {
	Local  string   `json:"local"`
	Remote string   `json:"remote"`
	Exempt []string `json:"exempt"` // the groups that may run it all the same
}

func (c policyControl) judge(_ *http.Request, t trial) (any, error) {
	settings, err := c.after(t.policyEdit)
	if err != nil {
		return nil, err
	}
	refusal := func(origin store.Origin, g store.Group) string {
		if err := policy.CheckCommandUnder(settings, policy.Caller{Origin: origin}, g, t.Command); err != nil {
			return err.Error()
		}
		return ""
	}
	v := verdict{Local: refusal(store.Local, store.Group{}), Remote: refusal(store.Remote, store.Group{})}
	groups, err := store.Get(c.state.Store, (*store.Tx).Groups)
	for _, g := range groups {
		if v.Local != "" && slices.Contains(g.Commands, t.Command) && refusal(store.Local, g) == "" {
			v.Exempt = append(v.Exempt, g.Name)
		}
	}
	return v, err
}
