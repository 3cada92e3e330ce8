package matrix

import (
	"context"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/channel"
	"chela/internal/state/chats"
)

// typingTime is short because a homeserver need not end the sign when a message comes.
const typingTime = 6 * time.Second

// Send implements [channel.Channel].
func (a *account) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	var sent id.EventID
	err := a.inRoom(ctx, out.Chat, func(l *login, in id.RoomID) (err error) {
		sent, err = l.send(ctx, in, out)
		return err
	})
	return string(sent), err
}

// Draft implements [channel.Drafter].
func (a *account) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	out.Key = "" // under the key of another draft or of the answer, it would be dropped as a repeat
	return a.Send(ctx, out)
}

// Retract implements [channel.Drafter]. Clients hide the edits with the original.
func (a *account) Retract(ctx context.Context, chat chats.Address, _, draft string) error {
	return a.inRoom(ctx, chat, func(l *login, in id.RoomID) error {
		_, err := l.api.RedactEvent(ctx, in, id.EventID(draft))
		return err
	})
}

// Typing implements [channel.Typist]. Matrix shows the sign for the whole room.
func (a *account) Typing(ctx context.Context, chat chats.Address, _ string) error {
	return a.inRoom(ctx, chat, func(l *login, in id.RoomID) error {
		_, err := l.api.UserTyping(ctx, in, true, typingTime)
		return err
	})
}

// inRoom calls act with the login and the chat's room, and explains any failure.
func (a *account) inRoom(ctx context.Context, chat chats.Address, act func(*login, id.RoomID) error) error {
	in, err := roomID(chat)
	if err != nil {
		return err
	}
	l, err := a.connect(ctx)
	if err == nil {
		err = act(l, in)
	}
	return explain(err)
}

func (l *login) send(ctx context.Context, in id.RoomID, out channel.Outgoing) (id.EventID, error) {
	room, err := l.rooms.get(ctx, in)
	if err != nil {
		return "", err
	}
	if room.encrypted() && !canEncrypt {
		return "", errNoEncryption
	}
	content := textContent(room, out.Chunk)
	var draft *post
	if out.File != nil {
		content, err = l.upload(ctx, room, out.File)
	} else if out.Replaces != "" {
		// The homeserver would take an edit of a deleted draft, and nobody would see it.
		draft, err = l.fetchPost(ctx, in, id.EventID(out.Replaces))
	}
	if err != nil {
		return "", err
	}
	content.Mentions = &event.Mentions{}
	if out.Silent {
		content.MsgType = event.MsgNotice
	}
	if draft != nil {
		content.SetEdit(draft.ID)
		_, err := l.put(ctx, room, out.Key, content)
		return draft.ID, err
	}
	if root := id.EventID(out.Thread); root != "" {
		content.RelatesTo = new(event.RelatesTo).SetThread(root, root)
	}
	if quoted := id.EventID(out.Quotes.ID); quoted != "" {
		content.GetRelatesTo().SetReplyTo(quoted)
	}
	return l.put(ctx, room, out.Key, content)
}

func textContent(room *room, chunk chats.Chunk) *event.MessageEventContent {
	// A preview would have a homeserver fetch any URL that the model wrote, and so
	// carry data past the sandbox's network policy. The empty list asks for none.
	content := &event.MessageEventContent{
		MsgType: event.MsgText, Body: chunk.Plain, BeeperLinkPreviews: []*event.BeeperLinkPreview{},
	}
	// Bots do not answer a notice, which prevents loops. But a notice rings no
	// phone, and in a private room a reminder must.
	if len(room.members) > 2 {
		content.MsgType = event.MsgNotice
	}
	if chunk.Markup != "" {
		content.Format = event.FormatHTML
		content.FormattedBody = chunk.Markup
	}
	return content
}

// put sends a message, encrypted if the room is. An empty key stands for a new one.
func (l *login) put(ctx context.Context, room *room, key string, content any) (id.EventID, error) {
	kind := event.EventMessage
	if room.encrypted() {
		encrypted, err := l.keys.encrypt(ctx, room, content)
		if err != nil {
			return "", err
		}
		kind = event.EventEncrypted
		content = encrypted
	}
	sent, err := l.api.SendMessageEvent(ctx, room.id, kind, content, mautrix.ReqSendEvent{TransactionID: key})
	if err != nil {
		return "", err
	}
	if sent == nil || sent.EventID == "" {
		return "", errNotMatrix
	}
	return sent.EventID, nil
}
