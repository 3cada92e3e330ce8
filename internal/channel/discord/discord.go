// Package discord is the channel for Discord bots.
//
// A chat is a server's channel or a direct conversation. Discord treats a thread
// as a channel of its own; here it is a thread of the channel that it hangs from,
// unless the owner has attached it as a chat.
//
// The package speaks the gateway and the REST API directly, because resuming
// after a restart takes a session's position to be stored with its messages.
package discord

import (
	"log/slog"
	"strconv"
	"strings"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

const (
	name       = "discord"
	defaultURL = "https://discord.com/api/v10"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Name: name,
		Steps: "1. Open https://discord.com/developers/applications and choose New Application.\n" +
			"2. On the Bot page, turn on Message Content Intent and save.\n" +
			"3. On the same page, choose Reset Token and copy the token.",
		Secrets:  []channel.Secret{{Name: name, Env: "DISCORD_BOT_TOKEN"}},
		Parse:    parse,
		New:      newBot,
		Link:     link,
		Buttons:  true,
		Discreet: true,
	}
}

// A bot is one bot account.
type bot struct {
	api    client
	roster channel.Roster
	log    *slog.Logger
}

var (
	_ channel.Messenger  = (*bot)(nil)
	_ channel.MenuKeeper = (*bot)(nil)
)

func newBot(opts channel.Options) (channel.Channel, error) {
	api, err := newClient(opts, opts.Secrets[name])
	if err != nil {
		return nil, err
	}
	return &bot{api: api, roster: opts.Roster, log: opts.Log}, nil
}

// parse names no person: a direct conversation's id is not that of the person in it.
func parse(chat chats.Address) (chats.Person, error) {
	_, err := destination(chat, "")
	return "", err
}

// destination returns the id of the channel or thread to write in.
func destination(chat chats.Address, thread string) (snowflake, error) {
	digits, named := strings.CutPrefix(string(chat), name+":")
	id, ok := parseID(digits)
	if !named || !ok {
		return 0, channel.Permanent("%q is not a discord chat; give its channel id, as in discord:1290000000000000000",
			chat)
	}
	if thread != "" {
		id, ok = parseID(thread)
		if !ok {
			return 0, channel.Permanent("%q is not a discord thread; give its id", thread)
		}
	}
	return id, nil
}

func parseID(s string) (snowflake, bool) {
	n, err := strconv.ParseUint(s, 10, 64)
	return snowflake(n), err == nil && n != 0 && snowflake(n).String() == s
}

func address(id snowflake) chats.Address { return chats.Address(name + ":" + id.String()) }
