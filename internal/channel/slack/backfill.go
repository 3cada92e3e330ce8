package slack

import (
	"context"
	"slices"
	"time"

	web "github.com/slack-go/slack"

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
		if hopeless(err) {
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
			replies, err := l.replies(ctx, thread{id, parent.Timestamp}, since)
			if err != nil && !hopeless(err) {
				return err
			}
			l.parents[thread{id, parent.Timestamp}] = &parent.Msg
			missed = append(missed, replies...)
		}
	}
	missed = slices.DeleteFunc(missed, func(m web.Message) bool { return !timeOf(m.Timestamp).After(since) })
	slices.SortFunc(missed, func(a, b web.Message) int { return timeOf(a.Timestamp).Compare(timeOf(b.Timestamp)) })
	missed = slices.CompactFunc(missed, func(a, b web.Message) bool { return a.Timestamp == b.Timestamp })
	messages, err := l.convertAll(ctx, id, missed)
	if len(messages) == 0 {
		return err
	}
	return l.store(ctx, channel.Batch{Messages: messages})
}

// history returns a chat's messages since a time, and a page of earlier ones: a
// new reply shows only on its thread's parent, however old that is.
func (l *listener) history(ctx context.Context, chat string, since time.Time) ([]web.Message, error) {
	var messages []web.Message // newest first
	params := web.GetConversationHistoryParameters{ChannelID: chat, Limit: pageSize}
	for {
		page, err := read(ctx, func(ctx context.Context) (*web.GetConversationHistoryResponse, error) {
			return l.api.GetConversationHistoryContext(ctx, &params)
		})
		if err != nil {
			return nil, err
		}
		messages = append(messages, page.Messages...)
		params.Cursor = page.ResponseMetaData.NextCursor
		earlier := len(messages) - pageSize
		if params.Cursor == "" || earlier >= 0 && !timeOf(messages[earlier].Timestamp).After(since) {
			return messages, nil
		}
	}
}

// replies returns a thread's parent and its replies since a time.
func (l *listener) replies(ctx context.Context, t thread, since time.Time) ([]web.Message, error) {
	var messages []web.Message
	params := web.GetConversationRepliesParameters{ChannelID: t.chat, Timestamp: t.parent, Oldest: stampOf(since), Limit: pageSize}
	for {
		page, next, err := l.threadPage(ctx, params)
		messages, params.Cursor = append(messages, page...), next
		if err != nil || next == "" {
			return messages, err
		}
	}
}

func (a *app) threadPage(ctx context.Context, params web.GetConversationRepliesParameters) (page []web.Message, next string, err error) {
	page, err = read(ctx, func(ctx context.Context) (page []web.Message, err error) {
		page, _, next, err = a.api.GetConversationRepliesContext(ctx, &params)
		return page, err
	})
	return page, next, err
}
