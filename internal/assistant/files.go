package assistant

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/hub"
	"chela/internal/llm"
	"chela/internal/media"
	"chela/internal/outbox"
	"chela/internal/store"
	"chela/internal/worker"
)

const (
	maxFiles     = 10 // in one input, or one call of send_message
	fetchTimeout = 3 * time.Minute
)

// takeFiles fetches the newest of a batch's attachments, and tells the chat of
// any that was sent to the assistant in vain. It returns what the prompt says of
// them by message, and whether anything is left to answer.
func (t *turn) takeFiles(ctx context.Context, batch []store.Message) (elements map[int64]string, images llm.Content, usable bool, err error) {
	skip := -maxFiles
	for _, m := range batch {
		skip += len(m.Files)
	}
	elements = map[int64]string{}
	var troubles []string
	for _, m := range batch {
		owed := m.State == store.Pending
		usable = usable || owed && (m.Text != "" || len(m.Files) == 0)
		for i, attachment := range m.Files {
			skip--
			taken := t.takeFile(ctx, attachment, fmt.Sprint(m.ID, "-", i+1), skip >= 0)
			elements[m.ID], images = elements[m.ID]+taken.Element, append(images, taken.Image...)
			switch {
			case !owed:
			case taken.Err == nil:
				usable = true
			case attachment.Voice:
				troubles = append(troubles, fmt.Sprintf("I could not listen to that voice note: %v.", taken.Err))
			default:
				troubles = append(troubles, fmt.Sprintf("I could not take %s: %v.", clip.Code(attachment.Name, 100), taken.Err))
			}
		}
	}
	if troubles != nil && ctx.Err() == nil {
		err = t.Store.Write(func(tx *store.Tx) {
			t.outbox.Say(tx, outbox.Speech{Subject: t.subject, Folder: t.Folder, Chat: t.Chat, Thread: t.Thread, Text: strings.Join(slices.Compact(troubles), "\n")})
		})
	}
	return elements, images, usable, err
}

func (t *turn) takeFile(ctx context.Context, attachment channel.Attachment, tag string, tooMany bool) media.Taken {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return media.Take(ctx, t.Harness, t.Folder, media.File{
		Name: attachment.Name, Tag: tag, Voice: attachment.Voice,
		Open: func(ctx context.Context) (io.ReadCloser, error) {
			switch fetcher, ok := hub.As[channel.Fetcher](t.Hub, t.Chat); {
			case tooMany:
				return nil, fmt.Errorf("more than %d files came at once", maxFiles)
			case attachment.Size > channel.MaxAttachment:
				return nil, channel.ErrTooLarge
			case !ok:
				return nil, errors.New("the channel is not set up")
			default:
				return fetch(ctx, fetcher, attachment.Ref)
			}
		},
	})
}

// fetch tries a few times, since after a restart a lane may be quicker than its
// channel's connection.
func fetch(ctx context.Context, fetcher channel.Fetcher, ref string) (io.ReadCloser, error) {
	for failures := 1; ; failures++ {
		r, err := fetcher.Fetch(ctx, ref)
		if err == nil || channel.Classify(err).Permanent || failures > 3 || !worker.Sleep(ctx, worker.Backoff(failures, time.Minute), nil) {
			return r, err
		}
	}
}
