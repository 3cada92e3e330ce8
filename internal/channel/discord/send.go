package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"mime/multipart"
	"net/http"

	"chela/internal/channel"
)

// A post is a new message, or new content for one.
type post struct {
	Content      string `json:"content,omitempty"`
	Nonce        string `json:"nonce,omitempty"`
	EnforceNonce bool   `json:"enforce_nonce,omitempty"`
	Flags        int    `json:"flags"`
	Pings        struct {
		Parse [0]string `json:"parse"` // the empty list: nobody
	} `json:"allowed_mentions"`
}

// newPost turns previews off. For one Discord would fetch any URL that the model
// wrote, and so carry data past the sandbox's network policy.
func newPost(chunk channel.Chunk, nonce string) post {
	return post{Content: cmp.Or(chunk.Markup, chunk.Plain), Nonce: nonce, EnforceNonce: nonce != "", Flags: suppressEmbeds}
}

// Send implements [channel.Channel].
func (b *bot) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	to, err := destination(out.Chat, out.Thread)
	if err != nil {
		return "", err
	}
	if draft, ok := parseID(out.Replaces); ok && out.File == nil {
		if err := b.api.call(ctx, http.MethodPatch, messagePath(to, draft), newPost(out.Chunk, ""), nil); err == nil {
			return out.Replaces, nil
		} else if !refused(err) {
			return "", err
		}
	}
	var sent message
	if path := channelPath(to) + "/messages"; out.File != nil {
		err = b.api.upload(ctx, path, newPost(channel.Chunk{}, out.Key), out.File, &sent)
	} else {
		err = b.api.call(ctx, http.MethodPost, path, newPost(out.Chunk, out.Key), &sent)
	}
	if err != nil {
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
func (b *bot) Retract(ctx context.Context, chat channel.Address, thread, id string) error {
	in, err := destination(chat, thread)
	if err != nil {
		return err
	}
	draft, ok := parseID(id)
	if !ok {
		return permanent("%q is not a discord message", id)
	}
	return b.api.call(ctx, http.MethodDelete, messagePath(in, draft), nil, nil)
}

// Typing implements [channel.Typist].
func (b *bot) Typing(ctx context.Context, chat channel.Address, thread string) error {
	in, err := destination(chat, thread)
	if err != nil {
		return err
	}
	return b.api.call(ctx, http.MethodPost, channelPath(in)+"/typing", nil, nil)
}

func (c client) upload(ctx context.Context, path string, p post, file *channel.File, result any) error {
	payload, err := json.Marshal(p)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if err := form.WriteField("payload_json", string(payload)); err != nil {
		return err
	}
	part, err := form.CreateFormFile("files[0]", cmp.Or(file.Name, "file"))
	if err != nil {
		return err
	}
	if _, err := part.Write(file.Data); err != nil {
		return err
	}
	if err := form.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	return c.do(ctx, http.MethodPost, path, form.FormDataContentType(), &body, result)
}
