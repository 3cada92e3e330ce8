package signal

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"chela/internal/channel"
)

// maxFile, in base64, stays below the 20,000,000 characters that the daemon's
// JSON parser takes in one string.
const maxFile = 14 << 20

// Send implements [channel.Channel].
func (a *account) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	if out.Replaces == "" || out.File != nil {
		sent, err := a.post(ctx, out, 0)
		return sent.id(), err
	}
	if draft, ok := a.editable(out.Replaces); ok {
		_, err := a.post(ctx, out, draft.latest)
		return out.Replaces, err
	}
	sent, err := a.post(ctx, out, 0)
	if err == nil {
		_ = a.Retract(ctx, out.Chat, out.Thread, out.Replaces) // the answer has arrived either way
	}
	return sent.id(), err
}

// post sends a message, or an edit of the one with the given timestamp.
func (a *account) post(ctx context.Context, out channel.Outgoing, replaces int64) (revision, error) {
	p, err := destination(out.Chat)
	if err != nil {
		return revision{}, err
	}
	timeout := callTimeout
	if out.File != nil {
		uri, err := dataURI(out.File)
		if err != nil {
			return revision{}, err
		}
		p["message"], p["attachments"], timeout = a.signature(), []string{uri}, uploadTimeout
	} else {
		chunk := readChunk(out.Chunk)
		p["message"], p["textStyles"] = chunk.Text, chunk.Styles
	}
	if replaces != 0 {
		p["editTimestamp"] = replaces
	}
	var sent struct {
		Timestamp int64 `json:"timestamp"`
	}
	err = a.daemon.call(ctx, timeout, "send", p, &sent)
	return revision{first: sent.Timestamp, latest: sent.Timestamp}, err
}

// dataURI lets the daemon run as another user or on another machine. It would
// take anything that is not a well-formed URI for the path of a file of its own.
func dataURI(file *channel.File) (string, error) {
	if len(file.Data) == 0 {
		return "", channel.Permanent("%q is empty, and signal-cli sends no empty file", file.Name)
	} else if len(file.Data) > maxFile {
		return "", channel.Permanent("%q is over signal-cli's limit of %d MB; compress it or send it in parts", file.Name, maxFile>>20)
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(file.Data), ";")
	filename := url.QueryEscape(cmp.Or(file.Name, "file"))
	return "data:" + mediaType + ";filename=" + filename + ";base64," + base64.StdEncoding.EncodeToString(file.Data), nil
}

// Typing implements [channel.Typist]. On a shared number it shows nothing, as the
// sign would be the owner's.
func (a *account) Typing(ctx context.Context, chat channel.Address, _ string) error {
	p, err := destination(chat)
	if err != nil || a.shared {
		return err
	}
	return a.daemon.call(ctx, callTimeout, "sendTyping", p, nil)
}

// destination needs no case for Note to Self: the daemon knows its own UUID.
func destination(chat channel.Address) (params, error) {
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
