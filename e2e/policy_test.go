package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
)

const blocked = "Command blocked by safety guard (dangerous pattern detected)"

func TestExecSwitchesTakeEffectInRunningSessions(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	remote := func() string {
		got, _ := w.useFrom(fromOwner("go"), "bash", args{"command": "echo ran"})
		return got
	}
	w.want(remote(), "ran")
	got, _ := w.useFrom(fromOwner("go"), "schedule_task",
		args{"schedule_type": "interval", "schedule_value": "1h", "command": "echo remote-task"})
	remoteTask := taskID(got)
	localTask := taskID(w.chela("task", "add", "--interval", "1h", "--command", "echo local-task", "--silent"))

	w.chela("config", "set", "tools.exec.allow_remote", "false")
	w.want(remote(), "ERROR")
	w.wantNot(toolNames(w.lastRequest().Tools), " bash ")
	w.want(w.bash("echo ran"), "ran")
	w.want(w.try("guard", "check", "--remote", "ls").stdout, "blocked", "tools.exec.allow_remote")
	w.want(w.chela("task", "run", localTask), "local-task")
	w.want(w.fails(1, "task", "run", remoteTask), "tools.exec.allow_remote")
	got, _ = w.useFrom(fromOwner("go"), "update_task", args{"task_id": localTask, "command": "echo hijacked"})
	w.want(got, "ERROR", "tools.exec.allow_remote")

	// A chat must not be able to leave a program for the terminal to run.
	w.useFrom(fromOwner("go"), "write", args{"path": "~/planted", "content": "x"})
	w.want(w.bash("ls ~/planted"), "ERROR")

	// The switch also stops a call that the model was already writing.
	w.configure(`{}`)
	asked, release := w.hold(calls("bash", args{"command": "echo ran"}))
	w.telegram.Post(fromOwner("go"))
	<-asked
	w.configure(`{"tools": {"exec": {"enabled": false}}}`)
	release()
	w.next()
	w.want(w.lastResult(), "ERROR", "tools.exec.enabled")
	w.want(w.bash("echo ran"), "ERROR")
	w.wantNoRefusals()
}

func TestAnInvalidPatternStopsEveryCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.configure(`{"tools": {"exec": {"custom_deny_patterns": ["(unclosed"]}}}`)
	got, _ := w.useFrom(fromOwner("go"), "bash", args{"command": "echo ran"})
	w.want(got, "ERROR", "(unclosed", "config.json:1")
	w.want(w.fails(1, "guard", "check", "ls"), "(unclosed")
	w.configure(`{}`)
	got, _ = w.useFrom(fromOwner("go"), "bash", args{"command": "echo ran"})
	w.wantNot(got, "ERROR")
}

func TestGuardCheckAgreesWithTheTool(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.env = append(w.env, `PICOCLAW_TOOLS_EXEC_CUSTOM_DENY_PATTERNS=\bFORBIDDEN\b`)
	w.configure(`{"tools": {"exec": {"custom_allow_patterns": ["\\bgit\\s+push\\s+origin\\b"], ` +
		`"custom_deny_patterns": ["taboo"]}}}`)
	for command, rule := range map[string]string{
		`echo "rm -rf is only a word"`:       "",
		"git push origin main; true":         "",
		"git push origin main; rm -rf trash": "bulk-deletion",
		"forbidden":                          "custom-deny",
		"taboo":                              "custom-deny",
		"apt-get install x":                  "pip install",
	} {
		out, result := w.try("guard", "check", command), w.bash(command)
		if rule == "" {
			w.want(out.stdout, "allowed")
			w.wantNot(result, blocked)
		} else {
			w.want(out.stdout, blocked, rule, "tools.exec.")
			w.want(result, "ERROR: "+blocked, rule)
		}
		if (out.status == 0) != (rule == "") {
			t.Errorf("%s: status %d", command, out.status)
		}
	}
}

