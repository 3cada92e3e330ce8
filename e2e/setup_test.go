package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"chela/internal/fake/model"
	"chela/internal/sandbox/egress"
	"chela/internal/state/config"
	"chela/internal/state/home"
)

// standInSystemctl knows only what Chela may ask. Like the real one, it runs
// the unit's command with the unit's environment and no other.
const standInSystemctl = `#!/bin/sh
PATH=/usr/bin:/bin
unit=$HOME/.config/systemd/user/chela.service
case "$*" in
"--user show-environment") ;;
"--user daemon-reload") cp "$unit" "$HOME/loaded" ;;
"--user enable --now chela.service")
	eval "setsid env -i HOME=\"\$HOME\" $(sed -n 's/^Environment=//p' "$HOME/loaded" | tr '\n' ' ') ` +
	`$(sed -n 's/^ExecStart=//p' "$HOME/loaded") >\"\$HOME/journal\" 2>&1 &"
	echo $! >"$HOME/pid" ;;
"--user disable --now chela.service") kill "$(cat "$HOME/pid")" && rm "$HOME/pid" ;;
"--user status --no-pager chela.service") [ -e "$HOME/pid" ] && echo "Active: active (running)" ;;
*) echo "unknown: $*" >&2; exit 1 ;;
esac
`

// standInLoginctl refuses lingering while the file "strict" exists.
const standInLoginctl = `#!/bin/sh
case "$*" in
"--no-ask-password enable-linger "*) [ ! -e "$HOME/strict" ] && echo yes >"$HOME/linger" ;;
"show-user "*" --property=Linger --value") if [ -e "$HOME/linger" ]; then echo yes; else echo no; fi ;;
*) echo "unknown: $*" >&2; exit 1 ;;
esac
`

// withStandInBrowser hides whatever the host has of the browser. Chela looks in
// the system's folders too, so a bare PATH alone would not.
func (w *world) withStandInBrowser() *world {
	for _, name := range []string{"agent-browser", "chromium", "ffmpeg"} {
		w.must(os.Chmod(w.write("bin/"+name, "#!/bin/sh\n"), 0o755))
	}
	w.env = append(w.env, "PATH="+filepath.Join(w.dir, "bin"))
	return w
}

// withStandInSystemd leaves nothing but stand-ins on the PATH.
func (w *world) withStandInSystemd() {
	if runtime.GOOS != "linux" {
		w.t.Skip("systemd is for Linux")
	}
	for name, script := range map[string]string{
		"systemctl":  standInSystemctl,
		"loginctl":   standInLoginctl,
		"journalctl": "#!/bin/sh\n[ \"$1 $2\" = '--user-unit chela.service' ] && /bin/cat \"$HOME/journal\"\n",
	} {
		w.must(os.Chmod(w.write("bin/"+name, script), 0o755))
	}
	w.env = append(w.env, "PATH="+filepath.Join(w.dir, "bin"))
	w.t.Cleanup(func() {
		if pid, err := strconv.Atoi(strings.TrimSpace(w.read("pid"))); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
}

func TestSetupFromNothingToAService(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.withStandInBrowser().needSandbox().withStandInSystemd()
		w.env = append(w.env, "ANTHROPIC_API_KEY=", "TELEGRAM_BOT_TOKEN=")
		w.script(says("Hello, I am Andy."))
		term := w.terminal("setup")
		term.enter("Provider [anthropic]: ", "antropic\r")
		term.expect("there is no provider")
		term.enter("Provider [anthropic]: ", "\r")
		term.enter("API key (not shown): ", "sk-wrong-0123456789\r")
		term.expect("chela: ", "Provider [anthropic]: ")
		w.wantNot(w.read(".chela/auth.json"), "sk-wrong")
		term.enter("", "\r")
		term.enter("API key (not shown): ", apiKey+"\r")
		w.wantNot(term.expect("Andy: Hello, I am Andy."), apiKey)
		term.enter("[Europe/Paris]: ", "Mars/Olympus\r")
		w.wantNot(term.expect("is not a time zone"), "config.json")
		term.enter("[Europe/Paris]: ", "Asia/Tokyo\r")
		term.expect("in Asia/Tokyo")
		term.enter("[en]: ", "\r")
		term.expect("The native sandbox works", "The browser is ready")
		term.enter("Transcription [none]: ", "\r")
		term.enter("Channel [none]: ", "\x03")
		term.expect("chela setup goes on from here")

		term = w.terminal("setup")
		w.wantNot(term.expect("Andy: ok", "in Asia/Tokyo", "Transcription [none]: "), "Provider", "Your time", "[en]")
		term.enter("", "\r")
		term.enter("Channel [none]: ", "telegram\r")
		term.enter("Bot token: ", "123:wrong\r")
		term.expect("nothing was saved")
		term.enter("Channel [none]: ", "telegram\r")
		term.enter("Bot token: ", w.telegram.Token+"\r")
		code := pairingCode(strings.ReplaceAll(term.expect("Whoever sends it"), "\r", ""))
		// Without these the service would contact the real servers.
		w.want(w.read(".chela/config.json"), w.model.URL, w.telegram.URL)
		term.enter("as a service? (y/n) [y]: ", "yeah\r")
		term.expect("answer y or n")
		term.enter("as a service? (y/n) [y]: ", "\r")
		term.expect("Chela is running as a service", "Done.")

		w.want(w.ask(fromOwner(code)), "Paired")
		w.want(w.ask(fromOwner("hello")), "ok")
		w.wantNot(w.read(".config/systemd/user/chela.service"), apiKey, w.telegram.Token)
		w.terminal("setup", "--transcription", "none").expect("Set up already: telegram", "running already", "Done.")

		before := w.read("pid")
		w.chela("service", "install")
		w.wantNot(w.read("pid"), before)
		w.want(w.ask(fromOwner("still there?")), "ok")
		w.want(w.chela("config", "set", "sandbox.backend", "native"), "keeps the old value until it starts again")
		w.configure("{broken")
		w.want(w.chela("service", "status"), "active (running)")
		w.want(w.chela("service", "logs"), "chela serve started")
		w.chela("service", "uninstall")
		w.want(w.fails(1, "service", "status"), "no service is installed")
		w.eventually("the service to stop", func() bool {
			return strings.Contains(w.read("journal"), "chela serve stopped")
		})
	})
}

