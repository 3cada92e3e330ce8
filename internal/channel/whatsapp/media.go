package whatsapp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // for the size of a photo
	_ "image/png"
	"io"
	"math"
	"mime"
	"net/http"
	"path"
	"strings"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/channel"
)

const maxPhoto = 5 << 20 // a larger one is sent as a document

// A mediaMessage is a message of any type that has a file.
type mediaMessage interface {
	whatsmeow.DownloadableMessage
	contextual
	GetMimetype() string
	GetFileLength() uint64
}

// A mediaRef is all that it takes to download and decrypt a file.
type mediaRef struct {
	Type    whatsmeow.MediaType `json:"type"`
	Path    string              `json:"path"`
	Key     []byte              `json:"key"`
	Hash    []byte              `json:"hash"`
	EncHash []byte              `json:"enc_hash"`
}

func (r mediaRef) GetMediaType() whatsmeow.MediaType { return r.Type }
func (r mediaRef) GetDirectPath() string             { return r.Path }
func (r mediaRef) GetMediaKey() []byte               { return r.Key }
func (r mediaRef) GetFileSHA256() []byte             { return r.Hash }
func (r mediaRef) GetFileEncSHA256() []byte          { return r.EncHash }

// attached names a file after its kind, if the sender gave it no name.
func attached(m mediaMessage, caption, kind, name string) content {
	ref, _ := json.Marshal(mediaRef{ // text and bytes cannot fail
		Type: whatsmeow.GetMediaType(m), Path: m.GetDirectPath(),
		Key: m.GetMediaKey(), Hash: m.GetFileSHA256(), EncHash: m.GetFileEncSHA256(),
	})
	if name = cmp.Or(name, kind); path.Ext(name) == "" {
		name += extension(m.GetMimetype())
	}
	file := channel.Attachment{Name: name, Size: int64(min(m.GetFileLength(), math.MaxInt64)), Ref: string(ref)}
	return content{text: caption, files: []channel.Attachment{file}, context: m.GetContextInfo()}
}

// extension knows the types that WhatsApp's apps send without a name.
func extension(mimeType string) string {
	mimeType, _, _ = strings.Cut(mimeType, ";")
	return map[string]string{
		"image/jpeg": ".jpg", "image/png": ".png", "image/webp": ".webp", "video/mp4": ".mp4", "application/pdf": ".pdf",
		"audio/ogg": ".ogg", "audio/mpeg": ".mp3", "audio/mp4": ".m4a", "audio/aac": ".aac", "audio/amr": ".amr",
	}[mimeType]
}

// Fetch implements [channel.Fetcher].
func (a *account) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var media mediaRef
	if err := json.Unmarshal([]byte(ref), &media); err != nil {
		return nil, channel.Permanent("the attachment is not one of whatsapp's")
	}
	// A run that resumes at start-up asks before the login is done.
	c, err := a.awaitClient(ctx)
	if err != nil {
		return nil, err
	}
	data, err := c.Download(ctx, media)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, channel.ErrTooLarge
	}
	if isAny(err, whatsmeow.ErrMediaDownloadFailedWith403, whatsmeow.ErrMediaDownloadFailedWith404, whatsmeow.ErrMediaDownloadFailedWith410) {
		return nil, channel.Permanent("whatsapp no longer has the file; send it again")
	}
	if err != nil {
		return nil, fmt.Errorf("download from whatsapp: %w", err)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// upload returns the message that shows a file.
func upload(ctx context.Context, c client, file *channel.File, caption string) (*waE2E.Message, error) {
	if len(file.Data) > channel.MaxAttachment {
		return nil, channel.ErrTooLarge
	}
	photo, format, err := image.DecodeConfig(bytes.NewReader(file.Data))
	if err == nil && (format == "jpeg" || format == "png") && len(file.Data) <= maxPhoto {
		up, err := c.Upload(ctx, file.Data, whatsmeow.MediaImage)
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength,
			Mimetype: new("image/" + format), Caption: &caption,
			Width: new(uint32(photo.Width)), Height: new(uint32(photo.Height)),
		}}, err
	}
	// A voice note takes no caption, and unsigned it would pass for the owner's.
	if file.IsVoice() && caption == "" {
		up, err := c.Upload(ctx, file.Data, whatsmeow.MediaAudio)
		return &waE2E.Message{AudioMessage: &waE2E.AudioMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength,
			Mimetype: new("audio/ogg; codecs=opus"), PTT: new(true),
		}}, err
	}
	mimeType, _, _ := strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(file.Name)), "application/octet-stream"), ";")
	up, err := c.Upload(ctx, file.Data, whatsmeow.MediaDocument)
	return &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
		URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey,
		FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength,
		Mimetype: &mimeType, Caption: &caption, FileName: &file.Name, Title: &file.Name,
	}}, err
}
