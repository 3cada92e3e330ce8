package toolkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/assistant/outbox"
	"chela/internal/base/clip"
	"chela/internal/channel"
	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/runner/reply"
	"chela/internal/runner/workspace"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const maxSentFiles = 10 // in one call

// A sender is the send_message tool of one run.
type sender struct {
	home       home.Home
	config     config.Source
	store      *store.Store
	workspaces *workspace.Workspaces
	outbox     *outbox.Outbox
	caller     policy.Caller
	audience   Audience
	asker      approval.Asker
	confirm    func(*store.Tx, string)
	speak      speaker // nil without a speech model
}

type sendArgs struct {
	Text  string        `json:"text"`
	Files []string      `json:"files"`
	Chat  chats.Address `json:"chat"`
	Voice bool          `json:"as_voice_note"`
}

func (s sender) tool() agent.Tool {
	chat := `, "chat": {"type": "string", "enum": ["owner"], "description": "Pass a guest's message to your owner"}`
	if s.caller.IsMain() {
		chat = `, "chat": {"type": "string", "description": "Address of another attached chat"}`
	}
	voice := ""
	if s.speak != nil {
		voice = `, "as_voice_note": {"type": "boolean"}`
	}
	schema := `{"type": "object", "required": ["text"], "properties": {
		"text": {"type": "string"},
		"files": {"type": "array", "items": {"type": "string"}, "description": "Paths"}` + chat + voice + `}}`
	const description = "Send a message or files now, before your final reply."
	return agent.Define("send_message", description, schema, s.call).InOrder()
}

func (s sender) call(ctx context.Context, _ agent.Call, in sendArgs) (llm.Content, error) {
	if in.Chat == ownerAddress && !s.caller.IsMain() {
		return s.passToOwner(in)
	}
	if in.Chat != "" && in.Chat != s.caller.Chat && !s.caller.IsMain() {
		return nil, errors.New("only main can send to another chat; the chat owner takes a message for the owner")
	}
	spool, err := s.home.TempFile()
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	files, err := s.copyFiles(ctx, in.Files, spool)
	if err != nil {
		return nil, err
	}
	text := reply.Visible(in.Text)
	if in.Voice {
		note, err := s.voiceNote(ctx, in.Chat, text)
		if err != nil {
			return nil, fmt.Errorf("nothing was sent, so answer in text: %w", err)
		}
		files = append(files, note)
		text = ""
	}
	if text == "" && files == nil {
		return nil, errors.New("there is nothing to send")
	}
	if in.Chat == "" && s.audience.Local.Say != nil {
		return llm.Text("Shown."), s.audience.Local.Say(text, files)
	}
	if err := s.approveFiles(in.Chat, text, files); err != nil {
		return nil, fmt.Errorf("nothing was sent: %w", err)
	}
	return s.queue(in.Chat, text, files)
}

// copyFiles copies files into spool, where the sandbox cannot change them. It
// reads through the sandbox, so a path means only what it does there.
func (s sender) copyFiles(ctx context.Context, paths []string, spool *os.File) ([]chats.File, error) {
	if len(paths) > maxSentFiles {
		return nil, fmt.Errorf("send at most %d files at once", maxSentFiles)
	}
	var files []chats.File
	var start int64
	for _, name := range paths {
		box, err := s.workspaces.Sandbox(s.caller)
		if err != nil {
			return nil, err
		}
		size, err := box.CopyFile(ctx, name, spool, max(1, channel.MaxAttachment-start))
		if err == nil && size == 0 {
			err = fmt.Errorf("%s is empty", name)
		}
		if err != nil {
			return nil, fmt.Errorf("nothing was sent (files may have %d MiB in all): %w", channel.MaxAttachment>>20,
				err)
		}
		files = append(files, chats.File{Name: path.Base(name), Content: io.NewSectionReader(spool, start, size)})
		start += size
	}
	return files, nil
}

