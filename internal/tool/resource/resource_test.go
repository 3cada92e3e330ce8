package resource

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"chela/internal/base/clip"
	"chela/internal/sandbox"
	"chela/internal/state/home"
	"chela/internal/state/writable"
)

// A user is a home directory with Chela's home in it.
type user struct {
	t     testing.TB
	rules sandbox.Rules
	Loader
}

func newUser(t testing.TB) *user {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &user{t: t, rules: sandbox.Rules{Home: dir + "/.chela", UserHome: dir}}
}

func (u *user) path(name string) string { return filepath.Join(u.rules.UserHome, name) }

// write makes a file, or with "-> NAME" a link.
func (u *user) write(name, content string) {
	u.t.Helper()
	err := os.MkdirAll(filepath.Dir(u.path(name)), 0o700)
	if target, isLink := strings.CutPrefix(content, "-> "); isLink {
		err = errors.Join(err, os.Symlink(u.path(target), u.path(name)))
	} else {
		err = errors.Join(err, os.WriteFile(u.path(name), []byte(content), 0o600))
	}
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) load(options Options) *Set {
	return u.WithOwn(u.Load(u.rules, writable.Places{}, options, nil), home.Home(u.rules.Home).Group("main"))
}

func skill(description string) string { return "---\ndescription: " + description + "\n---\nSteps.\n" }

func summary(set *Set) string {
	var parts []string
	for _, c := range set.Commands() {
		parts = append(parts, c.Name+"="+c.Description)
	}
	for _, e := range set.Extensions {
		parts = append(parts, "extension:"+e.Name)
	}
	for _, d := range set.Diagnostics {
		parts = append(parts, d.Type+":"+d.Source)
	}
	return strings.Join(parts, " ")
}

func want(t *testing.T, set *Set, expected string) {
	t.Helper()
	if got := summary(set); got != expected {
		t.Errorf("got  %s\nwant %s\n%v", got, expected, set.Diagnostics)
	}
}

func TestSkillsAreParsedLeniently(t *testing.T) {
	for _, text := range []string{
		"---\nname: tea\ndescription: Use when: it rains\n---\nSteps",
		"\ufeff---\r\nName: tea\r\nDescription: \"Use when: it rains\"\r\n--- \r\n",
		"\n\n---\rdescription : 'Use when: it rains' # why\r---",
		"name: tea\ndescription: Use when: it rains\n---\n",
		"---\nlicense: [broken\ndescription: >-\n  Use when:\n  it rains\nmetadata:\n  name: other\n---\n",
		"---\ndescription:Use when:\n\tit rains\n# a comment: here\n---\n",
	} {
		u := newUser(t)
		u.write(".chela/skills/drinks/tea/skill.MD", text)
		want(t, u.load(Options{}), "skill:tea=Use when: it rains")
	}
}

func TestTheFirstSourceKeepsAName(t *testing.T) {
	u := newUser(t)
	for _, dir := range []string{
		".chela", ".chela/trusted/p", ".chela/packages/kit", "extra", "found", ".chela/groups/main",
	} {
		u.write(dir+"/skills/tea/SKILL.md", skill(dir))
		u.write(dir+"/extensions/"+filepath.Base(dir)+"x/run", "")
	}
	options := Options{
		Project: u.path(".chela/trusted/p"), Inline: map[Kind]map[string]string{Skills: {"tea": skill("inline")}},
		Extra:      map[Kind][]string{Skills: {u.path("extra/skills/tea/SKILL.md")}},
		Discovered: map[Kind][]string{Skills: {u.path("found")}},
	}
	want(t, u.load(options), "skill:tea=.chela extension:px extension:kitx "+
		"collision:project collision:package kit collision:extra collision:discovered collision:inline collision:group")
	options.Off = []Kind{Skills, Extensions}
	want(t, u.Load(u.rules, writable.Places{}, options, map[string]Bundle{"b": TextBundle(skill("b"))}),
		"skill:tea=extra collision:inline")
}

