package importer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"chela/internal/agent/llm/provider"
	"chela/internal/state/models"
	"chela/internal/state/store"
)

const clawProgram = "openclaw"

// A clawProvider is written as one of Pi's is, but for its secrets.
type clawProvider struct {
	BaseURL string
	API     models.API
	Models  []piModel
	APIKey  clawValue
	Headers map[string]clawValue
	Request struct{ Auth, Headers, Proxy, TLS map[string]any }
}

// A clawProfile is a stored key or login.
type clawProfile struct {
	Type, Provider string
	Key, KeyRef    clawValue
}

// addModels carries each provider that is defined, has a key or is in use, and then the choice of models.
func (o *openClaw) addModels(ctx context.Context) {
	profiles := o.readProfiles(ctx)
	names := slices.Collect(maps.Keys(o.config.Models.Providers))
	for _, profile := range profiles {
		names = append(names, profile.Provider)
	}
	for _, b := range models.Builtins() {
		if o.env[b.KeyVariable] != "" {
			names = append(names, cmp.Or(cmp.Or(b.KnownAs[clawProgram]...), b.Name))
		}
	}
	for _, ref := range append([]string{o.agent.Model.Primary}, o.agent.Model.Fallbacks...) {
		if name, _, found := strings.Cut(o.unalias(ref), "/"); found {
			names = append(names, name)
		}
	}
	slices.Sort(names)

	carried := map[string]carriedProvider{}
	var strays []string
	for _, name := range slices.Compact(names) {
		found, ids := o.provider(name, profiles)
		for _, id := range ids {
			o.report.leave("the model "+id, "%v", errOwnServer)
			strays = append(strays, name+"/"+id)
		}
		carried[name] = o.move.providers.add(found)
	}
	choose := func(ref string) choice {
		name, id, found := strings.Cut(o.unalias(ref), "/")
		switch {
		case !found:
			return choice{carriedProvider{err: errors.New("it names no provider")}, ref}
		case slices.Contains(strays, name+"/"+id):
			return choice{carriedProvider{err: errOwnServer}, id}
		}
		return choice{carried[name], id}
	}
	o.move.providers.setModels(o.agent.Model.Primary, o.agent.Model.Fallbacks, choose)
}

// unalias returns the PROVIDER/ID that a name stands for.
func (o *openClaw) unalias(name string) string {
	known := o.config.Agents.Defaults.Models
	for _, ref := range slices.Sorted(maps.Keys(known)) {
		if name != "" && strings.EqualFold(known[ref].Alias, name) {
			return ref
		}
	}
	return name
}

// provider returns a provider, and the ids of its models that are served in another way.
func (o *openClaw) provider(name string, profiles map[string]clawProfile) (found foundProvider, strays []string) {
	p := o.config.Models.Providers[name]
	b, _ := provider.KnownAs(clawProgram, name)
	address, err := o.env.expand(cmp.Or(p.BaseURL, o.env[b.AddressVariable]))
	config, strays := piProvider{API: p.API, BaseURL: address, Models: p.Models}.settings(name)
	if config.API == "ollama" { // its own protocol, beside which it serves OpenAI's
		config.API = models.OpenAICompletions
		config.BaseURL = strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1") + "/v1"
	}
	found = foundProvider{name: ownName(clawProgram, name), builtin: builtinFor(clawProgram, name, address), err: err}
	for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
		if config.Headers[header], err = o.env.expand(string(p.Headers[header])); err != nil {
			found.err = fmt.Errorf("%w; define it under providers yourself", err)
		}
	}
	if r := p.Request; len(r.Auth)+len(r.Headers)+len(r.Proxy)+len(r.TLS) > 0 {
		found.err = errors.New("it has request settings that Chela lacks; define it under providers yourself")
	}
	found.config = config

	stored, hasLogin := o.storedKey(name, profiles)
	key := cmp.Or(string(p.APIKey), stored, o.env[b.KeyVariable])
	if regexp.MustCompile(`^[A-Z0-9]+(_[A-Z0-9]+)+$`).MatchString(key) { // a variable's bare name
		key = "${" + key + "}"
	}
	found.key, found.keyErr = o.env.expand(key)
	switch {
	case found.builtin != "" && b.KeyVariable == "": // OpenClaw wants a key even where the server takes none
		found.keyErr = nil
	case hasLogin && key != "":
		o.report.leave("the login to "+name, "only OpenClaw can use it; here the API key pays for every request")
	case hasLogin && found.builtin == "":
		found.err = errors.New("it is a login that only OpenClaw can use")
	case hasLogin:
		found.keyErr = errors.New("it is a login that only OpenClaw can use")
	}
	return found, strays
}

// storedKey returns a provider's first API key, and whether it also has a subscription's login.
func (o *openClaw) storedKey(name string, profiles map[string]clawProfile) (key string, hasLogin bool) {
	for _, id := range slices.Concat(o.config.Auth.Order[name], slices.Sorted(maps.Keys(profiles))) {
		switch p := profiles[id]; {
		case p.Provider != name:
		case p.Type == "api_key":
			key = cmp.Or(key, string(p.KeyRef), string(p.Key))
		default:
			hasLogin = true
		}
	}
	return key, hasLogin
}

// readProfiles returns the stored keys by id. OpenClaw has kept them in a file, in
// the agent's database and in a shared one.
func (o *openClaw) readProfiles(ctx context.Context) map[string]clawProfile {
	agentDir := o.folder(o.agent.AgentDir, filepath.Join("agents", o.agent.ID, "agent"))
	var all struct{ Profiles map[string]clawProfile } // each place adds to the earlier ones
	if _, err := readJSON(filepath.Join(agentDir, "auth-profiles.json"), &all); err != nil {
		o.report.leave("the keys in auth-profiles.json", "%v", err)
	}
	for _, path := range []string{
		o.move.from.resolve("state/openclaw.sqlite"), filepath.Join(agentDir, "openclaw-agent.sqlite"),
	} {
		if !exists(path) {
			continue
		}
		text, err := readProfileCell(ctx, path, o.move.scratch)
		if err == nil && text != "" {
			err = decodeJSON(path, []byte(text), &all)
		}
		if err != nil {
			o.report.leave("the keys in "+path, "%v", err)
		}
	}
	return all.Profiles
}

// readProfileCell returns the JSON in which a database keeps its profiles, or "".
func readProfileCell(ctx context.Context, path, scratch string) (text string, err error) {
	scratch, err = os.MkdirTemp(scratch, "")
	if err != nil {
		return "", err
	}
	if err := copyDatabase(ctx, path, scratch, "OpenClaw"); err != nil {
		return "", err
	}
	db, err := store.OpenForeign(filepath.Join(scratch, filepath.Base(path)))
	if err != nil {
		return "", err
	}
	defer db.Close()
	for _, place := range []struct{ table, column, where string }{
		{"config_machine_state", "value_json", "state_key = 'authProfiles.store'"},
		{"auth_profile_stores", "store_json", "store_key = 'shared'"},
		{"auth_profile_store", "store_json", "store_key = 'primary'"},
	} {
		// A view in a table's place could run for ever.
		const find = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name = ?"
		err := db.QueryRowContext(ctx, find, place.table).Scan(new(string))
		if err == nil {
			query := fmt.Sprintf("SELECT %s FROM %s WHERE %s", place.column, place.table, place.where)
			err = db.QueryRowContext(ctx, query).Scan(&text)
		}
		if !errors.Is(err, sql.ErrNoRows) {
			return text, err
		}
	}
	return "", nil
}
