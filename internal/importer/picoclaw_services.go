package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/llm"
	"chela/internal/llm/provider"
)

type picoModel struct {
	Alias           string `json:"model_name"`
	Provider, Model string
	Base            string   `json:"api_base"`
	Key             string   `json:"api_key"`
	Keys            []string `json:"api_keys"`
}

// addModels carries the models that have a key or are in use. A new PicoClaw
// lists thirty more as examples.
func (p *picoClaw) addModels() {
	defaults := p.config.Agents.Defaults
	used := append([]string{cmp.Or(defaults.ModelName, defaults.Model)}, defaults.Fallbacks...)
	refs, seen := map[string]string{}, map[string]int{} // by alias
	servers := map[string][]string{}                    // each provider's addresses
	for _, model := range p.models(used[0]) {
		if name, id, ok := strings.Cut(model.Model, "/"); model.Provider == "" && ok {
			model.Provider, model.Model = name, id
		}
		name, server := picoProvider(model)
		stored := slices.Concat(p.secrets.Models[fmt.Sprint(model.Alias, ":", seen[model.Alias])].Keys, p.secrets.Models[model.Alias].Keys)
		seen[model.Alias]++
		key := p.secret(name, slices.Concat(stored, model.Keys, []string{model.Key})...)
		if key == "" && (model.Alias == "" || !slices.Contains(used, model.Alias)) {
			continue
		}
		if !isBuiltin(name, server.BaseURL) {
			if !slices.Contains(servers[name], server.BaseURL) {
				servers[name] = append(servers[name], server.BaseURL)
			}
			if i := slices.Index(servers[name], server.BaseURL); i > 0 {
				name = fmt.Sprint(name, "-", i+1)
			}
		}
		if name = p.addProvider(name, server, key); name != "" && refs[model.Alias] == "" {
			refs[model.Alias] = name + "/" + model.Model
		}
	}
	if used[0] != "" {
		name, id, _ := strings.Cut(refs[used[0]], "/")
		p.setModel(name, cmp.Or(id, used[0]))
	}
	var fallbacks []string
	for _, alias := range used[1:] {
		if refs[alias] == "" {
			p.leave("the fallback "+alias, "its provider was not carried")
		} else {
			fallbacks = append(fallbacks, refs[alias])
		}
	}
	if fallbacks != nil {
		p.set("agents.defaults.fallbacks", fallbacks)
	}
}

// models returns the model list, with the providers of the oldest files added.
func (p *picoClaw) models(defaultModel string) []picoModel {
	models := p.config.Models
	for _, name := range slices.Sorted(maps.Keys(p.config.Providers)) {
		model := picoModel{Provider: name}
		if name == p.config.Agents.Defaults.Provider {
			model.Alias, model.Model = defaultModel, strings.TrimPrefix(defaultModel, name+"/")
		}
		if json.Unmarshal(p.config.Providers[name], &model) == nil { // a comment is not an object
			models = append(models, model)
		}
	}
	return models
}

func picoProvider(model picoModel) (name string, server provider.Config) {
	name, server.BaseURL = strings.ToLower(cmp.Or(model.Provider, "openai")), model.Base
	if name == "anthropic-messages" {
		return "anthropic", provider.Config{API: llm.AnthropicMessages, BaseURL: strings.TrimSuffix(strings.TrimRight(model.Base, "/"), "/v1")}
	}
	return name, server
}

type picoTokens struct {
	Token    string
	BotToken string `json:"bot_token" yaml:"bot_token"`
	AppToken string `json:"app_token" yaml:"app_token"`
	Proxy    string `yaml:"-"`
	BaseURL  string `json:"base_url" yaml:"-"`
}

type picoChannel struct {
	Enabled    bool
	Type       string
	AllowFrom  json.RawMessage `json:"allow_from"`
	Settings   picoTokens
	picoTokens // where older files have the settings
}

// addChannels carries tokens, and nobody's right to be heard. In PicoClaw all
// who were heard shared one agent; here that would be main, which only owners reach.
func (p *picoClaw) addChannels() {
	channels := p.config.ChannelList
	if channels == nil {
		channels = p.config.Channels
	}
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		var c picoChannel
		if _ = json.Unmarshal(channels[name], &c); !c.Enabled { // a comment is not an object
			continue
		}
		kind := cmp.Or(c.Type, name)
		t := cmp.Or(p.secrets.ChannelList[name].Settings, p.secrets.Channels[name])
		plain := cmp.Or(c.Settings, c.picoTokens)
		switch kind {
		case "telegram", "discord":
			p.setSecret(kind, p.secret(kind, t.Token, plain.Token))
		case "slack":
			p.setSecret("slack", p.secret("slack", t.BotToken, plain.BotToken))
			p.setSecret("slack-app", p.secret("slack-app", t.AppToken, plain.AppToken))
		default:
			p.leave("the channel "+name, "its login cannot be carried; chela channel list shows those that you can add")
			continue
		}
		if plain.Proxy != "" || plain.BaseURL != "" {
			p.leave("the proxy and address of "+name, "set proxy or channels.%s.api_url", kind)
		}
		var allowed []json.RawMessage
		who := "everyone"
		if len(c.AllowFrom) > 0 && (json.Unmarshal(c.AllowFrom, &allowed) != nil || len(allowed) > 0) {
			who = string(c.AllowFrom)
		}
		p.leave("who is heard on "+name, "pair with chela channel add %s, and give others a group with chela group add; PicoClaw heard %s", kind, who)
	}
}
