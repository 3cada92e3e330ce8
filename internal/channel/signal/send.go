package signal

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// Send implements [channel.Channel].
func (a *account) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	if out.Replaces == "" || out.File != nil {
		sent, err := a.announce(ctx, out)
		return sent.id(), err
	}
	if draft, ok := a.editable(out.Replaces); ok {
		_, err := a.post(ctx, out, params{"editTimestamp": draft.latest})
		return out.Replaces, err
	}
	sent, err := a.announce(ctx, out)
	if err == nil {
		_ = a.Retract(ctx, out.Chat, out.Thread, out.Replaces) // the answer has arrived either way
	}
	return sent.id(), err
}

// announce sends a new message. On a shared number the phone would otherwise
// take it for the owner's own, and make no sound.
func (a *account) announce(ctx context.Context, out channel.Outgoing) (revision, error) {
	further := params{"notifySelf": a.shared}
	author, stamp, _ := strings.Cut(out.Quotes.ID, "/")
	if timestamp, err := strconv.ParseInt(stamp, 10, 64); err == nil {
		further["quoteAuthor"] = author
		further["quoteTimestamp"] = timestamp
		further["quoteMessage"] = out.Quotes.Text
	}
	return a.post(ctx, out, further)
}

// post sends a message with further parameters.
func (a *account) post(ctx context.Context, out channel.Outgoing, further params) (revision, error) {
	p, err := destination(out.Chat)
	if err != nil {
		return revision{}, err
	}
	maps.Copy(p, further)
	timeout := callTimeout
	if out.File != nil {
		if err := checkFile(out.File); err != nil {
			return revision{}, err
		}
		timeout = uploadTimeout
		p["message"] = a.signature()
		p["attachments"] = out.File
		p["voiceNote"] = out.File.IsVoice()
	} else {
		chunk := readChunk(out.Chunk)
		p["message"] = chunk.Text
		p["textStyles"] = chunk.Styles
	}
	var sent struct {
		Timestamp int64 `json:"timestamp"`
	}
	err = a.daemon.call(ctx, timeout, "send", p, &sent)
	return revision{first: sent.Timestamp, latest: sent.Timestamp}, err
}

// Typing implements [channel.Typist]. On a shared number it shows nothing, as the
// sign would be the owner's.
func (a *account) Typing(ctx context.Context, chat chats.Address, _ string) error {
	p, err := destination(chat)
	if err != nil || a.shared {
		return err
	}
	return a.daemon.call(ctx, callTimeout, "sendTyping", p, nil)
}

// destination needs no case for Note to Self: the daemon knows its own UUID.
func destination(chat chats.Address) (params, error) {
	person, err := parse(chat)
	if err != nil {
		return nil, err
	}
	id := []string{strings.TrimPrefix(string(chat), name+":")}
	if person == "" {
		return params{"groupId": id}, nil
	}
	return params{"recipient": id}, nil
}
