package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// Codes of JSON-RPC.
const (
	codeNoMethod  = -32601
	codeBadParams = -32602
)

// A message is one of JSON-RPC: a request, an answer, or without an ID a notification.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  params          `json:"params,omitzero"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *refusal        `json:"error,omitempty"`
}

// params are those of every method that Chela uses.
type params struct {
	Name         string          `json:"name,omitempty"`
	Arguments    json.RawMessage `json:"arguments,omitempty"`
	RequestState string          `json:"requestState,omitempty"`
	Cursor       string          `json:"cursor,omitempty"`
	RequestID    json.RawMessage `json:"requestId,omitempty"`

	Version      string `json:"protocolVersion,omitempty"`
	Capabilities any    `json:"capabilities,omitempty"`
	ClientInfo   any    `json:"clientInfo,omitempty"`
	Meta         any    `json:"_meta,omitempty"`

	schema json.RawMessage // of Arguments
}

// A refusal is an error that a server answered with.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	return cmp.Or(r.Message, fmt.Sprint("it answered with error ", r.Code))
}

// messages returns the message in data, or those of a batch, which version 2025-03-26 allows.
func messages(data []byte) iter.Seq[message] {
	return func(yield func(message) bool) {
		if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
			if m, ok := parseMessage(data); ok {
				yield(m)
			}
			return
		}
		batch := json.NewDecoder(bytes.NewReader(data))
		_, _ = batch.Token() // the bracket
		for item := json.RawMessage(nil); batch.More() && batch.Decode(&item) == nil; {
			if m, ok := parseMessage(item); ok && !yield(m) {
				return
			}
		}
	}
}

// parseMessage tells messages from whatever else a server prints.
func parseMessage(data []byte) (m message, ok bool) {
	_ = json.Unmarshal(data, &m) // a field of the wrong type must not leave a request unanswered
	return m, m.JSONRPC == "2.0"
}

func (m message) encode() []byte {
	m.JSONRPC = "2.0"
	return []byte(compact(m) + "\n")
}

func (m message) isRequest() bool { return m.ID != nil && m.Method != "" }

// answers returns the ID of the request that m answers, or "".
func (m message) answers() string {
	if m.Method != "" {
		return ""
	}
	return string(bytes.Trim(m.ID, `"`))
}

// reply returns what Chela answers to a server's request.
func (m message) reply() message {
	if m.Method == "ping" {
		return message{ID: m.ID, Result: []byte("{}")}
	}
	return message{ID: m.ID, Error: &refusal{codeNoMethod, "this client offers nothing"}}
}

// compact returns as JSON a value that was read from JSON.
func compact(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n")
}
