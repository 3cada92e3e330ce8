package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/base/clip"
)

// maxLevel is the deepest level of a list or a heading, from 0.
const maxLevel = 8

func writeWord(d *document, main string) {
	related := d.relations(main)
	o := readOutline(d, related)
	reader := func(part string) prose { return prose{document: d, relations: d.relations(part), outline: o} }
	reader(main).write(main)

	seen := map[string]bool{} // sections repeat their headers
	for _, r := range related.all {
		switch r.kind {
		case "header", "footer":
			p := reader(r.target)
			d.each(r.target, func(e *element) {
				if text := p.within(e); text != "" && !seen[text] {
					seen[text] = true
					d.line("[" + r.kind + "] " + text)
				}
			}, "hdr", "ftr")
		case "footnotes", "endnotes", "comments":
			p := reader(r.target)
			d.each(r.target, func(e *element) { d.line(note(p, e)) }, "footnote", "endnote", "comment")
		}
	}
}

func note(p prose, e *element) string {
	text := strings.TrimSpace(p.within(e))
	if text == "" {
		return ""
	}
	if author := e.attr("author"); author != "" {
		text = author + ": " + text
	}
	return noteLabel(e.name, e) + " " + text
}

// An outline knows which paragraphs are headings, and counts those that Word numbers.
// The numbers are not in the text, and a contract refers to its clauses by them.
type outline struct {
	styles      map[string]style
	definitions map[string]*definition
	lists       map[string]*list
}

type style struct {
	basedOn string
	heading int // from 1
	list    string
	level   int
}

// A definition is how lists are numbered. The lists that share it continue each other's count.
type definition struct {
	levels [maxLevel + 1]level
	counts [maxLevel + 1]int // of the items so far
}

type list struct {
	definition string
	levels     map[int]level // those that differ from the definition's
	restarts   map[int]int   // the numbers with which levels start, until they are used
}

type level struct {
	start   int
	format  string // such as lowerRoman
	pattern string // such as "%1.%2"
	legal   bool   // the numbers of outer levels are shown as digits
}

func readOutline(d *document, related relations) *outline {
	o := &outline{styles: map[string]style{}, definitions: map[string]*definition{}, lists: map[string]*list{}}
	d.each(related.first("styles"), func(e *element) {
		s := readStyle(e.find("pPr"))
		s.basedOn = e.find("basedOn").attr("val")
		o.styles[e.attr("styleId")] = s
	}, "style")
	d.each(related.first("numbering"), func(e *element) {
		if e.name == "num" {
			o.lists[e.attr("numId")] = readList(e)
			return
		}
		defined := &definition{}
		for l := range e.all("lvl") {
			defined.levels[levelOf(l, "ilvl")] = readLevel(l)
		}
		o.definitions[e.attr("abstractNumId")] = defined
	}, "abstractNum", "num")
	return o
}

func levelOf(e *element, attribute string) int { return min(max(e.number(attribute, 0), 0), maxLevel) }

func readStyle(properties *element) style {
	return style{
		basedOn: properties.find("pStyle").attr("val"),
		heading: properties.find("outlineLvl").number("val", -1) + 1,
		list:    properties.find("numPr", "numId").attr("val"),
		level:   levelOf(properties.find("numPr", "ilvl"), "val"),
	}
}

func readList(e *element) *list {
	l := &list{definition: e.find("abstractNumId").attr("val"), levels: map[int]level{}, restarts: map[int]int{}}
	for override := range e.all("lvlOverride") {
		depth := levelOf(override, "ilvl")
		if own := override.find("lvl"); own != nil {
			l.levels[depth] = readLevel(own)
		}
		if start := override.find("startOverride"); start != nil {
			l.restarts[depth] = start.number("val", 1)
		}
	}
	return l
}

func readLevel(e *element) level {
	return level{
		start: e.find("start").number("val", 0), format: e.find("numFmt").attr("val"),
		pattern: clip.Head(e.find("lvlText").attr("val"), 100), legal: e.find("isLgl") != nil,
	}
}

// label returns what goes before a paragraph's text, and counts the paragraph.
func (o *outline) label(properties *element) string {
	const maxInheritance = 20
	s := readStyle(properties)
	for range maxInheritance {
		base := o.styles[s.basedOn]
		s.basedOn = base.basedOn
		s.heading = cmp.Or(s.heading, base.heading)
		s.list = cmp.Or(s.list, base.list)
		if properties.find("numPr", "ilvl") == nil {
			s.level = cmp.Or(s.level, base.level)
		}
	}
	number := o.count(s.list, s.level)
	switch {
	case 0 < s.heading && s.heading <= maxLevel+1:
		return strings.Repeat("#", s.heading) + " " + number
	case number != "":
		return strings.Repeat("  ", s.level) + number
	}
	return ""
}

// count adds an item to a list, and returns its number or bullet with a space, or "".
func (o *outline) count(listID string, depth int) string {
	l := o.lists[listID]
	if l == nil || o.definitions[l.definition] == nil {
		return ""
	}
	defined := o.definitions[l.definition]
	levelAt := func(i int) level { return cmp.Or(l.levels[i], defined.levels[i]) }
	own := levelAt(depth)
	defined.counts[depth]++
	clear(defined.counts[depth+1:])
	if start, restarts := l.restarts[depth]; restarts {
		defined.counts[depth] = start - own.start + 1
		delete(l.restarts, depth)
	}
	if own.format == "bullet" {
		return "- "
	}
	label := own.pattern
	for i := range depth + 1 {
		outer := levelAt(i)
		if own.legal {
			outer.format = "decimal"
		}
		n := outer.start + max(defined.counts[i], 1) - 1
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), spell(n, outer.format))
	}
	return strings.TrimLeft(label+" ", " ")
}

// spell writes an item's number in one of Word's formats. Those that it does not know become digits.
func spell(n int, format string) string {
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 999:
	case format == "decimalZero":
		return fmt.Sprintf("%02d", n)
	case format == "lowerLetter":
		return strings.ToLower(spell(n, "upperLetter"))
	case format == "upperLetter":
		return strings.Repeat(string(rune('A'+(n-1)%26)), (n-1)/26+1)
	case format == "lowerRoman":
		return strings.ToLower(roman(n))
	case format == "upperRoman":
		return roman(n)
	case strings.HasPrefix(format, "decimalEnclosedCircle") && n <= 20:
		return string(rune('①' + n - 1))
	case strings.Contains(format, "Counting") && n < 100:
		return chinese(n)
	}
	return strconv.Itoa(n)
}

func roman(n int) string {
	digit := func(d int, symbols string) string {
		form := strings.Split(",I,II,III,IV,V,VI,VII,VIII,IX", ",")[d]
		return strings.NewReplacer("I", symbols[:1], "V", symbols[1:2], "X", symbols[2:]).Replace(form)
	}
	return digit(n/100, "CDM") + digit(n/10%10, "XLC") + digit(n%10, "IVX")
}

func chinese(n int) string {
	digits := strings.Split(",一,二,三,四,五,六,七,八,九", ",")
	switch {
	case n < 10:
		return digits[n]
	case n < 20:
		return "十" + digits[n%10]
	}
	return digits[n/10] + "十" + digits[n%10]
}
