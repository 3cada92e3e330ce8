package discord

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"runtime"
	"time"

	"chela/internal/channel"
)

const (
	// intents asks for servers, their messages, direct messages and what they say.
	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15

	// spareSessions are never used. Discord resets the token of a bot that
	// starts more than its daily allowance.
	spareSessions = 50
)

// A position is how far a bot's events have been stored. It is the cursor.
type position struct {
	Bot     snowflake `json:"bot"`
	Session string    `json:"session"`
	URL     string    `json:"url"` // where the session can be resumed
	Seq     int64     `json:"seq"`
	Stored  snowflake `json:"stored"` // no message up to this id is missing
	Behind  bool      `json:"behind"` // messages from before the session remain to be fetched
}

// A listener is one call of Receive.
type listener struct {
	api    client
	roster channel.Roster
	log    *slog.Logger

	in       channel.Inbox
	pos      position
	answered bool // a session has delivered an event
	known    directory
}

// Receive implements [channel.Channel]. Discord takes no acknowledgement, but
// replays what follows the stored position for as long as the session lasts.
func (b *bot) Receive(ctx context.Context, cursor string, in channel.Inbox) error {
	l := &listener{api: b.api, roster: b.roster, log: b.log, in: in, known: newDirectory(b.api)}
	if json.Unmarshal([]byte(cursor), &l.pos) != nil {
		l.pos = position{}
	}
	if l.pos.Session != "" {
		// A session that cannot be resumed gives way to a new one, unless the close
		// code forbids it. A refused token is checked again first, without the
		// gateway, since the session may be another bot's.
		if err := l.resume(ctx); l.answered || channel.Refused(err) || ctx.Err() != nil {
			return channel.Cause(ctx, err)
		}
	}
	err := l.identify(ctx)
	return channel.Cause(ctx, err)
}

func (l *listener) resume(ctx context.Context) error {
	data := map[string]any{"token": l.api.Secret, "session_id": l.pos.Session, "seq": l.pos.Seq}
	return l.listen(ctx, l.pos.URL, command{Op: opResume, Data: data})
}

func (l *listener) identify(ctx context.Context) error {
	var entry struct {
		URL      string `json:"url"`
		Sessions struct {
			Remaining  int   `json:"remaining"`
			ResetAfter int64 `json:"reset_after"` // milliseconds
		} `json:"session_start_limit"`
	}
	if err := l.api.read(ctx, "/gateway/bot", &entry); err != nil {
		return err
	}
	if entry.Sessions.Remaining <= spareSessions {
		return &channel.Error{
			Err: errors.New("the discord bot has used up today's connections; " +
				"stop any other program that has its token, and wait"),
			RetryAfter: time.Duration(entry.Sessions.ResetAfter) * time.Millisecond,
		}
	}
	properties := map[string]string{"os": runtime.GOOS, "browser": "chela", "device": "chela"}
	data := map[string]any{"token": l.api.Secret, "intents": intents, "properties": properties}
	return l.listen(ctx, entry.URL, command{Op: opIdentify, Data: data})
}

func (l *listener) listen(ctx context.Context, url string, first command) error {
	events, err := openGateway(ctx, l.api, url, first, l.in.Heard)
	if err != nil {
		return err
	}
	defer events.Close()
	return events.Each(ctx, l.handle)
}

func (l *listener) handle(ctx context.Context, event frame) error {
	l.answered = true
	if event.Type == "READY" {
		if err := l.begin(ctx, event); err != nil {
			return err
		}
	}
	if l.pos.Behind {
		if err := l.backFill(ctx); err != nil {
			return err
		}
	}
	l.pos.Seq = max(l.pos.Seq, event.Seq)
	switch event.Type {
	case "READY", "RESUMED":
		l.in.Heard()
	case "CHANNEL_UPDATE", "THREAD_UPDATE", "GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE":
		l.known = newDirectory(l.api)
	case "MESSAGE_CREATE", "MESSAGE_UPDATE":
		return l.take(ctx, event)
	case "INTERACTION_CREATE":
		return l.takeInteraction(ctx, event)
	}
	return nil
}

// begin stores a new session at once, so that a back-fill that fails is taken
// up again without spending another.
func (l *listener) begin(ctx context.Context, event frame) error {
	var ready struct {
		User    user   `json:"user"`
		Session string `json:"session_id"`
		URL     string `json:"resume_gateway_url"`
	}
	if err := json.Unmarshal(event.Data, &ready); err != nil {
		return l.api.Unreachable(err)
	}
	next := position{
		Bot: ready.User.ID, Session: ready.Session, URL: ready.URL, Seq: event.Seq, Stored: firstID(time.Now()),
	}
	if l.pos.Bot == next.Bot {
		next.Stored = l.pos.Stored
		next.Behind = true
	}
	l.pos = next
	return l.store(ctx, channel.Batch{})
}

func (l *listener) take(ctx context.Context, event frame) error {
	var m message
	if json.Unmarshal(event.Data, &m) != nil || m.broken && m.Author.ID == 0 {
		l.log.Warn("skipped a discord message that cannot be read", "seq", event.Seq)
		return nil //nolint:nilerr // it would be replayed for ever
	}
	if m.Author.ID == l.pos.Bot {
		delete(l.known.starters, m.ID) // a draft has changed
	}
	// A link's preview arriving is an update too.
	edited := event.Type == "MESSAGE_UPDATE"
	if edited && m.EditedAt.IsZero() {
		return nil
	}
	messages, err := l.convertAll(ctx, []message{m})
	if len(messages) == 0 {
		return err
	}
	messages[0].Edited = edited
	l.reach(m.ID.time())
	return l.store(ctx, channel.Batch{Messages: messages})
}

func (l *listener) store(ctx context.Context, batch channel.Batch) error {
	cursor, err := json.Marshal(l.pos)
	if err != nil {
		return err
	}
	batch.Cursor = string(cursor)
	return l.in.Store(ctx, batch)
}
