// Package telegram is the channel for the Telegram Bot API.
//
// It speaks to the API directly, because a library's polling loop confirms
// updates before they are stored.
package telegram

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"chela/internal/channel"
	"chela/internal/channel/rest"
	"chela/internal/state/chats"
)

const (
	name       = "telegram"
	defaultURL = "https://api.telegram.org"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Name: name,
		Steps: "1. In Telegram, open a chat with @BotFather and send /newbot.\n" +
			"2. Choose a name and a username for the bot.\n" +
			"3. Copy the token that BotFather answers with.",
		Secrets:  []channel.Secret{{Name: name, Env: "TELEGRAM_BOT_TOKEN", Prompt: "Bot token"}},
		Parse:    parse,
		New:      newBot,
		Buttons:  true,
		Discreet: true,
	}
}

// A bot is one bot account.
type bot struct {
	api client
	id  int64

	username  atomic.Pointer[string] // nil until something needs it
	contested atomic.Bool            // the last poll lost to another program's
}

var (
	_ channel.Messenger  = (*bot)(nil)
	_ channel.MenuKeeper = (*bot)(nil)
)

func newBot(opts channel.Options) (channel.Channel, error) {
	token := strings.TrimSpace(opts.Secrets[name])
	number, secret, _ := strings.Cut(token, ":")
	id, err := strconv.ParseInt(number, 10, 64)
	if err != nil || id <= 0 || secret == "" || url.QueryEscape(secret) != secret {
		return nil, errors.New("the telegram token is not of the form 123456:ABC-def; copy it again from @BotFather")
	}
	api, err := rest.New(name, defaultURL, callTimeout, opts)
	if err != nil {
		return nil, err
	}
	api.Secret = secret
	return &bot{api: client{api, token}, id: id}, nil
}

// parse relies on a private chat having the id of the person in it. Every other
// chat's id is negative.
func parse(chat chats.Address) (chats.Person, error) {
	id, err := chatID(chat)
	if err != nil || id < 0 {
		return "", err
	}
	return person(id), nil
}

func chatID(chat chats.Address) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(string(chat), name+":"), 10, 64)
	if err != nil || id == 0 || address(id) != chat {
		return 0, channel.Permanent("%q is not a telegram chat; give its number, as in telegram:42 or telegram:-100123",
			chat)
	}
	return id, nil
}

func address(id int64) chats.Address { return chats.Address(name + ":" + decimal(id)) }
func person(id int64) chats.Person   { return chats.Person(address(id)) }
func decimal(n int64) string         { return strconv.FormatInt(n, 10) }

// messageID names a message for good. Telegram's own number starts again with a
// new bot and when a group is upgraded, so alone it would pass for a repeat.
func (b *bot) messageID(m *message) string {
	return decimal(b.id) + "/" + decimal(m.Chat.ID) + "/" + decimal(m.ID)
}
