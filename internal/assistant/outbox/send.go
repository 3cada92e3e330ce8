package outbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

const (
	maxRetryPause = 5 * time.Minute
	sendTimeout   = 2 * time.Minute
	uploadTimeout = 10 * time.Minute
	// closingTime is how long, once Chela is stopping, parts that are ready still go out.
	closingTime = 5 * time.Second
	// handOverPause is how long a sender waits for a part that another one holds.
	handOverPause = 50 * time.Millisecond
	maxQuoted     = 300 // bytes
)

// Start sends until ctx ends. wait returns when the last send has.
func (o *Outbox) Start(ctx context.Context) (wait func()) {
	o.senders.Start(ctx)
	return o.senders.Wait
}

// Resume looks for parts that another process queued.
func (o *Outbox) Resume() error {
	chats, err := store.Get(o.store, (*store.Tx).WaitingChats)
	for _, chat := range chats {
		o.senders.Wake(chat)
	}
	return err
}

// sendAll works through one chat's parts in order.
func (o *Outbox) sendAll(ctx context.Context, chat chats.Address, woken <-chan struct{}) {
	// Cutting a send short would leave its outcome unknown, and so repeat it.
	sending, stop := worker.Linger(ctx, closingTime, context.Canceled)
	defer stop()
	for sending.Err() == nil {
		wait, more := o.sendNext(sending, chat)
		if !more || wait > 0 && !worker.Sleep(ctx, wait, woken) {
			return
		}
	}
}

// sendNext deals with a chat's next part, or returns how long that must wait.
func (o *Outbox) sendNext(ctx context.Context, chat chats.Address) (wait time.Duration, more bool) {
	var part store.Part
	var held bool
	err := o.store.Read(func(tx *store.Tx) {
		// Under the store's lock, no outcome is recorded between these two steps.
		part = o.next(tx, chat)
		aimAtButtons(tx, &part)
		_, held = o.inHand.LoadOrStore(part.ID, nil)
	})
	if !held {
		defer o.inHand.Delete(part.ID)
	}
	switch {
	case err != nil:
		o.log.Error("cannot read the outbox", "error", err)
		return time.Minute, true
	case part.ID == 0:
		return 0, false
	case held:
		return handOverPause, true
	case time.Now().Before(part.NotBefore):
		// Timers stop while a laptop sleeps, so look at the clock each minute.
		return min(time.Until(part.NotBefore), time.Minute), true
	}
	return o.send(ctx, part), true
}

// next returns a chat's first part, or the zero one. While that part's group is
// capped it waits for the next hour, and what counts against nobody goes ahead.
func (o *Outbox) next(tx *store.Tx, chat chats.Address) store.Part {
	part, ok := tx.NextPart(chat, false)
	if !ok || !o.Capped(tx, part.Group) {
		return part
	}
	if exempt, ok := tx.NextPart(chat, true); ok {
		return exempt
	}
	if end := hour().Add(time.Hour); end.After(part.NotBefore) {
		part.NotBefore = end
	}
	return part
}

func hour() time.Time { return time.Now().Truncate(time.Hour) }

// Capped reports whether a group has sent all that it may in this hour.
func (o *Outbox) Capped(tx *store.Tx, group string) bool {
	return tx.SentIn(group, hour()) >= o.config.Current().Assistant.MaxSendsPerHour
}

// send makes one attempt, and returns how long the sender is to rest after it.
func (o *Outbox) send(ctx context.Context, part store.Part) (rest time.Duration) {
	if isRetraction(part) {
		o.sendRetraction(ctx, part)
		return 0
	}
	id, last, err := o.attempt(ctx, part)
	failure := channel.Classify(err)
	o.record(ctx, func(tx *store.Tx) {
		switch {
		case err == nil && !last:
			tx.MarkChunkSent(part)
		case err == nil:
			o.markSent(tx, part, id)
			o.explainLateness(tx, part)
			o.reportCap(tx, part.Group)
		case failure.MovedTo != "" && failure.MovedTo != part.Chat:
			tx.MoveChat(part.Chat, failure.MovedTo)
			tx.After(func() { o.senders.Wake(failure.MovedTo) })
		case channel.Refused(err), o.isStuck(tx, part):
			o.giveUp(tx, part, err.Error())
		case failure.Permanent:
			rest = worker.SlowBackoff(part.Attempts + 1) // new secrets end it
			postpone(tx, part, err, time.Second)
			o.reportBadToken(tx, part.Chat.Channel(), err)
		default:
			postpone(tx, part, err, max(failure.RetryAfter, worker.Backoff(part.Attempts+1, maxRetryPause)))
		}
	})
	if err != nil {
		o.log.Warn("a send failed", "chat", part.Chat, "error", err)
	}
	return rest
}

