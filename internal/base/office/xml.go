package office

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
)

const (
	maxDepth = 200
	// maxElement bounds the XML of one element that is held in memory, such as a row or a paragraph.
	maxElement = 16 << 20
	// elementCost is counted for each element beyond its bytes, since a tiny one takes up memory too.
	elementCost = 32
)

// An element is a piece of XML. Names have no prefix, so all versions of a format read alike.
type element struct {
	name     string // empty for text
	text     string
	attrs    []xml.Attr
	children []*element
}

// attr returns an attribute's value, or "". Like find, it accepts a nil element.
func (e *element) attr(name string) string {
	if e == nil {
		return ""
	}
	var value string
	for _, a := range e.attrs {
		// A slide has both id and r:id, and the one with a prefix is wanted.
		if a.Name.Local == name && (value == "" || a.Name.Space != "") {
			value = a.Value
		}
	}
	return value
}

// number returns an attribute's value, or fallback if that is no number.
func (e *element) number(name string, fallback int) int {
	n, err := strconv.ParseInt(e.attr(name), 10, 32)
	if err != nil {
		return fallback
	}
	return int(n)
}

func (e *element) isSet(name string) bool { return e.attr(name) == "1" || e.attr(name) == "true" }

// find follows a path of children's names. It returns nil if one is missing.
func (e *element) find(names ...string) *element {
	if e == nil || len(names) == 0 {
		return e
	}
	for _, child := range e.children {
		if child.name == names[0] {
			return child.find(names[1:]...)
		}
	}
	return nil
}

// all yields the outermost elements under e that have one of the names.
func (e *element) all(names ...string) iter.Seq[*element] {
	return func(yield func(*element) bool) { e.search(names, yield) }
}

func (e *element) search(names []string, yield func(*element) bool) (goOn bool) {
	if e == nil {
		return true
	}
	for _, child := range e.children {
		if slices.Contains(names, child.name) {
			if !yield(child) {
				return false
			}
		} else if !child.search(names, yield) {
			return false
		}
	}
	return true
}

// content returns the text that is directly in e.
func (e *element) content() string {
	if e == nil {
		return ""
	}
	var text strings.Builder
	for _, child := range e.children {
		text.WriteString(child.text)
	}
	return text.String()
}

// each gives visit the outermost elements of a part that have one of the names.
func (d *document) each(part string, visit func(*element), names ...string) {
	d.walk(part, names, func(e *element) {
		if slices.Contains(names, e.name) {
			visit(e)
		}
	})
}

// walk gives visit the elements of a part in order: those named in whole with all
// that is in them, and the others as they start, without children. A missing part is empty.
func (d *document) walk(part string, whole []string, visit func(*element)) {
	if d.err != nil || !d.has(part) {
		return
	}
	content, err := d.parts[partKey(part)].Open()
	if err == nil {
		defer content.Close()
		err = d.decode(&meter{source: content, room: &d.room}, whole, visit)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		err = fmt.Errorf("it is damaged or has a password (%w); ask for another copy", err)
	}
	d.fail(err)
}

func (d *document) decode(source *meter, whole []string, visit func(*element)) error {
	decoder := xml.NewDecoder(source)
	var open []*element // the whole element that is being read, and those open within it
	for d.err == nil {
		if len(open) == 0 {
			source.held = 0
		}
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			source.count(elementCost)
			e := &element{name: token.Name.Local, attrs: token.Attr}
			switch {
			case len(open) == maxDepth:
				return errTooLarge
			case len(open) == 0 && !slices.Contains(whole, e.name):
				visit(e)
			default:
				addChild(open, e)
				open = append(open, e)
			}
		case xml.CharData:
			addChild(open, &element{text: string(token)})
		case xml.EndElement:
			if len(open) == 1 {
				visit(open[0])
			}
			open = open[:max(0, len(open)-1)]
		}
	}
	return nil
}

func addChild(open []*element, child *element) {
	if len(open) > 0 {
		parent := open[len(open)-1]
		parent.children = append(parent.children, child)
	}
}

// A meter counts what is unpacked, whatever sizes the archive states.
type meter struct {
	source io.Reader
	room   *int64 // of the whole document
	held   int    // bytes since the current element began
}

func (m *meter) Read(p []byte) (int, error) {
	if *m.room <= 0 || m.held > maxElement {
		return 0, errTooLarge
	}
	n, err := m.source.Read(p)
	m.count(n)
	return n, err
}

func (m *meter) count(bytes int) {
	*m.room -= int64(bytes)
	m.held += bytes
}
