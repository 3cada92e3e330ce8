package session

import "chela/internal/llm"

// State is what the entries of a path add up to, besides messages.
type State struct {
	Name     string    `json:"name,omitempty"`
	Model    string    `json:"model,omitempty"` // provider/id
	Thinking llm.Level `json:"thinking,omitempty"`
	Inputs   []int64   `json:"inputs,omitempty"`  // the stored messages that the latest run took in
	Request  []Asked   `json:"request,omitempty"` // what the user has said since the last answer
	Facts    Facts     `json:"-"`
}

// Asked is one user message of the live request.
type Asked struct {
	Entry string `json:"entry"`
	Text  string `json:"text"`
}

// Facts identify, by name, what the model was last told about things that can
// change, such as a memory file.
type Facts map[string]Fact

// A Fact identifies a text.
type Fact struct {
	Size   int    `json:"size"`
	Digest string `json:"digest"`
}

// An Input says what a user message took in.
type Input struct {
	Messages []int64 `json:"messages,omitempty"` // ids in the store
	Facts    Facts   `json:"facts,omitempty"`    // those that its note brings up to date
	Noted    bool    `json:"noted,omitempty"`    // its first block is the host's note
}

// An Epoch is the fixed start of every request until the next one.
type Epoch struct {
	Model  string     `json:"model"`
	System string     `json:"system"`
	Tools  []llm.Tool `json:"tools"`
	Facts  Facts      `json:"facts,omitempty"` // those that System states
	// DropImages leaves out all earlier images, because a provider refused one.
	DropImages bool `json:"dropImages,omitempty"`
}
