// Package llm is the vocabulary for talking to language models: messages,
// requests and the one-method [Client] that each wire protocol implements.
//
// It knows nothing of sessions or tools beyond their shape in a request. The
// protocols live in the packages below it.
package llm

import (
	"context"
	"encoding/json"
	"time"

	"chela/internal/state/models"
)

// A Client speaks to one model.
type Client interface {
	// Stream sends req, calls onDelta from the calling goroutine as the reply
	// is written, and returns the whole reply with its usage and cost. Every
	// call in the reply has an id of its own.
	//
	// A reply that did not end properly is an error, never a message. Errors
	// of the service are an [*Error]; with one, the returned message holds
	// nothing but the usage so far, if there was any.
	Stream(ctx context.Context, req Request, onDelta func(Delta)) (Message, error)
}

// A Request is everything that a model sees in one call.
type Request struct {
	System    string
	Tools     []Tool
	Messages  []Message
	Thinking  models.Level // empty: the model's own default
	MaxTokens int          // zero: the model's MaxTokens
	Search    bool         // the provider may search the web once; see [Model.Searches]
}

// A Tool describes a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"` // JSON Schema
}

// A Delta is a piece of a reply that is still being written.
type Delta struct {
	Kind DeltaKind
	Text string
	// Unsure text may yet turn out to have been thinking.
	Unsure bool
	Wait   time.Duration // before the retry that a RetryDelta announces
}

// A DeltaKind says what a delta's text is.
type DeltaKind int

// The kinds of delta.
const (
	TextDelta     DeltaKind = iota // more of the answer
	ThinkingDelta                  // more of the model's thinking
	RetryDelta                     // what came before is void; the text says why
)

// A Model is what Chela knows about one model of one provider.
type Model struct {
	Provider      string
	ID            string
	API           models.API
	ContextWindow int // tokens, prompt and reply together
	MaxTokens     int // the longest reply that Chela asks for
	Vision        bool
	ReadsPDF      bool
	Searches      bool          // its provider has a web search of its own
	Local         bool          // served from the owner's machine or network, so free
	ShortCallIDs  bool          // it needs ids of nine letters or digits, though its name does not show that
	CacheLife     time.Duration // how long after its last use the provider still has a prompt cached
	Price         *models.Price // nil when unknown
}

// String returns the model's name as settings spell it: provider/id.
func (m Model) String() string { return m.Provider + "/" + m.ID }

// MayBeSelfHosted reports whether the model may be on a server such as llama.cpp or vLLM.
func (m Model) MayBeSelfHosted() bool {
	return m.Local || m.API == models.OpenAICompletions && m.Price == nil
}

// CostAt returns what the tokens cost at a price.
func (u Usage) CostAt(p models.Price) Cost {
	perToken := 1e-6
	if p.LongPrompt > 0 && u.Input+u.CacheRead+u.CacheWrite > p.LongPrompt {
		perToken *= p.LongFactor
	}
	c := Cost{
		Input:      float64(u.Input) * p.Input * perToken,
		Output:     float64(u.Output) * p.Output * perToken,
		CacheRead:  float64(u.CacheRead) * p.CacheRead * perToken,
		CacheWrite: float64(u.CacheWrite) * p.CacheWrite * perToken,
	}
	c.Total = c.Input + c.Output + c.CacheRead + c.CacheWrite
	return c
}
