package outbox

import (
	"context"
	"strings"

	"chela/internal/assistant/hub"
	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/state/store"
)

const (
	retractSubject = "retract:"
	// maxRetractions limits the tries on a channel that works, since the chat's messages wait behind them.
	maxRetractions = 5
)

// Retract has a lane's draft removed, if it has one, after all that is queued for its chat.
func (o *Outbox) Retract(tx *store.Tx, l store.Lane) {
	if l.Draft == "" {
		return
	}
	tx.SetDraft(l.ID, "")
	tx.Enqueue(store.Part{
		Subject: retractSubject + l.Draft, Digest: textDigest(l.Chat, ""), Chat: l.Chat, Thread: l.Thread,
		Replaces: l.Draft,
	})
	tx.After(func() { o.senders.Wake(l.Chat) })
}

// RetractAbandoned removes the drafts that a crash has left. No run may have begun.
func (o *Outbox) RetractAbandoned(tx *store.Tx) {
	for _, l := range tx.LanesWithDraft() {
		o.Retract(tx, l)
	}
}

func isRetraction(part store.Part) bool { return strings.HasPrefix(part.Subject, retractSubject) }

// sendRetraction makes one attempt. Nobody is told of a failure, since no words are lost.
func (o *Outbox) sendRetraction(ctx context.Context, part store.Part) {
	err := contained(ctx, func(ctx context.Context) error {
		drafter, ok := hub.As[channel.Drafter](o.hub, part.Chat)
		if !ok {
			return nil
		}
		return drafter.Retract(ctx, part.Chat, part.Thread, part.Replaces)
	})
	if err != nil {
		o.log.Debug("cannot remove a draft", "chat", part.Chat, "error", err)
	}
	o.record(ctx, func(tx *store.Tx) {
		isHopeless := part.Attempts+1 >= maxRetractions && tx.Channel(part.Chat.Channel()).Problem == ""
		if err == nil || channel.Refused(err) || isHopeless {
			tx.MarkSent(part, "")
			return
		}
		postpone(tx, part, err, max(channel.Classify(err).RetryAfter, worker.Backoff(part.Attempts+1, maxRetryPause)))
	})
}
