package email

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"strconv"
	"strings"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"

	"chela/internal/channel"
	"chela/internal/clip"
)

const (
	maxParts = 100
	maxDepth = 10        // parts within one another
	maxText  = 200 << 10 // bytes kept of a mail's text
)

var errMailTooLarge = channel.Permanent("the mail is larger than %d MiB", maxMail>>20)

// A content is what a mail says and carries.
type content struct {
	text  string
	files []channel.File
	parts int // how many were read
}

func (it *item) content() (content, error) {
	if len(it.raw) > maxMail {
		return content{}, errMailTooLarge
	}
	root, _ := message.ReadWithOptions(bytes.NewReader(it.raw), &message.ReadOptions{MaxHeaderBytes: maxHeader})
	if root == nil { // with an unknown character set or encoding it can still be read
		return content{}, channel.Permanent("the mail's header is malformed or larger than %d KiB", maxHeader>>10)
	}
	var c content
	text, err := c.read(root, 0)
	c.text = clip.Short(text, maxText)
	return c, err
}

// read returns the text of a part and collects its files.
func (c *content) read(part *message.Entity, depth int) (string, error) {
	if c.parts++; c.parts > maxParts || depth > maxDepth {
		return "", channel.Permanent("the mail has more than %d parts, or nests them more than %d deep", maxParts, maxDepth)
	}
	kind, _, _ := part.Header.ContentType()
	if parts := part.MultipartReader(); parts != nil {
		return c.readParts(parts, kind == "multipart/alternative", depth)
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ";") // malformed parameters come with it
	disposition, _, _ := part.Header.ContentDisposition()
	filename, _ := (&mail.AttachmentHeader{Header: part.Header}).Filename()
	var data []byte
	var err error
	switch {
	case filename != "" || disposition == "attachment" || kind != "text/plain" && kind != "text/html":
		file := channel.File{Name: cmp.Or(clip.Line(filename, maxLine), defaultName(kind))}
		file.Data, err = io.ReadAll(part.Body)
		c.files = append(c.files, file)
	case kind == "text/html":
		data, err = htmlText(part.Body)
	default:
		data, err = io.ReadAll(io.LimitReader(part.Body, 4*maxText)) // with room for what is dropped below
	}
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return "", channel.Permanent("a part of the mail is not encoded as it says")
	}
	return strings.TrimSpace(clip.Printable(strings.ToValidUTF8(string(data), "\uFFFD"))), nil
}

// readParts joins the texts of parts. Of alternatives it takes the first, which
// is the plainest.
func (c *content) readParts(parts message.MultipartReader, alternatives bool, depth int) (string, error) {
	var texts []string
	for {
		part, _ := parts.NextPart()
		if part == nil { // the end, or as far as a damaged mail can be read
			return strings.Join(texts, "\n\n"), nil
		}
		text, err := c.read(part, depth+1)
		if err != nil {
			return "", err
		}
		if text != "" && (!alternatives || len(texts) == 0) {
			texts = append(texts, text)
		}
	}
}

func defaultName(kind string) string {
	if extensions, _ := mime.ExtensionsByType(kind); len(extensions) > 0 {
		return "attachment" + extensions[0]
	}
	return "attachment"
}

func (c content) attachments(at place) []channel.Attachment {
	var list []channel.Attachment
	for i, file := range c.files {
		list = append(list, channel.Attachment{Name: file.Name, Size: int64(len(file.Data)), Ref: fmt.Sprintf("%s/%d", at, i)})
	}
	return list
}

// Fetch implements [channel.Fetcher].
func (a *account) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	id, number, _ := strings.Cut(ref, "/")
	it, err := a.open(ctx, id)
	if err != nil {
		return nil, err
	}
	c, err := it.content()
	if err != nil {
		return nil, err
	}
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(c.files) {
		return nil, channel.Permanent("mail %s has no such attachment", id)
	}
	if len(c.files[i].Data) > channel.MaxAttachment {
		return nil, channel.ErrTooLarge
	}
	return io.NopCloser(bytes.NewReader(c.files[i].Data)), nil
}
