package llm

import (
	"unicode/utf8"
)

const (
	framingTokens  = 4   // around each message and each call
	minImageTokens = 300 // what some providers charge for the smallest image
	pixelsPerToken = 750
)

// PageTokens is about what a page of a PDF takes up. A model gets both its text and its image.
const PageTokens = 3000

// EstimateTokens guesses how many tokens the messages take up in a request.
// It errs on the high side.
func EstimateTokens(messages ...Message) int {
	total := 0
	for _, m := range messages {
		total += framingTokens + EstimateText(m.ToolCallID)
		for _, b := range m.Content {
			total += estimateBlock(b)
		}
	}
	return total
}

// EstimateRequest is [EstimateTokens] for a whole request.
func EstimateRequest(req Request) int {
	total := EstimateText(req.System) + EstimateTokens(req.Messages...)
	for _, t := range req.Tools {
		total += framingTokens + EstimateText(t.Name) + EstimateText(t.Description) + EstimateText(string(t.Parameters))
	}
	return total
}

func estimateBlock(b Block) int {
	if b.IsPDF() {
		return min(max(b.Pages, 1), maxImages) * PageTokens
	}
	switch b.Type {
	case ImageBlock:
		size, _, _ := imageHeader(b.Data) // an unreadable image becomes a note
		return minImageTokens + min(size.Width, MaxImageSide)*min(size.Height, MaxImageSide)/pixelsPerToken
	case ThinkingBlock:
		// The text may be a summary; the signature then holds the rest.
		return max(EstimateText(b.Thinking), len(b.ThinkingSignature)/4)
	case CallBlock:
		return framingTokens + EstimateText(b.ID) + EstimateText(b.Name) + EstimateText(string(b.Arguments))
	}
	return EstimateText(b.Text)
}

// EstimateText guesses how many tokens s takes up. It errs on the high side:
// tokenizers use few tokens only for words in lower-case Latin letters.
func EstimateText(s string) int {
	tenths := 0
	for _, r := range s {
		switch {
		case r == ' ' || 'a' <= r && r <= 'z':
			tenths += 3
		case r < utf8.RuneSelf: // numbers, code, hashes
			tenths += 8
		case r < 0x800: // Greek, Cyrillic, Hebrew, Arabic
			tenths += 7
		case r < 0x10000: // CJK, the scripts of India
			tenths += 15
		default: // emoji
			tenths += 30
		}
	}
	return (tenths + 9) / 10
}
