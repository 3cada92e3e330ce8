package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"chela/internal/sandbox"
)

const maxLastWords = 1200 // bytes of standard error in the report of a crash

// pipes is the transport to a server's process.
type pipes struct {
	process  *sandbox.Process
	workers  sync.WaitGroup // the reader and the writer
	outgoing chan []byte
	waiting  sync.Map // a channel for the answer to each request, by its ID

	gone chan struct{} // closed once err is set
	err  error
}

func (c *Client) start(ctx context.Context) (transport, error) {
	// ctx bounds the wait for a sandbox, and not the process.
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	process, err := c.Spawn(life, c.Server)
	if err != nil {
		return nil, err
	}
	p := &pipes{process: process, outgoing: make(chan []byte), gone: make(chan struct{})}
	p.workers.Go(p.write)
	p.workers.Go(func() {
		defer close(p.gone)
		if tooLarge := p.read(); tooLarge {
			p.process.Kill()
			p.err = errTooLarge
		} else {
			p.err = p.lastWords(c.hider())
		}
	})
	return p, nil
}

func (p *pipes) exchange(ctx context.Context, _ string, m message) (message, error) {
	answer := make(chan message, 1)
	if m.isRequest() {
		p.waiting.Store(string(m.ID), answer)
		defer p.waiting.Delete(string(m.ID))
	}
	select {
	case p.outgoing <- m.encode():
	case <-ctx.Done():
		return message{}, ctx.Err()
	case <-p.gone:
		return message{}, p.err
	}
	if !m.isRequest() {
		return message{}, nil
	}
	select {
	case a := <-answer:
		return a, nil
	case <-ctx.Done():
		return message{}, ctx.Err()
	case <-p.gone:
		if len(answer) > 0 { // it answered, and then exited
			return <-answer, nil
		}
		return message{}, p.err
	}
}

// read passes on answers until the output ends. It passes over the log lines
// that many servers print among them.
func (p *pipes) read() (tooLarge bool) {
	output := &io.LimitedReader{R: p.process.Stdout}
	lines := bufio.NewReader(output)
	for {
		output.N = maxMessage
		line, err := lines.ReadBytes('\n')
		for m := range messages(line) {
			if m.isRequest() {
				p.outgoing <- m.reply().encode()
			} else if answer, ok := p.waiting.LoadAndDelete(m.answers()); ok {
				answer.(chan message) <- m
			}
		}
		if err != nil {
			return output.N == 0
		}
	}
}

// write takes what is sent until the reader has ended. A server that no longer reads is stopped.
func (p *pipes) write() {
	for {
		select {
		case data := <-p.outgoing:
			stuck := time.AfterFunc(listTimeout, p.process.Kill)
			if _, err := p.process.Stdin.Write(data); err != nil {
				p.stop()
			}
			stuck.Stop()
		case <-p.gone:
			return
		}
	}
}

// stop ends the server's input, and the server if that is not enough.
func (p *pipes) stop() {
	defer time.AfterFunc(farewell, p.process.Kill).Stop()
	p.process.Stdin.Close()
	_, _ = p.process.Wait() // lastWords reports it
}

// lastWords stops what is left of the server, and says how it ended.
func (p *pipes) lastWords(hide func(string) string) error {
	p.stop()
	exit, err := p.process.Wait()
	if err != nil {
		return fmt.Errorf("%w: %w", errStopped, err)
	}
	said := strings.TrimSpace(hide(exit.Stderr))
	said = strings.ToValidUTF8(said[max(0, len(said)-maxLastWords):], "")
	return fmt.Errorf("it exited with status %d%s", exit.Code, strings.TrimSuffix(": "+said, ": "))
}

func (p *pipes) ended() <-chan struct{} { return p.gone }

func (p *pipes) close(string) {
	p.stop()
	p.process.Kill()
	p.workers.Wait()
}
