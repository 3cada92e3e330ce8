package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

// serverDir is where a container finds the inner server.
const serverDir = "/opt/chela"

var errNotInstalled = errors.New("it is not installed")

// container is the backend that drives a container runtime's command line.
type container struct {
	options Options
	backend string
	program string
	install string // how to get it
	start   string // how to bring it up
	// flags returns those of "run" that differ between runtimes.
	flags func(ctx context.Context, program string) ([]string, error)
}

func podman(options Options) *container {
	return &container{
		options: options, backend: "podman", program: "podman",
		install: "install Podman", start: "see that `podman info` works; on macOS run `podman machine start`",
		flags: func(context.Context, string) ([]string, error) {
			flags := append(engineFlags(options), "--user", ownUser(), "--http-proxy=false", "--read-only-tmpfs=false")
			if os.Geteuid() != 0 {
				flags = append(flags, "--userns", "keep-id")
			}
			return flags, nil
		},
	}
}

func docker(options Options) *container {
	return &container{
		options: options, backend: "docker", program: "docker",
		install: "install Docker", start: "start Docker, and see that `docker info` works for this user",
		flags: func(ctx context.Context, program string) ([]string, error) {
			security, err := output(ctx, program, "info", "--format", "{{.SecurityOptions}}")
			user := ownUser()
			if strings.Contains(security, "name=rootless") {
				user = "0:0" // which is this user on the host
			}
			return append(engineFlags(options), "--user", user), err
		},
	}
}

func apple(options Options) *container {
	return &container{
		options: options, backend: "apple", program: "container",
		install: "install Apple's container tool", start: "run `container system start`",
		flags: func(context.Context, string) ([]string, error) {
			return []string{"--user", ownUser(), "--no-dns", "--tmpfs", "/tmp", "--tmpfs", "/run/chela"}, nil
		},
	}
}

// engineFlags are those that Podman and Docker share.
func engineFlags(options Options) []string {
	// Podman's own defaults fail where the hard limits are lower.
	files, processes := hardLimit(unix.RLIMIT_NOFILE, 65536), hardLimit(unix.RLIMIT_NPROC, 32768)
	return []string{
		"--pull", "never", "--log-driver", "none", "--hostname", "chela", "--init=false",
		"--security-opt", "no-new-privileges", "--security-opt", "label=disable",
		"--pids-limit", strconv.Itoa(options.Processes), "--memory-swap", mebibytes(options.Memory),
		"--ulimit", fmt.Sprintf("nofile=%d:%[1]d", files), "--ulimit", fmt.Sprintf("nproc=%d:%[1]d", processes),
		"--tmpfs", fmt.Sprintf("/tmp:exec,mode=1777,size=%d", options.TmpSize),
		"--tmpfs", "/run/chela:exec,mode=1777,size=4m",
	}
}

func hardLimit(resource int, most uint64) uint64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return most
	}
	return min(limit.Max, most)
}

func ownUser() string { return fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()) }

func mebibytes(n int64) string { return fmt.Sprintf("%dM", max(n>>20, 1)) }

func (c *container) name() string { return c.backend }

// path also looks where macOS installers put programs: a service's PATH lacks those.
func (c *container) path() (string, error) {
	for _, dir := range []string{"", "/opt/homebrew/bin/", "/usr/local/bin/", "/opt/podman/bin/"} {
		if path, err := exec.LookPath(dir + c.program); err == nil {
			return path, nil
		}
	}
	return "", errNotInstalled
}

func (c *container) prepare(ctx context.Context, binds []wire.Bind) (*launch, error) {
	program, err := c.path()
	if err != nil {
		return nil, err
	}
	flags, err := c.flags(ctx, program)
	if err != nil {
		return nil, err
	}
	// Asking first spares the copy of the server, and any attempt at a download.
	if _, err := output(ctx, program, "image", "inspect", c.options.Image); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoImage, err)
	}
	mounts, err := c.mountFlags(binds)
	if err != nil {
		return nil, err
	}
	name := "chela-" + strings.ToLower(rand.Text())
	args := []string{
		"run", "--rm", "--interactive", "--name", name, "--network", "none", "--read-only", "--cap-drop", "ALL",
		"--memory", mebibytes(c.options.Memory), "--shm-size", mebibytes(c.options.TmpSize),
		"--workdir", "/", "--entrypoint", serverDir + "/" + wire.ServerName,
	}
	for _, variable := range serverEnv() {
		args = append(args, "--env", variable)
	}
	cmd := exec.Command(program, slices.Concat(args, flags, mounts, []string{c.options.Image})...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's Ctrl-C

	complete := func(setup *wire.Setup) {
		// Rootless Podman ignores its limits under cgroup v1. Docker's user
		// is not in a namespace, so RLIMIT_NPROC would count the host's too.
		setup.Memory = c.options.Memory
		if c.backend != "docker" {
			setup.Processes = c.options.Processes
		}
	}
	release := func(killed bool) {
		if killed {
			c.remove(program, name)
		}
	}
	return &launch{cmd: cmd, complete: complete, release: release}, nil
}

