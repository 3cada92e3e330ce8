package rpc

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"chela/internal/assistant"
	"chela/internal/channel"
	"chela/internal/harness"
	"chela/internal/llm"
	"chela/internal/picture"
	"chela/internal/sandbox"
	"chela/internal/session"
	"chela/internal/store"
)

var errAborted = piError("Request was aborted")

// work is what has the session to itself.
type work struct {
	compacting bool
	cancel     context.CancelCauseFunc
}

// occupy gives the session to do, which starts once the response to the command
// in hand is out. do holds the lock, except within [server.unlocked].
func (s *server) occupy(compacting bool, do func(context.Context)) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.work = &work{compacting, cancel}
	s.workers.Go(func() {
		defer cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		do(ctx)
		s.work = nil
		for _, change := range s.postponed {
			if err := s.change(change); err != nil {
				s.out.notify("error", err.Error())
			}
		}
		s.postponed, s.tokens = nil, s.request.Session.Tokens()
		s.free.Broadcast()
	})
}

func (s *server) unlocked(do func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	do()
}

// change changes the session as soon as it is free.
func (s *server) change(change func(*session.Session) error) error {
	if s.work != nil {
		s.postponed = append(s.postponed, change)
		return nil
	}
	err := change(s.request.Session)
	s.tokens = s.request.Session.Tokens()
	return err
}

// stop returns when the session is free.
func (s *server) stop() {
	for s.work != nil {
		s.work.cancel(errAborted)
		s.free.Wait()
	}
}

func (s *server) abort(command) (any, error) {
	s.stop()
	return nil, nil
}

func (s *server) abortRetry(command) (any, error) {
	if s.events.retries.Load() > 0 {
		s.stop()
	}
	return nil, nil
}

func (s *server) prompt(c command) (any, error) {
	q, known := map[string]*queue{"": nil, "steer": &s.steering, "followUp": &s.followUps}[c.StreamingBehavior]
	switch {
	case !known:
		return nil, errors.New("streamingBehavior must be steer or followUp")
	case s.work != nil && s.work.compacting:
		return nil, errors.New("the session is being compacted; wait for the response to compact")
	case s.work != nil && q == nil:
		return nil, piError("Agent is already processing. Set streamingBehavior to steer or followUp to queue the message.")
	case s.work != nil:
		return nil, s.enqueue(q, c)
	}
	content, err := s.content(c)
	if err == nil {
		s.start(&harness.Input{Content: content})
	}
	return nil, err
}

// content returns a command's message, expanded, and its images.
func (s *server) content(c command) (content llm.Content, err error) {
	text, _, err := s.Expand(s.request.Caller, c.Message)
	if err != nil {
		return nil, err
	} else if strings.TrimSpace(text) != "" {
		content = llm.Text(text)
	}
	for i, image := range c.Images {
		data, err := base64.StdEncoding.DecodeString(image.Data)
		if err == nil {
			image, err = picture.Fit(data)
		}
		if err != nil {
			return nil, fmt.Errorf("image %d cannot be used: %w", i+1, err)
		}
		content = append(content, image)
	}
	if content == nil {
		return nil, errors.New("message needs some text")
	}
	return content, nil
}

// start answers an input, and then what has been queued meanwhile.
func (s *server) start(input *harness.Input) {
	s.occupy(false, func(ctx context.Context) {
		var err error
		s.events.Begin(ctx, s.Harness, s.request)
		for input != nil {
			q := s.request
			q.Input, q.Emit, q.Steer, q.Show = input, s.events.Follow, s.steer, s.show
			s.unlocked(func() { _, err = s.RunLocal(ctx, q, assistant.Local{Say: s.say, Wake: s.wake}) })
			if err != nil || ctx.Err() != nil {
				break
			}
			if input = s.take(&s.steering); input == nil {
				input = s.take(&s.followUps)
			}
		}
		s.events.End(err)
	})
}

func (s *server) steer() (*harness.Input, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.take(&s.steering), nil
}

