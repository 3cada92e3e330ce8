package signal

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/channel"
)

const (
	pingInterval = 25 * time.Second // twice this is within the minute that health allows
	leaveTimeout = 5 * time.Second
	maxAge       = 24 * time.Hour
	setUpTime    = 10 * time.Minute // what is this recent at the first connection is not history
)

// Receive implements [channel.Channel]. The cursor is the time before which all
// is history. The queue itself is on Signal's server, for as long as nobody is
// subscribed.
func (a *account) Receive(ctx context.Context, cursor string, in channel.Inbox) error {
	since, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil {
		since = time.Now().Add(-setUpTime).UnixMilli()
	}
	if err := a.held.load(); err != nil {
		return err
	}
	// This also shows that the inbox works before anything more is taken.
	if err := a.store(ctx, in, strconv.FormatInt(since, 10)); err != nil {
		return err
	}
	c, err := a.daemon.dial(ctx)
	if err != nil {
		return err
	}
	c.notify = func(f frame) { a.take(f, since) }
	defer a.leave(c)
	return a.listen(ctx, c, in)
}

func (a *account) listen(ctx context.Context, c *conn, in channel.Inbox) error {
	ask := func(method string) error {
		ctx, cancel := context.WithTimeout(ctx, pingInterval)
		defer cancel()
		err := c.call(ctx, method, params{}, nil)
		if err == nil {
			in.Heard()
		}
		return err
	}
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	err := ask("subscribeReceive")
	for err == nil {
		// A kill loses what was handed over and is not stored, so all that has come
		// goes into one commit.
		for range len(c.frames) {
			c.notify(<-c.frames)
		}
		if len(a.held.messages) > 0 {
			err = cmp.Or(a.store(ctx, in, ""), ctx.Err())
			continue
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-ping.C:
			err = ask("version")
		case f, open := <-c.frames:
			if !open {
				return lost(c.cause)
			}
			c.notify(f)
		}
	}
	return err
}

// leave ends the subscription and keeps what was already on its way. The daemon
// unsubscribes, and then hangs up, when it reads the end of its input.
func (a *account) leave(c *conn) {
	if c.socket.SetReadDeadline(time.Now().Add(leaveTimeout)) == nil {
		_ = c.socket.CloseWrite() // it fails only if the daemon has gone, which ends the reading too
		c.drain()
	}
	c.close()
	if err := a.held.save(); err != nil {
		a.log.Error("signal messages are held only in memory until they can be stored", "count", len(a.held.messages), "error", err)
	}
}

// take adds the message in a notification, if it has one, to the backlog.
func (a *account) take(f frame, since int64) {
	if f.unreadable == nil && f.Method != "receive" {
		return
	}
	var n notification
	if f.unreadable != nil || json.Unmarshal(f.Params, &n) != nil {
		a.log.Warn("skipped a message from signal-cli that is malformed or too large")
		return
	}
	// A daemon in another mode hands each message over twice, and the inbox drops one.
	d := n.delivery
	if n.Result != nil {
		d = *n.Result
	} else if !a.lossy.Swap(true) {
		a.log.Warn(lossyAdvice)
	}
	m, ok := a.convert(d.Envelope)
	switch {
	case d.Account != a.daemon.number:
		a.log.Warn("skipped a message for another signal account; give Chela a daemon of its own")
	case d.Exception != nil:
		a.log.Warn("signal-cli could not decrypt a message", "from", d.Envelope.SourceUUID, "reason", d.Exception.Type)
	case ok && d.Envelope.Received < max(since, time.Now().Add(-maxAge).UnixMilli()):
		a.log.Info("skipped an old signal message", "chat", m.Chat, "written", m.Time)
	case ok:
		a.held.messages = append(a.held.messages, m)
	}
}

// store empties the backlog into the inbox.
func (a *account) store(ctx context.Context, in channel.Inbox, cursor string) error {
	messages := a.held.messages
	if a.shared {
		attached, err := a.roster.Attached()
		if err != nil {
			return err
		}
		messages = slices.DeleteFunc(slices.Clone(messages), func(m channel.Message) bool {
			return !m.Private && !slices.Contains(attached, m.Chat) && !a.introduces(m)
		})
	}
	if len(messages) > 0 || cursor != "" {
		if err := in.Store(ctx, channel.Batch{Messages: messages, Cursor: cursor}); err != nil {
			return err
		}
	}
	a.held.clear()
	return nil
}

// introduces reports whether an owner calls the assistant by name. That is all
// it learns of the owner's other groups, and it is how one becomes known.
func (a *account) introduces(m channel.Message) bool {
	if !strings.HasPrefix(strings.ToLower(m.Text), "@"+strings.ToLower(a.assistant)) {
		return false
	}
	owner, err := a.roster.IsOwner(m.Sender)
	return err == nil && owner
}
