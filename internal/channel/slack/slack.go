// Package slack is the channel for a Slack app in Socket Mode.
//
// The Web API is called through slack-go. The socket is handled here, because the
// library's client reconnects by itself and does not say when Slack was last heard.
package slack

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	web "github.com/slack-go/slack"

	"chela/internal/channel"
)

const (
	name       = "slack"
	appSecret  = "slack-app"
	defaultURL = "https://slack.com/api"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Name:  name,
		Steps: steps,
		Secrets: []channel.Secret{
			{Name: name, Env: "SLACK_BOT_TOKEN", Prompt: "Bot token (xoxb-...)"},
			{Name: appSecret, Env: "SLACK_APP_TOKEN", Prompt: "App-level token (xapp-...)"},
		},
		Parse: parse,
		New:   newApp,
	}
}

// An app is one Slack app, installed in one workspace.
type app struct {
	api    *web.Client
	http   *http.Client
	roster channel.Roster
	log    *slog.Logger
}

var (
	_ channel.Typist   = (*app)(nil)
	_ channel.Drafter  = (*app)(nil)
	_ channel.Fetcher  = (*app)(nil)
	_ channel.Advisor  = (*app)(nil)
	_ channel.Verifier = (*app)(nil)
)

func newApp(opts channel.Options) (channel.Channel, error) {
	botToken, appToken := strings.TrimSpace(opts.Secrets[name]), strings.TrimSpace(opts.Secrets[appSecret])
	if !isToken(botToken, "xoxb-") {
		return nil, errors.New("the slack bot token is not of the form xoxb-123-abc; copy it again from the app's OAuth & Permissions page")
	}
	if !isToken(appToken, "xapp-") {
		return nil, errors.New("the slack app-level token is not of the form xapp-1-abc; copy it again from the app's Basic Information page")
	}
	base := strings.TrimRight(cmp.Or(opts.APIURL, defaultURL), "/")
	if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("channels.slack.api_url is not an http or https address; correct it or remove it")
	}
	client := cmp.Or(opts.HTTP, http.DefaultClient)
	api := web.New(botToken, web.OptionAppLevelToken(appToken), web.OptionAPIURL(base+"/"), web.OptionHTTPClient(client))
	return &app{api: api, http: client, roster: opts.Roster, log: opts.Log}, nil
}

func isToken(s, prefix string) bool { return strings.HasPrefix(s, prefix) && url.QueryEscape(s) == s }

// parse names no person: a direct conversation's id is not that of the person in it.
func parse(chat channel.Address) (channel.Person, error) {
	_, err := chatID(chat)
	return "", err
}

func chatID(chat channel.Address) (string, error) {
	id, named := strings.CutPrefix(string(chat), name+":")
	if !named || !isID(id, "CGD") {
		return "", permanent("%q is not a slack chat; give the channel id from its details, as in slack:C0123456789", chat)
	}
	return id, nil
}

// isID reports whether s is an id whose first letter, which gives its kind, is in kinds.
func isID(s, kinds string) bool {
	return len(s) > 1 && strings.Contains(kinds, s[:1]) && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}

func isDirect(chat string) bool { return strings.HasPrefix(chat, "D") }

func address(id string) channel.Address { return channel.Address(name + ":" + id) }

func person(id string) channel.Person {
	if id == "" {
		return ""
	}
	return channel.Person(address(id))
}

func permanent(format string, args ...any) error {
	return &channel.Error{Err: fmt.Errorf(format, args...), Permanent: true}
}
