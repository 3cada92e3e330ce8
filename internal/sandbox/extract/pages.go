package extract

import (
	"bytes"
	"compress/zlib"
	"io"
	"regexp"
)

// maxScanned bounds the PDF whose pages are counted, and also what is unpacked from it.
const maxScanned = 32 << 20

// countPages counts a PDF's page objects, so it needs no program. An edited file
// may hold old ones too. It returns 0 for one that is encrypted or incomplete.
func countPages(file io.Reader) int {
	pdf, err := io.ReadAll(io.LimitReader(file, maxScanned))
	isWhole := bytes.Contains(pdf[max(0, len(pdf)-1024):], []byte("%%EOF"))
	if err != nil || !isWhole || bytes.Contains(pdf, []byte("/Encrypt")) {
		return 0
	}
	page := regexp.MustCompile(`/Type\s*/Page\b`)
	return len(page.FindAllIndex(pdf, -1)) + len(page.FindAllIndex(packedObjects(pdf), -1))
}

// packedObjects returns what a PDF's object streams hold.
func packedObjects(pdf []byte) []byte {
	var objects bytes.Buffer
	for _, rest := range bytes.Split(pdf, []byte("/ObjStm"))[1:] {
		_, stream, _ := bytes.Cut(rest, []byte("stream"))
		if unpacked, err := zlib.NewReader(bytes.NewReader(bytes.TrimLeft(stream, "\r\n"))); err == nil {
			_, _ = io.CopyN(&objects, unpacked, int64(maxScanned-objects.Len())) // it ends with an error either way
		}
	}
	return objects.Bytes()
}
