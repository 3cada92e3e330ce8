package telegram

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"chela/internal/channel"
)

// Fetch implements [channel.Fetcher]. A ref is a file's id, which lasts; the
// path to download it from is good for only an hour.
func (b *bot) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	err := b.api.call(ctx, "getFile", url.Values{"file_id": {ref}}, &file)
	if says(err, "file is too big") {
		err = errors.New("telegram gives a bot no file over 20 MB; compress it or send it in parts")
		return nil, &channel.Error{Err: err, Permanent: true}
	} else if err != nil {
		return nil, err
	}
	return b.api.download(ctx, file.Path)
}

func (c client) download(ctx context.Context, path string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.files+path, nil)
	if err != nil {
		return nil, c.unreachable(err)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("telegram answered %d to the download of a file; send it again", resp.StatusCode)
	}
	return resp.Body, nil
}
