package whatsapp

import (
	"cmp"
	"fmt"
	"strings"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types/events"

	"chela/internal/channel"
)

// content is what a message holds, whatever its type.
type content struct {
	text    string
	files   []channel.Attachment
	context *waE2E.ContextInfo // its quote and mentions; may be nil
}

// unwrap takes off the envelopes that whatsmeow removes only at the top level.
func unwrap(m *waE2E.Message) *waE2E.Message {
	return (&events.Message{RawMessage: m}).UnwrapRaw().Message
}

// read returns no text and no files for what is not meant to be read.
func read(m *waE2E.Message) content {
	m = cmp.Or(m.GetGroupMentionedMessage().GetMessage(), m.GetSpoilerMessage().GetMessage(), m, &waE2E.Message{})
	video := cmp.Or(m.VideoMessage, m.PtvMessage)
	poll := cmp.Or(m.PollCreationMessage, m.PollCreationMessageV2, m.PollCreationMessageV3, m.PollCreationMessageV5, m.PollCreationMessageV6)
	switch {
	case m.ExtendedTextMessage != nil:
		return content{text: m.ExtendedTextMessage.GetText(), context: m.ExtendedTextMessage.GetContextInfo()}
	case m.ImageMessage != nil:
		return attached(m.ImageMessage, m.ImageMessage.GetCaption(), "photo", "")
	case video != nil:
		return attached(video, video.GetCaption(), "video", "")
	case m.DocumentMessage != nil:
		return attached(m.DocumentMessage, m.DocumentMessage.GetCaption(), "file", m.DocumentMessage.GetFileName())
	case m.AudioMessage != nil:
		audio := attached(m.AudioMessage, "", "audio", "")
		audio.files[0].Voice = m.AudioMessage.GetPTT()
		return audio
	case m.StickerMessage != nil:
		return described(m.StickerMessage, "sticker")
	case m.LocationMessage != nil:
		place := m.LocationMessage
		return described(place, "location", coordinates(place), place.GetName(), place.GetAddress())
	case m.LiveLocationMessage != nil:
		place := m.LiveLocationMessage
		return described(place, "live location", coordinates(place), place.GetCaption())
	case m.ContactMessage != nil:
		return described(m.ContactMessage, "contact", m.ContactMessage.GetDisplayName())
	case m.ContactsArrayMessage != nil:
		return described(m.ContactsArrayMessage, "contacts", m.ContactsArrayMessage.GetDisplayName())
	case m.EventMessage != nil:
		return described(m.EventMessage, "event", m.EventMessage.GetName())
	case m.GroupInviteMessage != nil:
		return described(m.GroupInviteMessage, "invitation to a group", m.GroupInviteMessage.GetGroupName())
	case poll != nil:
		return described(poll, "poll", poll.GetName())
	}
	return content{text: m.GetConversation()}
}

// summary is the content as text alone, for a quote.
func (c content) summary() string {
	for _, file := range c.files {
		c.text += "\n" + channel.Describe("file", file.Name)
	}
	return strings.TrimSpace(c.text)
}

type contextual interface{ GetContextInfo() *waE2E.ContextInfo }

func described(m contextual, kind string, details ...string) content {
	return content{text: channel.Describe(kind, details...), context: m.GetContextInfo()}
}

type located interface {
	GetDegreesLatitude() float64
	GetDegreesLongitude() float64
}

func coordinates(place located) string {
	return fmt.Sprintf("%.5f, %.5f", place.GetDegreesLatitude(), place.GetDegreesLongitude())
}
