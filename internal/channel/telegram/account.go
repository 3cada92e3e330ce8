package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

const (
	startAdvice = "@%s cannot write to this person yet. They must open the bot in Telegram and press Start."

	absentAdvice = "@%s is not in this chat. Check the chat's number, then open the group in Telegram, " +
		"choose Add members and add the bot."

	privacyAdvice = "Telegram's privacy mode lets @%s hear only commands and replies in this group, " +
		"not messages that call it by name. Do one of these:\n" +
		"- Make the bot an administrator of the group. It needs no rights.\n" +
		"- Send /setprivacy to @BotFather, choose the bot and Disable, " +
		"then remove the bot from the group and add it again."
)

// Verify implements [channel.Verifier].
func (b *bot) Verify(ctx context.Context) (string, error) {
	me, err := b.getMe(ctx)
	if err != nil {
		return "", err
	}
	return "@" + me.Username, nil
}

// Advise implements [channel.Advisor]. It cannot tell that a bot joined a group
// before privacy mode was turned off, and so is still under it there.
func (b *bot) Advise(ctx context.Context, chat chats.Address) (string, error) {
	id, err := chatID(chat)
	if err != nil {
		return "", err
	}
	me, err := b.getMe(ctx)
	if err != nil {
		return "", err
	}
	var standing member
	params := url.Values{"chat_id": {decimal(id)}, "user_id": {decimal(b.id)}}
	err = b.api.call(ctx, "getChatMember", params, &standing)
	unknown := refused(err, http.StatusBadRequest) || refused(err, http.StatusForbidden)
	switch {
	case err != nil && !unknown:
		return "", err
	case id > 0 && unknown:
		return fmt.Sprintf(startAdvice, me.Username), nil
	case id > 0:
		return "", nil
	case !standing.present():
		return fmt.Sprintf(absentAdvice, me.Username), nil
	case !standing.admin() && !me.HearsAll:
		return fmt.Sprintf(privacyAdvice, me.Username), nil
	}
	return "", nil
}

// SetMenu implements [channel.MenuKeeper].
func (b *bot) SetMenu(ctx context.Context, menu []channel.MenuItem) error {
	type command struct {
		Name string `json:"command"`
		Help string `json:"description"`
	}
	var commands []command
	for _, item := range menu {
		commands = append(commands, command{Name: item.Name, Help: item.Help})
	}
	list, _ := json.Marshal(commands) // strings cannot fail
	return b.api.call(ctx, "setMyCommands", url.Values{"commands": {string(list)}}, nil)
}

// getMe asks for the bot's own account and remembers its username.
func (b *bot) getMe(ctx context.Context) (user, error) {
	var me user
	if err := b.api.call(ctx, "getMe", nil, &me); err != nil {
		return user{}, err
	}
	b.username.Store(&me.Username)
	return me, nil
}
