package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/state/models"
)

// MarshalJSON writes the message as Pi's session format, version 3, has it.
// Pi reads the fields of a role without checking for them, so they are written
// even when empty.
func (m Message) MarshalJSON() ([]byte, error) {
	type plain Message
	if m.Content == nil {
		m.Content = Content{}
	}
	switch m.Role {
	case Assistant:
		if m.Usage == nil {
			m.Usage = &Usage{}
		}
		if m.StopReason == "" {
			m.StopReason = StopEnd
		}
		return json.Marshal(struct {
			plain
			API      models.API `json:"api"`
			Provider string     `json:"provider"`
			Model    string     `json:"model"`
		}{plain(m), m.API, m.Provider, m.Model})
	case ToolResult:
		return json.Marshal(struct {
			plain
			ToolCallID string `json:"toolCallId"`
			ToolName   string `json:"toolName"`
			IsError    bool   `json:"isError"`
		}{plain(m), m.ToolCallID, m.ToolName, m.IsError})
	}
	return json.Marshal(plain(m))
}

// MarshalJSON writes the fields that Pi requires of the block's type, even
// when empty. A block of an unknown type is written as it was read.
func (b Block) MarshalJSON() ([]byte, error) {
	type plain Block
	if b.IsPDF() { // Pi has no PDFs, and would send one as a broken image
		b.Type = TextBlock
		b.Text = noPDFNote
	}
	switch b.Type {
	case TextBlock:
		return json.Marshal(struct {
			plain
			Text string `json:"text"`
		}{plain(b), b.Text})
	case ImageBlock:
		return json.Marshal(struct {
			plain
			Data     string `json:"data"`
			MIMEType string `json:"mimeType"`
		}{plain(b), b.Data, b.MIMEType})
	case ThinkingBlock:
		return json.Marshal(struct {
			plain
			Thinking string `json:"thinking"`
		}{plain(b), b.Thinking})
	case CallBlock:
		arguments, _ := ParseArguments(b.Arguments)
		return json.Marshal(struct {
			plain
			ID        string          `json:"id"`
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		}{plain(b), b.ID, b.Name, arguments})
	}
	if b.unknown != nil {
		return b.unknown, nil
	}
	return json.Marshal(plain(b))
}

// UnmarshalJSON reads a list of blocks, a string or null.
func (c *Content) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*c = Text("")
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	// An unknown block may use a known field name for another kind of value.
	var blocks []Block
	err := json.Unmarshal(data, &blocks)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!mismatch || blocks == nil) {
		return err
	}
	*c = blocks
	for i, b := range blocks {
		if b.IsPDF() {
			blocks[i].Type = ImageBlock
			blocks[i].Text = ""
		}
	}
	if !slices.ContainsFunc(blocks, Block.isUnknown) {
		return nil
	}
	var raw []json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	for i, b := range blocks {
		if b.isUnknown() {
			blocks[i] = Block{Type: b.Type, unknown: raw[i]}
		}
	}
	return nil
}

func (b Block) isUnknown() bool {
	return b.Type != TextBlock && b.Type != ImageBlock && b.Type != ThinkingBlock && b.Type != CallBlock
}

// ParseArguments returns a call's arguments in a form that does not change when
// they are stored and read back, with the keys in the order given. No text at
// all means no arguments. For anything but a JSON object it returns an empty
// object and false.
func ParseArguments(raw []byte) (arguments json.RawMessage, ok bool) {
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}"), true
	}
	var compact bytes.Buffer
	if raw[0] != '{' || json.Compact(&compact, raw) != nil {
		return json.RawMessage("{}"), false
	}
	if utf8.Valid(raw) && !bytes.Contains(raw, []byte(`\u`)) {
		return compact.Bytes(), true
	}
	return unescape(validText(compact.String())), true
}

// unescape spells out the characters that valid JSON text has as \u escapes.
// That undoes what an encoder does to "<" and "&", which a model would copy, and
// replaces half a surrogate pair, which providers refuse.
func unescape(text string) []byte {
	const escapeLen = len(`\u0000`)
	out := make([]byte, 0, len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return append(out, text...)
		}
		out = append(out, text[:i]...)
		text = text[i:]
		n := 0
		for strings.HasPrefix(text[n:], `\u`) {
			n += escapeLen
		}
		if n == 0 {
			out = append(out, text[:2]...)
			text = text[2:]
			continue
		}
		var run string
		_ = json.Unmarshal([]byte(`"`+text[:n]+`"`), &run) // part of a valid string
		for _, r := range run {
			if r < ' ' || r == '"' || r == '\\' {
				quoted, _ := json.Marshal(string(r))
				out = append(out, quoted[1:len(quoted)-1]...)
			} else {
				out = utf8.AppendRune(out, r)
			}
		}
		text = text[n:]
	}
}

// validText replaces each invalid byte of s, as storing it in JSON does.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}
