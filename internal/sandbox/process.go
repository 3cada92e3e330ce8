package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"chela/internal/base/lease"
	"chela/internal/sandbox/wire"
)

// maxStderr bounds [Exit.Stderr].
const maxStderr = 8 << 10

// SystemPath is a variable for [Program.Env] with which only the system's own programs are found.
const SystemPath = "PATH=/usr/bin:/bin:/usr/local/bin"

// Program is a long-lived program to start in Spec.Dir.
type Program struct {
	Args []string // the first is looked up in the PATH inside; no shell reads them
	Env  []string // NAME=value, added to the sandbox's environment
}

// Process is a program that was started. It keeps its sandbox alive until it
// has ended and Stdout has been read to the end, or until it is killed.
type Process struct {
	Stdin  io.WriteCloser // closing it ends the program's input
	Stdout io.Reader

	kill   context.CancelFunc
	exited chan struct{} // closed once exit and err are set
	exit   Exit
	err    error
}

// Exit is how a process ended.
type Exit struct {
	Code     int    // 128 plus the signal's number after a signal; 127 if there is no such program
	Signal   string // such as "SIGKILL"
	Stderr   string // the last 8 KiB of standard error, as valid UTF-8
	DiskFull bool   // it was stopped to keep the disk's reserve free
}

// Spawn starts a program, which is killed when ctx ends. Its session and
// descendants end with it.
func (s *Sandbox) Spawn(ctx context.Context, program Program) (*Process, error) {
	script, err := program.script()
	if err != nil {
		return nil, err
	}
	var stream *wire.Stream
	var id uint32
	held, err := s.begin(ctx, func(slot *slot) (err error) {
		end := slot.git.begin()
		defer end(something)
		stream, id, err = slot.instance.launchProgram(ctx, script, program.Env)
		return err
	})
	if err != nil {
		return nil, err
	}
	return follow(ctx, held, stream, id), nil
}

// Wait returns once the program has ended. The error is [context.Canceled]
// after [Process.Kill], and nil if it ended by itself, with any status.
func (p *Process) Wait() (Exit, error) {
	<-p.exited
	return p.exit, p.err
}

// Kill ends the program, its session and its descendants, and waits for that.
// Output that has not been read is lost. Kill may be called at any time, and again.
func (p *Process) Kill() {
	p.kill()
	<-p.exited
}

// script returns what makes a waiting shell become the program.
func (p Program) script() ([]byte, error) {
	if len(p.Args) == 0 || strings.ContainsRune(strings.Join(p.Args, " "), 0) {
		return nil, errors.New("a program needs a name, and arguments without NUL bytes")
	}
	script := []byte("exec --")
	for _, arg := range p.Args {
		script = append(script, " "+wire.Quote(arg)...)
	}
	if len(script) > MaxScriptSize {
		return nil, fmt.Errorf("the arguments are over %d MiB", MaxScriptSize>>20)
	}
	return script, checkEnv(p.Env)
}

// launchProgram returns the stream that carries a new program's input and
// output. From then on only waiting for its id can end it, so this step does
// not stop halfway when ctx ends.
func (in *instance) launchProgram(ctx context.Context, script []byte, env []string) (*wire.Stream, uint32, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fileTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { in.session.Close() })()

	stream := in.session.Open()
	err := wire.Send(stream, wire.Request{Op: wire.OpSpawn, Env: env, MaxBytes: maxStderr}, script)
	var reply wire.Reply
	if err == nil {
		_, err = wire.Receive(stream, &reply, 0)
	}
	if err != nil {
		in.session.Close()
		return nil, 0, errDied
	}
	if reply.Error != nil {
		stream.Close()
		return nil, 0, reply.Error
	}
	return stream, reply.Process, nil
}

// input is the direction of a stream that leads to a program.
type input struct{ *wire.Stream }

func (i input) Close() error { return i.CloseWrite() }

// follow passes on a program's output and its end, and then releases its sandbox.
func follow(ctx context.Context, held *lease.Lease[*slot], stream *wire.Stream, id uint32) *Process {
	ctx, kill := context.WithCancel(ctx)
	stdout, output := io.Pipe()
	process := &Process{Stdin: input{stream}, Stdout: stdout, kill: kill, exited: make(chan struct{})}
	context.AfterFunc(ctx, func() { output.Close() })
	go func() {
		defer close(process.exited)
		request := wire.Request{Op: wire.OpWait, Process: id, MaxBytes: maxStderr}
		reply, stderr, err := held.Service.instance.call(ctx, request, nil)
		exit := reply.Exit
		process.exit = Exit{Code: exit.Code, Signal: exit.Signal, Stderr: text(stderr), DiskFull: exit.DiskFull}
		process.err = err
	}()
	go func() {
		defer held.Release()
		defer kill()
		defer stream.Close()
		_, _ = io.Copy(output, stream)
		output.Close()
		<-process.exited
	}()
	return process
}
