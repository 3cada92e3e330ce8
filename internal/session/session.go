// Package session keeps a conversation as an append-only tree of JSON lines,
// in version 3 of Pi's format, and turns its newest branch into a model's
// context.
//
// History only grows. An [Epoch] fixes the system prompt and the tools, and
// within one, each request is the one before with more messages at its end.
package session

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"chela/internal/llm"
)

// A Session is the live part of one conversation. It is not safe for
// concurrent use.
type Session struct {
	header Header
	log    *log   // nil if the session is not stored
	leaf   string // the entry that the next one hangs from
	lastID uint32

	items    []item // the path from the first entry that compaction kept
	summary  int    // the index of the latest compaction in items, or -1
	state    State
	epoch    *Epoch // nil when a new one is needed
	overhead int    // estimated tokens of the epoch's system prompt and tools
	epochAt  int    // the index of the first item of the epoch
}

// An item is an entry of the live path.
type item struct {
	id      string
	message llm.Message // no role: nothing for the model
	noted   bool        // the first block is the host's note
	tokens  int
}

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

// InMemory returns a session that is stored nowhere.
func InMemory() *Session { return newSession(newHeader(NewName(), "")) }

func newSession(h Header) *Session {
	return &Session{header: h, summary: -1, lastID: rand.Uint32()}
}

// ID returns the session's id.
func (s *Session) ID() string { return s.header.ID }

// State returns what the session's entries add up to.
func (s *Session) State() State { return s.state }

// Epoch returns the current epoch, or nil if a new one must be started.
func (s *Session) Epoch() *Epoch { return s.epoch }

// Messages returns the model's context. Clients mend what is broken in it.
func (s *Session) Messages() []llm.Message {
	messages := make([]llm.Message, 0, len(s.items))
	if s.summary >= 0 {
		messages = append(messages, s.items[s.summary].message)
	}
	for i, it := range s.items {
		if it.message.Role != "" && i != s.summary {
			messages = append(messages, it.message)
		}
	}
	return messages
}

// Answer returns the last message if it is an answer that ended a run well.
func (s *Session) Answer() (llm.Message, bool) {
	m := s.last()
	return m, endsRun(m) && !s.WasCutShort()
}

// WasCutShort reports whether the last run was stopped or failed.
func (s *Session) WasCutShort() bool {
	reason := s.last().StopReason
	return reason == llm.StopError || reason == llm.StopAborted
}

func (s *Session) last() llm.Message {
	for i, it := range slices.Backward(s.items) {
		if it.message.Role != "" && i != s.summary {
			return it.message
		}
	}
	return llm.Message{}
}

func endsRun(m llm.Message) bool { return m.Role == llm.Assistant && len(m.Content.Calls()) == 0 }

// Overhead returns the size in tokens of the epoch's system prompt and tools.
func (s *Session) Overhead() int { return s.overhead }

// Tokens returns a cautious size of the next request. It does not rely on the
// provider's last count alone, since some servers cut a prompt silently and
// count what is left.
func (s *Session) Tokens() int {
	estimated, counted := s.overhead, 0
	for i, it := range s.items {
		estimated += it.tokens
		counted += it.tokens
		if u := it.message.Usage; u != nil && i >= s.epochAt && u.Input+u.CacheRead+u.CacheWrite > 0 {
			counted = u.Input + u.CacheRead + u.CacheWrite + it.tokens
		}
	}
	return max(estimated, counted)
}

// AddInput appends what the user said, after the host's note if there is one.
func (s *Session) AddInput(note string, content llm.Content, in Input) error {
	if in.Noted = note != ""; in.Noted {
		content = slices.Concat(llm.Text(note), content)
	}
	e := messageEntry(llm.Message{Role: llm.User, Content: content})
	e.Input = &in
	return s.append(e)
}

// Add appends messages.
func (s *Session) Add(messages ...llm.Message) error {
	entries := make([]entry, len(messages))
	for i, m := range messages {
		entries[i] = messageEntry(m)
	}
	return s.append(entries...)
}

func messageEntry(m llm.Message) entry {
	if m.Timestamp == 0 {
		m.Timestamp = time.Now().UnixMilli()
	}
	return entry{Type: typeMessage, Message: &message{Message: m}}
}

// Use records the model and the thinking level, where they have changed.
func (s *Session) Use(model llm.Model, level llm.Level) error {
	var entries []entry
	if s.state.Model != model.String() {
		entries = append(entries, entry{Type: typeModel, Provider: model.Provider, ModelID: model.ID})
	}
	if level != "" && s.state.Thinking != level {
		entries = append(entries, entry{Type: typeThinking, ThinkingLevel: level})
	}
	return s.append(entries...)
}

