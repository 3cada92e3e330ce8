package telegram

import (
	"context"
	"net/http"
	"net/url"
	"path"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// Draft implements [channel.Drafter]. A draft is an ordinary message that is
// edited. Telegram's own drafts exist only in private chats, and while one shows,
// the Android app does not let the person send anything, not even /stop.
func (b *bot) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	if out.Replaces == "" {
		return b.Send(ctx, out)
	}
	return out.Replaces, b.edit(ctx, out)
}

// Retract implements [channel.Drafter].
func (b *bot) Retract(ctx context.Context, chat chats.Address, _, id string) error {
	params, err := b.target(chat, id)
	if err != nil {
		return err
	}
	return b.api.call(ctx, "deleteMessage", params, nil)
}

func (b *bot) edit(ctx context.Context, out channel.Outgoing) error {
	params, err := b.target(out.Chat, out.Replaces)
	if err != nil {
		return err
	}
	setButtons(params, out.Buttons)
	if err := b.writeChunk(ctx, "editMessageText", params, out.Chunk, nil); !unchanged(err) {
		return err
	}
	return nil
}

func unchanged(err error) bool { return says(err, "message is not modified") }

// target names the message with this id. One from before a group was upgraded,
// or from another bot, is refused as Telegram refuses a message that is gone:
// its number now belongs to some other message.
func (b *bot) target(chat chats.Address, id string) (url.Values, error) {
	params, err := destination(chat, "")
	if err != nil {
		return nil, err
	}
	if path.Dir(id) != decimal(b.id)+"/"+params.Get("chat_id") {
		return nil, (&refusal{Code: http.StatusBadRequest, Description: "the message is not in this chat"}).classify()
	}
	params.Set("message_id", path.Base(id))
	return params, nil
}
