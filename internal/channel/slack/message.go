package slack

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"chela/internal/channel"
)

// slackbot writes reminders and notices, without the marks of a bot.
const slackbot = "USLACKBOT"

// convertAll returns the messages that people wrote.
func (l *listener) convertAll(ctx context.Context, chat string, messages []message) ([]channel.Message, error) {
	var converted []channel.Message
	for _, m := range messages {
		if !l.fromPerson(&m) {
			continue
		}
		msg, err := l.convert(ctx, chat, &m)
		if err != nil {
			return nil, err
		}
		if msg.Text != "" || len(msg.Files) > 0 {
			converted = append(converted, msg)
		}
	}
	return converted, nil
}

func (l *listener) fromPerson(m *message) bool {
	switch m.Subtype {
	case "", "file_share", "thread_broadcast", "me_message":
		return m.Bot == "" && m.User != "" && m.User != l.me.ID && m.User != slackbot
	}
	return false
}

func (l *listener) convert(ctx context.Context, chat string, m *message) (msg channel.Message, err error) {
	msg = channel.Message{
		ID:        m.Stamp,
		Chat:      address(chat),
		Private:   isDirect(chat),
		Sender:    person(m.User),
		Time:      timeOf(m.Stamp),
		Files:     attachments(m),
		Forwarded: len(shares(m)) > 0,
	}
	if msg.SenderName, err = l.personName(ctx, m.User); err != nil {
		return msg, err
	}
	msg.ChatName = msg.SenderName
	if !msg.Private {
		if msg.ChatName, err = l.chatName(ctx, chat); err != nil {
			return msg, err
		}
	}
	words, mentioned := l.trimMention(m.Text)
	msg.Addressed = mentioned
	if msg.Text, err = l.text(ctx, m, words); err != nil {
		return msg, err
	}
	if m.Thread != "" && m.Thread != m.Stamp {
		msg.Thread = m.Thread
		err = l.quoteParent(ctx, thread{chat, msg.Thread}, &msg)
	}
	return msg, err
}

// quoteParent makes a reply in a thread an answer to the thread's parent.
func (l *listener) quoteParent(ctx context.Context, t thread, msg *channel.Message) error {
	parent, err := l.parent(ctx, t)
	if parent == nil {
		return err
	}
	msg.Addressed = msg.Addressed || parent.User == l.me.ID
	msg.Quote = &channel.Quote{SenderName: parent.Username}
	if parent.User != "" {
		if msg.Quote.SenderName, err = l.personName(ctx, parent.User); err != nil {
			return err
		}
	}
	text, err := l.text(ctx, parent, parent.Text)
	for _, file := range attachments(parent) {
		text += "\n" + channel.Describe("file", file.Name)
	}
	msg.Quote.Text = strings.TrimSpace(text)
	return err
}

// trimMention reports whether text calls the assistant, and drops the call from
// its start if more follows.
func (l *listener) trimMention(text string) (string, bool) {
	code := "<@" + l.me.ID + ">"
	if rest, ok := strings.CutPrefix(strings.TrimSpace(text), code); ok && rest != "" {
		return rest, true
	}
	return text, strings.Contains(text, code)
}

// shares returns the messages that m forwards.
func shares(m *message) []card {
	return slices.DeleteFunc(slices.Clone(m.Cards), func(a card) bool { return !a.IsShare })
}

func files(m *message) []file {
	all := slices.Clone(m.Files)
	for _, share := range shares(m) {
		all = append(all, share.Files...)
	}
	return all
}

func attachments(m *message) []channel.Attachment {
	var list []channel.Attachment
	for _, f := range files(m) {
		if !f.External {
			voice := strings.HasPrefix(f.Name, "audio_message") // as Slack's apps name a recorded clip
			list = append(list, channel.Attachment{Name: cmp.Or(f.Name, f.ID), Size: f.Size, Voice: voice, Ref: f.ID})
		}
	}
	return list
}

// token matches an escaped character, or a link or mention in angle brackets.
var token = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`&(?:amp|lt|gt);|<[^<>]+>`) })

var unescaper = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">") })

// text returns words, then what m forwards, and a note of what cannot be fetched.
func (l *listener) text(ctx context.Context, m *message, words string) (_ string, err error) {
	for _, share := range shares(m) {
		words += "\n" + share.Text
	}
	text := token().ReplaceAllStringFunc(words, func(code string) string {
		if err == nil && code[0] == '<' {
			code, err = l.spell(ctx, code[1:len(code)-1])
		}
		return unescaper().Replace(code)
	})
	lines := []string{text}
	for _, f := range files(m) {
		if f.External {
			lines = append(lines, channel.Describe("file kept elsewhere", f.Name, f.URL))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n")), err
}

// spell makes readable what stands between angle brackets.
func (l *listener) spell(ctx context.Context, code string) (string, error) {
	target, label, _ := strings.Cut(code, "|")
	if id, ok := strings.CutPrefix(target, "@"); ok {
		found, err := l.personName(ctx, id)
		return "@" + found, err
	}
	if id, ok := strings.CutPrefix(target, "#"); ok {
		return l.chatName(ctx, id)
	}
	if special, ok := strings.CutPrefix(target, "!"); ok { // everyone, a user group or a date
		return cmp.Or(label, "@"+special), nil
	}
	// Slack makes a link of an address that was typed without its scheme.
	_, bare, _ := strings.Cut(target, ":")
	if label == "" || label == target || label == strings.TrimPrefix(bare, "//") {
		return cmp.Or(label, target), nil
	}
	return label + " (" + target + ")", nil
}
