package markup

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"chela/internal/base/clip"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// Past these limits Markdown is shown as it was written. They keep the time to
// parse it in proportion to its length.
const (
	maxDepth = 10   // lists and quotes within one another
	maxMarks = 1000 // inline marks in one paragraph
)

// Parse reads CommonMark with tables and strikethrough. Line breaks are kept, as
// people expect in a chat. HTML and link definitions are shown as written.
func Parse(markdown string) Text {
	root, source := Tree(markdown)
	w := writer{source: source}
	w.blocks(root, paragraphBreak)
	if t := w.text(); !isBlank(t.Body) {
		return t
	}
	return Text{Body: strings.TrimSpace(string(source))} // only marks, such as "#"
}

// Tree is [Parse] for a caller that lays blocks out itself. The nodes refer to source.
func Tree(markdown string) (root ast.Node, source []byte) {
	markdown = strings.ToValidUTF8(strings.ReplaceAll(markdown, "\r\n", "\n"), "\uFFFD")
	source = []byte(markdown + "\n") // goldmark can drop the end of an unended line
	return newParser(source).Parse(source), source
}

// Leaf returns the text of a block that holds no other, such as a paragraph, code or a table's cell.
func Leaf(block ast.Node, source []byte) Text {
	w := writer{source: source, inCell: block.Kind() == extast.KindTableCell}
	w.block(block)
	return w.text()
}

// newParser returns a parser for one document.
func newParser(source []byte) parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(inOrder(
			parser.NewSetextHeadingParser(),
			parser.NewThematicBreakParser(),
			parser.BlockParser(shallow{parser.NewListParser()}),
			parser.NewListItemParser(),
			parser.NewCodeBlockParser(),
			parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(),
			parser.BlockParser(shallow{parser.NewBlockquoteParser()}),
			parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder[parser.InlineParser](
			&markLimiter{},
			parser.NewCodeSpanParser(),
			parser.NewLinkParser(),
			parser.NewAutoLinkParser(),
			bareLinkParser{source},
			parser.NewEmphasisParser(parser.WithParseDelimiterFunc(parseDelimiter)),
			strikeParser{},
		)...),
		parser.WithParagraphTransformers(inOrder[parser.ParagraphTransformer](tableFinder{})...),
	)
}

func inOrder[T any](values ...T) []util.PrioritizedValue[T] {
	ordered := make([]util.PrioritizedValue[T], len(values))
	for i, v := range values {
		ordered[i] = util.Prioritized(v, i)
	}
	return ordered
}

// shallow opens a list or a quote only within maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindListItem || n.Kind() == ast.KindBlockquote {
			depth++
		}
	}
	if depth >= maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// A markLimiter sees each inline mark first. Once a block has had maxMarks of
// them, it takes the rest of each line as text.
type markLimiter struct {
	block ast.Node
	marks int
}

func (*markLimiter) Trigger() []byte { return []byte("`[]<*_~") }

func (m *markLimiter) Parse(block ast.Node, r text.Reader, _ parser.Context) ast.Node {
	if block != m.block {
		*m = markLimiter{block: block}
	}
	m.marks++
	if m.marks <= maxMarks {
		return nil
	}
	line, _ := r.PeekLine()
	line = bytes.TrimSuffix(line, []byte("\n"))
	r.Advance(len(line))
	return ast.NewText(text.NewSingleLineValueFromString(string(line), text.IdentityDecoder))
}

// strikeParser reads "~~text~~". Unlike goldmark's it leaves single tildes
// alone, which are more often ranges such as "3~5" or home folders.
type strikeParser struct{}

func (strikeParser) Trigger() []byte         { return []byte("~") }
func (strikeParser) IsDelimiter(b byte) bool { return b == '~' }
func (strikeParser) OnMatch(int) ast.Node    { return extast.NewStrikethrough() }

func (strikeParser) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char
}

func (s strikeParser) Parse(_ ast.Node, r text.Reader, pc parser.Context) ast.Node {
	return parseDelimiter(r, 2, s, pc)
}

// parseDelimiter reads a run of marks. CommonMark wants a space outside marks that
// have punctuation inside, as in "**Note:** a", and Chinese or Japanese has none.
func parseDelimiter(r text.Reader, minimum int, processor parser.DelimiterProcessor, pc parser.Context) ast.Node {
	line, _ := r.PeekLine()
	after, _ := utf8.DecodeRune(bytes.TrimLeft(line, string(line[:1])))
	isUnspaced := func(r rune) bool { return clip.Unspaced(r) || isWidePunctuation(r) }
	if line[0] != '_' && (isUnspaced(r.PrecedingCharacter()) || isUnspaced(after)) {
		return parser.ParseDelimiterSimple(r, minimum, processor, pc)
	}
	return parser.ParseDelimiter(r, minimum, processor, pc)
}
