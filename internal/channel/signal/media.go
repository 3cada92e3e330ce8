package signal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"chela/internal/channel"
)

// longText is the type of the attachment that a long message travels in. The
// daemon has put it into the message already.
const longText = "text/x-signal-plain"

func (d *dataMessage) files() []channel.Attachment {
	var files []channel.Attachment
	for _, a := range d.Attachments {
		if a.Type != longText && a.ID != "" && !d.ViewOnce {
			files = append(files, channel.Attachment{Name: cmp.Or(a.Name, a.madeUpName()), Size: a.Size, Voice: a.isVoice(), Ref: a.ID})
		}
	}
	return files
}

// madeUpName is such as "image.jpg". The daemon's copy has an extension if the
// type is a common one.
func (a attachment) madeUpName() string {
	kind, subtype, _ := strings.Cut(cmp.Or(a.Type, "file/bin"), "/")
	return kind + cmp.Or(path.Ext(a.ID), "."+subtype)
}

// isVoice is a guess, since the daemon leaves out Signal's own flag. The apps
// record in AAC, and mostly give the recording no name.
func (a attachment) isVoice() bool {
	return a.Type == "audio/aac" || a.Type == "audio/mp4" || a.Name == "" && strings.HasPrefix(a.Type, "audio/")
}

// describe returns a few words in brackets for what cannot be fetched, or "".
func (d *dataMessage) describe() string {
	switch {
	case d.ViewOnce: // its sender wants no copy kept
		return channel.Describe("view-once media")
	case d.Sticker != nil:
		return channel.Describe("sticker")
	case d.Payment != nil:
		return channel.Describe("payment")
	case d.Poll != nil:
		return channel.Describe("poll", d.Poll.Question)
	case len(d.Contacts) > 0:
		c := d.Contacts[0]
		details := []string{c.Name.Given, c.Name.Family}
		for _, phone := range c.Phones {
			details = append(details, phone.Number)
		}
		return channel.Describe("contact", details...)
	}
	return ""
}

// Fetch implements [channel.Fetcher]. A ref names the copy that the daemon
// downloaded when the message came.
func (a *account) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var file struct {
		Data []byte `json:"data"`
	}
	err := a.daemon.call(ctx, callTimeout, "getAttachment", params{"id": ref}, &file)
	if errors.Is(err, errTooLong) {
		return nil, channel.ErrTooLarge
	} else if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(file.Data)), nil
}
