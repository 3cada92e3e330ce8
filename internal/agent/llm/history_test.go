package llm_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"chela/internal/agent/llm"
)

func user(text string) llm.Message { return llm.Message{Role: llm.User, Content: llm.Text(text)} }

func calling(ids ...string) llm.Message {
	m := llm.Message{Role: llm.Assistant}
	for _, id := range ids {
		m.Content = append(m.Content, llm.Block{Type: llm.CallBlock, ID: id, Name: "bash"})
	}
	return m
}

func result(id, text string) llm.Message {
	return llm.Message{Role: llm.ToolResult, ToolCallID: id, Content: llm.Text(text)}
}

func TestHistoryPairsEachCallWithItsOwnResult(t *testing.T) {
	got := llm.History(llm.Model{}, []llm.Message{
		result("a", "orphan"), user("go"), calling("a", "a", "b", "c"),
		result("c", ""), result("a", "first"), result("a", "second"), result("a", "third"),
		user("well?"), result("b", "late"),
	})
	want := []string{"go", "", "first", "second", "interrupted, outcome unknown", "(no output)", "well?"}
	if !slices.EqualFunc(got, want,
		func(m llm.Message, s string) bool { return strings.Contains(m.Content.Text(), s) }) {
		t.Fatalf("got %+v", got)
	}
	for i, call := range got[1].Content {
		if r := got[2+i]; r.ToolCallID != call.ID || r.IsError != (i == 2) {
			t.Errorf("call %q is followed by %+v", call.ID, r)
		}
	}
}

func TestHistoryKeepsOnlyTheModelsOwnSignedThinking(t *testing.T) {
	reply := llm.Message{Role: llm.Assistant, Model: "one", Content: llm.Content{
		{Type: llm.ThinkingBlock, Thinking: "unsigned"},
		{Type: llm.ThinkingBlock, ThinkingSignature: "empty but signed"},
		{Type: llm.TextBlock, Text: "answer"},
	}}
	for id, want := range map[string]int{"one": 2, "two": 1} {
		got := llm.History(llm.Model{ID: id}, []llm.Message{user("hi"), reply, user("more")})[1].Content
		if len(got) != want || got[0].Thinking != "" {
			t.Errorf("model %s is sent %+v", id, got)
		}
	}
}

func TestHistoryPutsNotesInPlaceOfImages(t *testing.T) {
	small := pngBlock(1, 1)
	padded := func(size int) llm.Block {
		data, _ := base64.StdEncoding.DecodeString(small.Data)
		return llm.Block{
			Type: llm.ImageBlock, Data: base64.StdEncoding.EncodeToString(append(data, make([]byte, size)...)),
		}
	}
	for name, test := range map[string]struct {
		vision bool
		images llm.Content
		note   string
		at     int // the image that the note replaces
	}{
		"text-only model": {false, llm.Content{small}, "You cannot see images: say so", 0},
		"too wide":        {true, llm.Content{small, pngBlock(2001, 1)}, "too large", 1},
		"too heavy":       {true, llm.Content{padded(4_000_000)}, "too large", 0},
		"too many":        {true, slices.Repeat(llm.Content{small}, 101), "too many", 0},
		"too much in all": {true, slices.Repeat(llm.Content{padded(3_000_000)}, 5), "too many", 0},
	} {
		got := llm.History(llm.Model{Vision: test.vision},
			[]llm.Message{{Role: llm.User, Content: test.images}})[0].Content
		if note := got[test.at].Text; !strings.Contains(note, test.note) || got.Text() != note {
			t.Errorf("%s: want only image %d replaced, got the notes %q", name, test.at, got.Text())
		}
	}
}

func TestEstimatesAreCautious(t *testing.T) {
	for _, test := range []struct {
		text        string
		least, most int
	}{
		{"", 0, 0},
		{strings.Repeat("the quick brown fox jumps over the lazy dog ", 100), 900, 1400}, // a token a word
		{strings.Repeat("今天天气很好", 100), 600, 1000},                                       // a token a character
		{strings.Repeat("9f86d081884c7d65", 100), 800, 1600},                             // two characters a token
		{strings.Repeat("🦀", 100), 300, 400},
	} {
		if got := llm.EstimateText(test.text); got < test.least || got > test.most {
			t.Errorf("EstimateText(%.16s…) = %d, want %d to %d", test.text, got, test.least, test.most)
		}
	}
	if got := llm.EstimateTokens(llm.Message{Content: llm.Content{pngBlock(1500, 1000)}}); got < 2000 || got > 2500 {
		t.Errorf("an image of 2,000 tokens is estimated at %d", got)
	}
}

func TestThePagesOfAPDFCountAsImages(t *testing.T) {
	block := llm.Block{Type: llm.ImageBlock, MIMEType: llm.PDFType, Data: "JVBE", Pages: 40}
	pdf := llm.Message{Role: llm.User, Content: llm.Content{block}}
	three := []llm.Message{pdf, pdf, pdf}
	sent := llm.History(llm.Model{Vision: true, ReadsPDF: true}, three)
	if count, _ := llm.ImageLoad(sent); count != 80 || !strings.Contains(sent[2].Content.Text(), "A PDF was here") {
		t.Errorf("sent %v", sent)
	}
	if !llm.TooManyImages(three) || llm.EstimateTokens(pdf) < 40*llm.PageTokens {
		t.Error("the pages are not counted")
	}
}
