package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A Setting is a key with its value, and the layers that set it, the weakest first.
type Setting struct {
	Key     string   `json:"key"`
	Value   any      `json:"value"`
	Origins []Origin `json:"origins"`
}

// Explain returns the settings at or under a dotted key, fit to be shown.
func (c *Config) Explain(key string) (settings []Setting, err error) {
	key = strings.Trim(strings.ToLower(key), ".")
	v, err := c.redacted().lookup(key)
	if err != nil {
		return nil, err
	}
	values := flatten(v, key)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		settings = append(settings, Setting{key, values[key], c.Origins(key)})
	}
	return settings, nil
}

// flatten returns every value under v that is no object, by its key.
func flatten(v reflect.Value, key string) map[string]any {
	values := map[string]any{}
	switch {
	case v.Kind() == reflect.Struct:
		for name, field := range fields(v) {
			maps.Copy(values, flatten(field, join(key, name)))
		}
	case v.Kind() == reflect.Map:
		for name, entry := range v.Seq2() {
			maps.Copy(values, flatten(entry, join(key, name.String())))
		}
	default:
		values[key] = plain(v)
	}
	return values
}

// plain returns every kind of text as a string, and no list as nil.
func plain(v reflect.Value) any {
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Slice && v.Len() == 0:
		return []string{}
	}
	return v.Interface()
}

// redacted returns the settings without the logins that addresses may hold.
func (c *Config) redacted() *Config {
	r := *c
	r.Providers, r.Channels = maps.Clone(c.Providers), maps.Clone(c.Channels)
	web := &r.Tools.Web
	hideLogins(&r.Proxy, &web.SearXNGURL, &web.BraveURL, &web.TavilyURL, &web.DuckDuckGoURL)
	for name, p := range r.Providers {
		hideLogins(&p.BaseURL, &p.OAuth.AuthURL, &p.OAuth.DeviceURL, &p.OAuth.TokenURL)
		r.Providers[name] = p
	}
	for name, channel := range r.Channels {
		hideLogins(&channel.APIURL)
		r.Channels[name] = channel
	}
	return &r
}

// hideLogins hides the user too, since a token is often given in its place.
func hideLogins(addresses ...*string) {
	for _, address := range addresses {
		if at := strings.LastIndexByte(*address, '@'); at >= 0 {
			start := 0
			if i := strings.Index((*address)[:at], "://"); i >= 0 {
				start = i + len("://")
			}
			*address = (*address)[:start] + "[secret]" + (*address)[at:]
		}
	}
}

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
	before, after := flatten(reflect.ValueOf(*old), ""), flatten(reflect.ValueOf(*next), "")
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if canonical(before[key]) != canonical(after[key]) {
			changes = append(changes, describeChange(key, after[key]))
		}
	}
	return changes
}

// canonical is the same for equal values, and for an empty one and none.
func canonical(value any) string {
	data, _ := json.Marshal(value) // it was read from JSON
	return cmp.Or(map[string]string{`""`: "null", "[]": "null"}[string(data)], string(data))
}

func describeChange(key string, value any) Change {
	under := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	text, _ := value.(string)
	isAddress := key == "proxy" || strings.HasSuffix(key, "_url")
	tools := under("tools.exec.enabled", "tools.exec.allow_remote", "sandbox.network.mode", "resources.extensions.")
	change := Change{Key: key, Restart: under("sandbox.backend", "sandbox.image", "proxy")}
	for _, effect := range []struct {
		follows bool
		text    string
	}{
		{under("tools.exec.", "sandbox.network.", "sandbox.mount_roots", "agents.defaults.restrict_to_workspace", "web.listen") ||
			strings.HasSuffix(key, ".paths"), "changes what is trusted"},
		{tools, "can change the tool list"},
		{under("sandbox.backend", "sandbox.image", "assistant.timezone", "agents.defaults.restrict_to_workspace", "tools.exec.allow_remote",
			"resources.skills."), "rebuilds sandboxes"},
		{under("resources.extensions."), "invalidates extensions"},
		{tools || under("agents.defaults.model", "agents.defaults.engine", "providers."), "a resumed session may lose its prompt cache and earlier thinking"},
		{under("sandbox.backend", "sandbox.image"), "needs a migration by hand: what groups have installed may have to be installed again"},
		{under("channels."), "the channel connects again at the next chela config set or restart"},
		{isAddress && text != "" && (under("providers.", "channels.") || under("tools.web.brave_url", "tools.web.tavily_url")), "the service's secret goes to this address"},
		{isAddress && strings.Contains(text, "@"), "holds a secret, which shows wherever config.json is read"},
		{key == "tools.exec.expose_session_environment" && value == true, "shows the session's id, log and model to the model's commands"},
	} {
		if effect.follows {
			change.Effects = append(change.Effects, effect.text)
		}
	}
	return change
}

// nearest returns the known name that a misspelt one most likely means, or "".
func nearest(name string, known []string) string {
	if len(name) > 64 {
		return ""
	}
	best := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
	if distance(name, best) > max(2, len(name)/3) {
		return ""
	}
	return best
}

// distance counts the bytes to add, drop or change to make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