// StartEpoch fixes the start of the requests to come. Thinking from before is
// left out of them, since its signatures belong to another prefix.
func (s *Session) StartEpoch(epoch Epoch) error {
	var data bytes.Buffer
	if err := newEncoder(&data).Encode(epoch); err != nil {
		return err
	}
	return s.append(entry{Type: typeCustom, CustomType: customEpoch, Data: data.Bytes()})
}

// SetName names the session.
func (s *Session) SetName(name string) error { return s.append(entry{Type: typeInfo, Name: name}) }

// append hangs entries from the leaf, all of them or none.
func (s *Session) append(entries ...entry) error {
	if len(entries) == 0 {
		return nil
	}
	now, parent := timestamp(time.Now()), s.leaf
	for i := range entries {
		e := &entries[i]
		e.ID, e.Timestamp = formatID(s.lastID+1+uint32(i)), now
		if parent != "" {
			e.ParentID = new(parent)
		}
		parent = e.ID
	}
	if s.log != nil {
		if err := s.log.append(s.header, entries); err != nil {
			return err
		}
	}
	s.lastID += uint32(len(entries))
	s.apply(entries)
	return nil
}

// Ids count up from the last in the file. Random ones would collide in a long
// log, whose old ids are never read.
func formatID(n uint32) string { return fmt.Sprintf("%08x", n) }

func (s *Session) continueFrom(id string) {
	if n, err := strconv.ParseUint(id, 16, 32); err == nil {
		s.lastID = uint32(n)
	}
}

// apply extends the live path.
func (s *Session) apply(entries []entry) {
	firstKept, compacted := "", false
	for _, e := range entries {
		it := item{id: e.ID, message: e.context(), noted: e.Input != nil && e.Input.Noted}
		if it.message.Role != "" {
			it.tokens = llm.EstimateTokens(it.message)
		}
		s.leaf, s.items = e.ID, append(s.items, it)
		switch e.Type {
		case typeMessage:
			s.applyMessage(e, it.message)
		case typeModel:
			s.state.Model = e.Provider + "/" + e.ModelID
		case typeThinking:
			s.state.Thinking = e.ThinkingLevel
		case typeInfo:
			s.state.Name = e.Name
		case typeCompaction:
			firstKept, compacted = e.FirstKept, true
			s.summary, s.epoch, s.epochAt = len(s.items)-1, nil, len(s.items)
			if e.State != nil {
				s.state = *e.State
			}
		case typeCustom:
			if epoch := new(Epoch); e.CustomType == customEpoch && json.Unmarshal(e.Data, epoch) == nil {
				s.applyEpoch(epoch)
			}
		}
	}
	if compacted {
		cut := slices.IndexFunc(s.items[:s.summary], func(it item) bool { return it.id == firstKept })
		if cut < 0 {
			cut = s.summary
		}
		s.items, s.summary, s.epochAt = slices.Clone(s.items[cut:]), s.summary-cut, s.epochAt-cut
	}
}

func (s *Session) applyMessage(e entry, m llm.Message) {
	switch {
	case m.Role == llm.User:
		if s.state.Request == nil {
			s.state.Inputs = nil
		}
		s.state.Request = append(s.state.Request, Asked{e.ID, e.words().Text()})
	case endsRun(m):
		s.state.Request = nil
	}
	if e.Input == nil {
		return
	}
	s.state.Inputs = append(s.state.Inputs, e.Input.Messages...)
	if s.state.Facts != nil {
		maps.Copy(s.state.Facts, e.Input.Facts)
	}
}

func (s *Session) applyEpoch(epoch *Epoch) {
	s.epoch, s.epochAt, s.state.Facts = epoch, len(s.items), Facts{}
	s.overhead = llm.EstimateRequest(llm.Request{System: epoch.System, Tools: epoch.Tools})
	maps.Copy(s.state.Facts, epoch.Facts)
	stale := func(b llm.Block) bool {
		return b.Type == llm.ThinkingBlock || b.Type == llm.ImageBlock && epoch.DropImages
	}
	for i := range s.items {
		it := &s.items[i]
		if !slices.ContainsFunc(it.message.Content, stale) {
			continue
		}
		var content llm.Content
		for _, b := range it.message.Content {
			if !stale(b) {
				content = append(content, b)
			} else if b.Type == llm.ImageBlock {
				content = append(content, llm.Text("[An image was here. The provider refused it, so you cannot see it.]")...)
			}
		}
		it.message.Content = content
		it.tokens = llm.EstimateTokens(it.message)
	}
}
