package mcp

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/sandbox"
)

const (
	// exitGrace is how long a server gets to exit once its input has ended.
	exitGrace = time.Second
	lastWords = 1200 // bytes of standard error in the report of a crash
)

// pipes is the connection to a server's process. Unlike the library's, it
// passes over the log lines that many servers print among their messages.
type pipes struct {
	process *sandbox.Process
	lines   *bufio.Scanner
	hide    func(string) string
	writing sync.Mutex
}

func (c *Client) start(ctx context.Context) (sdk.Connection, error) {
	// ctx bounds the wait for a sandbox, and not the process.
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	process, err := c.Spawn(life, c.Server)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(process.Stdout)
	lines.Buffer(nil, maxMessage)
	return &pipes{process: process, lines: lines, hide: c.hide}, nil
}

func (p *pipes) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		if message, err := jsonrpc.DecodeMessage([]byte(p.lines.Text())); err == nil {
			return message, nil
		}
	}
	if p.lines.Err() != nil {
		p.process.Kill()
		return nil, failure{fmt.Errorf("it sent a message of more than %d MiB", maxMessage>>20)}
	}
	return nil, p.ended()
}

func (p *pipes) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	defer time.AfterFunc(listTimeout, p.process.Kill).Stop() // it has stopped reading
	p.writing.Lock()
	defer p.writing.Unlock()
	if _, err := p.process.Stdin.Write(append(data, '\n')); err != nil {
		return p.ended()
	}
	return nil
}

// ended stops what is left of the server, and says how it ended.
func (p *pipes) ended() error {
	p.Close()
	exit, err := p.process.Wait()
	if err != nil {
		return failure{fmt.Errorf("it was stopped: %w", err)}
	}
	said := strings.TrimSpace(p.hide(exit.Stderr))
	said = strings.ToValidUTF8(said[max(0, len(said)-lastWords):], "")
	return failure{fmt.Errorf("it exited with status %d%s", exit.Code, strings.TrimSuffix(": "+said, ": "))}
}

func (p *pipes) Close() error {
	defer p.process.Kill()
	defer time.AfterFunc(exitGrace, p.process.Kill).Stop()
	p.process.Stdin.Close()
	_, _ = p.process.Wait() // ended reports it, if anyone was waiting for an answer
	return nil
}

func (*pipes) SessionID() string { return "" }