func TestTheGuardsSwitches(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"tools": {"exec": {"enable_deny_patterns": false, "custom_deny_patterns": ["taboo"]}}}`)
	w.want(w.chela("guard", "check", "sudo echo $(date)"), "allowed")
	w.want(w.try("guard", "check", "TABOO").stdout, blocked, "custom-deny")
	w.configure(`{"tools": {"exec": {"strict": true}}}`)
	w.want(w.try("guard", "check", "echo $(date)").stdout, blocked, "tools.exec.strict")
}

func TestAnOwnerApprovesACommandOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	w.write(".chela/groups/family/scratch/a", "")
	const command = "rm -rf scratch && echo ``removed``"
	w.script(calls("bash", args{"command": command}), says("Waiting."))
	w.telegram.Post(inFamily(guestID, "@Andy tidy up"))
	shown := map[int64]telegram.Sent{}
	for range 3 {
		if sent := w.next(); sent.Text != "Waiting." {
			w.want(sent.Text, command, "bulk-deletion")
			shown[sent.Chat] = sent
		}
	}
	code := codeIn(shown[ownerID].Text)

	w.want(w.ask(inFamily(guestID, "/approve "+code)), "Only an owner")
	forwarded := inFamily(ownerID, "/approve "+code)
	forwarded.Forwarded = true
	w.post(forwarded)
	quoting := inFamily(guestID, "what is this?")
	quoting.ReplyTo = shown[familyChat].ID
	w.ask(quoting)
	w.want(w.ask(fromOwner("/approve AAAAAAAA")), "wrong")

	w.script(calls("bash", args{"command": command}), says("Tidied."))
	w.telegram.Post(fromOwner("/approve " + strings.ToLower(code)))
	w.want(w.next().Text+w.next().Text, "Approved", "Tidied.")
	w.want(w.lastResult(), "removed")
	w.want(transcript(w.lastRequest()), "tidy up", "An owner approved")

	w.want(w.ask(fromOwner("/approve "+code)), "used")
	got, _ := w.useFrom(inFamily(guestID, "@Andy again"), "bash", args{"command": command})
	w.want(got, blocked)
	for _, r := range w.model.Requests() {
		w.wantNot(strings.ToUpper(string(r.Body)), code)
	}
}

func TestApprovalAtTheCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.script(calls("bash", args{"command": "mkdir d; rm -r d; echo gone"}))
	asked := w.try("-p", "go").stderr
	w.want(w.lastResult(), blocked)
	w.script(calls("bash", args{"command": "mkdir d; rm -r d; echo gone"}))
	w.chela("--continue", "-p", "/approve "+codeIn(asked))
	if got := w.lastResult(); got != "gone\n" {
		t.Errorf("got %q", got)
	}
}

func TestAReadOnlyGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.chela("group", "tools", "main", "read,recall")
	w.want(w.use("write", args{"path": "x", "content": "x"}), "ERROR", "no tool")
	w.want(w.fails(1, "task", "add", "--interval", "1h", "--command", "touch x"), "tool list")
	w.want(toolNames(w.lastRequest().Tools)+"|", " read recall |")
}

// site starts a server that answers with the Authorization header that it got.
func site(t *testing.T) (address string, lastAuthorization *atomic.Value) {
	lastAuthorization = new(atomic.Value)
	lastAuthorization.Store("never called")
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lastAuthorization.Store(r.Header.Get("Authorization"))
		fmt.Fprintf(w, "hello [%s]\n", r.Header.Get("Authorization"))
	}))
	t.Cleanup(s.Close)
	return s.Listener.Addr().String(), lastAuthorization
}

func TestTheProxyIsTheOnlyWayOut(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	asEachUser(t, func(t *testing.T, w *world) {
		w.needSandbox()
		w.chela("group", "add", "family")
		address, seen := site(t)
		ways := []string{"--noproxy ''", "--noproxy '' --proxytunnel", `--noproxy '' -x "socks5h://${http_proxy#*//}"`}
		for _, way := range ways {
			w.want(w.bash("curl -fsS "+way+" http://"+address), "ERROR", "chela group allow main")
		}
		w.want(w.bash("curl -fsS --noproxy '*' http://"+address), "ERROR")
		w.chela("group", "allow", "main", address)
		w.want(w.bash("curl -fsS --noproxy '' http://"+address, "--group", "family"), "ERROR")
		w.want(w.bash("curl -fsS --noproxy '*' http://"+address, "--group", "family"), "ERROR")
		if seen.Load() != "never called" {
			t.Fatal("a refused request reached the server")
		}
		for _, way := range ways {
			w.want(w.bash("curl -fsS "+way+" http://"+address), "hello")
		}
		w.chela("group", "network", "main", "none")
		w.want(w.bash("curl -fsS --noproxy '' http://"+address), "ERROR", "none")
	})
}

func TestASecretIsUsedAndNeverSeen(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	w := newWorld(t).needSandbox()
	bound, seen := site(t)
	other, seenByOther := site(t)
	w.configure(fmt.Sprintf(`{"sandbox": {"network": {"mode": "listed", "allow": [%q, %q]}}}`, bound, other))
	w.chela("group", "add", "family")
	w.pipe("canary-token-value\n", "auth", "set", "hass")
	w.chela("auth", "bind", "hass", "--env", "HASS_TOKEN", "--host", bound)
	w.wantNot(w.chela("auth", "list", "--json"), "canary")

	fetch := func(address string) string {
		return `env; curl -fsS --noproxy '' -H "Authorization: Bearer $HASS_TOKEN" http://` + address
	}
	w.want(w.bash(fetch(bound)), "hello [Bearer ")
	w.want(w.lastRequest().System, "$HASS_TOKEN")
	w.want(seen.Load().(string), "Bearer canary-token-value")
	w.want(w.bash(fetch(other)), "hello")
	w.wantNot(seenByOther.Load().(string), "canary")

	placeholder := strings.TrimPrefix(seenByOther.Load().(string), "Bearer ")
	w.bash("HASS_TOKEN="+placeholder+"; "+fetch(bound), "--group", "family")
	w.wantNot(seen.Load().(string), "canary")
	for _, r := range w.model.Requests() {
		w.wantNot(string(r.Body), "canary-token")
	}
}

