package telegram

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"chela/internal/channel"
	"chela/internal/channel/rest"
	"chela/internal/state/chats"
)

const (
	maxPhoto = 10 << 20
	maxFile  = 50 << 20
)

// Send implements [channel.Channel]. A bad request delivers nothing, so trying a
// simpler form after one cannot post twice.
func (b *bot) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	params, err := destination(out.Chat, out.Thread)
	if err != nil {
		return "", err
	}
	if out.Replaces != "" && out.File == nil {
		if err := b.edit(ctx, out); !refused(err, http.StatusBadRequest) {
			return out.Replaces, err
		}
		_ = b.Retract(ctx, out.Chat, out.Thread, out.Replaces) // most likely it is gone already
	}
	setButtons(params, out.Buttons)
	if out.Silent {
		params.Set("disable_notification", "true")
	}
	if quoted, err := b.target(out.Chat, out.Quotes.ID); err == nil {
		params.Set("reply_parameters", `{"allow_sending_without_reply":true,"message_id":`+quoted.Get("message_id")+"}")
	}
	var sent message
	if out.File != nil {
		err = b.sendFile(ctx, params, out.File, &sent)
	} else {
		err = b.writeChunk(ctx, "sendMessage", params, out.Chunk, &sent)
	}
	if err != nil {
		return "", err
	}
	return b.messageID(&sent), nil
}

// writeChunk calls a method that takes text, falling back on the plain form.
func (b *bot) writeChunk(ctx context.Context, method string, params url.Values, chunk chats.Chunk, result any) error {
	// For a preview Telegram would fetch any URL that the model wrote, and so
	// carry data past the sandbox's network policy.
	params.Set("link_preview_options", `{"is_disabled":true}`)
	if chunk.Markup != "" {
		params.Set("text", chunk.Markup)
		params.Set("parse_mode", "HTML")
		if err := b.api.call(ctx, method, params, result); !refused(err, http.StatusBadRequest) || unchanged(err) {
			return err
		}
		params.Del("parse_mode")
	}
	params.Set("text", chunk.Plain)
	return b.api.call(ctx, method, params, result)
}

func (b *bot) sendFile(ctx context.Context, params url.Values, file *chats.File, sent *message) error {
	if file.Size() > maxFile {
		return channel.Permanent("%q is over telegram's limit of %d MB; compress it or send it in parts",
			file.Name, maxFile>>20)
	}
	upload := func(method, field string) error {
		return b.api.post(ctx, method, rest.Upload(params, field, file), sent)
	}
	switch {
	case isPhoto(file):
		if err := upload("sendPhoto", "photo"); !refused(err, http.StatusBadRequest) {
			return err
		}
	case file.IsVoice(): // which a person's settings may refuse
		if err := upload("sendVoice", "voice"); !refused(err, http.StatusBadRequest) {
			return err
		}
	}
	return upload("sendDocument", "document")
}

func isPhoto(file *chats.File) bool {
	switch file.MediaType() {
	case "image/jpeg", "image/png", "image/webp":
		return file.Size() <= maxPhoto
	}
	return false
}

// Typing implements [channel.Typist].
func (b *bot) Typing(ctx context.Context, chat chats.Address, thread string) error {
	params, err := destination(chat, thread)
	if err != nil {
		return err
	}
	params.Set("action", "typing")
	return b.api.call(ctx, "sendChatAction", params, nil)
}

func destination(chat chats.Address, thread string) (url.Values, error) {
	id, err := chatID(chat)
	if err != nil {
		return nil, err
	}
	params := url.Values{"chat_id": {decimal(id)}}
	if topic, direct := strings.CutPrefix(thread, directPrefix); direct {
		params.Set("direct_messages_topic_id", topic)
	} else if thread != "" {
		params.Set("message_thread_id", thread)
	}
	return params, nil
}
