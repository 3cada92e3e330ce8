package email

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// htmlText returns the words of an HTML mail with their lines, quotes and link
// targets. It builds no tree, so no nesting by a stranger can make it slow.
func htmlText(source string) string {
	var w textWriter
	tokens := html.NewTokenizer(strings.NewReader(source))
	for tokens.Next() != html.ErrorToken && w.out.Len() <= maxText {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			w.text(token.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			w.tag(token, true)
		case html.EndTagToken:
			w.tag(token, false)
		}
	}
	return w.out.String()
}

type textWriter struct {
	out         strings.Builder
	breaks      int  // line breaks owed before the next character
	space       bool // likewise a space
	hidden, pre bool
	quotes      int    // how many are open
	link        string // the open link's target
}

func (w *textWriter) tag(token html.Token, opens bool) {
	switch token.Data {
	case "script", "style", "title":
		w.hidden = opens
	case "br":
		w.breaks++
	case "td", "th":
		w.space = true
	case "div", "tr", "dt", "dd":
		w.breaks = max(w.breaks, 1)
	case "p", "table", "ul", "ol", "hr", "h1", "h2", "h3", "h4", "h5", "h6":
		w.breaks = 2
	case "pre":
		w.breaks, w.pre = 2, opens
	case "li":
		w.breaks = max(w.breaks, 1)
		if opens {
			w.text("- ")
		}
	case "blockquote":
		w.breaks = max(w.breaks, 1)
		if opens {
			w.quotes++
		} else if w.quotes > 0 {
			w.quotes--
		}
	case "a":
		w.anchor(token.Attr)
	}
}

// anchor ends the open link, and opens one if the attributes have a web address.
func (w *textWriter) anchor(attributes []html.Attribute) {
	if !strings.HasSuffix(w.out.String(), strings.TrimSuffix(w.link, "/")) {
		w.text(" (" + w.link + ")")
	}
	w.link = ""
	for _, attribute := range attributes {
		if attribute.Key == "href" && strings.HasPrefix(attribute.Val, "http") {
			w.link = attribute.Val
		}
	}
}

func (w *textWriter) text(text string) {
	if w.hidden {
		return
	}
	for _, r := range text {
		switch {
		case w.pre && r == '\n':
			w.breaks++
		case !w.pre && unicode.IsSpace(r):
			w.space = true
		default:
			w.separate()
			w.out.WriteRune(r)
		}
	}
}

func (w *textWriter) separate() {
	if w.breaks > 0 {
		w.out.WriteString("\n\n"[:min(w.breaks, 2)] + strings.Repeat("> ", min(w.quotes, 3)))
	} else if w.space {
		w.out.WriteByte(' ')
	}
	w.breaks, w.space = 0, false
}