func TestSetupGoesOnWhenTheBrowserCannotBeInstalled(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withStandInBrowser().needSandbox()
	// This is npm's launcher without the binary that it starts, which Chela offers to fix.
	launcher := w.write("lib/agent-browser.js", "#!/bin/sh\n")
	w.must(os.Chmod(launcher, 0o755))
	w.must(os.Remove(filepath.Join(w.dir, "bin/agent-browser")))
	w.must(os.Symlink(launcher, filepath.Join(w.dir, "bin/agent-browser")))
	w.must(os.Chmod(w.write("bin/npm", "#!/bin/sh\necho 'the network is down' >&2; exit 1\n"), 0o755))

	term := w.terminal("setup", "--timezone", "Asia/Tokyo", "--channel", "none",
		"--language", "en", "--transcription", "none")
	term.enter("Install agent-browser with npm now?", "y\r")
	term.expect("the network is down", "npm could not install", "You can fix that later")
	term.enter("as a service? (y/n) [y]: ", "n\r")
	term.expect("Done.")
}

func TestSetupWithAServerOfOnesOwn(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, model.Options{Models: []string{"large", "small"}, Window: 4096})
	w.withStandInBrowser()
	w.env = append(w.env, "ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=")
	w.script(says("Hi."), model.Reply{Status: 400, Error: "tools param requires --jinja flag"},
		says("Hi."), calls("ping", args{}))
	term := w.terminal("setup")
	term.enter("Provider [anthropic]: ", "local\r")
	term.enter("(not shown): ", "\r")
	term.enter("address: ", w.closedAddress()+"\r")
	term.expect("chela: ")
	term.enter("address: ", strings.TrimPrefix(w.model.URL, "http://")+"\r")
	term.expect("1  large", "2  small")
	term.enter("Model [large]: ", "\r")
	term.expect("tools switched off", "--jinja")
	w.wantNot(w.read(".chela/config.json"), "local")

	term.enter("Provider [anthropic]: ", "local\r")
	term.enter("(not shown): ", "\r")
	term.enter("address: ", w.model.URL+"/\r")
	term.enter("Model [large]: ", "2\r")
	term.expect("It can call tools.", "window of 4096 tokens is too small", "--ctx-size 32768", "Time zone")
	w.want(w.read(".chela/config.json"), `"local/small"`, `"`+w.model.URL+`/v1"`)

	out := w.chela("setup", "--unattended", "--model", "ollama/small", "--base-url", w.model.URL, "--channel", "none")
	w.want(out, "did not call a tool", "OLLAMA_CONTEXT_LENGTH=32768")
	w.want(w.chela("config", "get", "agents.defaults.model"), "ollama/small")
	w.wantNoRefusals()
}

