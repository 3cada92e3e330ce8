package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/llm"
)

// A Fault is an error in a server's own words.
type Fault struct {
	status  int // zero if the fault came in a stream and names none
	header  http.Header
	message string
	words   string // all that the server said, codes included, in lower case
}

func (f *Fault) Error() string { return f.message }

// ParseFault reads an error body or event in any of the shapes that servers use.
func ParseFault(body []byte) *Fault {
	body = bytes.TrimSpace(body[:min(len(body), maxErrorBody)])
	f := &Fault{words: strings.ToLower(string(body))}
	if !bytes.HasPrefix(body, []byte("<")) { // a proxy's web page says no more than its status
		f.message = string(body)
	}
	var value any
	if json.Unmarshal(body, &value) == nil {
		f.read(value)
	}
	f.words += " " + strings.ToLower(f.message)
	return f
}

// read finds the innermost message and status in a decoded body.
func (f *Fault) read(value any) {
	switch v := value.(type) {
	case string:
		f.message = cmp.Or(v, f.message)
	case []any: // Gemini
		if len(v) > 0 {
			f.read(v[0])
		}
	case map[string]any:
		if code, ok := v["code"].(float64); ok && 400 <= code && code < 600 {
			f.status = int(code)
		}
		// OpenRouter passes on its upstream's words as metadata.raw.
		for _, key := range []string{"detail", "error", "message", "metadata", "raw"} {
			if _, plain := v[key].(string); key == "message" && !plain {
				continue
			}
			f.read(v[key])
		}
	}
}

func (f *Fault) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.words, p) })
}

// kind sorts the fault by what can be done about it. Servers agree on neither
// statuses nor codes, so their words count first.
func (f *Fault) kind(sentImages bool) llm.ErrorKind {
	switch {
	case f.refusesKey(), f.says("--jinja"): // llama.cpp, not started for tools, answers 500
		return llm.Rejected
	case f.status == http.StatusPaymentRequired, f.says("insufficient_quota", "enforced_spend_limit_reached",
		"billing_error", "credit balance", "specified api usage limits", "specified workspace api usage limits"):
		return llm.Exhausted
	case f.status == http.StatusRequestEntityTooLarge:
		return llm.Overflow
	case f.status == http.StatusTooManyRequests, f.says("rate_limit", "rate limit", "overloaded"):
		return llm.Unavailable
	case f.saysOverflow():
		return llm.Overflow
	case f.saysBadThinking():
		return llm.BadThinking
	case sentImages && f.status <= http.StatusInternalServerError && f.says("image", "multimodal", "vision"):
		return llm.BadImage
	case f.status == http.StatusRequestTimeout, f.status == http.StatusConflict,
		f.status >= http.StatusInternalServerError, f.header.Get("X-Should-Retry") == "true",
		f.status == 0 && !f.says("invalid_request", "invalid_prompt", "not_found", "permission_error"):
		return llm.Unavailable
	}
	return llm.Rejected
}

func (f *Fault) refusesKey() bool {
	return f.status == http.StatusUnauthorized ||
		f.says("authentication_error", "invalid_api_key", "api_key_invalid", "api key not valid", "valid api key")
}

func (f *Fault) saysOverflow() bool {
	return f.says(
		"prompt is too long", "request_too_large", "exceed context limit", // Anthropic
		"context_length_exceeded", "context window", // OpenAI, MiniMax
		"context length",                      // vLLM, OpenRouter, DeepSeek, Ollama, Mistral, LM Studio
		"exceed_context_size", "context size", // llama.cpp
		"maximum model length", "max_model_len", // vLLM
		"prompt too long",                                                       // Ollama
		"input token count",                                                     // Gemini
		"input is too long",                                                     // Bedrock
		"maximum prompt length",                                                 // xAI
		"reduce the length of the messages",                                     // Groq
		"model token limit",                                                     // Kimi
		"context_window_exceeded",                                               // Z.ai
		"range of input length",                                                 // Qwen
		"maximum allowed input length", "prompt token count", "too many tokens", // gateways
	)
}

func (f *Fault) saysBadThinking() bool {
	return f.says("bound to a different conversation", "encrypted_content", "encrypted content", "of type 'reasoning'") ||
		f.says("signature", "cannot be modified") && f.says("thinking", "thought")
}

// refusesLevel reports whether the fault is about the thinking level asked for.
func (f *Fault) refusesLevel() bool {
	return (f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity) &&
		f.kind(false) == llm.Rejected && f.says("effort", "reasoning", "think", "output_config")
}

// refusesOrder reports whether the fault is that of a chat template, such as
// Gemma's or Mistral's, which wants a reply before each user message.
func (f *Fault) refusesOrder() bool { return f.says("roles must alternate", "unexpected role 'user'") }

// retryAfter returns the wait that the server asked for, or zero.
func (f *Fault) retryAfter() time.Duration {
	var seconds float64
	value := f.header.Get("Retry-After")
	if ms, err := strconv.ParseFloat(f.header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if date, err := http.ParseTime(value); err == nil {
		seconds = time.Until(date).Seconds()
	} else if seconds, err = strconv.ParseFloat(value, 64); err != nil {
		return 0
	}
	if math.IsNaN(seconds) {
		return 0
	}
	const month = 31 * 24 * 60 * 60
	return time.Duration(min(max(seconds, 0.001), month) * float64(time.Second))
}