func TestChangesAreNoticed(t *testing.T) {
	u := newUser(t)
	want(t, u.load(Options{}), "")
	u.write(".chela/skills/a/SKILL.md", skill("one"))
	u.write(".chela/skills/a/inner/SKILL.md", skill("part of a"))
	u.write(".chela/skills/b/notes.txt", "")
	u.write(".chela/groups/main/skills/c/SKILL.md", skill("one"))
	set := u.load(Options{})
	want(t, set, "skill:a=one skill:c=one")
	if u.load(Options{}) != set {
		t.Error("nothing changed, but the skills were read again")
	}
	u.write(".chela/groups/main/skills/c/SKILL.md", skill("three"))
	want(t, u.load(Options{}), "skill:a=one skill:c=three")
	u.write(".chela/skills/a/SKILL.md", skill("three"))
	want(t, u.load(Options{}), "skill:a=three skill:c=three")
	u.write(".chela/skills/b/SKILL.md", skill("new"))
	want(t, u.load(Options{}), "skill:a=three skill:b=new skill:c=three")
}

func TestLinksLeadNowhereTheyShouldNot(t *testing.T) {
	u := newUser(t)
	u.write("private/SKILL.md", skill("secret"))
	u.write(".chela/auth.json", "secret")
	u.write(".chela/groups/other/skills/theirs/SKILL.md", skill("secret"))
	u.write(".chela/groups/main/skills/a/SKILL.md", "-> private/SKILL.md")
	u.write(".chela/groups/main/skills/b", "-> private")
	if err := syscall.Mkfifo(u.path(".chela/groups/main/skills/SKILL.md"), 0o600); err != nil {
		t.Fatal(err)
	}
	u.write(".chela/skills/c", "-> .chela/groups/other/skills/theirs")
	u.write(".chela/prompts/d.md", "-> .chela/auth.json")
	u.write(".chela/packages/kit/skills", "-> private")
	u.write("project/skills", "-> private")
	extra := map[Kind][]string{Skills: {u.path("project/skills"), u.path(""), u.path("missing")}}
	want(t, u.load(Options{Extra: extra}),
		"error:home error:home error:package kit error:extra error:extra error:extra")
}

func TestExpand(t *testing.T) {
	u := newUser(t)
	u.write(".chela/skills/tea/SKILL.md", skill("tea"))
	set := u.load(Options{Inline: map[Kind]map[string]string{Prompts: {
		"Pair": "---\ndescription: x\n---\n$2|${1:-none}|$0", "all": "$ARGUMENTS|${@:-none}", "plain": "Hello.",
		"span": "${@:2}|${@:1:2}|${@:99999999999999999999}", "big": strings.Repeat("$@", 1000),
		"gift": `Spend $100, $1.50 or \$5.`, "tenth": "$1, $2. ${10}",
	}}})
	for text, expected := range map[string]string{
		`/pair "a b" $1`:             "$1|a b|",
		"/PAIR":                      "|none|",
		"/pair don't 'x":             "'x|don't|",
		"/pair “a b” c":              "c|a b|",
		"/all a\nb":                  "a\nb|a\nb",
		"/gift for Ann":              "Spend $100, $1.50 or $5.\n\nfor Ann",
		"/tenth a b c d e f g h i j": "a, b. j",
		"/span a b c":                "b c|a b|",
		"/plain and more":            "Hello.\n\nand more",
		"/skill:tea now": "<skill name=\"tea\" location=\"/workspace/skills/tea/SKILL.md\">\n" +
			"Its paths start at /workspace/skills/tea.\n\nSteps.\n</skill>\n\nnow",
	} {
		if got, ok, err := set.Expand(text); got != expected || !ok || err != nil {
			t.Errorf("%q gives %q, %v, %v", text, got, ok, err)
		}
	}
	for _, text := range []string{"plain", "/other", "/plain/", "/", ""} {
		if got, ok, err := set.Expand(text); got != text || ok || err != nil {
			t.Errorf("%q gives %q, %v, %v", text, got, ok, err)
		}
	}
	for _, text := range []string{"/skill:coffee", "/big " + strings.Repeat("x", 1<<20)} {
		if _, ok, err := set.Expand(text); !ok || err == nil {
			t.Errorf("%.20q is not refused", text)
		}
	}
}

