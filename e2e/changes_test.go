package e2e

import (
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"chela/internal/fake/telegram"
)

func TestARestartWithBrokenSettingsKeepsTheLastGoodOnes(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.configure(`{"agents": `)
	w.want(w.fails(1, "serve"), "config.json") // there are no good ones yet

	w.configure(`{"agents": {"defaults": {"model": "anthropic/good"}}}`)
	w.household().stop()
	w.configure(`{"agents": {"no_such_key": {}}}`)
	w.serve()
	w.want(w.next().Text, "config.json is broken")
	result, _ := w.useFrom(fromOwner("run it"), "bash", args{"command": "echo 'it'-ran"})
	w.want(result, "no command runs until the settings are mended")
	w.want(w.lastRequest().Model, "good")

	w.configure(`{}`)
	result, _ = w.useFrom(fromOwner("run it"), "bash", args{"command": "echo 'it'-ran"})
	w.want(result, "it-ran")
}

func TestTheLastGoodSettingsAreNeverOlderThanAConfigSet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"agents": {"defaults": {"restrict_to_workspace": false}}}`)
	w.household().stop()
	w.chela("config", "set", "agents.defaults.restrict_to_workspace", "true")
	w.configure(`{"agents": `)
	w.want(w.fails(1, "serve"), "config.json")
}

func TestAToolThatIsTakenAwayMidAnswerDoesNotRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	asked, release := w.hold(calls("write", args{"path": "late", "content": "written"}))
	w.telegram.Post(inFamily(guestID, "@Andy write it"))
	<-asked
	w.chela("group", "tools", "family", "read")
	release()
	w.next()
	w.want(w.lastResult(), "write is not in the tool list")
	w.wantNot(w.read(".chela/groups/family/late"), "written")
}

func TestSwitchingCommandsOffEndsWhatTheyLeftRunning(t *testing.T) {
	t.Parallel()
	for name, change := range map[string][]string{
		"enabled":      {"config", "set", "tools.exec.enabled", "false"},
		"allow_remote": {"config", "set", "tools.exec.allow_remote", "false"},
		"tool list":    {"group", "tools", "family", "read"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).needSandbox()
			w.household()
			isFree := w.leaveRunning(inFamily(guestID, "@Andy go"), "family")
			w.chela(change...)
			w.eventually("the process to end", isFree)
		})
	}
}

// The home that a setting mounts hides its dot-entries, and so is no stand-in for this mount.
func TestUnmountingTheHomeEndsWhatCouldReadIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.configure(`{"agents": {"defaults": {"restrict_to_workspace": false}}}`)
	w.household()
	w.chela("group", "mount", "main", w.dir)
	isFree := w.leaveRunning(fromOwner("go"), "main")
	w.chela("group", "unmount", "main", w.dir)
	w.eventually("the process to end", isFree)
}

// leaveRunning has a command leave a process behind, and returns a test of whether that has ended.
func (w *world) leaveRunning(in telegram.Incoming, folder string) (ended func() bool) {
	w.t.Helper()
	w.useFrom(in, "bash", args{"command": "exec 9>held; flock 9; setsid sleep 600 &"})
	held := flock.New(filepath.Join(w.home, "groups", folder, "held"))
	w.t.Cleanup(func() { held.Close() })
	ended = func() bool { free, _ := held.TryLock(); return free }
	if ended() {
		w.t.Fatal("nothing was left running")
	}
	return ended
}
