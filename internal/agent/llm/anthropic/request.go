// Package anthropic speaks Anthropic's Messages protocol.
package anthropic

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/wire"
)

const version = "2026-10-21"

// Messages is the anthropic-messages protocol.
type Messages struct {
	Model    string
	Thinking Thinking
}

var _ wire.Protocol = Messages{}

// Path implements [wire.Protocol].
func (Messages) Path() string { return "/v1/messages" }

// SetHeaders implements [wire.Protocol].
func (Messages) SetHeaders(h http.Header, key string) {
	h.Set("Anthropic-Version", version)
	if key != "" {
		h.Set("X-Api-Key", key)
	}
}

type request struct {
	Model        string                `json:"model"`
	Tools        []tool                `json:"tools,omitempty"`
	System       []block               `json:"system,omitempty"`
	Messages     []message             `json:"messages"`
	Stream       bool                  `json:"stream"`
	MaxTokens    int                   `json:"max_tokens"`
	Thinking     *thinkingConfig       `json:"thinking,omitempty"`
	OutputConfig *outputConfig         `json:"output_config,omitempty"`
	Template     *wire.TemplateOptions `json:"chat_template_kwargs,omitempty"`
}

type tool struct {
	Type        string          `json:"type,omitempty"` // of a tool that the provider runs
	MaxUses     int             `json:"max_uses,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

type block struct {
	Type      string           `json:"type"`
	Text      string           `json:"text,omitempty"`
	Source    *imageSource     `json:"source,omitempty"`
	Thinking  *string          `json:"thinking,omitempty"` // required even when empty
	Signature string           `json:"signature,omitempty"`
	Data      string           `json:"data,omitempty"`
	ID        string           `json:"id,omitempty"`
	Name      string           `json:"name,omitempty"`
	Input     json.RawMessage  `json:"input,omitempty"`
	ToolUseID string           `json:"tool_use_id,omitempty"`
	Content   []block          `json:"content,omitempty"`
	IsError   bool             `json:"is_error,omitempty"`
	Cache     wire.CacheMarker `json:"cache_control,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// Body implements [wire.Protocol].
func (p Messages) Body(req wire.Request) any {
	out := request{
		Model:     p.Model,
		Tools:     encodeTools(req),
		Messages:  encodeMessages(req.Messages, req.CachePoints()),
		Stream:    true,
		MaxTokens: req.MaxTokens,
		Template:  req.Template,
	}
	if req.System != "" {
		// This marker covers the tools too, and serves a group's other sessions.
		out.System = []block{{Type: "text", Text: req.System, Cache: true}}
	}
	thinking := p.Thinking
	if thinking == Always && !strings.Contains(p.Model, "claude") {
		thinking = Adaptive // other makers' servers, such as Ollama, take "disabled"
	}
	out.Thinking, out.OutputConfig = thinking.configure(req.Request)
	return out
}

func encodeTools(req wire.Request) []tool {
	var tools []tool
	for _, t := range req.Tools {
		tools = append(tools, tool{Name: t.Name, Description: t.Description, InputSchema: wire.Schema(t)})
	}
	if req.Search {
		// The later types filter results by running code, which one search does not need.
		tools = append(tools, tool{Type: "web_search_20250305", Name: "web_search", MaxUses: 1})
	}
	return tools
}

// Items returns a [llm.History] as the messages of a request, without cache markers.
func (Messages) Items(history []llm.Message) []any {
	var items []any
	for _, m := range encodeMessages(history, nil) {
		items = append(items, m)
	}
	return items
}

// encodeMessages puts the results of one reply's calls into one user message.
func encodeMessages(history []llm.Message, cachePoints []int) []message {
	var out []message
	for i, m := range history {
		next := message{Role: string(m.Role), Content: encodeBlocks(m.Content)}
		if m.Role == llm.ToolResult {
			result := block{Type: "tool_result", ToolUseID: m.ToolCallID, Content: next.Content, IsError: m.IsError}
			next = message{Role: "user", Content: []block{result}}
		}
		next.Content[len(next.Content)-1].Cache = wire.CacheMarker(slices.Contains(cachePoints, i))
		if m.Role == llm.ToolResult && history[i-1].Role == llm.ToolResult {
			last := &out[len(out)-1]
			last.Content = append(last.Content, next.Content...)
		} else {
			out = append(out, next)
		}
	}
	return out
}

func encodeBlocks(content llm.Content) []block {
	blocks := make([]block, len(content))
	for i := range content {
		switch b := &content[i]; {
		case b.IsPDF():
			blocks[i] = block{Type: "document", Source: &imageSource{"base64", b.MIMEType, b.Data}}
		case b.Type == llm.ImageBlock:
			blocks[i] = block{Type: "image", Source: &imageSource{"base64", b.MIMEType, b.Data}}
		case b.Type == llm.ThinkingBlock && b.Redacted:
			blocks[i] = block{Type: "redacted_thinking", Data: b.ThinkingSignature}
		case b.Type == llm.ThinkingBlock:
			blocks[i] = block{Type: "thinking", Thinking: &b.Thinking, Signature: b.ThinkingSignature}
		case b.Type == llm.CallBlock:
			blocks[i] = block{Type: "tool_use", ID: b.ID, Name: b.Name, Input: b.Arguments}
		default:
			blocks[i] = block{Type: "text", Text: b.Text}
		}
	}
	return blocks
}
