package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"chela/internal/sandbox/wire"
)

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

func (c *container) prepare(ctx context.Context, p plan) (*launch, error) {
	program, err := c.path()
	if err != nil {
		return nil, err
	}
	flags, err := c.flags(ctx, program)
	if err != nil {
		return nil, err
	}
	// Asking first spares the copy of the server, and any attempt at a download.
	if _, err := runProgram(ctx, program, "image", "inspect", c.options.Image); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoImage, err)
	}
	mounts, err := c.mountFlags(p.binds)
	if err != nil {
		return nil, err
	}
	name := "chela-" + strings.ToLower(rand.Text())
	args := []string{
		"run", "--rm", "--interactive", "--name", name, "--network", "none", "--read-only", "--cap-drop", "ALL",
		"--memory", mebibytes(c.options.Memory), "--shm-size", mebibytes(c.options.TmpSize),
		"--workdir", "/", "--entrypoint", wire.ServerDir + "/" + wire.ServerName,
	}
	for _, variable := range serverEnv() {
		args = append(args, "--env", variable)
	}
	cmd := exec.Command(program, slices.Concat(args, flags, mounts, []string{c.options.Image})...)
	// Podman leaves a file in its working directory when a container runs out of memory.
	cmd.Dir = c.options.Dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's Ctrl-C

	// Rootless Podman ignores its limits under cgroup v1. Docker's user
	// is not in a namespace, so RLIMIT_NPROC would count the host's too.
	setup := p.setup
	setup.Memory = c.options.Memory
	setup.SharedLimit = true
	if c.backend != "docker" {
		setup.Processes = c.options.Processes
	}
	release := func(killed bool) {
		if killed {
			c.remove(program, name)
		}
	}
	return &launch{cmd: cmd, setup: setup, release: release}, nil
}

// remove ends a container that outlived the command that started it.
func (c *container) remove(program, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if _, err := runProgram(ctx, program, "rm", "--force", name); err != nil {
		c.options.Log.Warn("a container could not be removed", "name", name, "cause", err)
	}
}

func (c *container) diagnose(err error) Failure {
	f := Failure{Backend: c.backend, Cause: err.Error(), Fix: c.start}
	_, badMount := errors.AsType[*mountError](err)
	switch {
	case badMount:
		f.Fix = "move it, or mount another folder"
	case errors.Is(err, errNotInstalled):
		f.Fix = c.install + " and run `chela sandbox build`"
	case c.backend == "docker" && strings.Contains(f.Cause, "permission denied while trying to connect"):
		// A service has the groups that its user had when systemd's manager started.
		f.Fix = fmt.Sprintf("add this user to the group docker and log in again; "+
			"for the service, then run `sudo systemctl restart user@%d` or reboot", os.Geteuid())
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
			request := wire.Request{Op: wire.OpReadFile, Path: "/sys/fs/cgroup/" + file, MaxBytes: 1 << 16}
			_, content, _ := in.call(ctx, request, nil) // a missing file is no limit
			limit, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 64)
			return err == nil && limit <= most
		})
	}
	fix := func(controller string) string {
		const general = "give the runtime cgroup v2 with the memory and pids controllers"
		return cmp.Or(thisKernel.howToEnable(controller), general)
	}
	var notes []string
	if !limited(c.options.Memory, "memory.max", "memory/memory.limit_in_bytes") {
		notes = append(notes, noMemoryCgroup+"; "+fix("memory"))
	}
	needsCgroup := c.backend == "docker" || os.Geteuid() == 0 // otherwise RLIMIT_NPROC does as well
	if needsCgroup && !limited(int64(c.options.Processes), "pids.max", "pids/pids.max") {
		notes = append(notes, "processes: the runtime set no limit; "+fix("pids"))
	}
	return notes
}

// runProgram runs a program to its end. An error holds what it wrote to standard error.
func runProgram(ctx context.Context, program string, args ...string) (string, error) {
	var stderr firstBytes
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if said := stderr.String(); err != nil && said != "" {
		err = errors.New(said)
	}
	return string(out), err
}
