package signal

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

// Sent is something that the account sent.
type Sent struct {
	Timestamp    int64
	Chat         string // a UUID or a group's id
	Text         string
	Styled       []string // each a style, a space and the text that it covers
	File         *File
	Quotes       string // the author and timestamp of the message that it replies to, with a slash between
	Edit         bool
	Voice        bool // the file is marked as a voice note
	NotifiesSelf bool // the account's phone gets it as a message, and not as a copy of its own
}

// A File is an attachment.
type File struct {
	Name string
	Type string
	Data []byte
}

// shown is a message as the recipient's app has it.
type shown struct {
	Sent               // its last revision
	timestamps []int64 // of all of them
}

// Next waits for a new message or edit, and returns each one once.
func (s *Server) Next(ctx context.Context) (Sent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent.Next(ctx, &s.mu)
}

// Visible returns the account's messages as people see them now: edited, and
// without those that are deleted.
func (s *Server) Visible() (visible []Sent) {
	s.mu.Change(func() {
		for _, m := range s.shown {
			visible = append(visible, m.Sent)
		}
	})
	return visible
}

// reach returns the one chat that a call names, if the account may write there.
func (s *Server) reach(p params) (string, *refusal) {
	chats := slices.Concat(p.Recipient, p.GroupID)
	switch {
	case len(chats) != 1:
		return "", userError("No recipients given")
	case len(p.GroupID) > 0 && (!s.chats[chats[0]] || !strings.HasSuffix(chats[0], "=")):
		return "", userError("Group not found: " + chats[0])
	case len(p.Recipient) > 0 && (!s.chats[chats[0]] || strings.HasSuffix(chats[0], "=")):
		return "", Fault{Result: "UNREGISTERED_FAILURE"}.refusal()
	}
	return chats[0], nil
}

func success(timestamp int64) object {
	return object{"timestamp": timestamp, "results": []object{{"type": "SUCCESS"}}}
}

func (s *Server) send(p params) (any, *refusal) {
	sent, err := readMessage(p)
	if err != nil {
		return nil, err
	}
	sent.Chat, err = s.reach(p)
	if err != nil {
		return nil, err
	}
	sent.Timestamp = s.timestamp()
	s.sent.Add(sent)
	if !sent.Edit {
		s.shown = append(s.shown, &shown{sent, []int64{sent.Timestamp}})
	}
	// An app drops, without a word, an eleventh edit or one of an earlier revision.
	for _, m := range s.shown {
		if m.Chat == sent.Chat && m.Timestamp == p.EditTimestamp && len(m.timestamps) <= 10 {
			m.Sent = sent
			m.timestamps = append(m.timestamps, sent.Timestamp)
		}
	}
	return success(sent.Timestamp), nil
}

var dataURI = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^data:([\w.+-]+/[\w.+-]+);filename=([^;,=]+);base64$`)
})

// readMessage also refuses two things that the real daemon sends on in a worse
// form: text that would be folded, and a style that lies outside the text.
func readMessage(p params) (Sent, *refusal) {
	sent := Sent{Text: p.Message, Edit: p.EditTimestamp != 0, Voice: p.VoiceNote}
	sent.NotifiesSelf = p.NotifySelf && !sent.Edit
	if p.Message == "" && len(p.Attachments) == 0 {
		return sent, userError("Sending empty message is not allowed, either a message, attachment or sticker must " +
			"be given.")
	} else if len(p.Message) > 2000 {
		return sent, userError("The text would travel as an attachment.")
	}
	if p.QuoteTimestamp != 0 {
		if p.QuoteAuthor == "" {
			return sent, userError("Quote author parameter is missing")
		}
		sent.Quotes = fmt.Sprint(p.QuoteAuthor, "/", p.QuoteTimestamp)
	}
	units := utf16.Encode([]rune(p.Message))
	for _, style := range p.TextStyles {
		var start, length uint32
		var name string
		_, err := fmt.Sscanf(style, "%d:%d:%s", &start, &length, &name)
		if err != nil || int(start+length) > len(units) ||
			!slices.Contains(strings.Fields("BOLD ITALIC SPOILER STRIKETHROUGH MONOSPACE"), name) {
			return sent, userError("Invalid textStyle syntax (" + style + ") expected 'start:length:STYLE'")
		}
		sent.Styled = append(sent.Styled, name+" "+string(utf16.Decode(units[start:start+length])))
	}
	for _, attachment := range p.Attachments {
		sent.File = readDataURI(attachment)
		if sent.File == nil {
			return sent, &refusal{
				Code: -32603, Message: "Failed to send message: no such file (AttachmentInvalidException)",
			}
		}
	}
	return sent, nil
}

func readDataURI(uri string) *File {
	header, encoded, _ := strings.Cut(uri, ",")
	match := dataURI().FindStringSubmatch(header)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if match == nil || err != nil || len(data) == 0 {
		return nil
	}
	name, err := url.QueryUnescape(match[2])
	if err != nil {
		return nil
	}
	return &File{Name: name, Type: match[1], Data: data}
}

func (s *Server) sendTyping(p params) (any, *refusal) {
	_, err := s.reach(p)
	return success(s.timestamp()), err
}

func (s *Server) remoteDelete(p params) (any, *refusal) {
	chat, err := s.reach(p)
	s.shown = slices.DeleteFunc(s.shown, func(m *shown) bool {
		return m.Chat == chat && slices.Contains(m.timestamps, p.TargetTimestamp)
	})
	return success(s.timestamp()), err
}
