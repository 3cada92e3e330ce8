package slack

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"time"

	"chela/internal/channel"
)

const (
	maxBackFill = 24 * time.Hour
	overlap     = 6 * time.Minute // Slack retries an event for this long, so events come out of order
	pageSize    = 200
)

// reach records that nothing from before t is missing.
func (l *listener) reach(t time.Time) { l.stored = later(l.stored, t.Add(-overlap)) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// backFill stores what was written in attached chats since the cursor.
func (l *listener) backFill(ctx context.Context) error {
	began := time.Now()
	chats, err := l.roster.Attached()
	if err != nil {
		return err
	}
	for _, chat := range chats {
		err := l.backFillChat(ctx, chat, later(l.stored, began.Add(-maxBackFill)))
		if channel.Refused(err) {
			l.log.Warn("cannot catch up on a slack chat", "chat", chat, "error", err)
		} else if err != nil {
			return err
		}
	}
	l.reach(began)
	return nil
}

func (l *listener) backFillChat(ctx context.Context, chat channel.Address, since time.Time) error {
	id, err := chatID(chat)
	if err != nil {
		return err
	}
	history, err := l.history(ctx, id, since)
	if err != nil {
		return err
	}
	missed := slices.Clone(history)
	for _, parent := range history {
		if timeOf(parent.LatestReply).After(since) {
			replies, err := l.replies(ctx, thread{id, parent.Stamp}, since)
			if err != nil && !channel.Refused(err) {
				return err
			}
			l.parents[thread{id, parent.Stamp}] = &parent
			missed = append(missed, replies...)
		}
	}
	missed = slices.DeleteFunc(missed, func(m message) bool { return !timeOf(m.Stamp).After(since) })
	slices.SortFunc(missed, func(a, b message) int { return timeOf(a.Stamp).Compare(timeOf(b.Stamp)) })
	missed = slices.CompactFunc(missed, func(a, b message) bool { return a.Stamp == b.Stamp })
	messages, err := l.convertAll(ctx, id, missed)
	if len(messages) == 0 {
		return err
	}
	return l.store(ctx, channel.Batch{Messages: messages})
}

// history returns a chat's messages since a time, and a page of earlier ones: a
// new reply shows only on its thread's parent, however old that is.
func (l *listener) history(ctx context.Context, chat string, since time.Time) ([]message, error) {
	return l.pages(ctx, "conversations.history", url.Values{"channel": {chat}}, func(newestFirst []message) bool {
		earlier := len(newestFirst) - pageSize
		return earlier >= 0 && !timeOf(newestFirst[earlier].Stamp).After(since)
	})
}

// replies returns a thread's parent and its replies since a time.
func (l *listener) replies(ctx context.Context, t thread, since time.Time) ([]message, error) {
	params := url.Values{"channel": {t.chat}, "ts": {t.parent}, "oldest": {stampOf(since)}}
	return l.pages(ctx, "conversations.replies", params, func([]message) bool { return false })
}

// pages reads messages until there are no more, or enough.
func (l *listener) pages(ctx context.Context, method string, params url.Values, enough func([]message) bool) ([]message, error) {
	var messages []message
	params.Set("limit", strconv.Itoa(pageSize))
	for {
		var p page
		if err := l.api.read(ctx, method, params, &p); err != nil {
			return messages, err
		}
		if messages = append(messages, p.Messages...); p.More.Cursor == "" || enough(messages) {
			return messages, nil
		}
		params.Set("cursor", p.More.Cursor)
	}
}
