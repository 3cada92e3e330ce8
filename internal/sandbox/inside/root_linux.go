package inside

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

// While the new root is being built it is the working directory: relative
// paths are the sandbox's, and absolute ones are still the host's.

const (
	hostname   = "chela"
	serverPath = wire.ServerDir + "/" + wire.ServerName
	emptyDir   = "var/empty"
	emptyFile  = "var/empty.txt"
	noticeDir  = "var/hidden"
	noticeFile = noticeDir + "/" + wire.HiddenNoticeFile
)

// enterRoot builds the built-in sandbox's view of the machine and leaves the
// host's behind.
func enterRoot(root *wire.Root) error {
	if err := mountNewRoot(); err != nil {
		return fmt.Errorf("make the root folder: %w", err)
	}
	if err := populate(root.Links); err != nil {
		return err
	}
	if err := mountDev(root.TmpSize); err != nil {
		return err
	}
	if err := mountProc(root.ProcHide); err != nil {
		return err
	}
	if err := mountTmpfs("tmp", root.TmpSize); err != nil {
		return err
	}
	if err := mountTmpfs("run", 4<<20); err != nil {
		return err
	}
	if err := makeAliases(root.Aliases); err != nil {
		return err
	}
	// The file may have been moved since Chela started. Only reading a document needs it.
	_ = bind(wire.Bind{Source: root.Program, Target: serverPath}, unix.MOUNT_ATTR_NODEV)
	for _, b := range root.Binds {
		if err := bind(b, unix.MOUNT_ATTR_NODEV); err != nil {
			return err
		}
	}
	if err := pivot(); err != nil {
		return fmt.Errorf("leave the host's root folder: %w", err)
	}
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("set up the network: %w", err)
	}
	return nil
}

// mountNewRoot stacks an empty file system on "/" and changes into it, which
// needs no folder on the host.
func mountNewRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(config)
	if err := unix.FsconfigSetString(config, "mode", "755"); err != nil {
		return err
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return err
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	if err := unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	return unix.Fchdir(root)
}

// populate writes the files and links that are not the host's.
func populate(links map[string]string) error {
	for _, dir := range []string{"dev/pts", "dev/shm", "proc", "run", "tmp", emptyDir, "." + wire.Home} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	agent := fmt.Sprintf("agent:x:%d:%[1]d::%s:/bin/bash\n", wire.UserID, wire.Home)
	files := map[string]string{
		"etc/passwd":        agent + "nobody:x:65534:65534::/:/bin/false\n",
		"etc/group":         fmt.Sprintf("agent:x:%d:\nnogroup:x:65534:\n", wire.UserID),
		"etc/hosts":         "127.0.0.1 localhost " + hostname + "\n::1 localhost\n",
		"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
		noticeFile:          wire.HiddenNotice,
		emptyFile:           "",
	}
	if err := writeFiles(files); err != nil {
		return err
	}
	if err := symlinks(links); err != nil {
		return err
	}
	return symlinks(map[string]string{
		"/dev/fd":     "/proc/self/fd",
		"/dev/stdin":  "/proc/self/fd/0",
		"/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2",
		"/dev/ptmx":   "pts/ptmx",
		"/etc/mtab":   "/proc/self/mounts",
		"/var/tmp":    "/tmp",
	})
}

func symlinks(links map[string]string) error {
	for name, target := range links {
		if err := os.MkdirAll("."+path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(target, "."+name); err != nil {
			return err
		}
	}
	return nil
}

// makeAliases comes before the host's folders are mounted, so that it writes to none of them.
func makeAliases(aliases map[string]string) error {
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	for name, target := range aliases {
		// These fail where the path is taken, and commands run all the same.
		_ = root.MkdirAll("."+path.Dir(name), 0o755)
		_ = root.Symlink(target, "."+name)
	}
	return nil
}

// mountDev provides the devices that reach no hardware. Their mounts are
// read-only, which allows writing to them but not changing the host's nodes.
func mountDev(shmSize int64) error {
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"} {
		if err := bind(wire.Bind{Source: device, Target: device}, 0); err != nil {
			return err
		}
	}
	if err := mount("devpts", "dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600,max=64"); err != nil {
		return err
	}
	return mountTmpfs("dev/shm", shmSize)
}

// mountProc shows the sandbox's own processes. It is read-only because many of
// the kernel's settings ask only that the writer be the host's root.
func mountProc(private []string) error {
	if err := mount("proc", "proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	return hideAll("proc", private, covers{file: emptyFile, dir: emptyDir})
}

// mountTmpfs bounds the number of files too, since each takes kernel memory.
func mountTmpfs(target string, size int64) error {
	return mount("tmpfs", target, unix.MS_NODEV, fmt.Sprintf("mode=1777,size=%d,nr_inodes=%d", size, size/4096+64))
}

func mount(kind, target string, flags uintptr, options string) error {
	if err := unix.Mount(kind, target, kind, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount /%s: %w", target, err)
	}
	return nil
}

// pivot makes the working directory the root, read-only, and drops the old one.
func pivot() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
