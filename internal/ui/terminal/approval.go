package terminal

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// A question is a request for approval that the owner has yet to answer.
type question struct {
	store.Approval
	text string
}

// holdsRun reports whether a connection may be waiting for the answer.
func (q question) holdsRun() bool { return q.Kind == store.ForSite || q.Kind == store.ForRunSite }

// questions keeps a run's requests until they are shown. Most wait for its end,
// so that they stand right above the prompt.
type questions struct {
	mu      sync.Mutex
	waiting []question
	added   chan struct{}
}

func newQuestions() *questions { return &questions{added: make(chan struct{}, 1)} }

// keep is an [approval.ShowFunc].
func (s *questions) keep(tx *store.Tx, a store.Approval, text string) {
	tx.After(func() {
		s.put(question{a, text})
		select {
		case s.added <- struct{}{}:
		default:
		}
	})
}

func (s *questions) put(q question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, q)
}

// take removes the first question that want accepts.
func (s *questions) take(want func(question) bool) (question, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.waiting, want)
	if i < 0 {
		return question{}, false
	}
	q := s.waiting[i]
	s.waiting = slices.Delete(s.waiting, i, i+1)
	return q, true
}

// askDuringRun puts each question that holds a run up as it comes, until end is called.
func (c *conversation) askDuringRun(ctx context.Context) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	asking.Go(func() {
		for ctx.Err() == nil {
			q, ok := c.questions.take(question.holdsRun)
			if !ok {
				select {
				case <-c.questions.added:
				case <-ctx.Done():
				}
			} else if !c.askForKey(ctx, q) && ctx.Err() != nil {
				c.questions.put(q)
			}
		}
	})
	return func() {
		cancel()
		asking.Wait()
	}
}

// askAfterRun puts the questions that are left.
func (c *conversation) askAfterRun(ctx context.Context) {
	for {
		q, ok := c.questions.take(func(question) bool { return true })
		if !ok {
			return
		}
		if c.editor != nil && ctx.Err() == nil {
			c.askForKey(ctx, q)
			continue
		}
		how := "/approve " + q.Code
		if c.flags.oneShot {
			group := c.request.Caller.Group
			how = fmt.Sprintf("chela --group %s --session %s -p '%s'", group, c.request.Session.ID(), how)
		}
		fmt.Fprintf(c.console.Stderr,
			"\n%s\nTo agree, type %s\nFor another choice, put its number after the code: %s.\n",
			clip.Printable(q.text), how, approval.Menu(q.Kind, phrase.English))
	}
}

// askForKey has a question answered with one key, and reports whether it was.
func (c *conversation) askForKey(ctx context.Context, q question) bool {
	show := func() {
		fmt.Fprintf(c.console.Stderr, "\n%s\nPress %s; y means 1, and n no. Enter leaves it for /approve %s\n",
			clip.Printable(q.text), approval.Menu(q.Kind, phrase.English), q.Code)
	}
	isChoice := func(key string) bool {
		_, ok := approval.Choose(q.Kind, key, phrase.English)
		return ok
	}
	key, ok := c.editor.readKey(ctx, show, isChoice)
	if !ok {
		return false
	}
	reply, wake, err := c.local.Approve(c.request, q.Code+" "+key)
	if err != nil {
		reply = "chela: " + err.Error()
	}
	fmt.Fprintln(c.console.Stderr, reply)
	if wake != nil {
		c.news.put(wake)
	}
	return true
}

// approve is the command /approve.
func (c *conversation) approve(ctx context.Context, answer string) error {
	reply, wake, err := c.local.Approve(c.request, answer)
	if err != nil {
		return err
	}
	if wake == nil {
		return c.console.Say("%s", reply)
	}
	return c.run(ctx, wake)
}