// queue puts a message in the outbox for a chat, or if to is empty for the caller's own.
func (s sender) queue(to chats.Address, text string, files []chats.File) (llm.Content, error) {
	speech := outbox.Speech{
		Subject: s.audience.Subject, Group: s.caller.Group, Lane: s.audience.Lane,
		Text: text, Files: files, Spoken: true,
	}
	var queued bool
	err := s.store.Write(func(tx *store.Tx) {
		own, _ := tx.Lane(speech.Lane) // the chat may have moved since the run began
		speech.Chat = cmp.Or(to, own.Chat)
		if speech.Chat == own.Chat {
			speech.Thread = own.Thread
		}
		tx.Fail(s.check(tx, speech.Chat))
		queued = s.outbox.Say(tx, speech)
		if target := tx.Chat(speech.Chat); queued && target.Group != s.caller.Group && files == nil {
			s.showOwner(tx, s.asker.Language.Say("send.copy", s.nameOf(target), shown(text)))
		}
	})
	if err != nil {
		return nil, err
	}
	if !queued {
		return llm.Text("You have sent this already."), nil
	}
	return llm.Text("Queued for delivery. Do not repeat it in your reply."), nil
}

func (s sender) check(tx *store.Tx, chat chats.Address) error {
	group := tx.Chat(chat).Group
	switch {
	case chat == "":
		return errors.New("this group has no chat to send to")
	case s.caller.IsMain() && len(tx.Chats(string(chat))) > 0:
		return fmt.Errorf("%s is a group; give the address of one of its chats, such as %s",
			chat, tx.Chats(string(chat))[0].Address)
	case group == "" || group != s.caller.Group && !s.caller.IsMain():
		return fmt.Errorf("%s is not an attached chat; inspect lists them", chat)
	case s.outbox.Capped(tx, s.caller.Group):
		return errors.New("this group has sent all that it may in this hour (assistant.max_sends_per_hour)")
	case tx.CountQueued(chat) >= outbox.MaxQueued:
		return errors.New("too many messages are still waiting to reach that chat")
	}
	return nil
}

// approveFiles needs an owner's approval if files go to another group. That is for
// this very content, so a file cannot be changed once the owner has been asked.
func (s sender) approveFiles(to chats.Address, text string, files []chats.File) error {
	if to == "" || files == nil {
		return nil
	}
	var target store.Chat
	err := s.store.Read(func(tx *store.Tx) {
		target = tx.Chat(to)
		tx.Fail(s.check(tx, to))
	})
	if err != nil || target.Group == s.caller.Group {
		return err
	}
	var digests, items []string
	for _, file := range files {
		sum := sha256.New()
		if _, err := io.Copy(sum, file.Open()); err != nil {
			return err
		}
		digests = append(digests, fmt.Sprintf("%s %x", file.Name, sum.Sum(nil)))
		items = append(items, s.asker.Language.Say("send.file", clip.Code(clip.Exact(file.Name), 300), file.Size()))
	}
	question := s.asker.Language.Say("send.question", s.nameOf(target), strings.Join(items, "\n"))
	if text != "" {
		question += "\n\n" + s.asker.Language.Say("send.with_text", shown(text))
	}
	request, err := json.Marshal(map[string]any{"chat": to, "group": target.Group, "text": text, "files": digests})
	if err != nil {
		return err
	}
	return s.asker.Require(store.ForFile, string(request), question)
}

func (s sender) showOwner(tx *store.Tx, news string) {
	if !s.outbox.Alert(tx, "copy:"+s.audience.Subject, news, "") && s.audience.Lane == 0 {
		s.confirm(tx, news) // main has no chat, so the owner is on this machine
	}
}

func (s sender) nameOf(chat store.Chat) string {
	return s.asker.Language.Say("send.chat", clip.Code(cmp.Or(chat.Name, string(chat.Address)), 100), chat.Group)
}

// shown returns text so that an owner sees every character of it.
func shown(text string) string { return clip.Fenced(clip.Exact(text)) }