// remove ends a container that outlived the command that started it.
func (c *container) remove(program, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if _, err := output(ctx, program, "rm", "--force", name); err != nil {
		c.options.Log.Warn("a container could not be removed", "name", name, "cause", err)
	}
}

func (c *container) mountFlags(binds []wire.Bind) ([]string, error) {
	files, err := provideFiles(c.options.Dir)
	if err != nil {
		return nil, err
	}
	mounts := []Mount{{Source: files.server, Target: serverDir}}
	for _, b := range binds {
		mounts = append(mounts, Mount{Source: b.Source, Target: b.Target, Writable: b.Writable})
		for _, dir := range b.Pin {
			mounts = append(mounts, Mount{Source: filepath.Join(b.Source, dir), Target: filepath.Join(b.Target, dir), Writable: true})
		}
		for _, name := range b.Hide {
			cover, err := c.cover(b, name, files)
			if err != nil {
				return nil, err
			}
			if cover != "" {
				mounts = append(mounts, Mount{Source: cover, Target: filepath.Join(b.Target, name)})
			}
		}
	}
	var flags []string
	for _, m := range mounts {
		if strings.ContainsAny(m.Source+m.Target, ",=\"\n") {
			return nil, &mountError{m.Target, "has a comma, an equals sign, a quote or a line break in its path"}
		}
		flag := "type=bind,source=" + m.Source + ",target=" + m.Target
		if !m.Writable {
			flag += ",readonly"
		}
		flags = append(flags, "--mount", flag)
	}
	return flags, nil
}

// cover returns what to mount over a hidden entry, or "" if it needs nothing.
func (c *container) cover(b wire.Bind, name string, files containerFiles) (string, error) {
	path := filepath.Join(b.Source, name)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return files.emptyDir, nil
	case info.Mode().Type() == fs.ModeSymlink && b.Writable:
		// A runtime follows the link, so nothing would keep it from being replaced.
		return "", &mountError{path, "is a symbolic link, which a container cannot hide in a writable folder"}
	case info.Mode().Type() == fs.ModeSymlink:
		return "", nil // what it leads to is hidden by its own name, or is not mounted
	case c.backend == "apple":
		return "", &mountError{path, "is a file, and Apple's container tool can hide only folders"}
	}
	return files.emptyFile, nil
}

// mountError is a mount that this kind of backend cannot make safely.
type mountError struct{ path, problem string }

func (e *mountError) Error() string { return e.path + " " + e.problem }

func (c *container) diagnose(err error) Failure {
	f := Failure{Backend: c.backend, Cause: err.Error(), Fix: c.start}
	_, badMount := errors.AsType[*mountError](err)
	switch {
	case badMount:
		f.Fix = "move it, or mount another folder"
	case errors.Is(err, errNotInstalled):
		f.Fix = c.install + " and run `chela sandbox build`"
	case errors.Is(err, errNoImage):
		f.Fix = "run `chela sandbox build`; if that fails, " + c.start
	case errors.Is(err, errNoServer):
		f.Fix = "run `go generate ./internal/sandbox` and build Chela again"
	case strings.Contains(f.Cause, wire.ServerName) || strings.Contains(f.Cause, "GLIBC"):
		f.Fix = "build Chela with CGO_ENABLED=0, so that it runs in any image"
	}
	return f
}

// unenforced reads the container's cgroup, since a runtime may drop a limit
// with no more than a warning.
func (c *container) unenforced(ctx context.Context, in *instance) []string {
	if c.backend == "apple" { // each container is a virtual machine of the given size
		return []string{"/tmp: only the memory limit bounds it"}
	}
	limited := func(most int64, files ...string) bool {
		return slices.ContainsFunc(files, func(file string) bool {
			_, content, _ := in.call(ctx, wire.Request{Op: wire.OpReadFile, Path: "/sys/fs/cgroup/" + file, MaxBytes: 1 << 16}, nil)
			limit, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 64)
			return err == nil && limit <= most
		})
	}
	const fix = "; give the runtime cgroup v2 with the memory and pids controllers"
	var notes []string
	if !limited(c.options.Memory, "memory.max", "memory/memory.limit_in_bytes") {
		notes = append(notes, "memory: without a cgroup the limit holds for each process, not for their sum"+fix)
	}
	if !limited(int64(c.options.Processes), "pids.max", "pids/pids.max") && (c.backend == "docker" || os.Geteuid() == 0) {
		notes = append(notes, "processes: the runtime set no limit"+fix)
	}
	return notes
}

// output runs a program to its end. An error carries what it complained of.
func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr firstBytes
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if said := stderr.String(); err != nil && said != "" {
		err = errors.New(said)
	}
	return string(out), err
}
