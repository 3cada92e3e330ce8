package mcp

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"chela/internal/base/masked"
	"chela/internal/state/home"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("want %q in: %v", part, got)
		}
	}
}

func saved(t *testing.T, text string) *File {
	f := Open(home.Home(t.TempDir()))
	must(t, os.WriteFile(f.path, []byte(text), 0o600))
	return f
}

func TestReadAsPeopleSaveIt(t *testing.T) {
	const entry = `{"command": "run", "args": ["-p", "80"], "env": {"Debug": "true"}}`
	for _, text := range []string{
		`{"mcpServers": {"A/b": ` + entry + `}}`,
		"\uFEFF// mine\r\n{\"$schema\": \"x\", \"inputs\": [], \"servers\": {\"A/b\": " + entry + ",},} // end",
		`{"A/b": ` + entry + `}`,
		`{"mcp_servers": {"A/b": {"type": "stdio", "Command": "run", "args": ["-p", 80], ` +
			`"env": {"Debug": true}, "url": null, "autoApprove": [], "disabled": false}}}`,
	} {
		s, err := saved(t, text).Find("A/b")
		if err != nil || s.Problem != nil || compact(s) != strings.ReplaceAll(entry, " ", "") ||
			!s.Serves("main") || s.Serves("family") {
			t.Errorf("%s: got %s, %v, %v", text, compact(s), s.Problem, err)
		}
	}
	for _, text := range []string{"", "// none", "{}", `{"mcpServers": null}`} {
		f := saved(t, text)
		if servers, err := f.Get(); len(servers) > 0 || err != nil {
			t.Errorf("%q: got %v, %v", text, servers, err)
		}
		must(t, f.Add(Server{Name: "new", Command: "run"}))
		added, err := f.Find("new")
		must(t, err)
		want(t, added.Reach(), "no host")
	}
}

func TestAppsAsOtherClientsWriteThem(t *testing.T) {
	for _, app := range []string{
		`{"clientId": "12.340", "callbackPort": 3118, "scopes": "a b"}`,
		`{"enabled": true, "client_id": 12.340, "redirectUri": "http://localhost:3118/callback", "scopes": ["a", "b"]}`,
	} {
		s, err := saved(t, `{"mcpServers": {"a": {"url": "https://a", "oauth": `+app+`}}}`).Find("a")
		must(t, err)
		must(t, s.Problem)
		want(t, compact(s.App),
			`{"clientId":"12.340","redirectUri":"http://localhost:3118/callback","scopes":["a","b"]}`)
	}
}

func TestMistakesHaveAPlace(t *testing.T) {
	for entry, problem := range map[string]string{
		`{}`: "either a command or a url",
		`{"command": "a", "disabledTools": ["erase"]}`:                             "chela group tools",
		`{"url": "https://a", "oauth": {"clientSecret": "b"}}`:                     "needs its client id",
		`{"url": "https://a", "oauth": {"callbackPort": "x"}}`:                     "must be a port",
		`{"url": "https://a", "oauth": {"redirectUri": "http://example.com:80/"}}`: "redirect address",
		`"run"`:                               "must be an object",
		`{"command": "a", "args": "b"}`:       "args must be a list",
		`{"command": "a", "command": "b"}`:    "set twice",
		`{"command": "a", "env": {"A": []}}`:  "env must be of the form",
		`{"command": "npx -y a"}`:             "put the rest in args",
		`{"command": "a", "disabled": "yes"}`: "true or false",
		`{"url": "example.com"}`:              "must start with https://",
		`{"url": "https://a", "type": "sse"}`: "old SSE transport",
		`{"url": "https://a"}, "bad": {}`:     "has this name too",
	} {
		servers, err := Parse("mcp.json", []byte(`{"mcpServers": {"good": {"command": "a"},`+"\n"+`"bad": `+entry+"}}"))
		must(t, err)
		must(t, servers[0].Problem)
		want(t, servers[1].Problem, "mcp.json:2: ", problem)
	}
	_, err := Parse("mcp.json", []byte("{\n\"key\": canary}"))
	if want(t, err, "line 2"); strings.Contains(fmt.Sprint(err), "canary") {
		t.Error(err)
	}
	_, err = Parse("mcp.json", []byte(`{"mcpServers": []}`))
	want(t, err, "mcp.json:1: ")
}

func TestChangesKeepComments(t *testing.T) {
	f := saved(t, `{"servers": {
		// the first
		"a": {"command": "a", "groups": ["Family"]}, "b": {"command": "b"}}}`)
	must(t, f.Add(Server{Name: "c", URL: "https://c/?a&b", Groups: []string{"main", "family"}}))
	want(t, f.Add(Server{Name: "C", Command: "c"}), "already")
	must(t, f.Remove("b"))
	must(t, f.Revoke("family"))
	servers, err := f.Get()
	must(t, err)
	want(t, compact(servers), `[{"command":"a","groups":[]},{"url":"https://c/?a&b","groups":["main"]}]`)
	text, err := os.ReadFile(f.path)
	must(t, err)
	want(t, string(text), "// the first")
}

func TestSecretsAreFilledInAndHidden(t *testing.T) {
	key := func(name string) string { return map[string]string{"a": `k"<${b}/y`}[name] }
	s, secrets, err := Server{URL: "https://a/?api_key=in-the-query&mode=production", Env: map[string]string{
		"ONE": "${A} ${env:a} $a", "API_KEY": "pasted-key", "MODE": "production", "DB": "postgres://me:hunter2-db@db/a",
	}}.Resolve(key)
	must(t, err)
	want(t, s.Env["ONE"], `k"<${b}/y k"<${b}/y $a`)
	const echoed = `k"<${b}/y k\"<${b}/y k\"<${b}\/y k%22%3C%24%7Bb%7D%2Fy ` +
		`pasted-key hunter2-db in-the-query production`
	want(t, hider(secrets)(echoed), strings.Repeat(masked.Marker+" ", 7)+"production")
	args := []string{
		"--api-key=first-key", "--token", "second-key", "postgres://me:third-key@db", "--mode", "production",
	}
	_, secrets, err = Server{Args: args}.Resolve(key)
	must(t, err)
	want(t, hider(secrets)("first-key second-key third-key production"),
		strings.Repeat(masked.Marker+" ", 3)+"production")
	_, _, err = Server{Headers: map[string]string{"A": "${b}"}}.Resolve(key)
	want(t, err, "chela auth set b")
}

func FuzzFile(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "a", "args": [1], "groups": ["family"]}, ` +
		`/* b */ "b": {"url": "https://b"},},}`)
	f.Add(`{"a": {"command": "a", "env": {"A": "${a}"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		servers, _ := Parse("mcp.json", []byte(text))
		for _, s := range servers {
			if s.Problem != nil {
				want(t, s.Problem, "mcp.json:")
				continue
			}
			again, err := Parse("mcp.json", []byte(compact(map[string]any{"servers": map[string]Server{s.Name: s}})))
			if err != nil || again[0].Problem != nil || compact(again[0]) != compact(s) {
				t.Errorf("%s became %s, %v", compact(s), compact(again), err)
			}
		}
	})
}
