package office

import "fmt"

func writeSlides(d *document, main string) {
	related := d.relations(main)
	number := 0
	d.each(main, func(e *element) {
		part := related.byID[e.attr("id")].target
		if part == "" { // the list of sections names the slides again
			return
		}
		number++
		writeSlide(d, part, number)
	}, "sldId")
}

func writeSlide(d *document, part string, number int) {
	p := prose{document: d, relations: d.relations(part)}
	d.each(part, func(slide *element) {
		hidden := slide.attr("show") != "" && !slide.isSet("show")
		d.line(fmt.Sprintf("# Slide %d%s", number, hiddenMark(hidden)))
		for e := range slide.all("p", "tr", "pic", "chart", "relIds", "Fallback") {
			d.line(p.text(e))
		}
	}, "sld")
	d.each(p.relations.first("notesSlide"), func(shape *element) {
		role := shape.find("nvSpPr", "nvPr", "ph").attr("type") // others are such as the page's number
		if text := p.within(shape); text != "" && (role == "body" || role == "") {
			d.line("[speaker's notes] " + text)
		}
	}, "sp")
}

func hiddenMark(hidden bool) string {
	if hidden {
		return " (hidden)"
	}
	return ""
}
