package inside

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

// bootstrap makes bash wait for its work: exports on descriptor 3, and then the
// script on descriptor 4, which it keeps where "bash -c" does. It is one line so
// that the script's line numbers start at 1.
const bootstrap = `read -r -N 2147483647 -u 3 BASH_EXECUTION_STRING; eval "$BASH_EXECUTION_STRING"; ` +
	`read -r -N 2147483647 -u 4 BASH_EXECUTION_STRING; exec 3<&- 4<&-; ` +
	`SECONDS=0; : "$0"; eval -- "$BASH_EXECUTION_STRING"`

// shell is one bash, leading a session of its own, that runs one script.
type shell struct {
	pid     int
	exports *os.File
	script  *os.File
	output  *os.File // standard output and error
	exited  chan struct{}
	status  unix.WaitStatus // set before exited is closed
}

// shells starts and reaps the sandbox's processes. Starting bash takes longer
// than most scripts do, so one is kept ready.
type shells struct {
	setup  *wire.Setup
	bash   string
	null   *os.File
	orders chan func() // run on the main thread
	spare  atomic.Pointer[shell]

	mu      sync.Mutex // held from a fork until the child is listed
	running map[int]*shell
}

// newShells must be called on the main thread.
func newShells(setup *wire.Setup) (*shells, error) {
	places := []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"}
	found := slices.IndexFunc(places, func(path string) bool { return unix.Access(path, unix.X_OK) == nil })
	if found < 0 {
		return nil, errors.New("bash is not installed")
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	s := &shells{
		setup: setup, bash: places[found], null: null,
		orders: make(chan func()), running: make(map[int]*shell),
	}
	first, err := s.start(nil, nil)
	if err != nil {
		return nil, err
	}
	s.spare.Store(first)
	go s.watch()
	return s, nil
}

// supply starts shells on the calling thread until done is closed.
func (s *shells) supply(done <-chan struct{}) {
	for {
		select {
		case order := <-s.orders:
			order()
		case <-done:
			return
		}
	}
}

// take returns a shell that waits for its script.
func (s *shells) take() (sh *shell, err error) {
	if spare := s.takeSpare(); spare != nil {
		return spare, nil
	}
	s.do(func() {
		sh = s.takeSpare() // one may have been started meanwhile
		if sh == nil {
			sh, err = s.start(nil, nil)
		}
	})
	return sh, err
}

// do runs an order on the main thread and waits for it.
func (s *shells) do(order func()) {
	done := make(chan struct{})
	s.orders <- func() {
		defer close(done)
		order()
	}
	<-done
}

func (s *shells) takeSpare() *shell {
	sh := s.spare.Swap(nil)
	if sh == nil {
		return nil
	}
	select {
	case <-sh.exited: // a command killed it
		sh.abandon()
		return nil
	default:
		return sh
	}
}

// restock starts a spare if there is none. If that fails, so will take, which
// reports the error.
func (s *shells) restock() {
	s.orders <- func() {
		if s.spare.Load() != nil {
			return
		}
		if sh, err := s.start(nil, nil); err == nil {
			s.spare.Store(sh)
		}
	}
}

// start starts a shell. By default it has no input, and one pipe for both outputs.
func (s *shells) start(stdin, stdout *os.File) (*shell, error) {
	sh := &shell{exited: make(chan struct{})}
	var exports, script, output *os.File // the shell's ends of the pipes
	var errs [3]error
	exports, sh.exports, errs[0] = os.Pipe()
	script, sh.script, errs[1] = os.Pipe()
	sh.output, output, errs[2] = os.Pipe()
	defer closeAll(exports, script, output)
	if err := errors.Join(errs[:]...); err != nil {
		sh.abandon()
		return nil, fmt.Errorf("make pipes for bash: %w", err)
	}
	stdin = cmp.Or(stdin, s.null)
	stdout = cmp.Or(stdout, output)

	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	sh.pid, err = syscall.ForkExec(s.bash, []string{"bash", "-c", bootstrap}, &syscall.ProcAttr{
		Env:   s.setup.Env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), output.Fd(), exports.Fd(), script.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		sh.abandon()
		return nil, fmt.Errorf("start bash: %w", err)
	}
	s.running[sh.pid] = sh
	return sh, nil
}

// watch reaps whenever a child ends.
func (s *shells) watch() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	for {
		s.reap()
		<-ended
	}
}

// reap collects the children that have ended, the orphans of commands included.
func (s *shells) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reapLocked()
}

func (s *shells) reapLocked() {
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if sh := s.running[pid]; sh != nil {
			delete(s.running, pid)
			sh.status = status
			close(sh.exited)
		}
	}
}

// busy reports whether anything runs besides the server and the spare.
func (s *shells) busy() bool {
	spare := s.spare.Load()
	return slices.ContainsFunc(listProcesses(), func(p process) bool {
		return spare == nil || p.pid != spare.pid
	})
}

// alone reports whether the server is the only process. Unlike with busy, none can
// escape notice by forking during the count, or by taking over the spare, which is ended.
func (s *shells) alone() bool {
	if spare := s.takeSpare(); spare != nil {
		killFamily(spare.pid)
		spare.abandon()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reapLocked()
	return errors.Is(unix.Kill(-1, 0), unix.ESRCH)
}

// killAll kills every process but the server, and gives them a moment to go.
func (s *shells) killAll() {
	s.mu.Lock() // no shell starts meanwhile
	defer s.mu.Unlock()
	_ = unix.Kill(-1, unix.SIGKILL)
	retry(func() bool { return len(listProcesses()) == 0 })
	s.reapLocked() // until then they count towards the process limit
}

// limit sets a waiting shell's resource limits, which its children inherit.
func (s *shells) limit(sh *shell, fileSize int64) error {
	for resource, value := range map[int]int64{
		unix.RLIMIT_NPROC: int64(s.setup.Processes),
		unix.RLIMIT_DATA:  s.setup.Memory,
		unix.RLIMIT_FSIZE: fileSize,
	} {
		if value == 0 {
			continue
		}
		// EPERM means that the limit is already lower.
		err := unix.Prlimit(sh.pid, resource, &unix.Rlimit{Cur: uint64(value), Max: uint64(value)}, nil)
		if err != nil && !errors.Is(err, unix.EPERM) {
			return err
		}
	}
	return unix.Prlimit(sh.pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
}

// feed hands the shell its work. A shell that dies before it has read it all
// says so by its exit status.
func (sh *shell) feed(script []byte, env []string) {
	var exports strings.Builder
	for _, variable := range env {
		fmt.Fprintf(&exports, "export %s\n", wire.Quote(variable))
	}
	_, _ = sh.exports.WriteString(exports.String())
	sh.exports.Close()
	_, _ = sh.script.Write(script)
	sh.script.Close()
}

// abandon closes the pipes of a shell that was given no script. It reads an empty script and exits.
func (sh *shell) abandon() { closeAll(sh.exports, sh.script, sh.output) }

// closeAll accepts nil files.
func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
