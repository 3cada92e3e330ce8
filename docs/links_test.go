package docs

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
)

func TestLinksResolve(t *testing.T) {
	for _, pattern := range []string{"*.md", "*/*.md", "../README*.md", "../CHANGELOG.md"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, path := range paths {
			for _, link := range readPage(t, path).links {
				checkLink(t, path, link)
			}
		}
	}
}

func checkLink(t *testing.T, from, link string) {
	t.Helper()
	address, err := url.Parse(link)
	if err != nil {
		t.Errorf("%s: %v", from, err)
		return
	}
	if address.IsAbs() {
		return
	}
	target := from
	if address.Path != "" {
		target = filepath.Join(filepath.Dir(from), address.Path)
	}
	if _, err := os.Stat(target); err != nil {
		t.Errorf("%s links to %s, but there is no such file", from, link)
		return
	}
	if address.Fragment != "" && !readPage(t, target).anchors[address.Fragment] {
		t.Errorf("%s links to %s, but there is no such heading", from, link)
	}
}

// A page is what a Markdown file links to, and what can be linked to in it.
type page struct {
	links   []string
	anchors map[string]bool
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{anchors: map[string]bool{}}
	for _, node := range descendants(parser.New().Parse(source)) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, node.Destination.Value(source))
		case *ast.Image:
			p.links = append(p.links, node.Destination.Value(source))
		case *ast.Heading:
			p.addAnchor(slug(node, source))
		}
	}
	return p
}

// addAnchor numbers a repeated heading, as GitHub does.
func (p page) addAnchor(slug string) {
	anchor := slug
	for n := 1; p.anchors[anchor]; n++ {
		anchor = slug + "-" + strconv.Itoa(n)
	}
	p.anchors[anchor] = true
}

// slug returns the name that GitHub gives to a heading.
func slug(heading ast.Node, source []byte) string {
	var title strings.Builder
	for _, node := range descendants(heading) {
		switch node := node.(type) {
		case *ast.Text:
			title.WriteString(node.Value.Value(source))
		case *ast.CodeSpan:
			title.WriteString(node.Value.Value(source))
		}
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, title.String())
}

func descendants(parent ast.Node) []ast.Node {
	var nodes []ast.Node
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(nodes, child)
		nodes = append(nodes, descendants(child)...)
	}
	return nodes
}
