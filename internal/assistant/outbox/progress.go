package outbox

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"chela/internal/agent"
	"chela/internal/assistant/hub"
	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/runner/reply"
	"chela/internal/state/store"
)

const (
	typingAfter = 150 * time.Millisecond // a quicker answer needs no sign
	// minDraft is the length from which an answer is shown while it is written.
	minDraft = 400
	// On a channel that is not discreet, a status rings or leaves a trace, and its edits
	// may be counted. So it comes only after this long, and changes only this often.
	indiscreetPause = 30 * time.Second
	failurePause    = time.Minute // more edits could use up the rate that the answer needs
	progressTimeout = 15 * time.Second
)

// Progress shows a chat that an answer is on its way: by the typing sign, and after some
// seconds by one message, the draft. That holds the run's status, or a long answer as it grows.
type Progress struct {
	outbox  *Outbox
	started time.Time
	stop    context.CancelFunc
	done    chan struct{}

	mu       sync.Mutex
	text     reply.Draft
	activity activity

	// Owned by the goroutine until done is closed.
	lane         store.Lane // with the draft's id
	shown        string
	shownAt      time.Time
	notBefore    time.Time
	acknowledged int64 // the activity's through when a later message was last acknowledged
	rang         bool  // the draft began as the answer, and notified as that
	broken       bool
}

// ShowProgress starts to show progress in a lane's chat, until [Progress.End].
// arrived receives when the lane has a new message.
func (o *Outbox) ShowProgress(ctx context.Context, lane store.Lane, arrived <-chan struct{}) *Progress {
	ctx, stop := context.WithCancel(ctx)
	now := time.Now()
	p := &Progress{outbox: o, lane: lane, started: now, shownAt: now, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.run(ctx, arrived)
	}()
	return p
}

// Follow takes in a run's events. through is the last message that the run has taken in.
func (p *Progress) Follow(through int64, e agent.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text.Follow(e)
	p.activity.follow(e)
	p.activity.through = through
}

// End stops showing progress, and returns the id of the draft, if there is one. The caller
// must give that to [Outbox.Retract], or, if replaceable, may have the answer take its place.
// Otherwise the answer must be a new message, since an edit notifies nobody.
func (p *Progress) End() (draft string, replaceable bool) {
	p.stop()
	<-p.done
	return p.lane.Draft, p.rang
}

func (p *Progress) run(ctx context.Context, arrived <-chan struct{}) {
	if !worker.Sleep(ctx, typingAfter, nil) {
		return
	}
	var woken <-chan struct{}
	for {
		p.try(ctx, p.showTyping)
		if !worker.Sleep(ctx, channel.DraftInterval, woken) {
			return
		}
		p.try(context.WithoutCancel(ctx), p.update) // a new draft's id must not be lost
		woken = nil
		if _, now := p.current(); p.wouldAcknowledge(now) {
			woken = arrived
		}
	}
}

func (p *Progress) try(ctx context.Context, step func(context.Context) error) {
	if err := contained(ctx, step); err != nil {
		p.outbox.log.Debug("cannot show progress", "chat", p.lane.Chat, "error", err)
	}
}

// contained keeps a call of an adapter from hanging or crashing Chela.
func contained(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	return worker.Contain(func() error { return call(ctx) })
}

func (p *Progress) showTyping(ctx context.Context) error {
	typist, ok := hub.As[channel.Typist](p.outbox.hub, p.lane.Chat)
	if !ok {
		return nil
	}
	return typist.Typing(ctx, p.lane.Chat, p.lane.Thread)
}

func (p *Progress) current() (answer string, now activity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.String(), p.activity
}

// wouldAcknowledge reports whether a message would have to wait for a call, and the chat has not been told so.
func (p *Progress) wouldAcknowledge(now activity) bool {
	return len(now.calls) > 0 && p.acknowledged != now.through
}

// A revision is what the draft is to show next.
type revision struct {
	text   string // Markdown; empty for no change
	silent bool
	// acknowledges is set when the text first says that a message waits, to the activity's
	// through. The draft then moves below that message, where its sender is looking.
	acknowledges int64
}

func (p *Progress) update(ctx context.Context) error {
	drafter, ok := hub.As[channel.Drafter](p.outbox.hub, p.lane.Chat)
	if !ok || p.broken || time.Now().Before(p.notBefore) {
		return nil
	}
	next, err := store.Get(p.outbox.store, p.revise)
	if err != nil {
		return err
	}
	chunks, err := p.outbox.render(p.lane.Chat, next.text)
	if len(chunks) == 0 || chunks[0].Markup == p.shown {
		return err
	}
	out := channel.Outgoing{Chat: p.lane.Chat, Thread: p.lane.Thread, Chunk: chunks[0], Silent: next.silent}
	if next.acknowledges == 0 {
		out.Replaces = p.lane.Draft
	}
	id, err := drafter.Draft(ctx, out)
	if err != nil {
		p.broken = out.Replaces == "" // it may have been posted, under an id that is lost
		p.notBefore = time.Now().Add(max(failurePause, channel.Classify(err).RetryAfter))
		return err
	}
	p.acknowledged = cmp.Or(next.acknowledges, p.acknowledged)
	return p.record(out, id)
}

func (p *Progress) revise(tx *store.Tx) revision {
	if tx.CountQueued(p.lane.Chat) > 0 {
		return revision{} // a draft would overtake what is queued
	}
	kind, _ := p.outbox.hub.Kind(p.lane.Chat.Channel())
	answer, now := p.current()
	if len(answer) >= minDraft {
		return revision{text: clip.Head(answer, maxText), silent: kind.Discreet}
	}
	if !now.begun && p.lane.Draft == "" { // the typing sign says as much
		return revision{}
	}
	language := p.outbox.config.Language()
	status := revision{silent: true}
	status.text = now.describe(language, time.Since(p.started), tx.Chat(p.lane.Chat).Private)
	if len(now.calls) > 0 && isAwaited(tx, p.lane.ID, now.through) {
		status.text += "\n\n" + language.Say("progress.received")
		if p.wouldAcknowledge(now) {
			status.acknowledges = now.through
			return status
		}
	}
	if !kind.Discreet && !p.rang && time.Since(p.shownAt) < indiscreetPause {
		return revision{}
	}
	return status
}

// isAwaited reports whether a person's message waits in a lane, after an id.
func isAwaited(tx *store.Tx, lane, after int64) bool {
	const enough = 20 // news from the host may come first, but not much of it
	return slices.ContainsFunc(tx.PendingMessages(lane, after, enough), func(m store.Message) bool {
		return m.Kind == store.FromPerson || m.Kind == store.FromCommand
	})
}

// record stores the draft's id, so that the draft is removed even after a crash.
func (p *Progress) record(out channel.Outgoing, id string) error {
	before := p.lane
	isNew := out.Replaces == ""
	p.lane.Draft = id
	p.shown = out.Chunk.Markup
	p.shownAt = time.Now()
	p.rang = !out.Silent && (isNew || p.rang)
	return p.outbox.store.WriteUnsynced(func(tx *store.Tx) {
		if isNew {
			p.outbox.Retract(tx, before)
		}
		tx.SetDraft(p.lane.ID, id)
		noteAddresses(tx, store.Part{Chat: out.Chat, Chunk: out.Chunk})
	})
}
