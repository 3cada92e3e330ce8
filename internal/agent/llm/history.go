package llm

import (
	"cmp"
	"slices"
	"strings"
)

// What a model reads where a log has a gap.
const (
	interruptedNote = "This call was interrupted, outcome unknown. Check what happened before you repeat it."
	noOutputNote    = "(no output)"
	continueNote    = "(continue)"
	noReplyNote     = "(no reply yet)"
)

// maxToolName is the longest that every provider takes.
const maxToolName = 64

// History turns any list of messages into one that the model's provider
// accepts, and leaves the list itself alone. In the result
//
//   - the first and the last message are not the assistant's, nor are two in a row;
//   - each call has a well-formed name and an id of its own, and exactly one
//     result, which follows it at once; there are no other results;
//   - no message and no text is empty;
//   - thinking is the model's own, and signed;
//   - images are within every limit, and are only there if the model can see;
//   - so are PDFs, if the model reads them.
//
// What becomes of a message depends only on the messages before it. So when a
// log grows by a reply and anything after it, the earlier result is a prefix
// of the new one, as prompt caches and signed thinking require.
func History(model Model, messages []Message) []Message {
	h := historyBuilder{model: model, ids: newCallIDs(model), out: make([]Message, 0, len(messages))}
	for _, m := range messages {
		switch m.Role {
		case ToolResult:
			h.addResult(m)
		case Assistant:
			h.addReply(m)
		default:
			h.addInput(m)
		}
	}
	return prompted(h.out)
}

// A historyBuilder is the state of one call of [History].
type historyBuilder struct {
	model   Model
	out     []Message
	ids     callIDs
	waiting map[string][]int // for each call id as logged, the results in out that are still stand-ins
	images  imageBudget
}

func (h *historyBuilder) addInput(m Message) {
	h.waiting = nil
	if content := h.inputContent(m.Content); len(content) > 0 {
		h.out = append(h.out, Message{Role: User, Content: content})
	}
}

// addReply adds an assistant message and, for each of its calls, a stand-in
// result that the real one replaces if it comes next.
func (h *historyBuilder) addReply(m Message) {
	h.waiting = nil
	h.out = prompted(h.out) // also for a reply that is left out: its request had the prompt
	if m.StopReason == StopError || m.StopReason == StopAborted {
		return
	}
	content := h.replyContent(m)
	if len(content) == 0 {
		return
	}
	h.out = append(h.out, Message{Role: Assistant, Content: content})
	for i := range content {
		call := &content[i]
		if call.Type != CallBlock {
			continue
		}
		if h.waiting == nil {
			h.waiting = map[string][]int{}
		}
		h.waiting[call.ID] = append(h.waiting[call.ID], len(h.out))
		call.ID = h.ids.assign(*call, h.isOwn(m))
		h.out = append(h.out, Message{
			Role: ToolResult, ToolCallID: call.ID, ToolName: call.Name, Content: Text(interruptedNote), IsError: true,
		})
	}
}

func (h *historyBuilder) addResult(m Message) {
	waiting := h.waiting[m.ToolCallID]
	if len(waiting) == 0 {
		return
	}
	h.waiting[m.ToolCallID] = waiting[1:]
	result := &h.out[waiting[0]]
	result.IsError = m.IsError
	result.Content = h.inputContent(m.Content)
	if len(result.Content) == 0 {
		result.Content = Text(noOutputNote)
	}
}

// prompted makes sure that there is something for the model to reply to.
func prompted(messages []Message) []Message {
	if len(messages) == 0 || messages[len(messages)-1].Role == Assistant {
		return append(messages, Message{Role: User, Content: Text(continueNote)})
	}
	return messages
}

func (h *historyBuilder) inputContent(content Content) Content {
	out := make(Content, 0, len(content))
	for _, b := range slices.Backward(content) { // of too many images in one message, the last are sent
		switch {
		case b.Type == TextBlock && !isBlank(b.Text):
			out = append(out, Block{Type: TextBlock, Text: validText(b.Text)})
		case b.IsPDF() && !h.model.ReadsPDF:
			out = append(out, Block{Type: TextBlock, Text: noPDFNote})
		case b.IsPDF():
			out = append(out, h.images.admitPDF(b))
		case b.Type == ImageBlock && !h.model.Vision:
			out = append(out, Block{Type: TextBlock, Text: noVisionNote})
		case b.Type == ImageBlock:
			out = append(out, h.images.admit(b))
		}
	}
	slices.Reverse(out)
	return out
}

func (h *historyBuilder) replyContent(m Message) Content {
	own := h.isOwn(m)
	out := make(Content, 0, len(m.Content))
	for _, b := range m.Content {
		if !own {
			b.TextSignature = ""
			b.ThinkingSignature = ""
			b.ThoughtSignature = ""
		}
		switch {
		case b.Type == TextBlock && !isBlank(b.Text):
			b.Text = validText(b.Text)
		case b.Type == ThinkingBlock && b.ThinkingSignature != "":
			b.Thinking = validText(b.Thinking)
		case b.Type == CallBlock:
			b.Name = toolName(b.Name)
			b.Arguments, _ = ParseArguments(b.Arguments)
		default:
			continue
		}
		out = append(out, b)
	}
	// Providers refuse thinking that leads to nothing.
	for len(out) > 0 && out[len(out)-1].Type == ThinkingBlock {
		out = out[:len(out)-1]
	}
	return out
}

// isOwn reports whether the request's model wrote a reply.
func (h *historyBuilder) isOwn(m Message) bool {
	return m.API == h.model.API && m.Provider == h.model.Provider && m.Model == h.model.ID
}

// Alternating returns a [History] in which every user message but the first
// follows one of the assistant's. It too only grows.
func Alternating(history []Message) []Message {
	out := make([]Message, 0, len(history))
	for i, m := range history {
		if i > 0 && m.Role == User && history[i-1].Role != Assistant {
			out = append(out, Message{Role: Assistant, Content: Text(noReplyNote)})
		}
		out = append(out, m)
	}
	return out
}

func toolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if notInName(r) {
			return '_'
		}
		return r
	}, name)
	return cmp.Or(name[:min(len(name), maxToolName)], "unnamed")
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// isBlank counts control characters as white space, as some servers do.
func isBlank(s string) bool {
	return !strings.ContainsFunc(strings.TrimSpace(s), func(r rune) bool { return r > ' ' })
}
