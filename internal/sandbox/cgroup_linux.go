package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// hostLeaf is where Chela moves itself under cgroup v2, which lets a group
	// have either processes or limited children, not both.
	hostLeaf = "chela-host"
)

// cgroups is where this process may make cgroups: beneath its own.
type cgroups struct {
	unified string            // under cgroup v2, for both controllers
	legacy  map[string]string // under cgroup v1, by controller
}

func findCgroups(log *slog.Logger) *cgroups {
	membership, _ := os.ReadFile("/proc/self/cgroup") // a kernel without cgroups has none
	c := ownCgroups(cgroupRoot, string(membership))
	if c.unified != "" {
		if err := delegate(c.unified); err != nil {
			log.Debug("sandboxes get no cgroup", "cause", err)
			c.unified = ""
		}
	}
	return c
}

// ownCgroups returns the writable groups among those that membership, the text
// of /proc/self/cgroup, names under root.
func ownCgroups(root, membership string) *cgroups {
	c := &cgroups{legacy: make(map[string]string)}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controller, dir := fields[1], filepath.Join(root, fields[1], fields[2])
		switch {
		case !slices.Contains([]string{"", "memory", "pids"}, controller) || !within(dir, root):
		case unix.Access(dir, unix.W_OK) != nil || unix.Access(dir+"/cgroup.procs", unix.F_OK) != nil:
		case controller == "":
			c.unified = strings.TrimSuffix(dir, "/"+hostLeaf)
		default:
			c.legacy[controller] = dir
		}
	}
	return c
}

// delegate turns the controllers on for the children of a v2 group. It moves
// no process but this one, so a group shared with a login shell is left alone.
func delegate(dir string) error {
	enable := func() error { return writeControl(dir, "cgroup.subtree_control", "+memory +pids") }
	if err := enable(); !errors.Is(err, unix.EBUSY) {
		return err
	}
	members, err := os.ReadFile(dir + "/cgroup.procs")
	if err != nil {
		return err
	}
	if strings.TrimSpace(string(members)) != strconv.Itoa(os.Getpid()) {
		return errors.New("other processes share this one's cgroup")
	}
	leaf := filepath.Join(dir, hostLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := writeControl(leaf, "cgroup.procs", "0"); err != nil {
		return err
	}
	return enable()
}

// removeStale removes the empty groups of a Chela that was killed.
func removeStale(parent string) {
	dirs, _ := filepath.Glob(parent + "/chela-*-*")
	for _, dir := range dirs {
		var owner int
		_, err := fmt.Sscanf(filepath.Base(dir), "chela-%d-", &owner)
		if err == nil && owner > 0 && errors.Is(unix.Kill(owner, 0), unix.ESRCH) {
			_ = unix.Rmdir(dir)
		}
	}
}

func (c *cgroups) has(controller string) bool { return c.unified != "" || c.legacy[controller] != "" }

func (c *cgroups) parents() []string {
	all := []string{c.unified, c.legacy["memory"], c.legacy["pids"]}
	return slices.DeleteFunc(all, func(dir string) bool { return dir == "" })
}

// cgroup is one sandbox's groups. The server gets into them without the many
// milliseconds that writing to cgroup.procs takes.
type cgroup struct {
	*cgroups
	limits Options
	dirs   []string
	folder *os.File // of the v2 group
}

// beforeStart makes the v2 group, if there is to be one, and has attr start the
// server in it.
func (g *cgroup) beforeStart(attr *syscall.SysProcAttr) error {
	if g.unified == "" {
		return nil
	}
	dir, err := g.add(g.unified)
	if err != nil {
		return err
	}
	if g.folder, err = os.Open(dir); err != nil {
		return err
	}
	attr.UseCgroupFD, attr.CgroupFD = true, int(g.folder.Fd())
	return nil
}

// duringStart does what need not delay the server. It makes the v1 groups, and
// returns the files that the server joins them by.
func (g *cgroup) duringStart() (tasks []string, err error) {
	for _, parent := range g.parents() {
		removeStale(parent)
		if parent == g.unified {
			continue
		}
		dir, err := g.add(parent)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, dir+"/tasks")
	}
	return tasks, nil
}

// control is a value for one of a group's files.
type control struct {
	file     string
	value    int64
	optional bool // absent where the kernel does not account for swap
}

func (c *cgroups) controls(parent string, limits Options) []control {
	processes := control{"pids.max", int64(limits.Processes), false}
	switch parent {
	case c.unified:
		return []control{processes, {"memory.max", limits.Memory, false}, {"memory.swap.max", 0, true}}
	case c.legacy["memory"]:
		return []control{{"memory.limit_in_bytes", limits.Memory, false}, {"memory.memsw.limit_in_bytes", limits.Memory, true}}
	default:
		return []control{processes}
	}
}

// add makes a group with the limits under parent.
func (g *cgroup) add(parent string) (dir string, err error) {
	dir = fmt.Sprintf("%s/chela-%d-%s", parent, os.Getpid(), rand.Text()[:8])
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", fmt.Errorf("make a cgroup: %w", err)
	}
	g.dirs = append(g.dirs, dir)
	for _, c := range g.controls(parent, g.limits) {
		if err := writeControl(dir, c.file, strconv.FormatInt(c.value, 10)); err != nil && !c.optional {
			return "", fmt.Errorf("limit a cgroup: %w", err)
		}
	}
	return dir, nil
}

// remove is called once the sandbox's processes are gone.
func (g *cgroup) remove() {
	g.folder.Close() // which may be nil
	for _, dir := range g.dirs {
		_ = unix.Rmdir(dir) // what stays is stale, and goes at a later start
	}
}

func writeControl(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}
