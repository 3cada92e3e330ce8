package screen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"chela/internal/agent/llm"
	"chela/internal/state/home"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

func samples() []string {
	return []string{
		"# Title\nText\n#hashtag\n\nSetext\n---\n\n1. one\n2. two\n   - inner\n\n3. loose\n\n" +
			"---\n> quote\n> more\n\nEnd",
		"Before\n| a | b |\n|---|---|\n| 1 | 你好 |\n| longer | 2 |\n\nAfter",
		"```go\nfunc main() {\n\n\tprintln()\n}\n```\nText\n\n    indented\n\n    code\n\n```\nopen",
		"- item\n\n  ```sh\n  ls\n  ```\n- next\n-\n\n```sh\n```\n",
		"\x1b[2J &#27;]0;title&#7; \u009b31m [a](http://a.b/&#27;c) `\x1b`",
	}
}

func FuzzAnAnswerLooksTheSameHoweverItArrives(f *testing.F) {
	for _, markdown := range samples() {
		f.Add(markdown)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		p := painter{width: 30}
		var whole, streamed answer
		whole.write(markdown)
		var got []string
		for _, r := range markdown {
			streamed.write(string(r))
			got = append(got, streamed.takeFinal(p)...)
		}
		got = append(got, streamed.rest(p)...)
		if want := whole.rest(p); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	})
}

func TestCodeIsFinalLineByLine(t *testing.T) {
	var a answer
	a.write("```\none\ntwo\nthr")
	if got := a.takeFinal(painter{width: 30}); !slices.Equal(got, []string{"", "one", "two"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzNoTextSendsAnEscapeSequence(f *testing.F) {
	for _, markdown := range samples() {
		f.Add(markdown, uint8(30))
		f.Add(markdown, uint8(0))
	}
	ownStyles := regexp.MustCompile("\x1b\\[[1349;]*m")
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		p := painter{width: int(width) + 1}
		arguments := fmt.Appendf(nil, `{"command": %q, "content": %[1]q}`, text)
		result := llm.Message{Content: llm.Text(text)}
		lines := slices.Concat(
			p.markdown(text), p.request(text), p.message(text), p.prose("", text), p.failure(text),
			p.finished(llm.Block{Name: text, Arguments: arguments}, result),
			p.finished(llm.Block{Name: "bash", Arguments: arguments}, result),
			p.finished(llm.Block{Name: "write", Arguments: arguments}, result),
			newPicker("", []item{{label: text, note: text}}).rows(p, 3),
		)
		isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
		for _, line := range lines {
			if strings.ContainsFunc(ownStyles.ReplaceAllString(line, ""), isControl) {
				t.Fatalf("it would print %q", line)
			}
		}
	})
}

func TestLinesBreakBetweenWordsAndChineseCharacters(t *testing.T) {
	for markdown, want := range map[string]string{
		"10. alpha beta gamma":                "10. alpha beta\n    gamma",
		"- 用 Go 写一个很小的程序，好吗":                  "• 用 Go 写一个很\n  小的程序，好吗",
		"> alpha beta gamma":                  "│ alpha beta\n│ gamma",
		"see https://example.org/a/b-c/d now": "see\nhttps://example.org/a/b-c/d\nnow",
	} {
		if got := ansi.Strip(strings.Join(painter{width: 16}.markdown(markdown), "\n")); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestAFoldedLineKeepsItsStyleInEachRow(t *testing.T) {
	want := []string{styled("36", "abcd"), styled("36", "ef")}
	if got := fold(styled("36", "abcdef"), 4); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNoCodeLeavesTheFrameOfARequest(t *testing.T) {
	got := ansi.Strip(strings.Join(painter{width: 12}.request("Run?\n\n```\nrm -r a b c d e\n```"), "\n"))
	if want := "┃ Run?\n┃ \n┃ rm -r a b \n┃ c d e"; got != want {
		t.Errorf("got %q", got)
	}
}

// approvals is a chat that only takes answers.
type approvals struct {
	kit.Chat
	answers []string
}

func (a *approvals) Approve(answer string) error {
	a.answers = append(a.answers, answer)
	return nil
}

func TestOnlyALoneKeyAnswersAQuestion(t *testing.T) {
	// In a script "|" is a pause, "?" the question, "<" a paste of y, and "^" Ctrl-C.
	for _, c := range []struct{ script, answer, draft string }{
		{"?|y|", "C y", ""},
		{"?|3|", "C 3", ""},
		{"?|n\r", "C n", ""},
		{"?|y", "", ""},
		{"?y||", "", "y"},
		{"y?||", "", "y"},
		{"so?|y|y|", "", "soyy"},
		{"so?|^|1|", "C 1", ""},
		{"?|yes|", "", "yes"},
		{"?|<|", "", "y"},
		{"?|y<|", "", "yy"},
		{"?|好|", "", "好"},
		{"?|4|", "", "4"},
		{"?|\r|y|", "", "y"},
	} {
		chat := &approvals{}
		m := &model{chat: chat, inbox: newInbox(), editor: newEditor(), paint: painter{width: 80}, height: 24}
		m.start = func(work func(context.Context)) context.CancelFunc {
			work(t.Context())
			return nil
		}
		for _, r := range c.script {
			var msg tea.Msg = tea.KeyPressMsg{Code: r, Text: string(r)}
			switch r {
			case '?':
				msg = kit.Question{Approval: store.Approval{Kind: store.ForCommand, Code: "C"}, Text: "May I?"}
			case '<':
				msg = tea.PasteMsg{Content: "y"}
			case '^':
				msg = tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl}
			case '\r':
				msg = tea.KeyPressMsg{Code: tea.KeyEnter}
			case '|':
				if m.question == nil {
					continue
				}
				msg = pause{m.question, m.question.pauses}
			}
			m.Update(msg)
		}
		if got := strings.Join(chat.answers, ","); got != c.answer || m.editor.text() != c.draft {
			t.Errorf("%q answers %q and leaves %q", c.script, got, m.editor.text())
		}
	}
}

func TestTheHistoryIsBoundedAndSurvivesDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	stored := strings.Repeat("\"old\"\n", 3*maxHistory) + "\"cut\n\"new\"\n"
	if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	h := history{path: path}
	if err := h.load(); err != nil {
		t.Fatal(err)
	}
	latest, _ := h.goBack(1, "draft")
	draft, _ := h.goBack(-1, latest)
	data, _ := os.ReadFile(path)
	if lines := strings.Count(string(data), "\n"); latest != "new" || draft != "draft" || lines != maxHistory {
		t.Errorf("got %q, %q and %d lines", latest, draft, lines)
	}
}

func TestPathsAreNotCompletedThroughALink(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	err := errors.Join(os.Mkdir(filepath.Join(elsewhere, "private"), 0o700), os.Symlink(elsewhere, root+"/link"))
	if err != nil {
		t.Fatal(err)
	}
	if got := findPaths(home.Hostile(root), ".", "li").items; len(got) != 1 {
		t.Errorf("got %v", got)
	}
	if got := findPaths(home.Hostile(root), "link", "link/p").items; got != nil {
		t.Errorf("got %v", got)
	}
}
