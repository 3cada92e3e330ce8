package openai

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/wire"
	"chela/internal/state/models"
)

// A Dialect is a server's own variety of Chat Completions. Replies are read
// the same way in all of them.
type Dialect int

// The dialects that need a request of their own.
const (
	Compatible Dialect = iota // Ollama, llama.cpp, vLLM and most others
	OpenAI
	OpenRouter
	Gemini
	DeepSeek
)

// The fields in which servers send thinking. As in Pi's sessions, the field's
// name serves as the block's signature, so that it goes back the way it came.
const (
	reasoningField        = "reasoning"
	reasoningContentField = "reasoning_content"
)

// unsignedCall is what Gemini documents for a call that it did not make itself.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Completions is the openai-completions protocol.
type Completions struct {
	Model   string
	Dialect Dialect
}

var _ wire.Protocol = Completions{}

// Path implements [wire.Protocol].
func (Completions) Path() string { return "/chat/completions" }

// SetHeaders implements [wire.Protocol].
func (Completions) SetHeaders(h http.Header, key string) { wire.SetBearer(h, key) }

type chatRequest struct {
	Model               string                `json:"model"`
	Tools               []chatTool            `json:"tools,omitempty"`
	Messages            []chatMessage         `json:"messages"`
	Stream              bool                  `json:"stream"`
	StreamOptions       streamOptions         `json:"stream_options,omitzero"`
	MaxTokens           int                   `json:"max_tokens,omitempty"`
	MaxCompletionTokens int                   `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string                `json:"reasoning_effort,omitempty"`
	Reasoning           *reasoningConfig      `json:"reasoning,omitempty"`
	Thinking            map[string]string     `json:"thinking,omitempty"`
	Template            *wire.TemplateOptions `json:"chat_template_kwargs,omitempty"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function llm.Tool `json:"function"`
}

