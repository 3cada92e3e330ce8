package web

import (
	"fmt"
	"html"
	"net/url"
	"strings"
	"testing"
)

var site = &url.URL{Scheme: "https", Host: "example.org", Path: "/a/b", User: url.User("name")}

func TestMarkdown(t *testing.T) {
	for _, c := range []struct{ name, page, want string }{
		{"title", `<title>T &amp; U</title><p>one<p>two<br>three`, "# T & U\n\none\n\ntwo\nthree"},
		{"heading for title", `<title>T</title><h1>H</h1><h3>I</h3>`, "# H\n\n### I"},
		{"marks", `a<b> b </b><i></i><code>c</code> <del>d</del>`, "a **b** `c` ~~d~~"},
		{"links", `<a href="c">x</a> <a href="#top">y</a> <a href="/z"></a><a href="javascript:go()">z</a>`, "[x](https://example.org/a/c) y z"},
		{"base", `<base href="/d/"><a href=e><h2>x</h2></a>`, "## [x](https://example.org/d/e)"},
		{"images", `<img src=i.png alt="A crab"><img src=j.png><img alt=k src="data:,0">`, "![A crab](https://example.org/a/i.png)![k]"},
		{"lists", `<ol><li>a<ul><li>b<li></ul><li><p>c</ol>d`, "1. a\n   - b\n\n2. c\n\nd"},
		{"quote", `a<blockquote>b<br>c</blockquote>`, "a\n\n> b\n> c"},
		{"code", "a<pre><code>if  <b>x</b> {<br>\t```\n}</code></pre>b", "a\n\n````\nif  x {\n\t```\n}\n````\n\nb"},
		{"table", `<table><tr><th><th>b<tr><td><p>1</p><td><tr><td></table>`, "| | b |\n| --- | --- |\n| 1 | |"},
		{"furniture", `<nav>n</nav><script>s</script><div hidden>h</div><p style="display: none">d</p>text<footer>f</footer>`, "text"},
		{"no scripts", `<body style="display:none"><noscript><p>text</p></noscript>`, "text"},
		{"main", `<div>a long menu</div><main><p>text</p><aside>note</aside></main>more`, "text\n\nnote"},
		{"article", `menu<article>most of the text</article><article>ad</article>`, "most of the text"},
		{"many articles", `<article>one</article><article>two</article><article>six</article>`, "one\n\ntwo\n\nsix"},
		{"open paragraph", `<p>Welcome<main><h1>Title</h1><p>Body`, "# Title\n\nBody"},
		{"paragraphs in blocks", `<div><main><p>intro<div><p>a</p></div><p>rest`, "intro\n\na\n\nrest"},
		{"open anchor", `<a name=top><main>a <a href=c>b</a> c</main>`, "a [b](https://example.org/a/c) c"},
		{"figures", `5×10<sup>3</sup><ol start=5><li>a<li>b</ol>`, "5×10^3^\n\n5. a\n6. b"},
		{"lines of code", `<pre><div>a</div><div>b</div></pre>`, "```\na\nb\n```"},
		{"too deep", strings.Repeat("<font>a", 2*maxDepth) + "<script>s</script><p>b", strings.Repeat("a", 2*maxDepth) + "\n\nb"},
		{"ends left out", "<main>" + strings.Repeat("<li><font>", 2*maxDepth) + "x", "- x"},
	} {
		if got, cut := markdown([]byte(c.page), site); got != c.want || cut {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, cut, c.want)
		}
	}
}

func TestPagesPastALimitAreCut(t *testing.T) {
	page := `<base href="/` + strings.Repeat("a", 8000) + `/">` + strings.Repeat("<a href=b>c</a>", 1000)
	if text, cut := markdown([]byte(page), site); !cut || !strings.HasPrefix(text, "[c](") || len(text) > maxTextBytes {
		t.Errorf("got %d bytes, and cut is %v", len(text), cut)
	}
}

func BenchmarkCostlyPages(b *testing.B) {
	deep := strings.Repeat("<blockquote>", maxDepth-5)
	var attributes strings.Builder
	for i := range maxTextBytes / 9 {
		fmt.Fprintf(&attributes, " a%d", i)
	}
	for _, c := range []struct{ name, start, unit string }{
		{"ordinary", "", `<p>Some <a href="/words">words</a> in a paragraph.</p>`},
		{"stray ends", deep, "</x>"},
		{"implied ends", deep, "<p></p>"},
		{"deep lines", deep, "<p>x"},
		{"owed marks", "<table><tr>x", "<b><td></td></b>"},
		{"table", "<table>", "<tr><td>one<td>2<td><b>three</b>"},
		{"nested", "", "<div>x"},
		{"attributes", "<p" + attributes.String() + ">", "x"},
	} {
		page := []byte(c.start + strings.Repeat(c.unit, (maxTextBytes-len(c.start))/len(c.unit)))
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				markdown(page, site)
			}
		})
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add(`<main><table><tr><th><a href=b><pre>x</pre></a><td><ol><li><b>y</main><h2><img alt=z></h2>`)
	f.Fuzz(func(t *testing.T, page string) {
		if text, _ := markdown([]byte(page), site); len(text) > maxTextBytes+1000 {
			t.Errorf("%d bytes", len(text))
		}
		words := strings.Join(strings.Fields(strings.ToValidUTF8(page, "")), " ")
		if text, _ := markdown([]byte("<p>"+html.EscapeString(words)), site); text != words {
			t.Errorf("the text %q became %q", words, text)
		}
	})
}
