package lane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/assistant/hub"
	"chela/internal/assistant/media"
	"chela/internal/base/clip"
	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

const (
	maxFiles     = 10 // in one input
	fetchTimeout = 3 * time.Minute
	fetchTries   = 4
	// maxKnownFiles bounds what a lane remembers of the files in its session.
	maxKnownFiles = 100
)

// takenFiles is what became of a batch's attachments.
type takenFiles struct {
	own, quoted map[int64]string // what the prompt says of them, by message
	images      llm.Content
	usable      bool // something is left to answer
}

// takeFiles fetches the newest of a batch's attachments, and tells the chat of
// any that was sent to the assistant in vain.
func (t *turn) takeFiles(ctx context.Context, batch []store.Message) (takenFiles, error) {
	files := takenFiles{own: map[int64]string{}, quoted: map[int64]string{}}
	left := 0
	for _, m := range batch {
		left += len(m.Files)
	}
	var troubles []string
	for _, m := range batch {
		owed := m.State == store.Pending
		if owed && (m.Text != "" || len(m.Files) == 0) {
			files.usable = true
		}
		for i, attachment := range m.Files {
			taken := t.takeFile(ctx, attachment, media.Tag(m.Key, i), left > maxFiles)
			left--
			files.add(m.ID, attachment, taken)
			if owed && taken.Err == nil {
				files.usable = true
			} else if owed {
				troubles = append(troubles, describeTrouble(attachment, taken.Err, t.parts.Config.Language()))
			}
		}
	}
	if troubles == nil || ctx.Err() != nil {
		return files, context.Cause(ctx)
	}
	return files, t.parts.Outbox.SayNow(t.speech(strings.Join(slices.Compact(troubles), "\n")))
}

func (f *takenFiles) add(message int64, attachment chats.Attachment, taken media.Taken) {
	if attachment.Quoted {
		f.quoted[message] += taken.Element
	} else {
		f.own[message] += taken.Element
	}
	f.images = append(f.images, taken.Image...)
}

func describeTrouble(attachment chats.Attachment, err error, l phrase.Language) string {
	if errors.Is(err, provider.ErrNoTranscriber) {
		return l.Say("file.no_transcription")
	}
	if attachment.Voice {
		return l.Say("file.voice_failed", err)
	}
	return l.Say("file.failed", clip.Code(attachment.Name, 100), err)
}

// takeFile saves an attachment. One that is quoted again, as in every message of
// a thread, is only named.
func (t *turn) takeFile(ctx context.Context, attachment chats.Attachment, tag string, tooMany bool) media.Taken {
	known := t.log.files
	if element, ok := known[attachment.Ref]; ok && attachment.Quoted {
		return media.Taken{Element: element}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	open := func(ctx context.Context) (io.ReadCloser, error) {
		if tooMany {
			return nil, fmt.Errorf("more than %d files came at once", maxFiles)
		}
		return fetch(ctx, t.parts.Hub, t.lane.Chat, attachment)
	}
	file := media.File{Name: attachment.Name, Tag: tag, Voice: attachment.Voice, Open: open}
	taken := t.parts.Inbox.Take(ctx, t.lane.Group, file)
	if taken.Err == nil {
		if len(known) >= maxKnownFiles {
			clear(known)
		}
		known[attachment.Ref] = taken.Element
	}
	return taken
}

// fetch tries a few times, since after a restart a lane may be quicker than its
// channel's connection.
func fetch(ctx context.Context, channels *hub.Hub, chat chats.Address, file chats.Attachment) (io.ReadCloser, error) {
	if file.Size > channel.MaxAttachment {
		return nil, channel.ErrTooLarge
	}
	fetcher, ok := hub.As[channel.Fetcher](channels, chat)
	if !ok {
		return nil, errors.New("the channel is not set up")
	}
	for try := 1; ; try++ {
		content, err := fetcher.Fetch(ctx, file.Ref)
		if err == nil || channel.Classify(err).Permanent || try == fetchTries {
			return content, err
		}
		if !worker.Sleep(ctx, worker.Backoff(try, time.Minute), nil) {
			return nil, err
		}
	}
}
