package forget

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// isStructure reports whether a field of a session's entry holds an id or the like, and nobody's
// words. A secret that happens to occur there stays, or the log could no longer be read.
func isStructure(field string) bool {
	return strings.HasSuffix(field, "Id") || strings.HasSuffix(field, "Signature") || slices.Contains([]string{
		"type", "id", "timestamp", "role", "customType", "provider", "model", "api", "stopReason", "toolName",
		"mimeType", "thinkingLevel", "entry", "entries", "images", "through", "inputs", "messages", "facts",
		"tools", "stubs", "cwd", "parentSession",
	}, field)
}

// maskLines masks a file of JSON lines. Each keeps its length and stays valid.
func (s Secret) maskLines(data []byte) []byte {
	masked := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		switch {
		case !s.isIn(line):
			masked = append(masked, line...)
		case json.Valid(line):
			masked = append(masked, line...)
			s.maskValue(masked[len(masked)-len(line):], false)
		default: // a damaged line
			masked = append(masked, s.mask(line)...)
		}
	}
	return masked
}

// maskValue masks valid JSON in place. In a tool call's arguments, which the
// model wrote, every name and number may be the secret too.
func (s Secret) maskValue(value []byte, inArguments bool) {
	value = bytes.TrimSpace(value)
	switch first := value[0]; {
	case !s.isIn(value):
	case first == '"':
		s.maskString(value)
	case first == '{' || first == '[':
		s.maskMembers(value, inArguments)
	case inArguments:
		replaceToken(value, "0")
	}
}

func (s Secret) maskMembers(value []byte, inArguments bool) {
	var block struct{ Type, MIMEType string }
	_ = json.Unmarshal(value, &block) // only some objects have a type
	decoder := json.NewDecoder(bytes.NewReader(slices.Clone(value)))
	_, _ = decoder.Token() // the opening bracket; valid JSON cannot fail
	for decoder.More() {
		var field string
		if value[0] == '{' {
			start := decoder.InputOffset()
			name, _ := decoder.Token()
			field, _ = name.(string)
			if inArguments {
				s.maskValue(bytes.TrimLeft(value[start:decoder.InputOffset()], ", \t\r\n"), true)
			}
		}
		var member json.RawMessage
		if decoder.Decode(&member) != nil {
			return
		}
		isBase64 := block.Type == "image" || block.MIMEType != "" && field == "data"
		isFixed := isStructure(field) || isBase64 || block.Type == "toolCall" && field == "name"
		if inArguments || !isFixed {
			end := int(decoder.InputOffset())
			s.maskValue(value[end-len(member):end], inArguments || field == "arguments")
		}
	}
}

// maskString masks what a string says, so that it never cuts an escape in two.
func (s Secret) maskString(token []byte) {
	var text string
	if json.Unmarshal(token, &text) != nil || !s.isIn([]byte(text)) {
		return
	}
	masked := `"` + inJSON(string(s.mask([]byte(text))), false) + `"`
	if len(masked) > len(token) { // another program wrote it, with shorter escapes than Go's
		masked = strings.NewReplacer(`\\`, `\\`, `\u2028`, " ", `\u2029`, " ", "\ufffd", "?").Replace(masked)
	}
	replaceToken(token, masked)
}

// replaceToken overwrites a token with one that is no longer. JSON allows spaces after it.
func replaceToken(token []byte, with string) {
	copy(token, with+strings.Repeat(" ", max(len(token)-len(with), 0)))
}