// trustSite has Chela trust the certificate of the test servers, which no sandbox does.
func (w *world) trustSite(s *httptest.Server) {
	rootsPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	w.env = append(w.env, "SSL_CERT_FILE="+w.write("roots.pem", string(rootsPEM)))
}

func TestTLSIsEndedOnlyForABoundHost(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	needProgram(t, "wget")
	w := newWorld(t).needSandbox()
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Token") == "canary-token", " ", r.Header.Get("Token"))
	})
	bound, other := httptest.NewTLSServer(echo), httptest.NewTLSServer(echo)
	defer bound.Close()
	defer other.Close()
	w.trustSite(bound)
	w.configure(fmt.Sprintf(`{"sandbox": {"network": {"mode": "listed", "allow": [%q, %q]}}}`,
		bound.Listener.Addr(), other.Listener.Addr()))
	w.pipe("canary-token", "auth", "set", "site")
	w.chela("auth", "bind", "site", "--env", "TOKEN", "--host", bound.Listener.Addr().String())
	const curl = `curl -fsS --noproxy '' -H "Token: $TOKEN" `
	w.want(w.bash(curl+bound.URL), "true *HIDDEN~****")
	w.want(w.bash(`no_proxy= wget -nv -O- --header "Token: $TOKEN" `+bound.URL), "true *HIDDEN~****")
	w.want(w.bash(curl+other.URL), "ERROR", "certificate")
	w.want(w.bash(curl+"--insecure "+other.URL), "false chela_placeholder")
}

func TestAnUpstreamProxyIsGivenNames(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	w := newWorld(t).needSandbox()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "upstream got ", r.RequestURI)
	}))
	defer upstream.Close()
	near, seen := site(t)
	w.env = append(w.env, "http_proxy="+upstream.URL)
	w.configure(`{"sandbox": {"network": {"allow": ["listed.onion"]}}}`) // Go asks no name server about .onion
	w.want(w.bash("curl -fsS http://listed.onion/a"), "upstream got http://listed.onion/a")
	w.want(w.bash("curl -fsS --noproxy '' http://"+near), "ERROR", "loopback", "sandbox.network.allow")
	w.want(w.bash("curl -s --noproxy '' https://"+near+" | head"), "loopback", "sandbox.network.allow")
	if seen.Load() != "never called" {
		t.Error("a refused request reached the server")
	}
}

