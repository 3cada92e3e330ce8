package discord

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"chela/internal/channel"
)

const (
	maxBackFill = 24 * time.Hour
	overlap     = time.Minute // allows for events out of order, and for clocks that differ
	pageSize    = 100
)

// reach records that nothing from before t is missing.
func (l *listener) reach(t time.Time) {
	l.pos.Stored = max(l.pos.Stored, firstID(t.Add(-overlap)))
}

// backFill stores what was written in attached chats between two sessions.
func (l *listener) backFill(ctx context.Context) error {
	began := time.Now()
	after := max(l.pos.Stored, firstID(began.Add(-maxBackFill)))
	chats, err := l.roster.Attached()
	if err != nil {
		return err
	}
	for _, chat := range chats {
		id, err := destination(chat, "")
		if err == nil {
			err = l.backFillChat(ctx, id, after)
		}
		if err := l.forgive(err, "chat", chat); err != nil {
			return err
		}
	}
	l.reach(began)
	l.pos.Behind = false
	return l.store(ctx, nil)
}

// forgive drops a refusal that will last, so that one chat cannot hold up the rest.
func (l *listener) forgive(err error, where ...any) error {
	if !channel.Refused(err) {
		return err
	}
	l.log.Warn("skipped what discord does not show", append(where, "error", err)...)
	return nil
}

func (l *listener) backFillChat(ctx context.Context, id, after snowflake) error {
	var chat place
	if err := l.api.read(ctx, channelPath(id), &chat); err != nil {
		return err
	}
	threads, err := l.threads(ctx, chat)
	if err != nil {
		return err
	}
	for _, p := range append(threads, chat) {
		l.known.places[p.ID] = p
		if p.LastMessage <= after {
			continue
		}
		if err := l.forgive(l.backFillPlace(ctx, p.ID, after), "channel", p.ID); err != nil {
			return err
		}
	}
	return nil
}

// threads returns a chat's open threads and the public ones archived last.
func (l *listener) threads(ctx context.Context, chat place) ([]place, error) {
	if chat.Guild == 0 {
		return nil, nil
	}
	var threads []place
	for _, path := range []string{guildPath(chat.Guild) + "/threads/active", channelPath(chat.ID) + "/threads/archived/public"} {
		var list struct {
			Threads []place `json:"threads"`
		}
		// A channel that can have no threads, such as a voice channel, refuses.
		if err := l.api.read(ctx, path, &list); err != nil && !channel.Refused(err) {
			return nil, err
		}
		threads = append(threads, list.Threads...)
	}
	return slices.DeleteFunc(threads, func(p place) bool { return p.Parent != chat.ID }), nil
}

func (l *listener) backFillPlace(ctx context.Context, id, after snowflake) error {
	for {
		var page []message
		path := fmt.Sprintf("%s/messages?after=%s&limit=%d", channelPath(id), after, pageSize)
		if err := l.api.read(ctx, path, &page); err != nil || len(page) == 0 {
			return err
		}
		slices.SortFunc(page, func(a, b message) int { return cmp.Compare(a.ID, b.ID) })
		messages, err := l.convertAll(ctx, page)
		if err != nil {
			return err
		}
		if err := l.store(ctx, messages); err != nil || len(page) < pageSize {
			return err
		}
		after = page[len(page)-1].ID
	}
}
