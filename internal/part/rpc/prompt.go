package rpc

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"chela/internal/agent/llm"
	"chela/internal/agent/picture"
	"chela/internal/assistant"
	"chela/internal/assistant/toolkit"
	"chela/internal/runner"
	"chela/internal/runner/approval"
	"chela/internal/runner/library"
	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// prompts has the commands that start, steer and stop runs.
type prompts struct {
	conv    *conversation
	queues  *queues
	runner  *runner.Runner
	library *library.Library
	local   *assistant.Local
	keep    func([]chats.File) ([]string, error)
	out     *output
	events  *Events
	waiters *approval.Waiters
	asked   sync.Map // the kinds of the requests that were put to the client, by code
}

func (p *prompts) prompt(c command) (any, error) {
	byBehavior := map[string]*queue{"": nil, "steer": &p.queues.steering, "followUp": &p.queues.followUps}
	q, known := byBehavior[c.StreamingBehavior]
	switch {
	case !known:
		return nil, errors.New("streamingBehavior must be steer or followUp")
	case p.conv.work != nil && p.conv.work.compacting:
		return nil, errors.New("the session is being compacted; wait for the response to compact")
	case p.conv.work != nil && q == nil:
		return nil, piError("Agent is already processing. " +
			"Set streamingBehavior to steer or followUp to queue the message.")
	case p.conv.work != nil:
		return nil, p.enqueue(q, c)
	}
	content, err := p.content(c)
	if err == nil {
		p.start(&runner.Input{Content: content, Typed: c.Message})
	}
	return nil, err
}

func (p *prompts) queueSteering(c command) (any, error) { return nil, p.enqueue(&p.queues.steering, c) }

func (p *prompts) queueFollowUp(c command) (any, error) {
	return nil, p.enqueue(&p.queues.followUps, c)
}

func (p *prompts) enqueue(q *queue, c command) error {
	if len(q.waiting) >= maxQueued {
		return errors.New("too many messages are waiting; let the run take some")
	}
	content, err := p.content(c)
	if err != nil {
		return err
	}
	p.queues.add(q, runner.Input{Content: content, Typed: c.Message})
	return nil
}

// content returns a command's message, expanded, and its images.
func (p *prompts) content(c command) (content llm.Content, err error) {
	text, _, err := p.library.Expand(p.conv.request.Caller, c.Message)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) != "" {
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
func (p *prompts) start(input *runner.Input) {
	p.conv.occupy(false, func(ctx context.Context) {
		var err error
		first := p.conv.request
		// A local model may take minutes to open.
		p.conv.unlocked(func() { p.events.Begin(ctx, p.runner, first) })
		for input != nil {
			q := p.conv.request
			q.Input = input
			q.Emit = p.events.Follow
			q.LiveOutput = true
			q.Steer = p.steer
			q.Show = p.show
			q.Waiters = p.waiters
			p.conv.unlocked(func() { _, err = p.local.Run(ctx, q, toolkit.Local{Say: p.say, Wake: p.wake}) })
			if err != nil || ctx.Err() != nil {
				break
			}
			input = p.queues.take(&p.queues.steering)
			if input == nil {
				input = p.queues.take(&p.queues.followUps)
			}
		}
		p.events.End(err)
	})
}

func (p *prompts) steer() (*runner.Input, error) {
	p.conv.mu.Lock()
	defer p.conv.mu.Unlock()
	return p.queues.take(&p.queues.steering), nil
}

func (p *prompts) say(text string, files []chats.File) error {
	paths, err := p.keep(files)
	if err == nil {
		p.out.notify("info", strings.TrimSpace(strings.Join(append([]string{text}, paths...), "\nFile: ")))
	}
	return err
}

// wake takes the news of a job's end.
func (p *prompts) wake(news *runner.Input) {
	p.conv.mu.Lock()
	defer p.conv.mu.Unlock()
	p.deliver(news)
}

// deliver starts a run for news, or queues it behind the work in hand.
func (p *prompts) deliver(news *runner.Input) {
	if p.conv.work == nil {
		if p.conv.ctx.Err() == nil {
			p.start(news)
		}
		return
	}
	p.queues.add(&p.queues.followUps, *news)
	if p.conv.work.compacting { // a run takes its follow-ups itself
		p.conv.work.next = func() { p.start(p.queues.take(&p.queues.followUps)) }
	}
}

// show puts a request for approval to the client, as a dialog. Where a plain yes is
// the usual answer that is a confirm, and a client may offer its other options too.
func (p *prompts) show(tx *store.Tx, a store.Approval, question string) {
	var labels []string
	for _, option := range approval.Options(a.Kind, phrase.English) {
		labels = append(labels, option.Label)
	}
	dialog := object{"id": a.Code, "method": "confirm", "title": "Approve?", "message": question, "options": labels}
	if a.Kind == store.ForRunSite {
		dialog = object{"id": a.Code, "method": "select", "title": question, "options": labels}
	}
	tx.After(func() {
		p.asked.Store(a.Code, a.Kind)
		p.out.event("extension_ui_request", dialog)
	})
}

// choiceIn returns what the response to a dialog chooses, or "" if it was cancelled.
func choiceIn(response command, kind store.ApprovalKind) store.Choice {
	options := approval.Options(kind, phrase.English)
	for _, option := range options {
		if option.Label == response.Value {
			return option.Choice
		}
	}
	switch {
	case response.Confirmed == nil:
		return ""
	case *response.Confirmed:
		return options[0].Choice
	}
	return store.No
}

func (p *prompts) approve(c command) (any, error) {
	var code string
	_ = json.Unmarshal(c.ID, &code) // an id of another type is that of no dialog
	stored, _ := p.asked.LoadAndDelete(code)
	kind, asked := stored.(store.ApprovalKind)
	choice := choiceIn(c, kind)
	if !asked || choice == "" {
		return nil, errNotNow
	}
	_, news, err := p.local.Approve(p.conv.request, code+" "+string(choice))
	if err != nil {
		return nil, err
	}
	if news != nil {
		p.deliver(news)
	}
	return nil, errNotNow
}

func (p *prompts) abort(command) (any, error) {
	p.conv.stop()
	return nil, nil
}

func (p *prompts) abortRetry(command) (any, error) {
	if p.events.retries.Load() > 0 {
		p.conv.stop()
	}
	return nil, nil
}

func (p *prompts) setAutoRetry(c command) (any, error) {
	p.conv.noRetries = !c.Enabled
	return nil, nil
}
