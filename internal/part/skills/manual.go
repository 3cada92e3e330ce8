package skills

import (
	"fmt"
	"io/fs"
	"strings"

	"chela/docs"
)

// manualFiles returns the pages for users, and a SKILL.md that ends with their
// index. The index is made from the pages, so it is never out of date.
func manualFiles() map[string]string {
	files := map[string]string{}
	var index strings.Builder
	// The pages are in memory, so reading them cannot fail.
	_ = fs.WalkDir(docs.Pages, ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() || isForDevelopers(name) {
			return nil
		}
		page, _ := docs.Pages.ReadFile(name)
		files[name] = string(page)
		fmt.Fprintf(&index, "- %s: %s\n", name, outline(files[name]))
		return nil
	})
	files["SKILL.md"] = manualText + "\n" + index.String()
	return files
}

func isForDevelopers(page string) bool { return page == "architecture.md" || page == "go-package.md" }

// outline returns the title and the main headings of a page, on one line.
func outline(page string) string {
	var headings []string
	inCode := false
	for line := range strings.Lines(page) {
		marker, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case strings.HasPrefix(marker, "```"):
			inCode = !inCode
		case !inCode && (marker == "#" || marker == "##"):
			headings = append(headings, text)
		}
	}
	return strings.Join(headings, "; ")
}
