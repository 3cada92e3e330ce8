package openai

import (
	"encoding/json"
	"net/http"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/wire"
	"chela/internal/state/models"
)

const minOutputTokens = 16 // the least that the API takes

// Responses is the openai-responses protocol. Nothing is stored with the
// provider: each request carries the whole conversation.
type Responses struct {
	Model string
}

var _ wire.Protocol = Responses{}

// Path implements [wire.Protocol].
func (Responses) Path() string { return "/responses" }

// SetHeaders implements [wire.Protocol].
func (Responses) SetHeaders(h http.Header, key string) { wire.SetBearer(h, key) }

type responsesRequest struct {
	Model           string                `json:"model"`
	MaxToolCalls    int                   `json:"max_tool_calls,omitempty"` // of tools that the provider runs
	Tools           []any                 `json:"tools,omitempty"`
	Instructions    string                `json:"instructions,omitempty"`
	Input           []any                 `json:"input"` // of inputItem and reasoningItem
	Stream          bool                  `json:"stream"`
	Store           bool                  `json:"store"`
	MaxOutputTokens int                   `json:"max_output_tokens"`
	Reasoning       *reasoningConfig      `json:"reasoning,omitempty"`
	Template        *wire.TemplateOptions `json:"chat_template_kwargs,omitempty"`
}

type reasoningConfig struct {
	Effort  string `json:"effort"`
	Summary string `json:"summary,omitempty"`
}

type functionTool struct {
	Type string `json:"type"`
	llm.Tool
	Strict bool `json:"strict"` // if true, no parameter could be optional
}

type inputItem struct {
	Type      string `json:"type"`
	Role      string `json:"role,omitempty"`
	Content   any    `json:"content,omitempty"` // a string or []inputPart
	Phase     string `json:"phase,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    any    `json:"output,omitempty"` // like Content
}

type inputPart struct {
	Type     string  `json:"type"`
	Text     string  `json:"text,omitempty"`
	ImageURL dataURL `json:"image_url,omitzero"`
	Detail   string  `json:"detail,omitempty"`
	Filename string  `json:"filename,omitempty"`
	FileData dataURL `json:"file_data,omitzero"`
}

// A reasoningItem is thinking as it is sent back, and as a block's signature.
type reasoningItem struct {
	Type      string            `json:"type"`
	ID        string            `json:"id"`
	Summary   []json.RawMessage `json:"summary"`
	Encrypted string            `json:"encrypted_content"`
}

// A textSignature is what Pi's sessions keep of an output message.
type textSignature struct {
	Version int    `json:"v"`
	ID      string `json:"id"`
	Phase   string `json:"phase,omitempty"`
}

// searchTool has an empty location, because without any the results are for the United States.
// It reads only OpenAI's index: with live pages, a query could name an address that carries data out.
const searchTool = `{"type":"web_search","external_web_access":false,"user_location":{"type":"approximate"}}`

// Body implements [wire.Protocol].
func (p Responses) Body(req wire.Request) any {
	out := responsesRequest{
		Model:           p.Model,
		Instructions:    req.System,
		Input:           encodeItems(req.Messages),
		Stream:          true,
		MaxOutputTokens: max(req.MaxTokens, minOutputTokens),
		Template:        req.Template,
	}
	for _, t := range req.Tools {
		t.Parameters = wire.Schema(t)
		out.Tools = append(out.Tools, functionTool{Type: "function", Tool: t})
	}
	if req.Search {
		out.Tools = append(out.Tools, json.RawMessage(searchTool))
		out.MaxToolCalls = 1
	}
	if req.Thinking != "" {
		out.Reasoning = &reasoningConfig{Effort: effort(req.Thinking)}
		if req.Thinking != models.Off {
			out.Reasoning.Summary = "auto"
		}
	}
	return out
}

// encodeItems sets no cache markers, since OpenAI caches without them.
func encodeItems(messages []llm.Message) []any {
	var items []any
	for _, m := range messages {
		switch m.Role {
		case llm.Assistant:
			items = appendReply(items, m.Content)
		case llm.ToolResult:
			output := encodeInput(m.Content)
			items = append(items, inputItem{Type: "function_call_output", CallID: m.ToolCallID, Output: output})
		default:
			items = append(items, inputItem{Type: "message", Role: "user", Content: encodeInput(m.Content)})
		}
	}
	return items
}

func encodeInput(content llm.Content) any {
	if !content.HasImage() {
		return content.Text()
	}
	parts := make([]inputPart, len(content))
	for i, b := range content {
		switch {
		case b.IsPDF():
			parts[i] = inputPart{Type: "input_file", Filename: pdfName, FileData: dataURLOf(b)}
		case b.Type == llm.ImageBlock:
			parts[i] = inputPart{Type: "input_image", ImageURL: dataURLOf(b), Detail: "auto"}
		default:
			parts[i] = inputPart{Type: "input_text", Text: b.Text}
		}
	}
	return parts
}

// appendReply leaves out the ids of messages and calls. With them, the server
// would insist on the thinking that went before, which an epoch may have dropped.
func appendReply(items []any, content llm.Content) []any {
	for _, b := range content {
		switch b.Type {
		case llm.ThinkingBlock:
			item := reasoningItem{Summary: []json.RawMessage{}}
			err := json.Unmarshal([]byte(b.ThinkingSignature), &item)
			if err == nil && item.Type == "reasoning" && item.Encrypted != "" {
				items = append(items, item)
			}
		case llm.CallBlock:
			call := inputItem{Type: "function_call", CallID: b.ID, Name: b.Name, Arguments: string(b.Arguments)}
			items = append(items, call)
		default:
			item := inputItem{Type: "message", Role: "assistant", Content: b.Text}
			var signature textSignature
			if json.Unmarshal([]byte(b.TextSignature), &signature) == nil {
				item.Phase = signature.Phase
			}
			items = append(items, item)
		}
	}
	return items
}
