package outbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/store"
	"chela/internal/worker"
)

const (
	// maxAge is how long a part is worth sending.
	maxAge        = 24 * time.Hour
	maxRetryPause = 5 * time.Minute
	sendTimeout   = 2 * time.Minute
	uploadTimeout = 10 * time.Minute
	// closingTime is how long, once Chela is stopping, parts that are ready still go out.
	closingTime = 5 * time.Second
	// handOverPause is how long a sender waits for a part that another one holds.
	handOverPause = 50 * time.Millisecond

	undeliverable = "undeliverable:" // starts the subject of a report
)

// Start sends until ctx ends. wait returns when the last send has.
func (o *Outbox) Start(ctx context.Context) (wait func()) {
	o.senders.Start(ctx)
	return o.senders.Wait
}

// Resume looks for parts that another process queued.
func (o *Outbox) Resume() error {
	chats, err := store.Get(o.harness.Store, (*store.Tx).WaitingChats)
	for _, chat := range chats {
		o.senders.Wake(chat)
	}
	return err
}

// sendAll works through one chat's parts in order.
func (o *Outbox) sendAll(ctx context.Context, chat channel.Address, woken <-chan struct{}) {
	// Cutting a send short would leave its outcome unknown, and so repeat it.
	sending, stop := worker.Linger(ctx, closingTime, context.Canceled)
	defer stop()
	for sending.Err() == nil {
		part, taken, err := o.next(chat)
		wait := time.Until(part.NotBefore)
		switch {
		case err != nil:
			o.harness.Log.Error("cannot read the outbox", "error", err)
			wait = time.Minute
		case part.ID == 0:
			return
		case !taken:
			wait = handOverPause
		case time.Since(part.CreatedAt) > maxAge:
			o.record(sending, func(tx *store.Tx) {
				o.giveUp(tx, part, strings.TrimSuffix("it is too old to send; "+part.Problem, "; "))
			})
			wait = 0
		case wait <= 0:
			o.send(sending, part)
		}
		if taken {
			o.inHand.Delete(part.ID)
		}
		// Timers stop while a laptop sleeps, so look at the clock each minute.
		if wait > 0 && !worker.Sleep(ctx, min(wait, time.Minute), woken) {
			return
		}
	}
}

// next returns a chat's first part, if it has one, and takes it in hand unless another sender has.
func (o *Outbox) next(chat channel.Address) (part store.Part, taken bool, err error) {
	err = o.harness.Store.Read(func(tx *store.Tx) {
		if part, _ = tx.NextPart(chat, false); part.ID != 0 && o.Capped(tx, part.Folder) {
			if exempt, ok := tx.NextPart(chat, true); ok {
				part = exempt
			} else if end := hour().Add(time.Hour); end.After(part.NotBefore) {
				part.NotBefore = end
			}
		}
		if part.ID != 0 {
			_, held := o.inHand.LoadOrStore(part.ID, nil)
			taken = !held
		}
	})
	return part, taken, err
}

func hour() time.Time { return time.Now().Truncate(time.Hour) }

// Capped reports whether a group has sent all that it may in this hour.
func (o *Outbox) Capped(tx *store.Tx, folder string) bool {
	return tx.SentIn(folder, hour()) >= o.harness.Config.Current().Assistant.MaxSendsPerHour
}

func (o *Outbox) send(ctx context.Context, part store.Part) {
	id, err := o.attempt(ctx, part)
	failure := channel.Classify(err)
	o.record(ctx, func(tx *store.Tx) {
		switch {
		case err == nil:
			tx.MarkSent(part, id, hour())
			if o.Capped(tx, part.Folder) {
				o.Alert(tx, fmt.Sprint("capped:", hour().Unix()), "The group "+part.Folder+
					" has sent as many messages as it may in an hour (assistant.max_sends_per_hour). The rest will wait.", "")
			}
		case failure.MovedTo != "" && failure.MovedTo != part.Chat:
			tx.MoveChat(part.Chat, failure.MovedTo)
			tx.After(func() { o.senders.Wake(failure.MovedTo) })
		case failure.Permanent:
			o.giveUp(tx, part, err.Error())
		default:
			part.Attempts, part.Problem = part.Attempts+1, err.Error()
			part.NotBefore = time.Now().Add(max(failure.RetryAfter, worker.Backoff(part.Attempts, maxRetryPause)))
			tx.Postpone(part)
			o.harness.Log.Warn("a send failed and will be tried again", "chat", part.Chat, "error", err)
		}
	})
}

func (o *Outbox) attempt(ctx context.Context, part store.Part) (id string, err error) {
	c, err := o.hub.Channel(part.Chat.Channel())
	if err != nil {
		return "", err
	}
	out := channel.Outgoing{
		Chat: part.Chat, Thread: part.Thread, Chunk: part.Chunk, Replaces: part.Replaces,
		Key: digest(part.Chat, fmt.Appendln(nil, part.Salt, part.Subject, part.Digest, part.Index)),
	}
	timeout := sendTimeout
	if part.File.Name != "" {
		out.File, timeout = &part.File, uploadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = worker.Contain(func() (err error) {
		if out.File != nil || out.Chunk.Markup != "" {
			id, err = c.Send(ctx, out)
			return err
		}
		for _, out.Chunk = range c.Render(part.Chunk.Plain) {
			if id, err = c.Send(ctx, out); err != nil {
				break
			}
			out.Key, out.Replaces = digest(out.Chat, []byte(out.Key)), ""
		}
		return err
	})
	return id, err
}

// record stores an outcome. While the disk is full it waits, since going on
// would send the same part again.
func (o *Outbox) record(ctx context.Context, outcome func(*store.Tx)) {
	worker.Persist(ctx, o.harness.Log, "cannot record a send", func() error { return o.harness.Store.Write(outcome) })
}

// giveUp drops a part, and tells the owner and the model.
func (o *Outbox) giveUp(tx *store.Tx, part store.Part, problem string) {
	tx.MarkFailed(part, problem)
	o.harness.Log.Warn("a message is undeliverable", "chat", part.Chat, "problem", problem)
	if strings.HasPrefix(part.Subject, undeliverable) {
		return
	}
	chat := tx.Chat(part.Chat)
	news := fmt.Sprintf("A message to %s (%s) could not be delivered: %s", clip.Code(chat.Name, 60), part.Chat, clip.Code(problem, 300))
	// One report a day for a chat and a cause. The chat itself will do if there is no other.
	subject := undeliverable + time.Now().Format(time.DateOnly)
	if !o.Alert(tx, subject, news, string(part.Chat)) {
		o.Alert(tx, subject, news, "")
	}
	if chat.Folder != "" {
		lane := tx.EnsureLane(store.Lane{Folder: chat.Folder, Chat: part.Chat, Thread: part.Thread})
		tx.AddMessage("", store.Message{Lane: lane.ID, Kind: store.FromHost, State: store.Context, Text: "One of your messages here could not be delivered: " + problem})
	}
}
