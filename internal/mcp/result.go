package mcp

import (
	"cmp"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/llm"
	"chela/internal/picture"
)

const maxImages = 8

// NoText stands for the text of a result that has none.
const NoText = "[No text.]"

// render returns a result as one text, so that one cap bounds it, and its images.
func render(result *sdk.CallToolResult, hide func(string) string) llm.Content {
	var texts []string
	var images llm.Content
	for _, item := range result.Content {
		text, image := unpack(item)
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
	if len(texts) == 0 && result.StructuredContent != nil {
		texts = append(texts, compact(result.StructuredContent))
	}
	text := hide(strings.TrimSpace(strings.Join(texts, "\n")))
	return append(llm.Text(cmp.Or(text, NoText)), images...)
}

func unpack(item sdk.Content) (text string, image []byte) {
	switch item := item.(type) {
	case *sdk.TextContent:
		return item.Text, nil
	case *sdk.ImageContent:
		return "", item.Data
	case *sdk.ResourceLink:
		return fmt.Sprintf("[%s](%s) %s", item.Name, item.URI, item.Description), nil
	case *sdk.EmbeddedResource:
		if r := item.Resource; r != nil && picture.Is(r.Blob) {
			return "", r.Blob
		} else if r != nil && r.Blob == nil {
			return r.URI + ":\n" + r.Text, nil
		}
	}
	return "[Content that is neither text nor an image was left out.]", nil
}
