package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runExamples runs each sh block of a page as a script. A secret that is asked for is a calendar's address.
func (w *world) runExamples(page string) {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join("../docs", page))
	w.must(err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1)
	if len(blocks) == 0 {
		w.t.Fatalf("%s has no examples", page)
	}
	shell := needProgram(w.t, "sh")
	for _, block := range blocks {
		cmd := w.command("-ec", `chela() { "$0" "$@"; }`+"\n"+block[1], w.binary)
		cmd.Path = shell
		cmd.Args[0] = "sh"
		cmd.Stdin = strings.NewReader("https://calendar.example/private/0123456789abcdef/basic.ics\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			w.t.Errorf("%s%v:\n%s", block[1], err, out)
		}
	}
}

func TestTheGuidesCommandsWork(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.needSandbox()
		w.household()
		w.runExamples("guide.md")
		w.want(w.chela("task", "list"), "Give me my briefing")
	})
}

func TestTheRecipesWork(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.needSandbox()
		w.runExamples("recipes.md")
		w.want(w.chela("group", "list"), "kids", "notes", "homeassistant.local:8123")
	})
}
