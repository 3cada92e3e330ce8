// Package reply decides what people see of the model's text and of its calls.
// Every entry point shows a reply through [Visible] or a [Draft].
package reply

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/agent"
	"chela/internal/agent/llm"
)

// maxDraft bounds what a draft keeps.
const maxDraft = 100 << 10

// A Draft follows a run's events, and holds the visible part of the reply that
// is being written. The zero Draft is ready to use.
type Draft struct {
	// Private means that only an owner reads it. It then also has text that may
	// turn out to be the model's thinking.
	Private bool

	filter Filter
	text   strings.Builder
}

// Follow takes in an event, and returns the text that it adds to the draft.
func (d *Draft) Follow(e agent.Event) (added string) {
	switch {
	case e.Type == agent.Writing && e.Delta.Kind == llm.TextDelta && (d.Private || !e.Delta.Unsure):
		added = d.filter.Write(e.Delta.Text)
	case e.Type == agent.Replied:
		added = d.filter.Flush()
	case e.Type == agent.Writing && e.Delta.Kind == llm.RetryDelta, e.Type == agent.CallStarted:
		d.filter.Flush()
		d.text.Reset()
	}
	if d.text.Len() < maxDraft {
		d.text.WriteString(added)
	}
	return added
}

// String returns the draft so far. A retry or a tool call empties it.
func (d *Draft) String() string { return d.text.String() }

// About returns the argument that says most about a tool call.
func About(call llm.Block) string {
	return gjson.GetBytes(call.Arguments, "[command,path,query,url,text,@values.0].0").String()
}

// Retry returns what to tell a person of a [llm.RetryDelta].
func Retry(retry llm.Delta) string {
	if retry.Wait == 0 {
		return retry.Text
	}
	return fmt.Sprintf("%s (retrying in %v)", retry.Text, retry.Wait.Round(100*time.Millisecond))
}
