package recall

import (
	"context"
	"slices"
	"strings"
)

// ReadDocument returns the text of a PDF or an office file in a group's folder, or its start if there
// is more. These formats are too complex to parse on the host, so it works in that group's sandbox.
type ReadDocument func(ctx context.Context, group, name string) (text string, more bool, err error)

// isDocument reports whether a file is one that somebody sent, and has text.
func isDocument(name string) bool {
	plain := []string{".csv", ".tsv", ".json", ".html", ".eml", ".ics", ".vcf"}
	return strings.HasPrefix(name, "inbox/") && (needsParsing(name) || slices.Contains(plain, extension(name)))
}

func needsParsing(name string) bool {
	kinds := []string{".pdf", ".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp"}
	return slices.Contains(kinds, extension(name))
}
