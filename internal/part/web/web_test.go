package web

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"chela/internal/channel/markup"
	"chela/internal/state/home"
)

func grant(t *testing.T, a *Access, c Credential) string {
	t.Helper()
	secret, err := a.Grant(c)
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

func TestLinksAndLoginsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := OpenAccess(home.Home(t.TempDir()))
		early := grant(t, a, Credential{Kind: Link})
		late := grant(t, a, Credential{Kind: Link})
		token := grant(t, a, Credential{Kind: Token})
		if _, ok := a.find(Login, early); ok {
			t.Error("a link passes for a login")
		}
		login, err := a.redeem(early, "")
		if err != nil {
			t.Fatal(err)
		}
		<-time.After(LinkLifetime + time.Second)
		if _, err := a.redeem(late, ""); !errors.Is(err, errBadLink) {
			t.Errorf("an old link gave %v", err)
		}
		if _, ok := a.find(Login, login.cookie); !ok {
			t.Error("the login ended with its link")
		}
		<-time.After(loginLifetime)
		_, loggedIn := a.find(Login, login.cookie)
		if _, tokenWorks := a.find(Token, token); loggedIn || !tokenWorks {
			t.Errorf("after a month: login %v, token %v", loggedIn, tokenWorks)
		}
	})
}

func TestADamagedFileLetsNobodyIn(t *testing.T) {
	a := OpenAccess(home.Home(t.TempDir()))
	token := grant(t, a, Credential{Kind: Token})
	if _, ok := a.find(Token, token); !ok {
		t.Fatal("a new token does not work")
	}
	if err := os.WriteFile(a.path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, ok := a.find(Token, token); ok {
		t.Error("the token still works")
	}
}

func TestTheLimitIsForEachCredentialAndMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter
		for range 2 {
			allowed := 0
			for l.allow("eager") {
				allowed++
			}
			if allowed != requestsPerMinute || !l.allow("calm") {
				t.Errorf("%d requests were allowed, or another credential's was not", allowed)
			}
			<-time.After(time.Minute)
		}
	})
}

func TestKnownHosts(t *testing.T) {
	g := gate{address: "attic.lan:8787", access: OpenAccess(home.Home(t.TempDir()))}
	for host, want := range map[string]bool{
		"127.0.0.1:8787": true, "[::1]:8787": true, "LOCALHOST:9000": true, "attic.lan:8787": true,
		"": false, "example.org": false, "localhost.example.org": false, "127.0.0.1.example.org:8787": false,
	} {
		if g.knowsHost(host) != want {
			t.Errorf("knowsHost(%q) is not %v", host, want)
		}
	}
}

// plainText returns the text of nodes, and fails for one that the page must not get.
func plainText(t *testing.T, all []node) (text string) {
	for _, n := range all {
		target := strings.ToLower(n.Href)
		isWeb := strings.HasPrefix(target, "https://") || strings.HasPrefix(target, "http://")
		if (n.Tag == "a") != isWeb || n.Children != nil && n.Tag == "" {
			t.Fatalf("bad node %+v", n)
		}
		text += n.Text + plainText(t, n.Children)
	}
	return text
}

func letters(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}

func checkNodes(t *testing.T, markdown string) {
	if got, want := plainText(t, nodes(markdown)), markup.Parse(markdown).Body; got != want {
		t.Fatalf("%q became %q, not %q", markdown, got, want)
	}
	// Laid out as blocks it has other marks and gaps, but every letter. A chat app repeats a table's headings.
	got, want := letters(plainText(t, blocks(markdown))), letters(markup.Parse(markdown).Body)
	if got != want && !strings.Contains(markdown, "|") {
		t.Fatalf("the blocks of %q have %q, not %q", markdown, got, want)
	}
}

func FuzzNodes(f *testing.F) {
	f.Add("> **a *b* `c`** [d](https://example.org) ![e](javascript:x)\n\n```\nf\n```\n\n| g |\n|---|\n| ~~h~~ |")
	f.Fuzz(checkNodes)
}

func TestNodesKeepTheTextAndLinkOnlyToTheWeb(t *testing.T) {
	pieces := []string{
		"**", "*", "~~", "`", "\n```\n", "\n> ", "\n- ", "\n# ", "\n\n", "é ", "<b>",
		"[", "![", "](https://example.org)", "](javascript:x)",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var markdown strings.Builder
		for range 12 {
			markdown.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkNodes(t, markdown.String())
	}
}

func TestAStreamSendsNoTextTwice(t *testing.T) {
	var win window
	old, added := entry{Key: "p1", markdown: "**old**"}, entry{Key: "m2", Text: "new"}
	win.unsent([]entry{old})
	if got := win.unsent([]entry{old, added}); len(got) != 1 || got[0].Key != added.Key {
		t.Errorf("got %+v", got)
	}

	const reply = "A **bold** start.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nAn `end`."
	var sent *activity
	var shown []node
	var change activity
	for end := range len(reply) + 1 {
		now := &activity{Draft: blocks(reply[:end])}
		change = now.since(sent)
		sent = now
		shown = append(shown[:change.Kept], change.Draft...)
		if plainText(t, shown) != plainText(t, now.Draft) {
			t.Fatalf("%q is shown as %+v", reply[:end], shown)
		}
	}
	if last := plainText(t, change.Draft); last != "An end." {
		t.Errorf("the last change sent %q", last)
	}
}

func TestTheAPIRefusesWhatItCouldNotAnswer(t *testing.T) {
	for text, refused := range map[string]bool{
		" ": true, "/new hello": true, "/new\nhello": true, "/new": false, "/new ": false, "/newt x": false,
	} {
		if err := checkQuestion(text); (err != nil) != refused {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
