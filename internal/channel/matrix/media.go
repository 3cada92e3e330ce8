package matrix

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"go.mau.fi/util/exmime"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto/attachment"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/channel"
)

// A fileRef is all that is needed to download a file and decrypt it.
type fileRef struct {
	URL id.ContentURIString       `json:"url"`
	Key *attachment.EncryptedFile `json:"key,omitempty"`
}

func attachments(content *event.MessageEventContent) []channel.Attachment {
	source := fileRef{URL: content.URL}
	if content.File != nil {
		source = fileRef{URL: content.File.URL, Key: &content.File.EncryptedFile}
	}
	ref, err := json.Marshal(source)
	if err != nil || !content.MsgType.IsMedia() {
		return nil
	}
	info, name := content.GetInfo(), cmp.Or(content.GetFileName(), "file")
	if path.Ext(name) == "" {
		name += exmime.ExtensionFromMimetype(info.MimeType)
	}
	return []channel.Attachment{{Name: name, Size: int64(max(info.Size, 0)), Voice: content.MSC3245Voice != nil, Ref: string(ref)}}
}

// Fetch implements [channel.Fetcher]. It asks only the account's own homeserver.
func (a *account) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var source fileRef
	if json.Unmarshal([]byte(ref), &source) != nil || !source.URL.ParseOrIgnore().IsValid() {
		return nil, channel.Permanent("the message does not say where on matrix its file is; ask for it again")
	}
	s, err := a.connect(ctx)
	if err != nil {
		return nil, explain(err)
	}
	resp, err := s.media.Download(ctx, source.URL.ParseOrIgnore())
	if err != nil {
		return nil, explain(err)
	}
	if source.Key == nil {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	return decryptFile(resp.Body, source.Key)
}

// decryptFile reads the whole file, since none of it is known to be genuine before that.
func decryptFile(body io.Reader, key *attachment.EncryptedFile) (io.ReadCloser, error) {
	data, err := io.ReadAll(io.LimitReader(body, channel.MaxAttachment+1))
	if err != nil {
		return nil, fmt.Errorf("the download from matrix broke off: %w", err)
	}
	if len(data) > channel.MaxAttachment {
		return nil, channel.ErrTooLarge
	}
	if err := key.DecryptInPlace(data); err != nil {
		return nil, channel.Permanent("cannot decrypt the file (%w); ask for it again", err)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// upload returns the content of a message with the file. Of a file for an
// encrypted room the homeserver learns only the size.
func (s *session) upload(ctx context.Context, room *room, file *channel.File) (*event.MessageEventContent, error) {
	name, mime := cmp.Or(file.Name, "file"), http.DetectContentType(file.Data)
	content := &event.MessageEventContent{
		MsgType: messageType(mime), Body: name, FileName: name,
		Info: &event.FileInfo{MimeType: mime, Size: len(file.Data)},
	}
	if file.IsVoice() {
		content.MsgType, content.Info.MimeType = event.MsgAudio, "audio/ogg"
		content.MSC3245Voice, content.MSC1767Audio = &event.MSC3245Voice{}, &event.MSC1767Audio{}
	}
	req := mautrix.ReqUploadMedia{ContentBytes: file.Data, ContentType: content.Info.MimeType}
	if room.encrypted() {
		content.File = &event.EncryptedFileInfo{EncryptedFile: *attachment.NewEncryptedFile()}
		req = mautrix.ReqUploadMedia{ContentBytes: bytes.Clone(file.Data), ContentType: "application/octet-stream"}
		content.File.EncryptInPlace(req.ContentBytes)
	}
	if req.ContentBytes == nil {
		req.ContentBytes = []byte{} // for nil mautrix would send "{}"
	}
	uploaded, err := s.media.UploadMedia(ctx, req)
	if err != nil {
		return nil, err
	}
	if room.encrypted() {
		content.File.URL = uploaded.ContentURI.CUString()
	} else {
		content.URL = uploaded.ContentURI.CUString()
	}
	return content, nil
}

func messageType(mime string) event.MessageType {
	switch family, _, _ := strings.Cut(mime, "/"); family {
	case "image":
		return event.MsgImage
	case "audio":
		return event.MsgAudio
	case "video":
		return event.MsgVideo
	}
	return event.MsgFile
}
