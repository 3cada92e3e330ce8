package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/fake/model"
	"chela/internal/state/models"
)

// withDocuments puts the files of testdata/documents, which LibreOffice saved, in a group's inbox.
func (w *world) withDocuments(group string) *world {
	w.must(os.CopyFS(w.home+"/groups/"+group+"/inbox", os.DirFS("testdata/documents")))
	return w
}

// lastImages returns the images and PDFs of the latest request.
func (w *world) lastImages() (images llm.Content) {
	for _, m := range w.lastRequest().Messages {
		for _, b := range m.Content {
			if b.Type == llm.ImageBlock {
				images = append(images, b)
			}
		}
	}
	return images
}

func (w *world) wantImages(count int, mimeType string) {
	w.t.Helper()
	images := w.lastImages()
	if len(images) != count || count > 0 && images[0].MIMEType != mimeType {
		w.t.Fatalf("want %d of %s, got %.200v", count, mimeType, images)
	}
}

func (w *world) look(a args) string {
	w.t.Helper()
	return w.use("read", a, "--no-session")
}

func TestReadGivesTheTextOfOfficeFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox().withDocuments("main")
	w.configure(`{"tools": {"exec": {"enabled": false}}}`) // reading takes no command
	sheet := []string{"# Sheet 账单\n1: 房租 | 2027年3月4日 | ¥12,345.50 | 6.5%\n", "04/03/2027 (2027-03-04) | ¥24,691.00"}
	for name, want := range map[string][]string{
		"lease.docx": {"# 房屋租赁合同\n第一条 租期一年。\n第二条 押金九百元。", "| Deposit | 900 |", "within 30 days"},
		"lease.odt":  {"# 房屋租赁合同", "| Deposit | 900 |", "within 30 days"},
		"bills.xlsx": sheet,
		"bills.ods":  sheet,
		"talk.pptx":  {"# Slide 1\n季度报告", "Speak slowly.\n# Slide 2\nSales rose."},
		"talk.odp":   {"# Slide 1\n季度报告", "Speak slowly."},
	} {
		w.want(w.look(args{"path": "inbox/" + name}), want...)
	}
	if got := w.look(args{"path": "inbox/lease.docx", "offset": 2, "limit": 1}); got !=
		"第一条 租期一年。\n\n[There is more: continue with offset=3.]" {
		t.Errorf("the second line is %q", got)
	}
	docx := w.read(".chela/groups/main/inbox/lease.docx")
	w.write(".chela/groups/main/-no $(extension)", docx)
	w.want(w.look(args{"path": "-no $(extension)"}), "押金")
	w.write(".chela/groups/main/cut.docx", docx[:len(docx)/2])
	w.want(w.look(args{"path": "cut.docx"}), "ERROR", "damaged or incomplete")
	w.write(".chela/groups/main/old.xls", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"+strings.Repeat("\x00\xff", 2000))
	w.want(w.look(args{"path": "old.xls"}), "ERROR", "old format")
}

func TestReadStopsAtAZipBomb(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	content, err := archive.Create("content.xml")
	w.must(err)
	fmt.Fprint(content, "<p>The start</p><p>", strings.Repeat("<s/>", 5<<20), "</p>")
	w.must(archive.Close())
	w.write(".chela/groups/main/bomb.odt", bomb.String())
	w.want(w.look(args{"path": "bomb.odt"}), "The start", "This is not all", "holds too much")
}

func TestAPDFGoesWholeToAModelThatReadsPDFs(t *testing.T) {
	t.Parallel()
	for _, api := range protocols {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			w := newWorldWith(t, model.Options{}).needSandbox().withDocuments("main")
			w.useModel(api, 200_000, `, "pdf": true`)
			w.use("read", args{"path": "inbox/lease.pdf"})
			w.chela("--continue", "-p", "and the deposit?") // it comes back from the log
			w.wantImages(1, llm.PDFType)
			pdf := base64.StdEncoding.EncodeToString([]byte(w.read(".chela/groups/main/inbox/lease.pdf")))
			if w.lastImages()[0].Data != pdf {
				t.Error("the model got other bytes")
			}

			w.useModel(api, 200_000, "")
			w.chela("--continue", "-p", "and now?")
			w.wantImages(0, "")
			w.want(transcript(w.lastRequest()), "A PDF was here", "offset=2")
			w.wantNoRefusals()
		})
	}
}

