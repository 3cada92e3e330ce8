package model

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/state/models"
)

// A part is a piece of content in any protocol.
type part struct {
	Type   string  `json:"type"`
	Text   *string `json:"text"`
	Source struct {
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	ImageURL  any             `json:"image_url"` // a string, or an object with one
	File      file            `json:"file"`      // in Chat Completions
	Filename  string          `json:"filename"`
	FileData  string          `json:"file_data"`
	Thinking  *string         `json:"thinking"`
	Signature string          `json:"signature"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   parts           `json:"content"`
	IsError   bool            `json:"is_error"`
	Marker    *struct{}       `json:"cache_control"`
}

type file struct {
	Name string `json:"filename"`
	Data string `json:"file_data"`
}

// parts is content, which may be given as a string.
type parts []part

func (p *parts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(p))
	}
	*p = make(parts, 1)
	return json.Unmarshal(data, &(*p)[0].Text)
}

// convert reads text and images, which have the given types in the protocol. A PDF may be where an image may.
func (p parts) convert(textType, imageType string) (llm.Content, error) {
	pdfType := map[string]string{"image": "document", "image_url": "file", "input_image": "input_file"}[imageType]
	var content llm.Content
	for _, part := range p {
		switch {
		case part.Text != nil && (part.Type == "" || part.Type == textType):
			content = append(content, llm.Block{Type: llm.TextBlock, Text: *part.Text})
		case imageType != "" && part.Type == imageType && !part.image().IsPDF():
			content = append(content, part.image())
		case pdfType != "" && part.Type == pdfType && part.pdf().IsPDF():
			content = append(content, part.pdf())
		default:
			return nil, fmt.Errorf("content of type %q is not allowed here, or lacks a field", part.Type)
		}
	}
	return content, nil
}

func (p part) image() llm.Block {
	b := llm.Block{Type: llm.ImageBlock, MIMEType: p.Source.MediaType, Data: p.Source.Data}
	url := p.ImageURL
	if fields, ok := url.(object); ok {
		url = fields["url"]
	}
	if url, ok := url.(string); ok {
		b.MIMEType, b.Data, _ = strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	}
	return b
}

// pdf returns a block that is no PDF if a field is missing.
func (p part) pdf() llm.Block {
	switch {
	case p.Type == "file" && p.File.Name != "":
		return part{ImageURL: p.File.Data}.image()
	case p.Type == "input_file" && p.Filename != "":
		return part{ImageURL: p.FileData}.image()
	case p.Type == "document":
		return p.image()
	}
	return llm.Block{}
}

func (p parts) marked() bool { return len(p) > 0 && p[len(p)-1].Marker != nil }

func checkNotBlank(content llm.Content) error {
	for _, b := range content {
		if b.Type == llm.TextBlock && strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
	}
	return nil
}

func validName(name string, maxLen int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= maxLen && strings.Trim(name, allowed) == ""
}

func isObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data)
}

// limits returns the longest tool name and call id of a protocol.
func limits(api models.API) (name, id int) {
	switch api {
	case models.AnthropicMessages:
		return 128, 256
	case models.OpenAIResponses:
		return 64, 64
	}
	return 64, 40
}

func checkTools(r *Request) error {
	maxName, _ := limits(r.API)
	seen := map[string]bool{}
	for _, t := range r.Tools {
		if !validName(t.Name, maxName) || seen[t.Name] {
			return fmt.Errorf("tool name %q is ill-formed or not unique", t.Name)
		}
		if !isObject(t.Parameters) {
			return fmt.Errorf("tool %q has no schema", t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}

// checkPairs checks that calls are well-formed and that each is answered at once.
func checkPairs(r *Request) error {
	maxName, maxID := limits(r.API)
	seen := map[string]bool{}
	open := map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == llm.ToolResult {
			if !open[m.ToolCallID] {
				return fmt.Errorf("message %d: the result for %q has no call in the previous message", i, m.ToolCallID)
			}
			delete(open, m.ToolCallID)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Content.Calls() {
			switch {
			case !validName(call.ID, maxID), seen[call.ID]:
				return fmt.Errorf("message %d: call id %q is ill-formed or not unique", i, call.ID)
			case !validName(call.Name, maxName):
				return fmt.Errorf("message %d: tool name %q is ill-formed", i, call.Name)
			case !isObject(call.Arguments):
				return fmt.Errorf("message %d: the arguments of %q are not a JSON object", i, call.ID)
			}
			seen[call.ID] = true
			open[call.ID] = true
		}
	}
	for id := range open {
		return fmt.Errorf("call %q was found without a result immediately after", id)
	}
	if r.Messages[0].Role != llm.User {
		return errors.New("the first message must use the user role")
	}
	if r.Messages[len(r.Messages)-1].Role == llm.Assistant {
		return errors.New("this model does not support assistant message prefill")
	}
	return nil
}

// checkImages applies the strictest of Claude's limits to every protocol.
func checkImages(r *Request, textOnly bool) error {
	const maxData, maxCount, manyCount = 5 << 20, 100, 20
	var count, side int
	for _, m := range r.Messages {
		for _, b := range m.Content {
			if b.Type != llm.ImageBlock {
				continue
			}
			data, err := base64.StdEncoding.DecodeString(b.Data)
			size, format, formatErr := image.DecodeConfig(bytes.NewReader(data))
			switch {
			case textOnly:
				return errors.New("image input is not supported by this model")
			case b.IsPDF():
				if err != nil || !bytes.HasPrefix(data, []byte("%PDF-")) {
					return errors.New("the PDF specified was not valid")
				}
			case len(b.Data) > maxData:
				return errors.New("image exceeds 5 MB maximum")
			case err != nil, formatErr != nil, b.MIMEType != "image/"+format:
				return errors.New("could not process image")
			}
			count++
			side = max(side, size.Width, size.Height)
		}
	}
	if count > maxCount || side > 8000 || count > manyCount && side > 2000 {
		return fmt.Errorf("too many images, or too large: %d, with up to %d pixels a side", count, side)
	}
	return nil
}
