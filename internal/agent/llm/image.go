package llm

import (
	"encoding/base64"
	"image"
	_ "image/gif" // the formats that providers take
	_ "image/jpeg"
	_ "image/png"
	"io"
	"strings"

	_ "golang.org/x/image/webp" // likewise
)

// Limits on images that hold with every provider, however many a request has.
const (
	MaxImageSide = 2000 // pixels

	maxImageData      = 5_000_000 // bytes of base64
	maxImages         = 100
	maxTotalImageData = 18_000_000 // Gemini takes 20 MB in a request
)

// What a model reads in place of an image that it is not sent.
const (
	noVisionNote   = "[An image was here. You cannot see images: say so, and do not guess what it shows.]"
	badImageNote   = "[An image was here, but it is unreadable or too large. Say that you cannot see it.]"
	noPDFNote      = "[A PDF was here, which you cannot see.]"
	manyImagesNote = "[An image was here, but too many came at once. Read its file, or say that you cannot see it.]"
)

// An imageBudget admits a request's images message by message, so that a new one
// never changes what was sent before.
type imageBudget struct {
	count, data int
}

// admit returns b as it can be sent, or a note in its place.
func (ib *imageBudget) admit(b Block) Block {
	size, format, err := imageHeader(b.Data)
	switch {
	case err != nil, len(b.Data) > maxImageData, !isBase64(b.Data),
		min(size.Width, size.Height) < 1, max(size.Width, size.Height) > MaxImageSide:
		return Block{Type: TextBlock, Text: badImageNote}
	case ib.count == maxImages, ib.data+len(b.Data) > maxTotalImageData:
		return Block{Type: TextBlock, Text: manyImagesNote}
	}
	ib.count++
	ib.data += len(b.Data)
	return Block{Type: ImageBlock, Data: b.Data, MIMEType: "image/" + format}
}

// admitPDF is admit for a PDF, each of whose pages counts as an image.
func (ib *imageBudget) admitPDF(b Block) Block {
	if b.Pages < 1 || b.Pages > maxImages-ib.count || ib.data+len(b.Data) > maxTotalImageData || !isBase64(b.Data) {
		return Block{Type: TextBlock, Text: noPDFNote}
	}
	ib.count += b.Pages
	ib.data += len(b.Data)
	return Block{Type: ImageBlock, Data: b.Data, MIMEType: PDFType, Pages: b.Pages}
}

// ImageLoad returns how many images and pages the messages have, and their size in bytes of base64.
func ImageLoad(messages []Message) (count, size int) {
	for _, m := range messages {
		for _, b := range m.Content {
			if b.Type == ImageBlock {
				count += max(b.Pages, 1)
				size += len(b.Data)
			}
		}
	}
	return count, size
}

// TooManyImages reports whether the messages have more images than a request takes.
func TooManyImages(messages []Message) bool {
	count, size := ImageLoad(messages)
	return count > maxImages || size > maxTotalImageData
}

// imageHeader reads no more of an image than its size and format.
func imageHeader(data string) (image.Config, string, error) {
	size, format, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	switch format {
	case "jpeg", "png", "gif", "webp":
		return size, format, err
	}
	return image.Config{}, "", image.ErrFormat
}

func isBase64(data string) bool {
	if strings.Contains(data, "\n") || strings.Contains(data, "\r") { // the decoder would skip them
		return false
	}
	_, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	return err == nil
}
