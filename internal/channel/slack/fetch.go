package slack

import (
	"bytes"
	"context"
	"errors"
	"io"

	web "github.com/slack-go/slack"

	"chela/internal/channel"
)

var errTooLarge = errors.New("the file is too large")

// Fetch implements [channel.Fetcher]. The library sends the token to no host but Slack's.
func (a *app) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	if !isID(ref, "F") {
		return nil, permanent("%q is not a slack file", ref)
	}
	file, err := read(ctx, func(ctx context.Context) (*web.File, error) {
		file, _, _, err := a.api.GetFileInfoContext(ctx, ref, 1, 1)
		return file, err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	var content cappedBuffer
	if err := a.api.GetFileContext(ctx, file.URLPrivate, &content); errors.Is(err, errTooLarge) {
		return nil, permanent("%w; send one of at most %d MB", err, channel.MaxAttachment>>20)
	} else if err != nil {
		return nil, classify(err)
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// A cappedBuffer holds no more than one attachment may.
type cappedBuffer []byte

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > channel.MaxAttachment {
		return 0, errTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}
