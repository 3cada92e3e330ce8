package email

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"chela/internal/channel"
	"chela/internal/clip"
)

const maxQuote = 2000 // bytes

// message turns an authenticated mail into what the assistant hears.
func (a *account) message(it *item, body content, from string) channel.Message {
	senderName := cmp.Or(clip.Line(it.addresses("From")[0].Name, maxLine), from)
	m := channel.Message{
		ID:         fingerprint(it, body),
		Chat:       chatOf(from),
		ChatName:   senderName,
		Thread:     it.thread(),
		Private:    true,
		Sender:     channel.Person(chatOf(from)),
		SenderName: senderName,
		Time:       it.arrived,
		Text:       body.text,
	}
	subject, ancestors := it.line("Subject"), it.ancestors()
	m.Forwarded = forwardSubject().MatchString(subject) || forwardMark().MatchString(body.text)
	switch {
	case m.Forwarded:
		m.Text = withSubject(subject, body.text)
	case len(ancestors) == 0:
		m.Text = withSubject(subject, withoutSignature(body.text))
	default:
		var quoted string
		if m.Text, quoted = splitReply(body.text); quoted != "" {
			m.Quote = &channel.Quote{Text: clip.Short(quoted, maxQuote)}
		}
		if _, m.Addressed = threadInID(ancestors[len(ancestors)-1]); m.Addressed && m.Quote != nil {
			m.Quote.SenderName = a.opts.Name
		}
	}
	return m
}

// withSubject puts the subject first, unless that would hide a command.
func withSubject(subject, text string) string {
	if subject == "" || text == "" || strings.HasPrefix(text, "/") {
		return cmp.Or(text, subject)
	}
	return "Subject: " + subject + "\n\n" + text
}

// fingerprint names a mail by what its signature fixes, which blank space and the
// Message-ID need not be. A copy thus has the same name wherever it turns up.
func fingerprint(it *item, body content) string {
	date, _ := it.header.Date() // checked when it was authenticated
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %q %q", date.Unix(), it.line("Subject"), strings.Fields(body.text))
	for _, file := range body.files {
		fmt.Fprintf(hash, " %q", file.Name)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
