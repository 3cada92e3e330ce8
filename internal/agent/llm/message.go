package llm

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/state/models"
)

// A Role says who a message is from.
type Role string

// The roles that a provider understands.
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "toolResult"
)

// A StopReason says why the model stopped writing.
type StopReason string

// The reasons for which a reply ends.
const (
	StopEnd     StopReason = "stop"
	StopLength  StopReason = "length"
	StopToolUse StopReason = "toolUse"
	StopError   StopReason = "error"
	StopAborted StopReason = "aborted"
)

// A Message is one turn of a conversation. Its JSON form is the one that
// session files hold, so the field names are part of a stored format.
type Message struct {
	Role      Role    `json:"role"`
	Content   Content `json:"content"`
	Timestamp int64   `json:"timestamp"` // Unix milliseconds

	// Set on assistant messages.
	API          models.API `json:"api,omitempty"`
	Provider     string     `json:"provider,omitempty"`
	Model        string     `json:"model,omitempty"`
	Usage        *Usage     `json:"usage,omitempty"`
	StopReason   StopReason `json:"stopReason,omitempty"`
	ErrorMessage string     `json:"errorMessage,omitempty"`
	Search       *Search    `json:"-"` // nil unless the provider tried to search

	// Set on tool results.
	ToolCallID string `json:"toolCallId,omitempty"`
	ToolName   string `json:"toolName,omitempty"`
	IsError    bool   `json:"isError,omitempty"`
}

// Content is the blocks of a message, in order.
type Content []Block

// Text returns content that is the single text block s.
func Text(s string) Content { return Content{{Type: TextBlock, Text: s}} }

// Text joins the text blocks, leaving out thinking, images and calls.
func (c Content) Text() string {
	var parts []string
	for _, b := range c {
		if b.Type == TextBlock && b.Text != "" {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// Calls returns the tool calls.
func (c Content) Calls() []Block {
	var calls []Block
	for _, b := range c {
		if b.Type == CallBlock {
			calls = append(calls, b)
		}
	}
	return calls
}

// HasImage reports whether any block is an image.
func (c Content) HasImage() bool {
	return slices.ContainsFunc(c, func(b Block) bool { return b.Type == ImageBlock })
}

// A BlockType says which of a block's fields are in use.
type BlockType string

// The kinds of block.
const (
	TextBlock     BlockType = "text"
	ImageBlock    BlockType = "image"
	ThinkingBlock BlockType = "thinking"
	CallBlock     BlockType = "toolCall"
)

// A Block is a piece of text, an image, the model's thinking or a tool call.
type Block struct {
	Type BlockType `json:"type"`

	Text          string `json:"text,omitempty"`
	TextSignature string `json:"textSignature,omitempty"`

	Data     string `json:"data,omitempty"` // base64
	MIMEType string `json:"mimeType,omitempty"`
	Pages    int    `json:"pages,omitempty"` // of a PDF

	Thinking          string `json:"thinking,omitempty"`
	ThinkingSignature string `json:"thinkingSignature,omitempty"`
	Redacted          bool   `json:"redacted,omitempty"`

	ID               string          `json:"id,omitempty"`
	Name             string          `json:"name,omitempty"`
	Arguments        json.RawMessage `json:"arguments,omitempty"` // always a JSON object
	ThoughtSignature string          `json:"thoughtSignature,omitempty"`
	// Malformed marks a call whose arguments were cut off or were no JSON
	// object. Such a call is answered with an error and never run.
	Malformed bool `json:"malformed,omitempty"`

	unknown json.RawMessage // the whole of a block whose type is none of the above
}

// PDFType is the MIME type of an image block that holds a PDF. Providers show a model each
// page as an image, so all that limits, leaves out or withholds images holds for PDFs too.
const PDFType = "application/pdf"

// IsPDF reports whether the block holds a PDF.
func (b Block) IsPDF() bool { return b.MIMEType == PDFType }

// Usage is what one model call consumed. Input leaves out cached tokens.
type Usage struct {
	Input       int  `json:"input"`
	Output      int  `json:"output"`
	CacheRead   int  `json:"cacheRead"`
	CacheWrite  int  `json:"cacheWrite"`
	TotalTokens int  `json:"totalTokens"`
	Cost        Cost `json:"cost"`
}

// Cost is the price of one model call in US dollars.
type Cost struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	Total      float64 `json:"total"`
}
