package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	web "github.com/slack-go/slack"

	"chela/internal/channel"
)

// Send implements [channel.Channel]. A refusal delivers nothing, so trying a
// simpler way after one cannot post twice.
func (a *app) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	chat, err := chatID(out.Chat)
	if err != nil {
		return "", err
	}
	if out.File != nil {
		return a.upload(ctx, chat, out.Thread, out.File)
	}
	if out.Replaces != "" {
		if id, err := a.write(ctx, chat, out.Chunk, web.MsgOptionUpdate(out.Replaces)); !refused(err) {
			return id, err
		}
	}
	if out.Thread != "" {
		return a.write(ctx, chat, out.Chunk, web.MsgOptionTS(out.Thread))
	}
	return a.write(ctx, chat, out.Chunk, web.MsgOptionPost())
}

// write puts a chunk in a place: as blocks, or as plain text if Slack refuses those.
func (a *app) write(ctx context.Context, chat string, chunk channel.Chunk, place web.MsgOption) (string, error) {
	var blocks web.Blocks
	if json.Unmarshal([]byte(chunk.Markup), &blocks) == nil {
		id, err := a.post(ctx, chat, chunk.Plain, blocks.BlockSet, place)
		if !answered(err, "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long") {
			return id, err
		}
	}
	return a.post(ctx, chat, chunk.Plain, nil, place)
}

func (a *app) post(ctx context.Context, chat, text string, blocks []web.Block, place web.MsgOption) (id string, _ error) {
	options := []web.MsgOption{
		place,
		web.MsgOptionBlocks(blocks...),
		// Escaped and left unparsed, the text cannot mention anyone.
		web.MsgOptionText(text, true), web.MsgOptionParse(false), web.MsgOptionDisableMarkdown(),
		// For a preview Slack would fetch any URL that the model wrote, and so
		// carry data past the sandbox's network policy.
		web.MsgOptionDisableLinkUnfurl(), web.MsgOptionDisableMediaUnfurl(),
	}
	err := call(ctx, func(ctx context.Context) (err error) {
		_, id, _, err = a.api.SendMessageContext(ctx, chat, options...)
		return err
	})
	if err == nil && id == "" {
		err = errNotSlack
	}
	return id, err
}

func (a *app) upload(ctx context.Context, chat, thread string, file *channel.File) (string, error) {
	if len(file.Data) == 0 {
		return "", permanent("%q is empty, and slack takes no empty file", file.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	sent, err := a.api.UploadFileContext(ctx, web.UploadFileParameters{
		Channel:         chat,
		ThreadTimestamp: thread,
		Filename:        cmp.Or(file.Name, "file"),
		Title:           file.Name,
		FileSize:        len(file.Data),
		Reader:          bytes.NewReader(file.Data),
	})
	if err != nil {
		return "", classify(err)
	}
	return sent.ID, nil
}

// Draft implements [channel.Drafter].
func (a *app) Draft(ctx context.Context, out channel.Outgoing) (string, error) {
	return a.Send(ctx, out)
}

// Retract implements [channel.Drafter].
func (a *app) Retract(ctx context.Context, chat channel.Address, _, id string) error {
	in, err := chatID(chat)
	if err != nil {
		return err
	}
	return call(ctx, func(ctx context.Context) error {
		_, _, err := a.api.DeleteMessageContext(ctx, in, id)
		return err
	})
}

// Typing implements [channel.Typist]. Slack lets an app show a status only in a
// thread, where it lasts until the answer or for two minutes.
func (a *app) Typing(ctx context.Context, chat channel.Address, thread string) error {
	in, err := chatID(chat)
	if err != nil || thread == "" {
		return err
	}
	status := web.AssistantThreadsSetStatusParameters{ChannelID: in, ThreadTS: thread, Status: "is typing..."}
	return call(ctx, func(ctx context.Context) error { return a.api.SetAssistantThreadsStatusContext(ctx, status) })
}
