package markup

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
)

const (
	lineBreak      = "\n"
	paragraphBreak = "\n\n"
	bullet         = "• "

	maxTarget   = 1024 // bytes; a longer target is written out, where it can be split
	maxLanguage = 32
)

// A writer lays out a syntax tree as styled text.
type writer struct {
	source  []byte
	body    strings.Builder
	spans   []Span
	styles  Style  // those now open
	indent  string // what each new line starts with
	inCell  bool
	columns int // of a terminal; 0 for a chat app
}

func (w *writer) text() Text {
	spans := slices.DeleteFunc(w.spans, func(s Span) bool { return s.Start == s.End })
	return Text{Body: w.body.String(), Spans: spans}
}

func (w *writer) write(s string) { w.body.WriteString(s) }

// styled puts span over whatever content writes.
func (w *writer) styled(span Span, content func()) {
	if w.styles&span.Style != 0 {
		content()
		return
	}
	i := len(w.spans)
	span.Start = w.body.Len()
	w.spans = append(w.spans, span)
	w.styles |= span.Style
	content()
	w.styles &^= span.Style
	w.spans[i].End = w.body.Len()
}

// indented writes marker and then content, whose later lines start with indent.
func (w *writer) indented(marker, indent string, content func()) {
	outer := w.indent
	w.write(marker)
	w.indent += indent
	content()
	w.indent = outer
}

// blocks writes the children of parent with gap between them.
func (w *writer) blocks(parent ast.Node, gap string) {
	for n := range parent.Children() {
		if n != parent.FirstChild() {
			w.write(gap)
			if n.Kind() != ast.KindCodeBlock {
				w.write(w.indent)
			}
		}
		w.block(n)
	}
}

func (w *writer) block(node ast.Node) {
	switch n := node.(type) {
	case *ast.Heading:
		w.heading(n)
	case *ast.ThematicBreak:
		w.write("———")
	case *ast.CodeBlock:
		w.codeBlock(n)
	case *ast.Blockquote:
		w.quote(n)
	case *ast.List:
		w.list(n)
	case *extast.Table:
		w.table(n)
	default:
		w.inlines(n)
	}
}

func (w *writer) codeBlock(n *ast.CodeBlock) {
	language := n.Info.Value(w.source)
	code := strings.Trim(n.Value.Str(w.source), "\n")
	if isBlank(code) {
		w.write(language)
		return
	}
	if len(language) > maxLanguage || strings.ContainsFunc(language, notInLanguage) {
		w.write(language + lineBreak) // a file name, perhaps
		language = ""
	}
	w.styled(Span{Style: CodeBlock, Language: language}, func() { w.write(code) })
}

func notInLanguage(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+#._-", r)
}

func (w *writer) quote(n *ast.Blockquote) {
	content := func() { w.blocks(n, paragraphBreak) }
	if w.styles&Quote != 0 {
		w.indented("> ", "> ", content)
		return
	}
	w.styled(Span{Style: Quote}, content)
}

func (w *writer) list(list *ast.List) {
	gap := paragraphBreak
	if list.IsTight {
		gap = lineBreak
	}
	for item := range list.Children() {
		if item != list.FirstChild() {
			w.write(gap + w.indent)
		}
		w.item(list, item, gap)
	}
}

func (w *writer) item(list *ast.List, item ast.Node, gap string) {
	marker := bullet
	if list.IsOrdered() {
		marker = Number(list, item, w.source) + string(list.Marker) + " "
	}
	indent := "   "
	if w.columns > 0 {
		indent = strings.Repeat(" ", utf8.RuneCountInString(marker))
	}
	w.indented(marker, indent, func() { w.blocks(item, gap) })
}

func (w *writer) heading(n *ast.Heading) {
	if w.columns > 0 {
		w.styledInlines(Heading, n)
	} else {
		w.styledInlines(Bold, n)
	}
}

// Number returns the number of a list's item as it was written. Markdown would
// count up from the first, but each may be a date or an amount.
func Number(list *ast.List, item ast.Node, source []byte) string {
	line := source[item.Pos():]
	return string(line[:bytes.IndexByte(line, list.Marker)])
}

func (w *writer) styledInlines(style Style, parent ast.Node) {
	w.styled(Span{Style: style}, func() { w.inlines(parent) })
}

func (w *writer) inlines(parent ast.Node) {
	for node := range parent.Children() {
		switch n := node.(type) {
		case *ast.Text:
			w.write(n.Value.Value(w.source))
			if n.SoftLineBreak() || n.HardLineBreak() {
				w.write(lineBreak + w.indent)
			}
		case *ast.Strong:
			w.styledInlines(Bold, n)
		case *ast.Emphasis:
			w.styledInlines(Italic, n)
		case *extast.Strikethrough:
			w.styledInlines(Strike, n)
		case *ast.CodeSpan:
			w.codeSpan(n.Value.Value(w.source))
		case *bareLink:
			w.bareLink(n)
		case *ast.AutoLink:
			w.write(n.Label.Value(w.source)) // every service finds these by itself
		case *ast.Link:
			w.link(n, n.Destination.Value(w.source), n.Title.Value(w.source))
		case *ast.Image:
			w.link(n, n.Destination.Value(w.source), n.Title.Value(w.source))
		}
	}
}

func (w *writer) codeSpan(code string) {
	if w.inCell {
		code = strings.ReplaceAll(code, `\|`, "|")
	}
	w.styled(Span{Style: Code}, func() { w.write(strings.ReplaceAll(code, "\n", " ")) })
}

// link writes a label and then its target. The target is never hidden, since a
// fooled model could put private data into it for the reader to send with a tap.
func (w *writer) link(label ast.Node, target, title string) {
	start := w.body.Len()
	spans := len(w.spans)
	w.inlines(label)
	switch written := w.body.String()[start:]; {
	case isBlank(written):
		w.address(target)
	case written == target:
		if len(w.spans) == spans && isWebAddress(target) {
			w.spans = append(w.spans, Span{Style: Link, Start: start, End: w.body.Len(), Target: target})
		}
	case target != "":
		w.write(" (")
		w.address(target)
		w.write(")")
	}
	if title != "" {
		w.write(" (" + title + ")")
	}
}

// address writes a target, as a link if every service takes it for one.
func (w *writer) address(target string) {
	if !isWebAddress(target) {
		w.write(target)
		return
	}
	w.styled(Span{Style: Link, Target: target}, func() { w.write(target) })
}

// isWebAddress reports whether every service would keep target as a link. Other
// schemes can run code or ping a person, and a host without a dot is dropped.
func isWebAddress(target string) bool {
	if len(target) > maxTarget || strings.ContainsFunc(target, unicode.IsSpace) {
		return false
	}
	u, err := url.Parse(target)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && strings.Contains(u.Hostname(), ".")
}
