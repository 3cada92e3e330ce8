package wire

import (
	"encoding/json"

	"chela/internal/llm"
)

// A CacheMarker asks Claude to cache the request up to the block that has it.
type CacheMarker bool

// MarshalJSON writes a marker that is set; omitempty leaves out the others.
func (CacheMarker) MarshalJSON() ([]byte, error) { return []byte(`{"type":"ephemeral"}`), nil }

// CachePoints returns the indexes of the messages that should end in a marker:
// the last one, and the one with which the previous request ended, or -1.
//
// A marker finds an earlier cache entry only within 20 blocks. Marking the very
// place of that entry finds it however many calls the last reply made.
func CachePoints(messages []llm.Message) (previous, last int) {
	last = len(messages) - 1
	for i := last; i > 0; i-- {
		if messages[i].Role == llm.Assistant {
			return i - 1, last
		}
	}
	return -1, last
}

// Schema returns a tool's parameters, which no protocol lets be absent.
func Schema(t llm.Tool) json.RawMessage {
	if len(t.Parameters) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Parameters
}
