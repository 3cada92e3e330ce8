package mcp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"chela/internal/llm"
	"chela/internal/picture"
)

const maxImages = 8

// NoText stands for the text of a result that has none.
const NoText = "[No text.]"

// A result is what a server answers to the call of a tool.
type result struct {
	Content           []item
	StructuredContent any
	IsError           bool

	// A server that is not done yet sets these.
	ResultType, RequestState string
	InputRequests            map[string]any
}

// An item is a piece of a result, of any type.
type item struct {
	Type, Text, Data       string
	Name, URI, Description string
	Resource               struct{ URI, Text, Blob string }
}

// render returns a result as one text, so that one cap bounds it, and its images.
func (r result) render(hide func(string) string) llm.Content {
	var texts []string
	var images llm.Content
	for _, item := range r.Content {
		text, image := item.unpack()
		if image != nil && len(images) == maxImages {
			text = fmt.Sprintf("[An image was left out: at most %d are shown.]", maxImages)
		} else if image != nil {
			block, err := picture.Fit(image)
			if err == nil {
				images = append(images, block)
				continue
			}
			text = fmt.Sprintf("[An image was left out: %v.]", err)
		}
		texts = append(texts, text)
	}
	text := strings.TrimSpace(strings.Join(texts, "\n"))
	if text == "" && r.StructuredContent != nil {
		text = compact(r.StructuredContent)
	}
	return append(llm.Text(cmp.Or(hide(text), NoText)), images...)
}

func (i item) unpack() (text string, image []byte) {
	data, _ := base64.StdEncoding.DecodeString(cmp.Or(i.Data, i.Resource.Blob)) // what is damaged is no picture
	switch {
	case i.Type == "text":
		return i.Text, nil
	case i.Type == "resource_link":
		return fmt.Sprintf("[%s](%s) %s", i.Name, i.URI, i.Description), nil
	case i.Type == "image" || i.Type == "resource" && picture.Is(data):
		return "", data
	case i.Type == "resource" && i.Resource.Blob == "":
		return i.Resource.URI + ":\n" + i.Resource.Text, nil
	}
	return "[Content that is neither text nor an image was left out.]", nil
}
