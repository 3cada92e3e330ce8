package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"chela/internal/channel"
	"chela/internal/channel/rest"
	"chela/internal/state/chats"
)

// A post is a new message, or new content for one.
type post struct {
	Content      string      `json:"content,omitempty"`
	Nonce        string      `json:"nonce,omitempty"`
	EnforceNonce bool        `json:"enforce_nonce,omitempty"`
	Flags        int         `json:"flags"`
	Rows         []buttonRow `json:"components,omitempty"`
	RepliesTo    reference   `json:"message_reference,omitzero"`
	Pings        struct {
		Parse [0]string `json:"parse"` // the empty list: nobody
	} `json:"allowed_mentions"`
}

type reference struct {
	ID        string `json:"message_id"`
	MustExist bool   `json:"fail_if_not_exists"`
}

// newPost turns previews off. For one Discord would fetch any URL that the model
// wrote, and so carry data past the sandbox's network policy.
func newPost(out channel.Outgoing, nonce string) []byte {
	p := post{
		Content: cmp.Or(out.Chunk.Markup, out.Chunk.Plain), Rows: buttonRows(out.Buttons),
		Nonce: nonce, EnforceNonce: nonce != "", Flags: suppressEmbeds,
	}
	p.RepliesTo.ID = out.Quotes.ID
	if out.Silent {
		p.Flags |= silent
	}
	data, _ := json.Marshal(p) // strings and numbers cannot fail
	return data
}

// Send implements [channel.Channel].
func (b *bot) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	to, err := destination(out.Chat, out.Thread)
	if err != nil {
		return "", err
	}
	if draft, ok := parseID(out.Replaces); ok && out.File == nil {
		edit := newPost(channel.Outgoing{Chunk: out.Chunk, Buttons: out.Buttons}, "") // the rest cannot be changed
		err := b.api.call(ctx, http.MethodPatch, messagePath(to, draft), rest.JSON(edit), nil)
		if err == nil {
			return out.Replaces, nil
		}
		if !channel.Refused(err) {
			return "", err
		}
	}
	body := rest.JSON(newPost(out, out.Key))
	if out.File != nil {
		payload := newPost(channel.Outgoing{}, out.Key)
		body = rest.Upload(url.Values{"payload_json": {string(payload)}}, "files[0]", out.File)
	}
	var sent message
	if err := b.api.call(ctx, http.MethodPost, channelPath(to)+"/messages", body, &sent); err != nil {
		return "", err
	}
	return sent.ID.String(), nil
}

// Draft implements [channel.Drafter]. A draft has no nonce, or Discord could take
// the final text for a repeat of it.
func (b *bot) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	out.Key = ""
	return b.Send(ctx, out)
}

// Retract implements [channel.Drafter].
func (b *bot) Retract(ctx context.Context, chat chats.Address, thread, id string) error {
	in, err := destination(chat, thread)
	if err != nil {
		return err
	}
	draft, ok := parseID(id)
	if !ok {
		return channel.Permanent("%q is not a discord message", id)
	}
	return b.api.call(ctx, http.MethodDelete, messagePath(in, draft), rest.Body{}, nil)
}

// Typing implements [channel.Typist].
func (b *bot) Typing(ctx context.Context, chat chats.Address, thread string) error {
	in, err := destination(chat, thread)
	if err != nil {
		return err
	}
	return b.api.call(ctx, http.MethodPost, channelPath(in)+"/typing", rest.Body{}, nil)
}
