package web

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const maxDepth = 512

// A visitor is told of a page's elements and text. Each start has its end.
type visitor interface {
	start(e html.Token)
	text(s string)
	end()
}

// walk reads HTML in one pass. It builds no tree: the standard's way of mending
// misnested tags lets a few bytes of a page become hundreds of nodes.
func walk(page []byte, v visitor) {
	var open []html.Token
	names := map[string]int{} // how many of each are open
	closeFrom := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			names[open[len(open)-1].Data]--
			v.end()
		}
	}
	for tokens := html.NewTokenizer(bytes.NewReader(page)); tokens.Next() != html.ErrorToken; {
		switch t := tokens.Token(); t.Type {
		case html.TextToken:
			v.text(t.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			// As in a browser, what is nested too deep goes beside its parent.
			closeFrom(min(impliedEnd(open, t.DataAtom), maxDepth-1))
			v.start(t)
			if t.Type == html.SelfClosingTagToken || t.DataAtom == atom.Noscript {
				tokens.NextIsNotRawText()
			}
			if t.Type == html.SelfClosingTagToken || isVoid(t.DataAtom) {
				v.end()
			} else {
				open = append(open, t)
				names[t.Data]++
			}
		case html.EndTagToken:
			for count := names[t.Data]; count > 0 && names[t.Data] == count; {
				closeFrom(len(open) - 1)
			}
		}
	}
	closeFrom(0)
}

// impliedEnd returns how many elements stay open when next starts. HTML lets a
// page leave out the end of a paragraph, an item, a row and the like.
func impliedEnd(open []html.Token, next atom.Atom) int {
	var ends []atom.Atom
	switch next {
	case atom.Li, atom.Option:
		ends = []atom.Atom{next}
	case atom.Dt, atom.Dd:
		ends = []atom.Atom{atom.Dt, atom.Dd}
	case atom.Td, atom.Th:
		ends = []atom.Atom{atom.Td, atom.Th}
	case atom.Tr:
		ends = []atom.Atom{atom.Tr}
	case atom.A:
		return endWithinBlock(open, atom.A)
	default:
		if isBlock(next) {
			return endWithinBlock(open, atom.P)
		}
		return len(open)
	}
	for i := range slices.Backward(open) {
		switch tag := open[i].DataAtom; {
		case slices.Contains(ends, tag):
			return i
		case tag == atom.Table, (tag == atom.Ul || tag == atom.Ol || tag == atom.Dl) && next != atom.Tr:
			return len(open)
		}
	}
	return len(open)
}

// endWithinBlock is impliedEnd for an element that takes no block along when it ends.
func endWithinBlock(open []html.Token, ending atom.Atom) int {
	for i, e := range slices.Backward(open) {
		if e.DataAtom == ending {
			return i
		} else if isBlock(e.DataAtom) {
			break
		}
	}
	return len(open)
}

func isBlock(tag atom.Atom) bool {
	switch tag {
	case atom.P, atom.Div, atom.Main, atom.Article, atom.Section, atom.Header, atom.Footer, atom.Aside, atom.Nav, atom.Form,
		atom.Figure, atom.Details, atom.Dialog, atom.Blockquote, atom.Pre, atom.Table, atom.Ul, atom.Ol, atom.Dl, atom.Hr,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return true
	}
	return false
}

func isVoid(tag atom.Atom) bool {
	switch tag {
	case atom.Area, atom.Base, atom.Br, atom.Col, atom.Embed, atom.Hr, atom.Img, atom.Input, atom.Link, atom.Meta,
		atom.Param, atom.Source, atom.Track, atom.Wbr:
		return true
	}
	return false
}

func attribute(e html.Token, name string) (value string, ok bool) {
	for _, a := range e.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val), true
		}
	}
	return "", false
}

// has reports whether an attribute has one of the words among its own.
func has(e html.Token, name string, words ...string) bool {
	value, _ := attribute(e, name)
	for word := range strings.FieldsSeq(value) {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}
