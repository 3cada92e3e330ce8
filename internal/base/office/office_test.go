package office

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

type parts map[string]string

func rels(typesAndTargets ...string) (xml string) {
	for i := 0; i < len(typesAndTargets); i += 2 {
		kind := typesAndTargets[i]
		xml += `<Relationship Id="` + kind + `" Type="x/` + kind + `" Target="` + typesAndTargets[i+1] + `"/>`
	}
	return xml
}

func word(body string) parts {
	return parts{"_rels/.rels": rels("officeDocument", "word/d.xml"), "word/d.xml": "<document>" + body + "</document>"}
}

// sheet returns a workbook with its parts at the top of the archive, as some libraries write them.
func sheet(properties, rows string) parts {
	return parts{
		"_rels/.rels":      rels("officeDocument", "b.xml"),
		"b.xml":            `<workbook>` + properties + `<sheet name="S" r:id="worksheet"/></workbook>`,
		"_rels/b.xml.rels": rels("worksheet", "/S.xml", "styles", "styles.xml", "sharedStrings", "texts.xml"),
		"styles.xml":       `<cellXfs><xf/><xf numFmtId="14"/></cellXfs>`,
		"texts.xml":        `<si><t>a|b_x000A_c</t><rPh><t>reading</t></rPh></si>`,
		"s.xml":            rows,
	}
}

func (p parts) write(t *testing.T, out io.Writer) error {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range p {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: name}) // Close reports any error
		_, _ = io.WriteString(w, content)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return WriteText(out, bytes.NewReader(file.Bytes()), int64(file.Len()))
}

func TestWriteText(t *testing.T) {
	for name, c := range map[string]struct {
		file parts
		want string
	}{
		"tracked changes and hidden text": {
			word(`<p><t>Pay </t><del><t>9</t></del><ins><t>8</t></ins><r><rPr><vanish/></rPr><t>!</t></r></p>`),
			"Pay 8\n",
		},
		"a byte order mark": {parts{"content.xml": "\ufeff<?xml version=\"1.0\"?>\r\n<p>a</p>"}, "a\n"},
		"an equation": {
			word(`<p><f><num><t>1</t></num><den><t>10</t><sup><t>-6</t></sup></den></f></p>`), "(1)/(10^(-6))\n",
		},
		"merged cells": {
			word(`<tr><tc><tcPr><gridSpan val="2"/></tcPr><t>a</t></tc><tc><t>b</t></tc></tr>`), "| a | | b |\n",
		},
		"gaps between cells": {
			sheet("", `<row r="3"><c r="B3" t="s"><v>0</v></c><c r="XFD3" t="b"><v>1</v></c></row>`),
			"# Sheet S\n3:  | a\\|b<br>c | XFD3: TRUE\n",
		},
		"dates from 1904": {
			sheet(`<workbookPr date1904="1"/>`, `<row hidden="1"><c s="1"><v>44988</v></c></row>`),
			"# Sheet S\n1 (hidden): 2027-03-04\n",
		},
		"a formula without a result": {
			sheet("", `<row><c><f>SUM(B:B)</f><v/></c></row>`), "# Sheet S\n1: =SUM(B:B) (not computed)\n",
		},
		"a row that is repeated": {
			parts{"content.xml": `<spreadsheet><table-row number-rows-repeated="999999"><table-cell><p>x</p>` +
				`</table-cell></table-row></spreadsheet>`},
			"1 to 999999: x\n",
		},
		"a speaker's notes": {
			parts{
				"_rels/.rels": rels("officeDocument", "p.xml"), "_rels/p.xml.rels": rels("slide", "s.xml"),
				"p.xml": `<presentation><sldId id="256" r:id="slide"/></presentation>`,
				"s.xml": `<sld show="0"><p><t>Title</t></p></sld>`, "_rels/s.xml.rels": rels("notesSlide", "n.xml"),
				"n.xml": `<sp><nvSpPr><nvPr><ph type="body"/></nvPr></nvSpPr><p><t>Smile</t></p></sp>`,
			},
			"# Slide 1 (hidden)\nTitle\n[speaker's notes] Smile\n",
		},
	} {
		var got strings.Builder
		if err := c.file.write(t, &got); err != nil || got.String() != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got.String(), err, c.want)
		}
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	repeatedText := sheet("", strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 100))
	repeatedText["texts.xml"] = "<si><t>" + strings.Repeat("a", 1<<20) + "</t></si>"
	for name, c := range map[string]struct {
		file parts
		want error
	}{
		"another archive":   {parts{"notes.txt": "a"}, errOtherFormat},
		"deep nesting":      {word(strings.Repeat("<p>", 1000)), errTooLarge},
		"a huge paragraph":  {word("<p>" + strings.Repeat("<r/>", 1<<20)), errTooLarge},
		"one text repeated": {repeatedText, errTooLarge},
	} {
		if err := c.file.write(t, io.Discard); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzWriteText(f *testing.F) {
	f.Add(`<p><pPr><numPr><numId val="1"/></numPr></pPr><t>a</t></p><tr><tc><t>b</t></tc></tr>`)
	f.Add(`<row r="2"><c r="B2" s="1"><v>1</v></c></row><col hidden="1" min="1" max="2"/>`)
	f.Add(`<spreadsheet><table-row><table-cell number-columns-repeated="3"><p>a</p></table-cell></table-row>`)
	f.Fuzz(func(t *testing.T, xml string) {
		for _, file := range []parts{word(xml), sheet("", xml), {"content.xml": xml}} {
			var text strings.Builder
			if err := file.write(t, &text); err == nil && text.Len() > 2*maxText {
				t.Errorf("%d bytes of text", text.Len())
			}
		}
	})
}