func (o *Outbox) markSent(tx *store.Tx, part store.Part, id string) {
	tx.MarkSent(part, id)
	onBoard := o.hub.IsBoard(part.Chat)
	isFile := part.File.Name != ""
	if isFile && !onBoard { // a board's readers fetch it from the store
		tx.DropFile(part)
	}
	// Text on a board is not counted, or a busy program would silence the group's other chats.
	if isFile || !onBoard {
		tx.CountSend(part.Group, hour())
	}
}

// reportCap tells the owner if a group has now reached its hourly cap.
func (o *Outbox) reportCap(tx *store.Tx, group string) {
	if o.Capped(tx, group) {
		news := o.config.Language().Say("delivery.capped", group)
		o.Alert(tx, fmt.Sprint("capped:", hour().Unix()), news, "")
	}
}

func postpone(tx *store.Tx, part store.Part, cause error, pause time.Duration) {
	part.Attempts++
	part.Problem = cause.Error()
	part.NotBefore = time.Now().Add(pause)
	tx.Postpone(part)
}

// attempt sends a part. One that was queued while its channel was not set up is
// still Markdown of any length, and takes an attempt for each chunk.
func (o *Outbox) attempt(ctx context.Context, part store.Part) (id string, last bool, err error) {
	c, err := o.hub.Channel(part.Chat.Channel())
	if err != nil {
		return "", false, err
	}
	key := textDigest("", fmt.Sprintln(part.Key, part.ChunksSent))
	out := channel.Outgoing{Chat: part.Chat, Thread: part.Thread, Key: key, Chunk: part.Chunk, Replaces: part.Replaces}
	timeout := sendTimeout
	last = true
	switch {
	case part.File.Name != "":
		out.File = &part.File
		timeout = uploadTimeout
	case part.Chunk.Markup == "":
		chunks, err := o.render(part.Chat, part.Chunk.Plain)
		if err != nil || part.ChunksSent >= len(chunks) {
			return "", true, err
		}
		out.Chunk = chunks[part.ChunksSent]
		last = part.ChunksSent == len(chunks)-1
	}
	if last {
		out.Buttons = part.Buttons
	}
	out.Quotes = o.originalOf(part)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = worker.Contain(func() (err error) {
		id, err = c.Send(ctx, out)
		if channel.Refused(err) && out.Quotes.ID != "" { // a reply may need a right that a message does not
			out.Quotes = channel.Original{}
			id, err = c.Send(ctx, out)
		}
		return err
	})
	return id, last, err
}

// originalOf returns the message that a part replies to, unless the chat has moved since.
func (o *Outbox) originalOf(part store.Part) (original channel.Original) {
	if part.Quotes == 0 || part.ChunksSent > 0 {
		return original
	}
	_ = o.store.Read(func(tx *store.Tx) { // the answer can do without
		m, source := tx.Received(part.Quotes)
		if id, ok := strings.CutPrefix(source, string(part.Chat)+" "); ok {
			original = channel.Original{ID: id, Sender: m.Sender, Text: clip.Short(m.Text, maxQuoted)}
		}
	})
	return original
}

// record stores an outcome. While the disk is full it waits, since going on
// would send the same part again.
func (o *Outbox) record(ctx context.Context, outcome func(*store.Tx)) {
	worker.Persist(ctx, o.log, "cannot record a send", func() error { return o.store.Write(outcome) })
}

// reportBadToken tells the owner once a day, unless the hub has had cause to.
func (o *Outbox) reportBadToken(tx *store.Tx, name string, cause error) {
	if tx.Channel(name).Problem == "" {
		news := o.config.Language().Say("channel.mute", name, cause)
		o.Alert(tx, "bad token:"+time.Now().Format(time.DateOnly), news, name)
	}
}
