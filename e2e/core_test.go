package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// coreTags leave out every optional part but Telegram.
const coreTags = "no_browser,no_claudecode,no_discord,no_email,no_importer,no_matrix,no_mcp,no_rpc,no_signal," +
	"no_screen,no_skills,no_slack,no_web,no_whatsapp"

func TestTheCoreLinksNoOptionalPart(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "-tags", coreTags, "chela/cmd/chela").Output()
	if err != nil {
		t.Fatal(err)
	}
	optional := regexp.MustCompile(`(?m)^chela/internal/(part/|channel/(discord|email|matrix|signal|slack|whatsapp)).*`)
	if linked := optional.FindAll(out, -1); linked != nil {
		t.Errorf("it links %s", linked)
	}
}

func TestTheCoreDoesTheMainJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.binary = filepath.Join(t.TempDir(), "chela")
	build := exec.Command("go", "build", "-tags", coreTags, "-o", w.binary, "chela/cmd/chela")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	w.needSandbox().household()

	result, _ := w.useFrom(fromOwner("work"), "bash", args{"command": "echo the cat is Miso | tee CLAUDE.md"})
	w.want(result, "the cat is Miso")
	w.chela("task", "add", "--once", soon(2*time.Second), "--message", "Feed the cat")
	w.want(w.next().Text, "Feed the cat")
	w.wantNot(w.chela("doctor"), "broken")

	w.want(w.fails(2, "web"), `no command "web"`)
	w.want(w.fails(1, "--mode", "rpc"), "no_rpc")
	w.want(w.fails(1, "sandbox", "install"), "no_browser")

	// An extension may be a guard, so a build that cannot run it runs no tool either.
	w.write(".chela/extensions/guard/extension.json", `{"command": "./guard", "hooks": ["tool_call"]}`)
	w.want(w.bash("echo unguarded"), "ERROR", "cannot run extensions")
}
