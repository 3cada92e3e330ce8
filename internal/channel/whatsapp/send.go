package whatsapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

const (
	// The server takes an edit of any age, but the apps drop one after 15 minutes.
	editWindow = 14 * time.Minute
	// WhatsApp does not say how long a rate limit lasts.
	ratePause = time.Minute
)

// Send implements [channel.Channel].
func (a *account) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	id, err := a.deliver(ctx, out)
	if err == nil {
		a.loops.sent(out.Chat, time.Now())
	}
	return id, err
}

// Draft implements [channel.Drafter], by editing an ordinary message.
func (a *account) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	out.Key = "" // under one key, every version after the first would pass for a repeat
	id, err := a.deliver(ctx, out)
	if err != nil || id == out.Replaces {
		return id, err
	}
	return fmt.Sprintf("%s@%d", id, time.Now().Unix()), nil
}

// parseDraft reads a draft's id, which holds the time of its first version.
func parseDraft(draft string) (id types.MessageID, editable bool) {
	id, stamp, _ := strings.Cut(draft, "@")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return id, err == nil && time.Since(time.Unix(seconds, 0)) < editWindow
}

func (a *account) deliver(ctx context.Context, out channel.Outgoing) (string, error) {
	c, to, err := a.reach(ctx, out.Chat)
	if err != nil {
		return "", err
	}
	// A plain conversation has no place for a link preview or a mention.
	body := textMessage(a.sign(cmp.Or(out.Chunk.Markup, out.Chunk.Plain)))
	if out.File != nil {
		body, err = uploader{client: c, dir: a.opts.Dir, file: out.File, caption: a.signature()}.message(ctx)
		if err != nil {
			return "", classify(err)
		}
	}
	a.timers.mark(out.Chat, body)
	draft, editable := parseDraft(out.Replaces)
	if editable && out.File == nil {
		// Repeating an edit is harmless. The key stays free for a new message, in
		// case the draft is too old by the next attempt.
		return out.Replaces, a.send(ctx, c, to, ownID(""), c.BuildEdit(to, draft, body))
	}
	addQuote(body, out.Quotes)
	id := ownID(out.Key)
	if err := a.send(ctx, c, to, id, body); err != nil {
		return "", err
	}
	if isOwnID(draft) {
		if err := a.Retract(ctx, out.Chat, "", draft); err != nil {
			a.opts.Log.Warn("could not remove a whatsapp draft", "chat", out.Chat, "error", err)
		}
	}
	return id, nil
}

// Retract implements [channel.Drafter].
func (a *account) Retract(ctx context.Context, chat chats.Address, _, draft string) error {
	c, to, err := a.reach(ctx, chat)
	if err != nil {
		return err
	}
	id, _ := parseDraft(draft)
	return a.send(ctx, c, to, ownID(""), c.BuildRevoke(to, types.EmptyJID, id))
}

// Typing implements [channel.Typist]. On a shared number it would be the owner
// who seems to type.
func (a *account) Typing(ctx context.Context, chat chats.Address, _ string) error {
	c, to, err := a.reach(ctx, chat)
	if err != nil || a.shared {
		return err
	}
	return c.SendChatPresence(ctx, to, types.ChatPresenceComposing, types.ChatPresenceMediaText)
}

func textMessage(text string) *waE2E.Message { return &waE2E.Message{Conversation: &text} }

// addQuote makes a text a reply. The id of a message in a shared chat starts with
// its sender's LID, or with their number if no LID was known.
func addQuote(m *waE2E.Message, original channel.Original) {
	user, id, ok := strings.Cut(original.ID, "/")
	if !ok {
		return
	}
	sender := types.NewJID(user, types.DefaultUserServer)
	if person(sender) != original.Sender {
		sender.Server = types.HiddenUserServer
	}
	info := contextOf(m)
	info.StanzaID = &id
	info.Participant = new(sender.String())
	info.QuotedMessage = textMessage(original.Text)
}

// contextOf returns the context of a text message, which it first gives one if need be.
func contextOf(m *waE2E.Message) *waE2E.ContextInfo {
	if m.ExtendedTextMessage == nil {
		m.ExtendedTextMessage = &waE2E.ExtendedTextMessage{Text: m.Conversation, ContextInfo: &waE2E.ContextInfo{}}
		m.Conversation = nil
	}
	return m.ExtendedTextMessage.ContextInfo
}

func (a *account) send(ctx context.Context, c client, to types.JID, id types.MessageID, body *waE2E.Message) error {
	_, err := c.SendMessage(ctx, to, body, whatsmeow.SendRequestExtra{ID: id})
	if err == nil {
		return nil
	}
	err = classify(err)
	if errors.Is(err, errRestricted) {
		a.restricted.add(address(to))
	}
	return err
}

// classify reads the text of two errors that whatsmeow gives no type.
func classify(err error) error {
	refused := func(codes ...string) bool {
		code, ok := strings.CutPrefix(err.Error(), whatsmeow.ErrServerReturnedError.Error()+" ")
		return ok && slices.Contains(codes, code)
	}
	switch {
	case errors.Is(err, channel.ErrTooLarge):
		return err
	case isAny(err, whatsmeow.ErrNotInGroup, whatsmeow.ErrGroupNotFound):
		return channel.Permanent("the number is not in this whatsapp group; add it there")
	case strings.HasPrefix(err.Error(), "no LID found"):
		return channel.Permanent("this number is not on whatsapp; check it and its country code")
	case refused("463"):
		return errRestricted
	case refused("401", "403", "404"):
		return channel.Permanent("whatsapp refused the message (%w); "+
			"check on the phone that the number may write in this chat", err)
	case refused("429"), errors.Is(err, whatsmeow.ErrIQRateOverLimit):
		return &channel.Error{Err: fmt.Errorf("whatsapp asks for a pause: %w", err), RetryAfter: ratePause}
	}
	return fmt.Errorf("send to whatsapp: %w", err)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
