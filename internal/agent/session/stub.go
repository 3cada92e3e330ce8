package session

import (
	"fmt"
	"slices"

	"chela/internal/agent/llm"
)

// StubPrefix starts the path by which a model reads what a stub stands for. The id of an entry follows it.
const StubPrefix = "log:"

// minStubbed is the size in bytes below which text is not worth a stub.
const minStubbed = 400

// Stubs says which content an epoch and all later ones replace by short stubs.
// Each field is the id of the first entry that stays whole, or empty.
type Stubs struct {
	Text   string `json:"text,omitempty"` // long tool results, and long notes of the host's
	Images string `json:"images,omitempty"`
}

// shown returns the item's message as the model gets it.
func (it item) shown() llm.Message {
	m := it.message
	if it.textStubbed && it.noted && len(m.Content) > 0 && len(m.Content[0].Text) >= minStubbed {
		m.Content = m.Content[1:] // a later system prompt has taken in what it said
	}
	if it.textStubbed && m.Role == llm.ToolResult && len(m.Content.Text()) >= minStubbed {
		m.Content = llm.Text(fmt.Sprintf("[Old result left out. To see it, read the path %s%s]", StubPrefix, it.id))
	}
	if it.imagesStubbed && m.Content.HasImage() {
		m.Content = replaceImages(m.Content,
			fmt.Sprintf("[Old image or PDF left out. To see it, read the path %s%s]", StubPrefix, it.id))
	}
	return m
}

func (it *item) measure() { it.tokens = llm.EstimateTokens(it.shown()) }

func (s *live) indexOf(id string) int {
	return slices.IndexFunc(s.items, func(it item) bool { return it.id == id })
}

// stubbedItems returns the items as they are with more stubs.
func (s *live) stubbedItems(stubs Stubs) []item {
	items := slices.Clone(s.items)
	text := s.indexOf(stubs.Text)
	images := s.indexOf(stubs.Images)
	for i := range max(text, images) {
		if it := &items[i]; it.message.Role != "" {
			it.textStubbed = it.textStubbed || i < text
			it.imagesStubbed = it.imagesStubbed || i < images
			it.measure()
		}
	}
	return items
}

// Saves returns about how many tokens an epoch with these stubs would take out of the context.
func (s *Session) Saves(stubs Stubs) (tokens int) {
	for i, it := range s.stubbedItems(stubs) {
		tokens += s.items[i].tokens - it.tokens
	}
	return tokens
}

// Original returns what an entry's stubs stand for, unless a summary has replaced the entry.
func (s *Session) Original(id string) (llm.Content, bool) {
	i := s.indexOf(id)
	if i < 0 || s.items[i].message.Role == "" || s.items[i].message.Role == llm.Assistant {
		return nil, false
	}
	return s.items[i].withoutNote().Content, true
}

// LatestExchange returns the id of the entry that starts the last finished
// exchange: what the user said, the work on it, and the answer.
func (s *Session) LatestExchange() string {
	if start := s.startOfExchanges(1); start < len(s.items) {
		return s.items[start].id
	}
	return ""
}

// LatestReply returns the id of the model's last message, or "".
func (s *Session) LatestReply() string {
	for _, it := range slices.Backward(s.items) {
		if it.message.Role == llm.Assistant {
			return it.id
		}
	}
	return ""
}

// startOfExchanges returns the index at which the fewest last exchanges start
// that hold an answer and some number of messages. Calls and results do not count.
func (s *Session) startOfExchanges(messages int) int {
	start := len(s.items)
	answered := false
	for i, it := range slices.Backward(s.items) {
		if it.message.Role == "" || i == s.summary {
			continue
		}
		if endsRun(it.message) && answered && messages <= 0 {
			break
		}
		answered = answered || endsRun(it.message)
		if isTalk(it.message) {
			messages--
		}
		start = i
	}
	return start
}

// isTalk reports whether a message is one that a person wrote or was sent.
func isTalk(m llm.Message) bool { return m.Role == llm.User || endsRun(m) }