func TestInstallingThings(t *testing.T) {
	t.Parallel()
	if exec.Command("/usr/bin/python3", "-c", "import ensurepip").Run() != nil {
		missing(t, "Python's venv module in /usr")
	}
	w := newWorld(t).needSandbox()
	w.want(w.bash(`set -e
		mkdir -p w/greet-1.dist-info; cd w; echo 'print("hello from pip")' > greet.py
		printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1\n' > greet-1.dist-info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > greet-1.dist-info/WHEEL
		: > greet-1.dist-info/RECORD
		python3 -m zipfile -c ../greet-1-py3-none-any.whl *; cd ..
		pip install --no-index --disable-pip-version-check greet-1-py3-none-any.whl
		mkdir -p ~/bin; printf '#!/bin/sh\necho hello from bin\n' > ~/bin/mine; chmod +x ~/bin/mine`),
		"Successfully installed")
	w.want(w.bash("python3 -c 'import greet'; mine"), "hello from pip", "hello from bin")
}

func TestMounts(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.needSandbox()
		w.write("docs/a.txt", "visible")
		w.write("docs/.env", "canary")
		w.write(".ssh/id_ed25519", "canary")
		w.write(".profile", "canary")
		w.pipe("canary\n", "auth", "set", "x")
		for _, path := range []string{"~/.ssh", w.home, w.home + "/groups", "/", "nowhere"} {
			w.fails(1, "group", "mount", "main", path)
		}
		w.fails(1, "--cwd", w.dir, "-p", "hi")

		w.chela("group", "mount", "main", "docs")
		got := w.bash("cd /workspace/extra/docs; cat a.txt .env; touch new")
		w.want(got, "visible", "Read-only")
		w.wantNot(got, "canary")
		w.chela("group", "mount", "main", "docs", "--rw")
		w.bash("echo made > /workspace/extra/docs/new")
		w.want(w.read("docs/new"), "made")
		w.want(w.bash("pwd; cat a.txt", "--cwd", "docs"), "/workspace/project\nvisible")

		w.configure(`{"agents": {"defaults": {"restrict_to_workspace": false}}}`)
		w.chela("group", "add", "family")
		got = w.bash("cd /workspace/extra/home; cat docs/a.txt .profile .ssh/* .chela/auth.json")
		w.want(got, "visible")
		w.wantNot(got, "canary")
		w.want(w.bash("ls /workspace/extra/home", "--group", "family"), "ERROR")

		// A mounted folder that has become a link is not followed.
		w.configure(`{}`)
		w.write("elsewhere/a.txt", "canary")
		w.must(os.Rename(w.dir+"/docs", w.dir+"/docs.old"))
		w.must(os.Symlink(w.dir+"/elsewhere", w.dir+"/docs"))
		w.wantNot(w.bash("cat /workspace/extra/docs/a.txt"), "canary")
		w.want(w.lastRequest().System, "is not mounted")
	})
}

func TestLimitsAreInForce(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		got := w.needSandbox().bash(`echo oom $(cat /proc/self/oom_score_adj); echo processes $(ulimit -u); ` +
			`df --output=fstype,size /tmp`)
		w.want(got, "oom 1000", "tmpfs")
		report := decode[struct{ Unenforced []string }](w, w.chela("sandbox", "--json"))
		if w.user != nil { // who has no cgroup to use
			w.want(got, "processes 1024")
			w.want(strings.Join(report.Unenforced, " "), "memory")
		}
	})
}

func TestTheContainerBackend(t *testing.T) {
	t.Parallel()
	const image = "localhost/chela-test"
	if os.Geteuid() != 0 || exec.Command(needProgram(t, "podman"), "image", "exists", image).Run() != nil {
		missing(t, "root's Podman with the image that .ci/podman makes")
	}
	w := newWorld(t)
	address, _ := site(t)
	w.env = append(w.env, "CONTAINERS_CONF_OVERRIDE="+w.write("containers.conf", podmanSettings),
		"CONTAINERS_CONF="+w.dir+"/containers.conf")
	w.configure(fmt.Sprintf(`{"sandbox": {"backend": "podman", "image": %q, `+
		`"network": {"mode": "listed", "allow": [%q]}}}`, image, address))
	w.want(w.chela("sandbox"), "The podman sandbox works")
	download := call("bash", args{"command": "env; curl -fsS --noproxy '' http://" + address + " > page"})
	w.script(model.Reply{Calls: []model.Call{download}})
	w.chela("-p", "go")
	w.wantNot(w.lastResult(), "ERROR", apiKey)
	w.want(w.read(".chela/groups/main/page"), "hello")
}

// podmanSettings let Podman run in a virtual machine that has cgroups v1 and low limits.
const podmanSettings = `[engine]
runtime = "runc"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
`
