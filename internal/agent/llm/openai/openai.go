// Package openai speaks OpenAI's two protocols: Responses, which OpenAI itself
// needs, and Chat Completions, which nearly every other server has in some dialect.
package openai

import (
	"encoding/json"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/state/models"
)

// usage has the counts under the names of both protocols.
type usage struct {
	Prompt         int          `json:"prompt_tokens"`
	Completion     int          `json:"completion_tokens"`
	PromptDetails  inputDetails `json:"prompt_tokens_details"`
	Input          int          `json:"input_tokens"`
	Output         int          `json:"output_tokens"`
	InputDetails   inputDetails `json:"input_tokens_details"`
	Total          int          `json:"total_tokens"`
	DeepSeekCached int          `json:"prompt_cache_hit_tokens"`
	Cost           any          `json:"cost"` // dollars from OpenRouter; other things from others
}

type inputDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
}

func (u usage) convert() llm.Usage {
	prompt := max(u.Prompt, u.Input)
	out := llm.Usage{
		Output:     max(u.Completion, u.Output, u.Total-prompt), // Gemini counts thinking only in the total
		CacheRead:  max(u.PromptDetails.Cached, u.InputDetails.Cached, u.DeepSeekCached),
		CacheWrite: max(u.PromptDetails.CacheWrite, u.InputDetails.CacheWrite),
	}
	out.Input = prompt - out.CacheRead - out.CacheWrite
	out.Cost.Total, _ = u.Cost.(float64)
	return out
}

// effort returns OpenAI's name for a level.
func effort(level models.Level) string {
	if level == models.Off {
		return "none"
	}
	return string(level)
}

// pdfName is the name of every PDF. OpenAI needs one, and the model knows the real one from its call.
const pdfName = "document.pdf"

// A dataURL is an image or a PDF as both protocols spell it. It is put together
// only while it is encoded, so that a request does not hold a second copy of each image.
type dataURL struct{ mimeType, base64 string }

func dataURLOf(image llm.Block) dataURL { return dataURL{mimeType: image.MIMEType, base64: image.Data} }

// MarshalText implements [encoding.TextMarshaler].
func (u dataURL) MarshalText() ([]byte, error) {
	return append([]byte("data:"+u.mimeType+";base64,"), u.base64...), nil
}

// storedJSON returns a signature as JSON if it is that and opens with bracket.
// A log may hold anything there.
func storedJSON(signature, bracket string) json.RawMessage {
	if raw := json.RawMessage(signature); strings.HasPrefix(signature, bracket) && json.Valid(raw) {
		return raw
	}
	return nil
}

// present reports whether a field was there and not null.
func present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }
