package repo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// What is disabled is kept, because the owner may have made it while a command ran.
const mark = "disabled-by-chela"

func commentOut(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.HasSuffix(line, `\`) {
			line += " #" // so that the next sweep does not take it for a continued line
		}
		out.WriteString("# " + mark + ": " + line + "\n")
	}
	return out.String()
}

// spareName returns a name beside a file that no sandbox can have taken.
func spareName(name string) string { return name + "." + mark + "-" + strings.ToLower(rand.Text()[:8]) }

func (s *sweep) setAside(name string) {
	spare := spareName(name)
	what := fmt.Sprintf("renamed %q to %q", name, filepath.Base(spare))
	s.change(what, name, func(root *os.Root) error { return root.Rename(name, spare) })
}

// rewrite replaces a file instead of writing to it, which would follow a link.
func (s *sweep) rewrite(name, old, text string) {
	if text == old {
		return
	}
	replace := func(root *os.Root) error {
		spare := spareName(name)
		if err := root.WriteFile(spare, []byte(text), 0o600); err != nil {
			return errors.Join(err, root.Rename(name, spare))
		}
		if info, err := root.Stat(name); err == nil {
			_ = root.Chmod(spare, info.Mode().Perm()) // it is disabled with any mode
		}
		return root.Rename(spare, name)
	}
	s.change(fmt.Sprintf("commented out new lines in %q", name), name, replace)
}

// change alters one entry without leaving the guard's folder, and records the outcome.
func (s *sweep) change(what, name string, alter func(*os.Root) error) {
	s.unlock(filepath.Dir(name))
	root, err := os.OpenRoot(s.guard.dir)
	if err == nil {
		defer root.Close()
		err = alter(root)
	}
	if err != nil {
		what = fmt.Sprintf("could not disable %q (%v), so the owner must check it before using git", name, err)
	}
	s.done = append(s.done, what)
}

// unlock gives the user full access to a folder of theirs, and reports whether that changed it.
func (s *sweep) unlock(name string) bool {
	info, err := os.Lstat(s.path(name))
	if err != nil || !info.IsDir() || info.Mode()&0o700 == 0o700 {
		return false
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return false
	}
	if name == "." { // it cannot be opened, nor can a sandbox replace it
		return os.Chmod(s.guard.dir, info.Mode()|0o700) == nil
	}
	root, err := os.OpenRoot(s.guard.dir)
	if err != nil {
		return false
	}
	defer root.Close()
	return root.Chmod(name, info.Mode()|0o700) == nil
}