func (s *server) say(text string, files []channel.File) error {
	paths, err := s.options.Keep(files)
	if err == nil {
		s.out.notify("info", strings.TrimSpace(strings.Join(append([]string{text}, paths...), "\nFile: ")))
	}
	return err
}

// wake takes the news of a job's end.
func (s *server) wake(news *harness.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliver(news)
}

func (s *server) deliver(news *harness.Input) {
	if s.work != nil {
		s.followUps.waiting = append(s.followUps.waiting, news.Content)
		s.showQueues()
	} else if s.ctx.Err() == nil {
		s.start(news)
	}
}

// show puts a request for approval to the client, as a dialog.
func (s *server) show(tx *store.Tx, a store.Approval, question string) {
	tx.After(func() {
		s.asked.Store(a.Code, true)
		s.out.event("extension_ui_request", object{"id": a.Code, "method": "confirm", "title": "Approve?", "message": question})
	})
}

func (s *server) approve(c command) (any, error) {
	code, _ := c.ID.(string)
	if _, asked := s.asked.LoadAndDelete(code); !asked || !c.Confirmed {
		return nil, errNotNow
	}
	news, err := s.ApproveLocal(s.request, code)
	if err != nil {
		return nil, err
	} else if news != nil {
		s.deliver(news)
	}
	return nil, errNotNow
}

func (s *server) compact(c command) (any, error) {
	s.stop()
	s.occupy(true, func(ctx context.Context) {
		s.out.event("compaction_start", object{"reason": "manual"})
		end := object{"reason": "manual", "willRetry": false}
		result, err := s.summarise(ctx, c.CustomInstructions)
		if end["aborted"] = err != nil && ctx.Err() != nil; err != nil {
			end["errorMessage"] = err.Error()
		} else {
			end["result"] = result
		}
		s.out.event("compaction_end", end)
		s.out.respond(c, result, err)
	})
	return nil, errNotNow
}

func (s *server) summarise(ctx context.Context, wishes string) (result object, err error) {
	q := s.request
	s.unlocked(func() { err = s.Compact(ctx, q, wishes) })
	var latest session.Compaction
	for _, n := range s.branch() {
		if c, ok := n.Compaction(); ok {
			latest = c
		}
	}
	switch nothing := errors.Is(err, harness.ErrNothingToCompact); {
	case nothing && latest.Summary != "":
		return nil, piError("Already compacted")
	case nothing:
		return nil, piError("Nothing to compact (session too small)")
	}
	return object{"summary": latest.Summary, "firstKeptEntryId": latest.FirstKept, "tokensBefore": latest.TokensBefore, "estimatedTokensAfter": q.Session.Tokens()}, err
}

// interrupted is the status of a command that was stopped, as a shell gives it.
const interrupted = 130

func (s *server) bash(c command) (any, error) {
	if strings.TrimSpace(c.Command) == "" {
		return nil, errors.New("command needs some text")
	}
	ctx, q := s.shells, s.request
	s.workers.Go(func() {
		result, err := s.Exec(ctx, q.Caller, sandbox.Command{Script: c.Command})
		cancelled := err != nil && ctx.Err() != nil
		if cancelled {
			result.ExitCode, err = interrupted, nil
		}
		if result.Output != "" {
			s.out.event("bash_execution_update", object{"id": c.ID, "delta": result.Output})
		}
		b := session.Bash{Command: c.Command, Output: result.Output, ExitCode: result.ExitCode, Cancelled: cancelled || result.TimedOut, Truncated: result.Cut, Excluded: c.ExcludeFromContext}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil && q.Session == s.request.Session {
			err = s.change(func(in *session.Session) error { return in.AddBash(b) })
		}
		data := optional(object{"exitCode": b.ExitCode, "cancelled": b.Cancelled, "truncated": b.Truncated, "fullOutputPath": result.Spill})
		data["output"] = b.Output
		s.out.respond(c, data, err)
	})
	return nil, errNotNow
}

func (s *server) abortBash(command) (any, error) {
	s.endShells()
	s.shells, s.endShells = context.WithCancel(s.ctx)
	return nil, nil
}