type chatMessage struct {
	Role             string          `json:"role"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
	Content          any             `json:"content"` // a string or []chatPart
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []chatCall      `json:"tool_calls,omitempty"`
}

type chatPart struct {
	Type     string           `json:"type"`
	Text     string           `json:"text,omitempty"`
	Thinking []chatPart       `json:"thinking,omitempty"`
	ImageURL *imageURL        `json:"image_url,omitempty"`
	File     *pdfFile         `json:"file,omitempty"`
	Cache    wire.CacheMarker `json:"cache_control,omitempty"`
}

type pdfFile struct {
	Name string  `json:"filename"`
	Data dataURL `json:"file_data"`
}

type imageURL struct {
	URL dataURL `json:"url"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// Body implements [wire.Protocol].
func (p Completions) Body(req wire.Request) any {
	out := chatRequest{
		Model:         p.Model,
		Messages:      p.encodeMessages(req),
		Stream:        true,
		StreamOptions: streamOptions{IncludeUsage: !req.NoStreamOptions},
		Template:      req.Template,
	}
	for _, t := range req.Tools {
		t.Parameters = wire.Schema(t)
		out.Tools = append(out.Tools, chatTool{Type: "function", Function: t})
	}
	if p.Dialect == OpenAI {
		out.MaxCompletionTokens = req.MaxTokens
	} else {
		out.MaxTokens = req.MaxTokens
	}
	switch {
	case req.Thinking == "":
	case p.Dialect == OpenRouter:
		out.Reasoning = &reasoningConfig{Effort: effort(req.Thinking)}
	case p.Dialect == DeepSeek && req.Thinking == models.Off:
		out.Thinking = map[string]string{"type": "disabled"}
	default:
		out.ReasoningEffort = effort(req.Thinking)
	}
	return out
}

func (p Completions) encodeMessages(req wire.Request) []chatMessage {
	out := make([]chatMessage, 0, 1+len(req.Messages))
	if req.System != "" {
		out = append(out, chatMessage{Role: "system", Content: p.encodeContent(llm.Text(req.System), true)})
	}
	cachePoints := req.CachePoints()
	var images llm.Content // a tool's message cannot hold them, so they follow the results
	for i, m := range req.Messages {
		marked := slices.Contains(cachePoints, i)
		switch m.Role {
		case llm.Assistant:
			out = append(out, p.encodeReply(m.Content))
		case llm.ToolResult:
			text, own := splitImages(m)
			images = append(images, own...)
			content := p.encodeContent(text, marked)
			out = append(out, chatMessage{Role: "tool", ToolCallID: m.ToolCallID, Content: content})
			isLastResult := i+1 == len(req.Messages) || req.Messages[i+1].Role != llm.ToolResult
			if isLastResult && len(images) > 0 {
				out = append(out, chatMessage{Role: "user", Content: p.encodeContent(images, false)})
				images = nil
			}
		default:
			out = append(out, chatMessage{Role: "user", Content: p.encodeContent(m.Content, marked)})
		}
	}
	return out
}

// splitImages returns the text of a result, and its images with a caption each.
func splitImages(result llm.Message) (text, images llm.Content) {
	for _, b := range result.Content {
		if b.Type == llm.ImageBlock {
			caption := llm.Block{Type: llm.TextBlock, Text: "Image from call " + result.ToolCallID + ":"}
			images = append(images, caption, b)
			b = llm.Block{Type: llm.TextBlock, Text: "(an image, shown below)"}
		}
		text = append(text, b)
	}
	return text, images
}

// encodeContent prefers a string, which every server reads. Claude's cache
// markers need parts, and then all content has that form, so that it stays the
// same when the marker moves on.
func (p Completions) encodeContent(content llm.Content, marked bool) any {
	markers := p.Dialect == OpenRouter && strings.Contains(p.Model, "anthropic/")
	if !markers && !content.HasImage() {
		return content.Text()
	}
	parts := make([]chatPart, len(content))
	for i, b := range content {
		switch {
		case b.IsPDF():
			parts[i] = chatPart{Type: "file", File: &pdfFile{Name: pdfName, Data: dataURLOf(b)}}
		case b.Type == llm.ImageBlock:
			parts[i] = chatPart{Type: "image_url", ImageURL: &imageURL{URL: dataURLOf(b)}}
		default:
			parts[i] = chatPart{Type: "text", Text: b.Text}
		}
	}
	parts[len(parts)-1].Cache = wire.CacheMarker(markers && marked)
	return parts
}

func (p Completions) encodeReply(content llm.Content) chatMessage {
	out := chatMessage{Role: "assistant", Content: content.Text()}
	if out.Content == "" && (p.Dialect == OpenRouter || p.Dialect == Gemini) {
		out.Content = nil // these pass it on as an empty block; local templates, though, fail on null
	}
	if p.Dialect == DeepSeek {
		out.ReasoningContent = new("")
	}
	for _, b := range content {
		switch {
		case b.Type == llm.CallBlock:
			call := chatCall{ID: b.ID, Type: "function", ExtraContent: storedJSON(b.ThoughtSignature, "{")}
			call.Function.Name = b.Name
			call.Function.Arguments = string(b.Arguments)
			if p.Dialect == Gemini && call.ExtraContent == nil && len(out.ToolCalls) == 0 {
				call.ExtraContent = json.RawMessage(unsignedCall)
			}
			out.ToolCalls = append(out.ToolCalls, call)
		case b.Type != llm.ThinkingBlock:
		case b.ThinkingSignature == reasoningContentField:
			out.ReasoningContent = new(b.Thinking)
		case b.ThinkingSignature == thinkingPart:
			out.Content = withThinking(b.Thinking, content.Text())
		case b.ThinkingSignature == reasoningField:
			out.Reasoning = b.Thinking
		default:
			out.ReasoningDetails = storedJSON(b.ThinkingSignature, "[")
		}
	}
	return out
}