func TestAPDFThatTheProviderRefusesIsReadAsText(t *testing.T) {
	t.Parallel()
	needProgram(t, "pdftotext")
	w := newWorld(t).needSandbox().withDocuments("main")
	w.script(calls("read", args{"path": "inbox/lease.pdf"}),
		model.Reply{Status: 400, Error: "pdf.source.base64.data: The PDF specified was not valid."},
		calls("read", args{"path": "inbox/lease.pdf", "offset": 2}), says("done"))
	w.want(w.chela("-p", "go"), "done")
	w.want(string(w.model.Requests()[1].Body), `"type":"document"`)
	w.want(w.lastResult(), "房屋租赁合同")
	w.wantImages(0, "")
}

func TestOtherModelsGetAPDFsTextAndItsScannedPages(t *testing.T) {
	t.Parallel()
	needProgram(t, "pdftotext")
	w := newWorldWith(t, model.Options{}).needSandbox().withDocuments("main")
	w.useModel(models.OpenAICompletions, 200_000, "")
	w.want(w.look(args{"path": "inbox/lease.pdf"}), "# Page 1\n房屋租赁合同", "押金九百元")
	w.wantImages(0, "")
	w.look(args{"path": "inbox/lease.pdf", "pdf_page": 1})
	w.wantImages(1, "image/jpeg")
	w.want(w.look(args{"path": "inbox/lease.pdf", "pdf_page": 2}), "no such page")
	w.write(".chela/groups/main/cut.pdf", "%PDF-1.7\n1 0 obj")
	w.want(w.look(args{"path": "cut.pdf"}), "damaged")

	w.bash("cd inbox; pdfunite lease.pdf scan.pdf scan.pdf scan.pdf scan.pdf scan.pdf ~/long.pdf")
	w.want(w.look(args{"path": "~/long.pdf"}), "押金", "# Page 2 (little or no text", "Page 5:", "To see page 6")
	w.wantImages(4, "image/jpeg")

	// The calls of one step share the room. One such PDF would go whole.
	w.useModel(models.AnthropicMessages, 64_000, `, "pdf": true`)
	long := call("read", args{"path": "~/long.pdf"})
	w.script(model.Reply{Calls: []model.Call{long, long}})
	w.chela("--no-session", "-p", "go")
	w.wantImages(8, "image/jpeg")
	w.look(args{"path": "~/long.pdf"})
	w.wantImages(1, llm.PDFType)

	w.useModel(models.OpenAICompletions, 200_000, `, "vision": false`)
	w.want(w.look(args{"path": "inbox/scan.pdf"}), "cannot read a scanned page")
	w.wantNoRefusals()
}

func TestWithoutPopplerThePackageIsNamed(t *testing.T) {
	t.Parallel()
	pdftotext := needProgram(t, "pdftotext")
	needProgram(t, "unshare")
	w := newWorld(t).needSandbox().withDocuments("main")
	w.wantNot(w.chela("sandbox"), "poppler")
	// In a mount namespace of its own, the program is an empty file.
	w.binary = w.write("without-poppler", fmt.Sprintf(
		"#!/bin/sh\nexec unshare -rm sh -c 'mount --bind %s %s && exec \"$@\"' - %s \"$@\"\n",
		w.write("empty", ""), pdftotext, binary))
	w.must(os.Chmod(w.binary, 0o755))
	w.want(w.chela("setup", "--unattended", "--channel", "none"), "poppler-utils")
	w.want(w.try("doctor").stdout, "poppler-utils")
	w.look(args{"path": "inbox/lease.pdf"})
	w.wantImages(1, llm.PDFType)
	w.want(w.look(args{"path": "inbox/lease.pdf", "offset": 2}), "ERROR", "poppler-utils")
}

func TestRecallSearchesOfficeFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.chela("group", "add", "club")
	w.withDocuments("club")
	w.want(w.use("recall", args{"query": "押金", "group": "club"}), "inbox/lease.docx", "inbox/lease.odt")
	w.want(w.use("recall", args{"query": "房租"}, "--group", "club"), "inbox/bills.xlsx", "¥12,345.50")
}
