package telegram

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"chela/internal/channel"
)

// convert reports false for what is not a person's message to be heard.
func (b *bot) convert(m *message, edited bool) (channel.Message, bool) {
	msg := channel.Message{
		ID:         b.messageID(m),
		Chat:       address(m.Chat.ID),
		ChatName:   m.Chat.name(),
		Private:    m.Chat.private(),
		SenderName: m.senderName(),
		Time:       time.Unix(m.Date, 0),
		Text:       m.text(),
		Files:      m.attachments(),
		Album:      m.Album != "",
		Forwarded:  m.ForwardOrigin != nil || m.ViaBot != nil,
		Edited:     edited,
	}
	if len(msg.Files) == 0 {
		msg.Text = m.content()
	}
	fromBot := m.From.IsBot && m.SenderChat == nil
	moving := edited && m.Location != nil // a live location is edited every few seconds
	if msg.Text == "" && len(msg.Files) == 0 || fromBot || moving {
		return msg, false
	}
	if m.SenderChat == nil && m.From.ID != 0 {
		msg.Sender = person(m.From.ID)
	}
	if m.InTopic {
		msg.Thread = decimal(m.Thread)
	}
	// Within a topic, whatever replies to nothing replies to the topic's creation.
	if parent := m.ReplyTo; parent != nil && parent.TopicCreated == nil {
		msg.Quote = &channel.Quote{SenderName: parent.senderName(), Text: cmp.Or(m.Quote.Text, parent.content())}
		msg.Addressed = parent.From.ID == b.id
	} else if m.Quote.Text != "" { // from another chat
		msg.Quote = &channel.Quote{Text: m.Quote.Text}
	}
	if msg.Forwarded {
		return msg, true
	}

	msg.Addressed = msg.Addressed || b.mentionedIn(m)
	msg.Text = b.trimMention(msg.Text)
	if command, target, rest := splitCommand(msg.Text); target != "" {
		msg.Text, msg.Addressed = command+rest, true
		return msg, b.isMe(target)
	}
	return msg, true
}

// isMe reports whether mention, such as "@name", names this bot.
func (b *bot) isMe(mention string) bool {
	username := b.username.Load()
	return username != nil && strings.EqualFold(mention, "@"+*username)
}

func (b *bot) mentionedIn(m *message) bool {
	units, entities := m.words()
	return slices.ContainsFunc(entities, func(e entity) bool {
		text := string(utf16.Decode(units[e.Offset : e.Offset+e.Length]))
		return e.Type == "mention" && b.isMe(text) || e.Type == "text_mention" && e.User.ID == b.id
	})
}

// trimMention drops the bot's name from the start of text, if more follows.
func (b *bot) trimMention(text string) string {
	if first, rest := firstWord(text); b.isMe(first) && rest != "" {
		return strings.TrimSpace(rest)
	}
	return text
}

// splitCommand takes apart "/command@target rest". For other text, such as a
// path with an "@" in it, target is empty.
func splitCommand(text string) (command, target, rest string) {
	first, rest := firstWord(text)
	command, username, _ := strings.Cut(first, "@")
	if word, ok := strings.CutPrefix(command, "/"); !ok || !isName(word) || !isName(username) {
		return "", "", ""
	}
	return command, "@" + username, rest
}

func firstWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func isName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// words returns the text or caption, and the entities that lie within it.
func (m *message) words() ([]uint16, []entity) {
	units := utf16.Encode([]rune(m.Text + m.Caption))
	return units, slices.DeleteFunc(slices.Concat(m.Entities, m.CaptionEntities), func(e entity) bool {
		return e.Offset < 0 || e.Length < 0 || e.Length > len(units)-e.Offset
	})
}

// content returns the text and then a description of any media. The text comes
// first, as it may start with a trigger.
func (m *message) content() string { return strings.TrimSpace(m.text() + "\n" + m.describe()) }

// text returns the words, with hidden link targets written out.
func (m *message) text() string {
	var text strings.Builder
	units, entities := m.words()
	pos := 0
	for _, e := range entities {
		if end := e.Offset + e.Length; e.Type == "text_link" && end >= pos {
			text.WriteString(string(utf16.Decode(units[pos:end])) + " (" + e.URL + ")")
			pos = end
		}
	}
	text.WriteString(string(utf16.Decode(units[pos:])))
	return strings.TrimSpace(text.String())
}

func (m *message) senderName() string {
	if m.SenderChat != nil {
		return m.SenderChat.name()
	}
	return m.From.name()
}

// move reads the notice of an upgrade, which both the old and the new chat get.
func (m *message) move() (channel.Move, bool) {
	from, to := cmp.Or(m.MigrateFrom, m.Chat.ID), cmp.Or(m.MigrateTo, m.Chat.ID)
	return channel.Move{From: address(from), To: address(to)}, from != to
}

func (m *membership) join() (channel.Join, bool) {
	// In a private chat the change means only that the bot was blocked or unblocked.
	if m == nil || m.Chat.private() || m.Old.present() || !m.New.present() {
		return channel.Join{}, false
	}
	join := channel.Join{Chat: address(m.Chat.ID), ChatName: m.Chat.name()}
	if !m.From.IsBot { // an anonymous administrator appears as a bot
		join.By = person(m.From.ID)
	}
	return join, true
}
