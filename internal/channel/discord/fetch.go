package discord

import (
	"context"
	"fmt"
	"io"

	"chela/internal/channel"
)

// refFormat names an attachment by channel, message and its own id.
const refFormat = "%d/%d/%d"

// Fetch implements [channel.Fetcher]. An attachment's URL expires, so it reads
// the message again for a fresh one.
func (b *bot) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var in, id, file snowflake
	if _, err := fmt.Sscanf(ref, refFormat, &in, &id, &file); err != nil {
		return nil, channel.Permanent("%q is not a discord attachment", ref)
	}
	var m message
	if err := b.api.read(ctx, messagePath(in, id), &m); err != nil {
		return nil, err
	}
	files := b.api
	files.Authorization = "" // the URL is signed, and on another host
	for _, part := range m.parts() {
		for _, a := range part.Attachments {
			if a.ID == file {
				return files.Download(ctx, a.URL)
			}
		}
	}
	return nil, channel.Permanent("the attachment is no longer on discord; send it again")
}
