package slack

import (
	"context"
	"errors"
	"strings"

	slackapi "github.com/slack-go/slack"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// Send implements [channel.Channel].
func (a *app) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	chat, err := chatID(out.Chat)
	if err != nil {
		return "", err
	}
	id, err := a.deliver(ctx, chat, out)
	if err == nil {
		a.statuses.clear(ctx, thread{chat, out.Thread})
	}
	return id, err
}

// deliver tries a simpler way after a refusal. That delivers nothing, so nothing is posted twice.
func (a *app) deliver(ctx context.Context, chat string, out channel.Outgoing) (string, error) {
	if out.File != nil {
		return a.upload(ctx, thread{chat, out.Thread}, out.File)
	}
	if out.Replaces != "" && !hasLink(out.Chunk) {
		id, err := a.write(ctx, chat, slackapi.MsgOptionUpdate(out.Replaces), out)
		if !channel.Refused(err) {
			return id, err
		}
	}
	action := slackapi.MsgOptionPost()
	if out.Thread != "" {
		action = slackapi.MsgOptionCompose(action, slackapi.MsgOptionTS(out.Thread))
	}
	id, err := a.write(ctx, chat, action, out)
	if err == nil && out.Replaces != "" && hasLink(out.Chunk) {
		// Should this fail, the draft stays above the answer, which has arrived.
		_ = a.Retract(ctx, out.Chat, out.Thread, out.Replaces)
	}
	return id, err
}

// hasLink reports whether a chunk must not be sent as an edit. Slack documents a
// way to refuse previews only for a new message.
func hasLink(chunk chats.Chunk) bool {
	return strings.Contains(chunk.Markup, `"type":"link"`) || strings.Contains(chunk.Plain, "://")
}

// write posts or updates a message: as blocks, or as plain text if Slack refuses those.
func (a *app) write(ctx context.Context, chat string, action slackapi.MsgOption, out channel.Outgoing) (string, error) {
	plain := slackapi.MsgOptionCompose(action,
		// Escaped and left unparsed, the text cannot mention anyone.
		slackapi.MsgOptionText(out.Chunk.Plain, true),
		slackapi.MsgOptionParse(false),
		slackapi.MsgOptionDisableMarkdown(),
		// For a preview Slack would fetch any URL that the model wrote, and so
		// carry data past the sandbox's network policy.
		slackapi.MsgOptionDisableLinkUnfurl(),
		slackapi.MsgOptionDisableMediaUnfurl(),
	)
	if block, err := slackapi.BlockFromJSON(out.Chunk.Markup); err == nil {
		blocks := append([]slackapi.Block{block}, buttonBlocks(out.Buttons)...)
		id, err := a.sendMessage(ctx, chat, plain, slackapi.MsgOptionBlocks(blocks...))
		if !answered(err, "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long") {
			return id, err
		}
	}
	return a.sendMessage(ctx, chat, plain)
}

func (a *app) sendMessage(ctx context.Context, chat string, options ...slackapi.MsgOption) (id string, err error) {
	err = a.api.call(ctx, func(ctx context.Context) error {
		_, id, _, err = a.api.web.SendMessageContext(ctx, chat, options...)
		return err
	})
	if err == nil && id == "" {
		return "", errors.New("slack did not say which message it made")
	}
	return id, err
}

// Draft implements [channel.Drafter].
func (a *app) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	chat, err := chatID(out.Chat)
	if err != nil {
		return "", err
	}
	if out.Replaces != "" && hasLink(out.Chunk) {
		return out.Replaces, nil // the draft stays as it is until the answer comes
	}
	return a.deliver(ctx, chat, out)
}

// Retract implements [channel.Drafter].
func (a *app) Retract(ctx context.Context, chat chats.Address, _, id string) error {
	in, err := chatID(chat)
	if err != nil {
		return err
	}
	_, err = a.sendMessage(ctx, in, slackapi.MsgOptionDelete(id))
	return err
}
