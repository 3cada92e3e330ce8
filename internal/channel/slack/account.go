package slack

import (
	"context"
	"fmt"

	web "github.com/slack-go/slack"

	"chela/internal/channel"
)

const steps = "1. Open https://api.slack.com/apps, choose Create New App and From a manifest, and paste this:\n\n" +
	manifest + "\n\n" +
	"2. On Basic Information, generate an app-level token with the scope connections:write.\n" +
	"3. On Install App, install it to your workspace and copy the Bot User OAuth Token."

// The manifest leaves out app_mention, which would repeat a message event.
const manifest = `{
  "display_information": {"name": "Chela"},
  "features": {
    "bot_user": {"display_name": "Chela", "always_online": true},
    "app_home": {"messages_tab_enabled": true, "messages_tab_read_only_enabled": false}
  },
  "oauth_config": {"scopes": {"bot": [
    "chat:write", "files:read", "files:write", "users:read",
    "channels:history", "groups:history", "im:history", "mpim:history",
    "channels:read", "groups:read", "im:read", "mpim:read"
  ]}},
  "settings": {
    "socket_mode_enabled": true,
    "event_subscriptions": {"bot_events": [
      "message.channels", "message.groups", "message.im", "message.mpim", "member_joined_channel"
    ]}
  }
}`

const absentAdvice = "The app is not in this chat. Check the channel's id, then open it in Slack and send: /invite @%s"

// Verify implements [channel.Verifier]. It checks both tokens.
func (a *app) Verify(ctx context.Context) (string, error) {
	me, err := a.identity(ctx)
	if err != nil {
		return "", err
	}
	if _, err := a.socketURL(ctx); err != nil {
		return "", err
	}
	return "@" + me.User + " in " + me.Team, nil
}

// Advise implements [channel.Advisor].
func (a *app) Advise(ctx context.Context, chat channel.Address) (string, error) {
	id, err := chatID(chat)
	if err != nil {
		return "", err
	}
	info, err := a.chatInfo(ctx, id)
	switch {
	case err == nil && (info.IsMember || isDirect(id)):
		return "", nil
	case err != nil && !answered(err, "channel_not_found"):
		return "", err
	}
	me, err := a.identity(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(absentAdvice, me.User), nil
}

func (a *app) identity(ctx context.Context) (*web.AuthTestResponse, error) {
	me, err := read(ctx, a.api.AuthTestContext)
	if err == nil && me.UserID == "" {
		err = errNotSlack
	}
	return me, err
}

func (a *app) socketURL(ctx context.Context) (string, error) {
	var url string
	err := call(ctx, func(ctx context.Context) (err error) {
		_, url, err = a.api.StartSocketModeContext(ctx)
		return err
	})
	return url, err
}

func (a *app) chatInfo(ctx context.Context, id string) (*web.Channel, error) {
	return read(ctx, func(ctx context.Context) (*web.Channel, error) {
		return a.api.GetConversationInfoContext(ctx, &web.GetConversationInfoInput{ChannelID: id})
	})
}
