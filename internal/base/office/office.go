// Package office gives the text of Word, Excel, PowerPoint and OpenDocument files.
// Each is a zip archive of XML parts. Start at [WriteText].
//
// A file may be hostile, so what is unpacked and what is held in memory are both
// bounded. The text is written as it is found, and a reader can stop early.
package office

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	maxUnpacked = 256 << 20 // bytes of XML, in all parts together
	maxText     = 64 << 20  // a cell of a few bytes can repeat a long text

	zipStart = "PK\x03\x04"
	// compoundStart begins the formats from before 2007, and any file that has a password.
	compoundStart = "\xd0\xcf\x11\xe0"
)

var (
	errOtherFormat = errors.New("it is no Word, Excel, PowerPoint or OpenDocument file; use bash to unpack it")
	errCompound    = errors.New("it has a password, or is in an old format such as .doc or .xls; " +
		"ask for a copy as PDF, .docx or .xlsx without a password")
	errTooLarge = errors.New("it holds too much to be read whole")
)

// MayBe reports whether a file that starts so may be an office file.
func MayBe(start string) bool {
	return strings.HasPrefix(start, zipStart) || strings.HasPrefix(start, compoundStart)
}

// WriteText writes the text of a file, which it knows by its content.
func WriteText(w io.Writer, file io.ReaderAt, size int64) error {
	start := make([]byte, len(compoundStart))
	if _, err := file.ReadAt(start, 0); err == nil && bytes.Equal(start, []byte(compoundStart)) {
		return errCompound
	}
	zipped, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked to the disk
		return fmt.Errorf("it is damaged or incomplete (%w); ask for it again", err)
	}
	d := &document{parts: map[string]*zip.File{}, room: maxUnpacked, out: bufio.NewWriter(w)}
	for _, f := range zipped.File {
		d.parts[partKey(f.Name)] = f
	}
	d.write()
	d.fail(d.out.Flush())
	return d.err
}

// A document is one file that is being read. It remembers its first error,
// after which reading and writing do nothing.
type document struct {
	parts   map[string]*zip.File
	room    int64 // bytes that may still be unpacked
	out     *bufio.Writer
	written int
	err     error
}

func (d *document) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// partKey removes the differences between spellings of a part's name.
func partKey(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

func (d *document) has(part string) bool { return d.parts[partKey(part)] != nil }

func (d *document) write() {
	main := d.relations("/").first("officeDocument")
	switch kind := d.root(main); {
	case kind == "document":
		writeWord(d, main)
	case kind == "workbook":
		writeWorkbook(d, main)
	case kind == "presentation":
		writeSlides(d, main)
	case d.has("content.xml"):
		writeOpenDocument(d)
	default:
		d.fail(errOtherFormat)
	}
}

// root returns the name of a part's outermost element, or "" if the part is no XML.
func (d *document) root(part string) (name string) {
	errFound := errors.New("found")
	probe := &document{parts: d.parts, room: maxElement}
	probe.walk(part, nil, func(e *element) {
		name = e.name
		probe.fail(errFound)
	})
	return name
}

// line writes text as a line of its own, unless it is blank.
func (d *document) line(text string) {
	if d.err != nil || strings.TrimSpace(text) == "" {
		return
	}
	d.written += len(text)
	if d.written > maxText {
		d.fail(errTooLarge)
		return
	}
	_, err := d.out.WriteString(strings.TrimRight(text, " \t\n") + "\n")
	d.fail(err)
}

// A relation leads from one part to another, or to an address.
type relation struct {
	kind   string // the last word of its type, such as "worksheet"
	target string
}

// relations are those of one part.
type relations struct {
	all  []relation
	byID map[string]relation
}

func (d *document) relations(part string) relations {
	folder, name := path.Split(part)
	found := relations{byID: map[string]relation{}}
	d.each(folder+"_rels/"+name+".rels", func(e *element) {
		r := relation{kind: path.Base(e.attr("Type")), target: e.attr("Target")}
		if e.attr("TargetMode") != "External" && !path.IsAbs(r.target) {
			r.target = path.Join(folder, r.target)
		}
		found.all = append(found.all, r)
		found.byID[e.attr("Id")] = r
	}, "Relationship")
	return found
}

// first returns the target of the first relation of a kind, or "".
func (r relations) first(kind string) string {
	for _, one := range r.all {
		if one.kind == kind {
			return one.target
		}
	}
	return ""
}

// inCell makes text fit for a cell of a table, which is on one line between bars.
func inCell(text string) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, "|\r\n") {
		return text
	}
	return strings.NewReplacer("|", `\|`, "\r", "", "\n", "<br>").Replace(text)
}
