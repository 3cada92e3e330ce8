package screen

import (
	"strings"

	"chela/internal/base/clip"
	"chela/internal/channel/markup"
)

// An answer lays out Markdown that arrives in pieces. A block is final once the next one has begun,
// and a line of code once it has ended.
type answer struct {
	source string // from the start of the first block that is not final
	tight  bool   // that block has no empty line above it
	taken  int    // how many of its lines are final
}

func (a *answer) write(piece string) { a.source += clip.Printable(piece) }

// takeFinal returns the lines that have become final.
func (a *answer) takeFinal(p painter) (lines []string) {
	whole := a.source[:strings.LastIndexByte(a.source, '\n')+1] // the start of a line can mislead
	blocks := a.blocks(whole, p)
	if len(blocks) == 0 {
		return nil
	}
	open := blocks[len(blocks)-1]
	for _, b := range blocks[:len(blocks)-1] {
		lines = append(lines, a.untaken(b, p)...)
		a.taken = 0
	}
	if open.IsCode {
		code := a.untaken(open, p)
		lines = append(lines, code...)
		a.taken += len(code)
	}
	a.source = a.source[open.Start:]
	a.tight = open.Tight
	return lines
}

// rest returns the lines that are not yet taken, as they are if nothing more comes.
func (a answer) rest(p painter) (lines []string) {
	for _, b := range a.blocks(a.source, p) {
		lines = append(lines, a.untaken(b, p)...)
		a.taken = 0
	}
	return lines
}

func (a answer) blocks(source string, p painter) []markup.Block {
	blocks := markup.Blocks(source, p.width)
	if len(blocks) > 0 {
		blocks[0].Tight = a.tight
	}
	return blocks
}

func (a answer) untaken(b markup.Block, p painter) []string {
	lines := p.block(b)
	if !b.Tight {
		lines = paragraph(lines)
	}
	return last(lines, len(lines)-a.taken)
}