func TestSetupUnattendedSavesTheEnvironment(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withStandInBrowser()
	w.want(w.fails(2, "setup", "--base-url", w.model.URL), "needs --model")
	good := w.env
	hints := map[string]string{
		"ANTHROPIC_API_KEY=":                    "give --model",
		"ANTHROPIC_API_KEY=sk-wrong-0123456789": "ANTHROPIC_API_KEY",
	}
	for variable, want := range hints {
		w.env = slices.Concat(good, []string{variable})
		out := w.try("setup", "--unattended")
		if out.status != 1 || !strings.Contains(out.stderr, want) || w.read(".chela/auth.json") != "" {
			t.Fatalf("with %s: %+v", variable, out)
		}
	}

	proxy := strings.Replace(w.closedAddress(), "//", "//me:proxy-canary@", 1)
	w.env = good
	w.env = append(w.env, "HTTPS_PROXY="+proxy, "NO_PROXY=nas.lan", "CHELA_TOOLS_EXEC_ALLOW_REMOTE=false",
		"ASSISTANT_NAME=Bea", "OPENAI_API_KEY=sk-work")
	w.pipe("sk-personal\n", "auth", "set", "openai")
	w.configure("{\n  // mine\n" + `"providers": {"attic": {"base_url": "http://attic.invalid/v1"}}}`)
	term := w.terminal("setup", "--unattended", "--timezone", "America/Lima")
	shown := term.expect("Bea: ok", "stored secret openai", "no_proxy", "pairing code",
		"until you run chela serve", "Done.")
	w.must(term.cmd.Wait())
	w.wantNot(shown, apiKey, w.telegram.Token, "proxy-canary", "sk-work")

	w.env = []string{"HOME=" + w.dir}
	w.want(w.read(".chela/config.json"),
		proxy, `"allow_remote": false`, "Bea", "America/Lima", w.model.URL, w.telegram.URL)
	w.want(w.read(".chela/config.json"), "// mine")
	w.want(w.read(".chela/auth.json"), apiKey, w.telegram.Token, "sk-personal")
	w.want(w.chela("-p", "hello"), "ok")

	settings, err := config.Read(config.Path(home.Home(w.home)), config.NoEnvironment)
	w.must(err)
	// HTTPS_PROXY did not apply to the model server, whose address is plain HTTP.
	for host, direct := range map[string]bool{"nas.lan": true, "attic.invalid": true, "example.org": false} {
		request := &http.Request{URL: &url.URL{Scheme: "https", Host: host}}
		via, err := egress.NewUpstream(settings.Upstream).Proxy(request)
		if err != nil || (via == nil) != direct {
			t.Errorf("%s would be reached through %v: %v", host, via, err)
		}
	}
}

func TestAServiceOutwaitsARuntimeThatIsNotUpYet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stateFile := w.write("state", "still starting\n")
	docker := w.write("bin/docker", "#!/bin/sh\nread -r state <"+stateFile+"; echo \"$state\" >&2; exit 1\n")
	w.must(os.Chmod(docker, 0o755))
	w.env = append(w.env, "PATH="+filepath.Dir(docker), "CHELA_SANDBOX_BACKEND=docker")
	w.household()
	result, _ := w.useFrom(fromOwner("go"), "bash", args{"command": "true"})
	w.want(result, "ERROR", "still starting")
	w.write("state", "asked again\n")
	result, _ = w.useFrom(fromOwner("go"), "bash", args{"command": "true"})
	w.want(result, "asked again")
}

func TestAddingAChannelAgainLeavesItsSecretWhereItIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "TELEGRAM_BOT_TOKEN=")
	w.chela("auth", "set", "telegram", "--command", "cat "+w.write("token", w.telegram.Token))
	w.want(w.chela("channel", "add", "telegram"), "pairing code")
	w.wantNot(w.read(".chela/auth.json"), w.telegram.Token)
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("group", "add", "family", "--chat", fmt.Sprint("telegram:", familyChat))
	task := decode[struct{ ID string }](w,
		w.chela("task", "add", "--json", "--group", "family", "--cron", "0 9 * * *", "--message", "hi"))
	w.want(w.chela("completion", "bash"), "__complete")
	for line, want := range map[string]string{
		"group remove": "family\n", "--group": "family\n", "why --group": "main\n", "channel add": "telegram\n",
		"setup --channel": "slack\n", "task pause": task.ID + "\n", "task runs": task.ID + "\n",
	} {
		w.want(w.chela(append(strings.Fields("__complete "+line), "")...), want)
	}
	w.wantNot(w.chela("__complete", "group", "mount", "family", ""), "main")
}

func TestTheSkillsChecksTellWorkingFromNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.env = append(w.env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	passes := func(skill string) bool {
		text, err := os.ReadFile("../.claude/skills/" + skill + "/SKILL.md")
		w.must(err)
		_, check, found := strings.Cut(string(text), "## Check\n\n```sh\n")
		cmd := w.command("-c", strings.TrimSuffix(check, "```\n"))
		cmd.Path = "/bin/sh"
		return found && w.run(cmd).status == 0
	}
	adders := []func() (service, string){w.withDiscord, w.withSlack, w.withSignal, w.withMatrix, w.withEmail}
	for _, add := range adders {
		add()
	}
	if passes("add-telegram") || passes("add-whatsapp") {
		t.Error("a channel's check passes before Chela runs")
	}
	w.household()
	skills := []string{
		"add-telegram", "add-discord", "add-slack", "add-signal", "add-matrix", "add-gmail", "setup", "debug",
	}
	for _, skill := range skills {
		w.eventually("the check of "+skill, func() bool { return passes(skill) })
	}
	w.configure("{broken")
	if passes("setup") || passes("debug") {
		t.Error("a check passes with broken settings")
	}
}
