package discord

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// refFormat names an attachment by channel, message and its own id.
const refFormat = "%d/%d/%d"

// Fetch implements [channel.Fetcher]. An attachment's URL expires, so it reads
// the message again for a fresh one.
func (b *bot) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var in, id, file snowflake
	if _, err := fmt.Sscanf(ref, refFormat, &in, &id, &file); err != nil {
		return nil, permanent("%q is not a discord attachment", ref)
	}
	var m message
	if err := b.api.read(ctx, messagePath(in, id), &m); err != nil {
		return nil, err
	}
	for _, part := range m.parts() {
		for _, a := range part.Attachments {
			if a.ID == file {
				return b.api.download(ctx, a.URL)
			}
		}
	}
	return nil, permanent("the attachment is no longer on discord; send it again")
}

// download sends no token: the URL is signed, and on another host.
func (c client) download(ctx context.Context, url string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, unreachable(err)
	}
	req.Header.Set("User-Agent", userAgent)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, unreachable(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("discord answered %d for the attachment; send it again", resp.StatusCode)
	}
	return resp.Body, nil
}
