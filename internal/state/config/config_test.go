package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/base/textfile"
	"chela/internal/state/home"
	"chela/internal/state/netpolicy"
)

func parse(text string, env map[string]string) (*Config, error) {
	data, err := textfile.Decode([]byte(text))
	if err != nil {
		return nil, err
	}
	return Parse("config.json", data, func(name string) string { return env[name] })
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\n\"assistant\": {\"name\": \"Zoë\"},\n\"tools\": {\"exec\": {\"strict\": true}}\n}"
	want, err := parse(clean, nil)
	if err != nil || want.Assistant.Name != "Zoë" || !want.Tools.Exec.Strict || !want.Tools.Exec.Enabled {
		t.Fatalf("got %+v, %v", want, err)
	}
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), 0)
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"UTF-16":       string(utf16),
		"comments":     "// mine\n" + strings.ReplaceAll(clean, "}}", "},} /* note */,") + " // no newline",
		"letter case":  strings.NewReplacer("assistant", "Assistant", "strict", "STRICT").Replace(clean),
	} {
		got, err := parse(text, nil)
		if err != nil || got.Assistant != want.Assistant || !reflect.DeepEqual(got.Tools, want.Tools) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, empty := range []string{"", "\n", "// nothing yet", `{"tools": null}`} {
		if got, err := parse(empty, nil); err != nil || got.Assistant.Name != "Andy" {
			t.Errorf("%q: %v", empty, err)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"{\"proxy\": \"\",\n\"PROXY\": \"\"}", "config.json:2: proxy is already set at config.json:1"},
		{"{\"assistant\": {\n\n\"timezone\": \"Mars/Base\"}}", "config.json:3: assistant.timezone"},
		{`{"tools": {"exec": {"timeout_seconds": "60"}}}`, "tools.exec.timeout_seconds must be a whole number"},
		{`{"tools": {"exec": {"custom_allow_patterns": ["("]}}}`, "config.json:1: tools.exec.custom_allow_patterns"},
		{`{"sandbox": {"network": {"allow": ["http://x/"]}}}`, "sandbox.network"},
		{
			`{"providers": {"p": {"models": [{"id": "m", "context": 1}]}}}`,
			"providers.p.models[0].context is not a setting",
		},
		{`{"agents": {"defaults": {"model": "sonnet"}}}`, "PROVIDER/ID"},
		{`{"channels": {"telegram": {"token": "secret"}}}`, "channels.telegram.token is not a setting"},
		{`{"tools": {"exec": {"timeout_second": 1}}}`, "did you mean tools.exec.timeout_seconds?"},
		{`[]`, "the file must be an object"},
		{strings.Repeat("[", 1<<20), "the limit"},
	} {
		if _, err := parse(c.text, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestTheEnvironmentOutranksTheFile(t *testing.T) {
	const file = `{"assistant": {"name": "File"}, "tools": {"exec": {"strict": true, "custom_deny_patterns": ["a"]}}}`
	c, err := parse(file, map[string]string{
		"ASSISTANT_NAME": "Env", "TZ": "Asia/Tokyo",
		"CHELA_TOOLS_EXEC_STRICT": "false", "PICOCLAW_TOOLS_EXEC_STRICT": "true",
		"PICOCLAW_TOOLS_EXEC_TIMEOUT_SECONDS": "0", "PICOCLAW_TOOLS_EXEC_CUSTOM_DENY_PATTERNS": "b, c",
	})
	if err != nil {
		t.Fatal(err)
	}
	exec := c.Tools.Exec
	if c.Assistant.Name != "Env" || c.Zone.String() != "Asia/Tokyo" || exec.Strict || exec.Timeout() != time.Minute ||
		!slices.Equal(exec.CustomDenyPatterns, []string{"a", "b", "c"}) {
		t.Errorf("got %+v", c)
	}
}

func TestSetKeepsCommentsAndRefusesMistakes(t *testing.T) {
	h := home.Home(t.TempDir())
	const commented = "{\n  // who\n  \"assistant\": {\"name\": \"A\"} // end\n}\n"
	if err := os.WriteFile(Path(h), []byte(commented), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := Open(h, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	for key, value := range map[string]string{
		"assistant.name": `B "b"`, "tools.exec.strict": "true",
		"providers.lab": `{"base_url": "http://localhost:1/v1"}`,
	} {
		if err := Set(h, key, value); err != nil {
			t.Fatal(err)
		}
	}
	for key, value := range map[string]string{
		"assistant.nam": "x", "sandbox.backend": "chroot", "tools.exec.strict": "maybe",
		"providers.lab": `{"bse_url": "x"}`,
	} {
		if Set(h, key, value) == nil {
			t.Errorf("%s = %s was saved", key, value)
		}
	}
	text, _ := os.ReadFile(Path(h))
	c, err := source.Get()
	if err != nil || c.Assistant.Name != `B "b"` || !c.Tools.Exec.Strict || c.Providers["lab"].BaseURL == "" ||
		strings.Count(string(text), "// ") != 2 {
		t.Errorf("%v; the file is:\n%s", err, text)
	}

	if err := os.WriteFile(Path(h), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if last, err := source.Get(); err == nil || last != c {
		t.Errorf("a broken file gave %v, and did not keep the last good settings", err)
	}
}

func TestAGroupCannotOpenANetworkThatTheEnvironmentClosed(t *testing.T) {
	pinned, err := parse("", map[string]string{"CHELA_SANDBOX_NETWORK_MODE": "listed"})
	saved, savedErr := parse(`{"sandbox": {"network": {"mode": "listed"}}}`, nil)
	if err != nil || savedErr != nil {
		t.Fatal(err, savedErr)
	}
	mode := func(c *Config, group netpolicy.Mode) netpolicy.Mode {
		return c.With(Choice{Network: group}).Sandbox.Network.Mode
	}
	got := []netpolicy.Mode{mode(pinned, netpolicy.Public), mode(pinned, netpolicy.None), mode(saved, netpolicy.Public)}
	if want := []netpolicy.Mode{netpolicy.Listed, netpolicy.None, netpolicy.Public}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string][]string{
		"a, b,":            {"a", "b"},
		`["a,b", "c"]`:     {"a,b", "c"},
		`^x{1,2}y,[a-z]+$`: {"^x{1,2}y", "[a-z]+$"},
		`a{2,},b{3`:        {"a{2,}", "b{3"},
		`["\bgit push"]`:   nil, // JSON would read a backspace
		`["\sx", "y"]`:     nil,
		`["a"`:             nil,
	} {
		c, err := parse("", map[string]string{"CHELA_TOOLS_EXEC_CUSTOM_DENY_PATTERNS": text})
		if (err != nil) != (want == nil) || err == nil && !slices.Equal(c.Tools.Exec.CustomDenyPatterns, want) {
			t.Errorf("%s: got %+v, %v", text, c, err)
		}
	}
}

func TestNullBringsTheDefaultBack(t *testing.T) {
	h := home.Home(t.TempDir())
	changed := map[string]string{
		"assistant.name": "Bea", "tools.exec.enabled": "false",
		"providers.lab": `{"base_url": "http://localhost:1/v1"}`,
	}
	err := SetAll(h, changed)
	for key := range changed {
		err = errors.Join(err, Set(h, key, "null"))
	}
	c, readErr := Read(Path(h), NoEnvironment)
	if err != nil || readErr != nil || len(c.Providers) > 0 || Changes(defaults(), c) != nil {
		t.Errorf("got %+v, %v, %v", c, err, readErr)
	}
}

func TestSavingTheEnvironmentTwiceChangesNothing(t *testing.T) {
	h := home.Home(t.TempDir())
	env := map[string]string{
		"CHELA_SANDBOX_NETWORK_DENY": "a.example", "CHELA_TOOLS_WEB_SEARCH": "searxng",
		"CHELA_TOOLS_WEB_SEARXNG_URL": "http://localhost:1",
	}
	for _, want := range []int{len(env), 0} {
		file, err := Read(Path(h), NoEnvironment)
		current, currentErr := Read(Path(h), func(name string) string { return env[name] })
		if err != nil || currentErr != nil {
			t.Fatal(err, currentErr)
		}
		texts := Differences(file, current)
		if err := SetAll(h, texts); err != nil || len(texts) != want {
			t.Fatalf("saved %v: %v", texts, err)
		}
	}
}

func FuzzSetChangesOneSetting(f *testing.F) {
	for _, text := range []string{
		"", "// mine", "{/* a */ \"Assistant\": null, // b\n}", `{"assistant": {"name": "A"} /* c */, "proxy": ""}`,
	} {
		f.Add(text, "Bea")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		h := home.Home(t.TempDir())
		if err := os.WriteFile(Path(h), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		before, err := Read(Path(h), NoEnvironment)
		if err != nil {
			return
		}
		if Set(h, "assistant.name", name) != nil {
			if err := Set(h, "assistant.name", "Bea"); err != nil {
				t.Fatalf("a valid file takes no valid value: %v", err)
			}
		}
		after, err := Read(Path(h), NoEnvironment)
		if err != nil {
			t.Fatal(err)
		}
		others := Differences(before, after)
		if delete(others, "assistant.name"); len(others) > 0 {
			t.Errorf("it also changed %v", others)
		}
	})
}

func TestEveryDefinitionFitsAField(t *testing.T) {
	c := defaults()
	for _, d := range definitions() {
		if strings.Contains(d.key, "*") {
			continue
		}
		field, err := c.lookup(d.key)
		if err != nil {
			t.Fatal(err)
		}
		if d.project != nil && !d.project(field.Interface(), field.Interface()) {
			t.Errorf("a project may not repeat the value of %s", d.key)
		}
	}
}

func TestAnyChannelTakesItsAddressFromTheEnvironment(t *testing.T) {
	c, err := parse(`{"channels": {"old": {"api_url": "http://file"}}}`, map[string]string{
		"CHELA_CHANNELS_OLD_API_URL": "http://old", "CHELA_CHANNELS_NEW_API_URL": "http://me:hunter2@new",
	})
	if err != nil {
		t.Fatal(err)
	}
	got := []string{c.Channel("old").APIURL, c.Channel("new").APIURL, c.Channel("other").APIURL}
	if !slices.Equal(got, []string{"http://old", "http://me:hunter2@new", ""}) {
		t.Errorf("got %q", got)
	}
	const key = "channels.new.api_url"
	shown, err := c.Explain(key)
	origin := Origin{key, environmentLayer, "CHELA_CHANNELS_NEW_API_URL"}
	want := []Setting{{Key: key, Value: "http://[secret]@new", Origins: []Origin{origin}}}
	if err != nil || !reflect.DeepEqual(shown, want) {
		t.Errorf("got %v, %v", shown, err)
	}
}

func TestShowingTheSettingsHidesSecretsInACopy(t *testing.T) {
	c, err := parse(`{"proxy": "me:hunter2@proxy.lan", "providers": {"lab": {
		"base_url": "http://me:hunter2@lab/v1", "headers": {"x-key": "hunter2", "x-title": "mine"}}}}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	shown, err := c.Explain("")
	if text := fmt.Sprint(shown); err != nil || strings.Contains(text, "hunter2") || !strings.Contains(text, "mine") {
		t.Errorf("got %s, %v", text, err)
	}
	if c.Providers["lab"].Headers["x-key"] != "hunter2" {
		t.Error("the real header is gone")
	}
}