func TestThemes(t *testing.T) {
	u := newUser(t)
	u.write(".chela/themes/Sea.json", "\ufeff{\"tool\": \"1;36\", // bold\n}")
	u.write(".chela/themes/title.json", `{"tool": "0m\u001b]0;x"}`)
	u.write(".chela/themes/typo.json", `{"tol": "1"}`)
	set := u.load(Options{})
	want(t, set, "error:home error:home")
	sea := defaultStyles()
	sea.Tool = "1;36"
	if styles, err := set.Theme("sea"); err != nil || styles != sea {
		t.Errorf("got %v, %v", styles, err)
	}
	if _, err := set.Theme("title"); err == nil {
		t.Error("a theme may hold an escape sequence")
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{0, 300} {
		u := newUser(b)
		u.write(".chela/groups/main/CLAUDE.md", "")
		for i := range n {
			u.write(fmt.Sprintf(".chela/skills/s%d/SKILL.md", i), skill("something"))
		}
		b.Run(fmt.Sprint(n, " skills, again"), func(b *testing.B) {
			u.load(Options{})
			for b.Loop() {
				u.load(Options{})
			}
		})
		b.Run(fmt.Sprint(n, " skills, at first"), func(b *testing.B) {
			for b.Loop() {
				new(Loader).Load(u.rules, writable.Places{}, Options{}, nil)
			}
		})
	}
}

func TestSkillsAreNotLeftOutUnsaid(t *testing.T) {
	u := newUser(t)
	u.write(".chela/skills/big/SKILL.md", skill("big"))
	u.write(".chela/skills/deeper/tea/SKILL.md", skill("tea"))
	for i := range 21_000 {
		if err := os.Mkdir(u.path(fmt.Sprint(".chela/skills/deeper/", i)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if got := summary(u.load(Options{})); !strings.Contains(got, "error:home") {
		t.Errorf("got %s", got)
	}
	u.write(".chela/groups/main/CLAUDE.md", "")
	if err := os.Rename(u.path(".chela/skills"), u.path(".chela/groups/main/skills")); err != nil {
		t.Fatal(err)
	}
	if got := summary(u.load(Options{})); !strings.Contains(got, "error:group") {
		t.Errorf("as the group's own, got %s", got)
	}
}

func FuzzFrontMatter(f *testing.F) {
	f.Add("Use when: it's \"wet\" # or\n---\ncold", "Steps\n---\nname: more")
	f.Fuzz(func(t *testing.T, description, body string) {
		parseDocument(description + body).field("description")
		if !utf8.ValidString(description) || len(description) > 1000 || strings.Contains(body, "\r") {
			return
		}
		d := parseDocument(fmt.Sprintf("---\ndescription: %+q\nname: tea\n---\n%s", description, body))
		if d.field("description") != clip.Printable(strings.Join(strings.Fields(description), " ")) ||
			d.field("name") != "tea" || d.body != strings.TrimSpace(body) {
			t.Errorf("got %q", d)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("$1 ${2:-none} ${@:2:9}", `"two words" $1 it's`)
	f.Fuzz(func(t *testing.T, body, text string) {
		text = strings.TrimSpace(text)
		if filled, _ := (Template{body: body}).fill(text); len(filled) > maxExpansion+len(body)+len(text)+2 {
			t.Errorf("%d bytes", len(filled))
		}
		if filled, err := (Template{body: "<$@>"}).fill(text); !strings.ContainsAny(text, `"'“‘`) &&
			(err != nil || filled != "<"+text+">") {
			t.Errorf("%q became %q, %v", text, filled, err)
		}
	})
}
