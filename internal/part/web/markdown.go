package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"

	"chela/internal/channel/markup"
)

// A node is a text, or a style over other nodes. The page makes DOM nodes of
// these, so nothing that a model writes is ever read as HTML.
type node struct {
	Text     string `json:"text,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Href     string `json:"href,omitempty"`  // http or https; a picture is only a link
	Label    string `json:"label,omitempty"` // the language of code, or the number of a list's item
	Children []node `json:"children,omitempty"`
}

// nodes lays Markdown out as a chat app would, with no blocks but code and quotations.
func nodes(markdown string) []node { return styled(markup.Parse(markdown)) }

// blocks lays Markdown out with real headings, lists and tables.
func blocks(markdown string) []node {
	root, source := markup.Tree(markdown)
	all := document(source).children(root)
	if !hasText(all) {
		return nodes(markdown) // only marks, such as "#"
	}
	return all
}

func hasText(all []node) bool {
	return slices.ContainsFunc(all, func(n node) bool { return n.Text != "" || hasText(n.Children) })
}

// A document is the source that a syntax tree refers to.
type document []byte

func (d document) children(parent ast.Node) (all []node) {
	for child := range parent.Children() {
		all = append(all, d.block(child))
	}
	return all
}

func (d document) block(block ast.Node) node {
	switch b := block.(type) {
	case *ast.Heading:
		return d.leaf(fmt.Sprint("h", min(b.Level+1, 6)), b) // the first level is the page's own
	case *ast.ThematicBreak:
		return node{Tag: "hr"}
	case *ast.CodeBlock:
		return d.leaf("div", b)
	case *ast.Blockquote:
		return node{Tag: "blockquote", Children: d.children(b)}
	case *ast.List:
		return d.list(b)
	case *extast.Table:
		return d.table(b)
	default:
		return d.leaf("p", b)
	}
}

func (d document) leaf(tag string, block ast.Node) node {
	return node{Tag: tag, Children: styled(markup.Leaf(block, d))}
}

func (d document) list(list *ast.List) node {
	all := node{Tag: "ul"}
	for item := range list.Children() {
		next := node{Tag: "li", Children: d.children(item)}
		if list.IsOrdered() {
			all.Tag = "ol"
			next.Label = strings.TrimSpace(markup.Number(list, item, d))
		}
		all.Children = append(all.Children, next)
	}
	return all
}

func (d document) table(table *extast.Table) node {
	all := node{Tag: "table"}
	cellTag := "th"
	for row := range table.Children() {
		next := node{Tag: "tr"}
		for cell := range row.Children() {
			next.Children = append(next.Children, d.leaf(cellTag, cell))
		}
		all.Children = append(all.Children, next)
		cellTag = "td"
	}
	return all
}

func styled(text markup.Text) []node {
	t := tree{text: text, tags: map[markup.Style]string{
		markup.Bold: "strong", markup.Italic: "em", markup.Strike: "s", markup.Code: "code",
		markup.CodeBlock: "pre", markup.Quote: "blockquote", markup.Link: "a",
	}}
	return t.within(0, len(text.Body), 0)
}

// A tree uses up a text's spans, which come outermost first.
type tree struct {
	text markup.Text
	tags map[markup.Style]string
}

// within returns the nodes of a part of the text, which has the given styles.
func (t *tree) within(start, end int, styles markup.Style) (all []node) {
	plain := func(upTo int) {
		all = append(all, leaves(t.text.Body[start:upTo], styles)...)
	}
	for len(t.text.Spans) > 0 && t.text.Spans[0].Start < end {
		span := t.text.Spans[0]
		t.text.Spans = t.text.Spans[1:]
		plain(span.Start)
		children := t.within(span.Start, span.End, styles|span.Style)
		all = append(all, node{Tag: t.tags[span.Style], Href: span.Target, Label: span.Language, Children: children})
		start = span.End
	}
	plain(end)
	return all
}

// leaves returns text with its bare addresses as links, unless it is code or a link already.
func leaves(text string, styles markup.Style) (all []node) {
	done := 0
	if styles&(markup.Code|markup.CodeBlock|markup.Link) == 0 {
		for _, link := range markup.FindLinks(text) {
			address := text[link[0]:link[1]]
			anchor := node{Tag: "a", Href: address, Children: []node{{Text: address}}}
			all = append(all, node{Text: text[done:link[0]]}, anchor)
			done = link[1]
		}
	}
	if done < len(text) {
		all = append(all, node{Text: text[done:]})
	}
	return all
}
