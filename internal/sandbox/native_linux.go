package sandbox

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	_ "chela/internal/sandbox/extract" // makes this binary the reader of documents too
	_ "chela/internal/sandbox/inside"  // and the inner server
	"chela/internal/sandbox/wire"
	"chela/internal/state/home"
)

// native is the built-in backend: this binary again, in new namespaces.
type native struct {
	options Options
	cgroups func() *cgroups
}

func newNative(options Options) backend {
	find := func() *cgroups { return findCgroups(options.Log) }
	return &native{options: options, cgroups: sync.OnceValue(find)}
}

func (*native) name() string { return "native" }

func (n *native) prepare(_ context.Context, p plan) (*launch, error) {
	group := &cgroup{cgroups: n.cgroups(), limits: n.options}
	if err := group.create(); err != nil {
		group.remove()
		return nil, err
	}
	cmd := &exec.Cmd{
		Path:        "/proc/self/exe", // still this program after an upgrade has replaced the file
		Args:        []string{wire.ServerName},
		Env:         serverEnv(),
		Dir:         "/",
		SysProcAttr: newNamespaces(),
	}
	setup := p.setup
	setup.Root = systemRoot(n.options.Home)
	setup.Root.Binds = slices.Concat(setup.Root.Binds, p.binds, p.native)
	setup.Root.Aliases = freeAliases(p.aliases, setup.Root.Binds)
	setup.Root.Program, _ = os.Executable() // only reading a document needs it
	setup.Root.TmpSize = n.options.TmpSize
	setup.Root.Cgroups = group.tasks
	if group.folder != nil {
		cmd.SysProcAttr.UseCgroupFD = true
		cmd.SysProcAttr.CgroupFD = int(group.folder.Fd())
		setup.SharedLimit = true
	}
	if !n.cgroups().has("pids") {
		setup.Processes = n.options.Processes
	}
	if !n.cgroups().has("memory") {
		setup.Memory = n.options.Memory
	}
	return &launch{cmd: cmd, setup: setup, release: func(bool) { group.remove() }}, nil
}

// freeAliases leaves out those that would be in the way of a mount.
func freeAliases(aliases map[string]string, binds []wire.Bind) map[string]string {
	free := maps.Clone(aliases)
	maps.DeleteFunc(free, func(path, _ string) bool {
		isUnder := func(b wire.Bind) bool { return home.IsUnder(b.Target, path) }
		return slices.ContainsFunc(binds, isUnder) || home.IsUnder(wire.ServerDir, path)
	})
	return free
}

// newNamespaces starts a process in namespaces of its own, in which this
// process's user and group are the only ones.
func newNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: wire.UserID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: wire.UserID, HostID: os.Getegid(), Size: 1}},
		// Within the namespaces only, and only until the server has set up.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
	}
}

func (n *native) diagnose(err error) Failure {
	return diagnoseNative(err, func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	})
}

func diagnoseNative(err error, sysctl func(name string) string) Failure {
	const orContainer = ", or install Podman and run `chela sandbox build`"
	f := Failure{Backend: "native", Cause: err.Error()}
	refused := errors.Is(err, os.ErrPermission)
	switch {
	case sysctl("user.max_user_namespaces") == "0" || errors.Is(err, unix.ENOSPC):
		f.Cause = "the kernel allows no more user namespaces"
		f.Fix = "run `sudo sysctl -w user.max_user_namespaces=15000`"
	case refused && sysctl("kernel.unprivileged_userns_clone") == "0":
		f.Cause = "the kernel refuses user namespaces to ordinary users"
		f.Fix = "run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case refused && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		f.Cause = "AppArmor restricts user namespaces"
		f.Fix = "run `chela sandbox` to install a profile for this binary alone"
		f.AppArmor = true
	case refused:
		f.Cause = "namespaces or mounts are refused: " + f.Cause
		f.Fix = "run Chela outside a container or service that forbids them" + orContainer
	default:
		f.Fix = "the built-in sandbox needs bash and Linux 5.14 or later with user namespaces; " +
			"provide them" + orContainer
	}
	return f
}

func (n *native) unenforced(context.Context, *instance) []string {
	notes := missingCgroups(n.cgroups(), home.Home(n.options.Home))
	if !landlockCoversSockets() {
		notes = append(notes, "sockets: commands can connect to a Unix socket that lies in a mounted folder; "+
			"mount no folder that holds one")
	}
	return notes
}

func landlockCoversSockets() bool {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= 9
}

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}
