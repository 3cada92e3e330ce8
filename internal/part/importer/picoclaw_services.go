package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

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
		_ = json.Unmarshal(channels[name], &c) // a comment is not an object
		if !c.Enabled {
			continue
		}
		kind := cmp.Or(c.Type, name)
		t := cmp.Or(p.secrets.ChannelList[name].Settings, p.secrets.Channels[name])
		plain := cmp.Or(c.Settings, c.picoTokens)
		switch kind {
		case "telegram", "discord":
			p.addToken(kind, t.Token, plain.Token)
		case "slack":
			p.addToken("slack", t.BotToken, plain.BotToken)
			p.addToken("slack-app", t.AppToken, plain.AppToken)
		default:
			p.report.leave("the channel "+name, otherChannel)
			continue
		}
		if plain.Proxy != "" || plain.BaseURL != "" {
			p.report.leave("the proxy and address of "+name, "set proxy or channels.%s.api_url", kind)
		}
		var allowed []json.RawMessage
		who := "everyone"
		if len(c.AllowFrom) > 0 && (json.Unmarshal(c.AllowFrom, &allowed) != nil || len(allowed) > 0) {
			who = string(c.AllowFrom)
		}
		p.report.leave("who is heard on "+name, "pair with chela channel add %s, "+
			"and give others a group with chela group add; PicoClaw heard %s", kind, who)
	}
}
