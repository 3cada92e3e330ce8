package agent

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/agent/llm"
)

func TestArgumentsAreFittedOrRefusedInPlainWords(t *testing.T) {
	type arguments struct {
		Limit int    `json:"limit,omitempty"`
		Text  string `json:"text,omitempty"`
		All   bool   `json:"all,omitempty"`
		Edits []struct {
			Line int `json:"line"`
		} `json:"edits,omitempty"`
	}
	const schema = `{"type": "object", "properties": {"limit": {"type": "integer"}, "text": {"type": "string"},
		"all": {"type": "boolean"},
		"edits": {"type": "array", "items": {"type": "object", "properties": {"line": {"type": "integer"}}}}}}`
	echo := Define("echo", "", schema, func(_ context.Context, _ Call, a arguments) (llm.Content, error) {
		text, err := json.Marshal(a)
		return llm.Text(string(text)), err
	})
	for given, want := range map[string]string{
		`{"limit":"5"}`:                  `{"limit":5}`,
		`{"limit":5.0,"all":"true"}`:     `{"limit":5,"all":true}`,
		`{"text":12345678901234567890}`:  `{"text":"12345678901234567890"}`,
		`{"text":"[1, \"5\"]"}`:          `{"text":"[1, \"5\"]"}`,
		`{"edits":"[{\"line\":\"2\"}]"}`: `{"edits":[{"line":2}]}`,
		`{"limit":"five"}`:               `"limit" needs a whole number here, not a string`,
		`{"limit":1.5}`:                  `"limit" needs a whole number here, not the number 1.5`,
		`{"all":"maybe"}`:                `"all" needs true or false here, not a string`,
		`{"edits":{"line":2}}`:           `"edits" needs an array here, not an object`,
		`{"count":5}`:                    `no argument "count"; the arguments are ["all" "edits" "limit" "text"]`,
	} {
		call := llm.Block{Name: "echo", Arguments: []byte(given)}
		got := result(t.Context(), echo, call, Call{MaxBytes: MaxResultBytes}).Content.Text()
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s gave %s, want %s", given, got, want)
		}
	}
}

func TestOnlyWhatASchemaLeavesNoDoubtOfIsConverted(t *testing.T) {
	const schema = `{"type": "object", "properties": {
		"a": {"type": ["string", "integer"]}, "b": true, "n": {"type": "integer"}}}`
	for given, want := range map[string]string{
		`{"z":"5","a":"5","b":"5"}`: `{"z":"5","a":"5","b":"5"}`,
		`{"n":"5","a":"5"}`:         `{"a":"5","n":5}`,
		`{"n":"5 apples"}`:          `{"n":"5 apples"}`,
	} {
		if got := fitArguments([]byte(given), []byte(schema)); string(got) != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}
