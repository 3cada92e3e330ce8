package tool

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/picture"
	"chela/internal/sandbox/extract"
	"chela/internal/sandbox/wire"
)

const (
	// A larger PDF is read as text, which costs far less.
	maxWholePages = 50
	maxWholePDF   = 10 << 20

	// minPageText is the least text, in bytes, of a page that is no scan. Scanning apps add their name.
	minPageText  = 100
	maxScans     = 4 // pages that one call shows as images
	pageSide     = "1600"
	scanHeading  = "# Page %d (little or no text; it may be a scan)\n"
	plainHeading = "# Page %d\n"
)

// readPDF gives the PDF itself to a model that takes it, and otherwise its text.
// room is how many pages the context can take in any other form than text.
func (d document) readPDF(ctx context.Context, model llm.Model, want span, room int) (llm.Content, error) {
	if model.ReadsPDF && want.first == 1 {
		if whole, ok := d.whole(ctx, min(maxWholePages, room)); ok {
			// The text's first line is only a heading.
			return append(llm.Text("This is the whole PDF. If you cannot see it, offset=2 gives its text."), whole), nil
		}
	}
	out, failure := d.runFor(ctx, want, "pdftotext", "-layout", d.operand(), "-")
	lines := linesOf(withPageHeadings(out.text), want)
	content, err := showOutput(lines, want, failure)
	if err != nil {
		return nil, err
	}
	return append(content, d.scans(ctx, model, lines.Text, min(room, maxScans))...), nil
}

// whole returns the PDF as a block, if it is small and looks sound. Reading it as text reports any fault.
func (d document) whole(ctx context.Context, maxPages int) (block llm.Block, ok bool) {
	data, err := d.files.ReadFile(ctx, d.name, maxWholePDF)
	if err != nil {
		return llm.Block{}, false
	}
	counted, _ := d.run(ctx, []string{wire.TextProgram, extract.CountPages, d.operand()}, 1, sniffBytes)
	pages, _ := strconv.Atoi(strings.TrimSpace(counted.text)) // zero after any failure
	if pages < 1 || pages > maxPages {
		return llm.Block{}, false
	}
	encoded := base64.StdEncoding.EncodeToString(data)
	return llm.Block{Type: llm.ImageBlock, MIMEType: llm.PDFType, Data: encoded, Pages: pages}, true
}

// withPageHeadings puts a heading before each page of pdftotext's output, in which a form feed ends a page.
func withPageHeadings(output string) string {
	var text strings.Builder
	for number := 1; output != ""; number++ {
		page, rest, isWhole := strings.Cut(output, "\f")
		heading := plainHeading
		if isWhole && len(strings.Join(strings.Fields(page), " ")) < minPageText {
			heading = scanHeading
		}
		fmt.Fprintf(&text, heading, number)
		text.WriteString(page)
		output = rest
	}
	return text.String()
}

// scans returns images of the first pages that are marked as scans in a text.
func (d document) scans(ctx context.Context, model llm.Model, text string, most int) llm.Content {
	var content llm.Content
	shown := 0
	for line := range strings.Lines(text) {
		var number int
		if _, err := fmt.Sscanf(line, scanHeading, &number); err != nil {
			continue
		}
		if shown == most {
			return append(content, llm.Text(fmt.Sprintf("[To see page %d or a later one, give pdf_page.]", number))...)
		}
		page, err := d.page(ctx, model, number)
		if err != nil {
			return append(content, llm.Text("["+err.Error()+"]")...)
		}
		content = append(content, page...)
		shown++
	}
	return content
}

// page returns one page as an image, after a caption.
func (d document) page(ctx context.Context, model llm.Model, number int) (llm.Content, error) {
	if !model.Vision {
		return nil, errors.New("you cannot see images, so you cannot read a scanned page; say so, and do not guess")
	}
	first := strconv.Itoa(number)
	command := []string{"pdftoppm", "-jpeg", "-scale-to", pageSide, "-f", first, "-singlefile", d.operand()}
	out, err := d.run(ctx, command, maxWholeFile, maxWholeFile)
	if err != nil {
		return nil, err
	}
	image, err := picture.Fit([]byte(out.text))
	return append(llm.Text("Page "+first+":"), image), err
}
