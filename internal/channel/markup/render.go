package markup

import "strings"

// A Dialect describes how a service writes styles into text.
type Dialect struct {
	// Marks returns what goes before and after a span, which covers text.
	Marks func(span Span, text string) (before, after string)

	// Escape makes text stand for itself. It is called for each stretch between
	// two marks, with the set of styles that the stretch has.
	Escape func(text string, styles Style) string
}

// Render writes t in a dialect.
func (t Text) Render(d Dialect) string { return t.rewrite(d).Body }

// rewrite writes t in a dialect, and moves each span to where its text now is.
func (t Text) rewrite(d Dialect) Text {
	r := renderer{dialect: d, body: t.Body, spans: t.Spans, moved: make([]Span, 0, len(t.Spans))}
	r.out.Grow(len(t.Body))
	r.renderTo(len(t.Body), 0)
	return Text{Body: r.out.String(), Spans: r.moved}
}

// Plain writes t for a service that shows no styles. It keeps what would change
// the meaning if it were dropped: link targets, quoting and striking out.
func (t Text) Plain() string {
	return t.Render(Dialect{Marks: plainMarks, Escape: continueQuote})
}

// Spelled writes out link targets and quoting as [Text.Plain] does, and keeps the
// spans, for a service that takes offsets but shows neither.
func (t Text) Spelled() Text {
	return t.rewrite(Dialect{Marks: spelledMarks, Escape: continueQuote})
}

func plainMarks(span Span, text string) (before, after string) {
	if span.Style == Strike {
		return "~", "~"
	}
	return spelledMarks(span, text)
}

func spelledMarks(span Span, text string) (before, after string) {
	switch {
	case span.Style == Link && span.Target != text:
		return "", " (" + span.Target + ")"
	case span.Style == Quote:
		return "> ", ""
	}
	return "", ""
}

func continueQuote(text string, styles Style) string {
	if styles&Quote == 0 {
		return text
	}
	return strings.ReplaceAll(text, "\n", "\n> ")
}

type renderer struct {
	dialect Dialect
	body    string
	pos     int    // how much of body is written
	spans   []Span // those not yet opened
	moved   []Span // those opened, with offsets into out
	out     strings.Builder
}

// renderTo writes the body up to end, with the spans that start before there.
func (r *renderer) renderTo(end int, styles Style) {
	for len(r.spans) > 0 && r.spans[0].Start < end {
		span := r.spans[0]
		r.spans = r.spans[1:]
		before, after := r.dialect.Marks(span, r.body[span.Start:span.End])
		r.escapeTo(span.Start, styles)
		r.out.WriteString(before)
		i, start := len(r.moved), r.out.Len()
		r.moved = append(r.moved, span)
		r.renderTo(span.End, styles|span.Style)
		r.moved[i].Start, r.moved[i].End = start, r.out.Len()
		r.out.WriteString(after)
	}
	r.escapeTo(end, styles)
}

func (r *renderer) escapeTo(end int, styles Style) {
	if r.pos < end {
		r.out.WriteString(r.dialect.Escape(r.body[r.pos:end], styles))
		r.pos = end
	}
}
