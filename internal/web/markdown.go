package web

import "chela/internal/channel/markup"

// A node is a text, or a style over other nodes. The page makes DOM nodes of
// these, so nothing that a model writes is ever read as HTML.
type node struct {
	Text     string `json:"text,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Href     string `json:"href,omitempty"` // http or https; a picture is only a link
	Children []node `json:"children,omitempty"`
}

func nodes(markdown string) []node {
	text := markup.Parse(markdown)
	t := tree{text: text, tags: map[markup.Style]string{
		markup.Bold: "strong", markup.Italic: "em", markup.Strike: "s", markup.Code: "code",
		markup.CodeBlock: "pre", markup.Quote: "blockquote", markup.Link: "a",
	}}
	return t.within(0, len(text.Body))
}

// A tree uses up a text's spans, which come outermost first.
type tree struct {
	text markup.Text
	tags map[markup.Style]string
}

func (t *tree) within(start, end int) (all []node) {
	plain := func(upTo int) {
		if start < upTo {
			all = append(all, node{Text: t.text.Body[start:upTo]})
		}
	}
	for len(t.text.Spans) > 0 && t.text.Spans[0].Start < end {
		span := t.text.Spans[0]
		t.text.Spans = t.text.Spans[1:]
		plain(span.Start)
		all = append(all, node{Tag: t.tags[span.Style], Href: span.Target, Children: t.within(span.Start, span.End)})
		start = span.End
	}
	plain(end)
	return all
}
