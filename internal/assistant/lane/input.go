package lane

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/assistant/command"
	"chela/internal/assistant/trigger"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/base/worker"
	"chela/internal/runner"
	"chela/internal/runner/policy"
	"chela/internal/runner/sites"
	"chela/internal/state/store"
)

// The limits of one input.
const (
	maxBatch      = 50 // messages that are owed an answer, and as many of each kind of context
	maxBatchBytes = 32 << 10
	albumGap      = 1500 * time.Millisecond // of quiet, after which an album is whole
)

// nextInput takes the lane's next messages after an id into the turn. It
// returns nil if there is nothing for the model.
func (t *turn) nextInput(ctx context.Context, after int64) (*runner.Input, error) {
	batch, chat, err := t.nextBatch(ctx, after)
	if len(batch) == 0 || err != nil {
		return nil, err
	}
	input := &runner.Input{}
	for _, m := range batch {
		input.Messages = append(input.Messages, m.Key)
		// A quotation is left out, since it may be of the assistant's own words.
		if m.Kind == store.FromPerson && m.Forwarded {
			input.Relayed += m.Text + "\n"
		} else if m.Kind == store.FromPerson {
			input.Typed += m.Text + "\n"
		}
		if m.Kind == store.FromHost && m.Text == sites.WebOpened {
			input.OpensWeb = true
		}
	}
	if t.first.Kind == store.FromTask {
		input.Content = llm.Text(t.first.Text)
		return input, nil
	}
	files, err := t.takeFiles(ctx, batch)
	if err != nil {
		return nil, err
	}
	last := batch[len(batch)-1]
	t.through = last.ID
	if !files.usable && after == 0 {
		return nil, nil
	}
	expansions, err := t.expandAll(batch, chat)
	if err != nil {
		return nil, err
	}
	text := render(batch, files, chat, t.parts.Config.Current().Zone) + expansions
	input.Content = append(llm.Text(text), files.images...)
	input.Timed = last.Kind == store.FromPerson && time.Since(last.SentAt).Abs() < time.Minute
	return input, nil
}

// expandAll returns the skills and prompt templates that a batch's messages call for.
func (t *turn) expandAll(batch []store.Message, chat store.Chat) (string, error) {
	var all strings.Builder
	for _, m := range batch {
		if m.Kind != store.FromPerson || m.State != store.Pending || m.Forwarded {
			continue
		}
		expanded, ok, err := t.expand(m.Text, chat)
		if err != nil {
			return "", err
		}
		if ok {
			all.WriteString("\n" + expanded)
		}
	}
	return all.String(), nil
}

func (t *turn) expand(text string, chat store.Chat) (expanded string, ok bool, err error) {
	lead, _ := trigger.Cut(text, trigger.Of(chat, t.parts.Config.Current().Assistant.Name))
	words := strings.Fields(lead)
	if len(words) == 0 || !strings.HasPrefix(words[0], "/") {
		return "", false, nil
	}
	return t.parts.Library.Expand(policy.LaneCaller(t.lane), words[0]+" "+tags.Escape(command.After(text)))
}

// nextBatch waits for an album to be whole, so that it makes one turn.
func (t *turn) nextBatch(ctx context.Context, after int64) (batch []store.Message, chat store.Chat, err error) {
	room := t.batchRoom(ctx)
	for {
		err = t.parts.Store.Read(func(tx *store.Tx) {
			batch = readBatch(tx, t.lane.ID, after, room)
			chat = tx.Chat(t.lane.Chat)
		})
		if len(batch) == 0 || err != nil {
			return nil, chat, err
		}
		last := batch[len(batch)-1]
		wait := min(albumGap, albumGap-time.Since(last.StoredAt))
		if !last.Album || wait <= 0 || !worker.Sleep(ctx, wait, nil) {
			return batch, chat, nil
		}
	}
}

// batchRoom returns how many bytes of messages the group's model can take at once.
// The run reports a group or a model that cannot be opened.
func (t *turn) batchRoom(ctx context.Context) int {
	group, err := t.parts.Store.Group(t.lane.Group)
	if err != nil {
		return maxBatchBytes
	}
	model, _, err := t.parts.Models.Open(ctx, group.Model)
	if err != nil {
		return maxBatchBytes
	}
	return min(maxBatchBytes, model.ContextWindow/3)
}

// readBatch returns the messages that make one input, oldest first: those that
// are owed an answer, and the newest context. Each of the two gets room bytes.
func readBatch(tx *store.Tx, lane, after int64, room int) []store.Message {
	pending := tx.PendingMessages(lane, after, maxBatch+1)
	if len(pending) > 0 && standsAlone(pending[0]) && after == 0 {
		return pending[:1]
	}
	n := countOwed(pending, room)
	if n == 0 {
		return nil
	}
	before := int64(math.MaxInt64)
	if n < len(pending) {
		before = pending[n].ID
	}
	newest := func(kind store.Kind) []store.Message { return tx.ContextMessages(lane, kind, after, before, maxBatch) }
	// A guest can cause any number of Chela's notices, so they get only a part of the room.
	notices, used := fit(newest(store.FromChela), room/4)
	// What the assistant itself sent gets its place first, since people will ask about it.
	others := slices.Concat(newest(store.FromAssistant), newest(store.FromHost), newest(store.FromPerson))
	others, _ = fit(others, room-used)
	batch := slices.Concat(pending[:n], notices, others)
	slices.SortFunc(batch, func(a, b store.Message) int { return cmp.Compare(a.ID, b.ID) })
	return batch
}

// standsAlone reports whether a message is an input of its own, and steers no run.
func standsAlone(m store.Message) bool {
	return m.Kind == store.FromTask || m.Kind == store.FromCommand
}

// countOwed returns how many of the first pending messages go into one input.
func countOwed(pending []store.Message, room int) (n int) {
	for _, m := range pending[:min(len(pending), maxBatch)] {
		room -= size(m)
		if standsAlone(m) || room < 0 && n > 0 {
			break
		}
		n++
	}
	return n
}

// fit returns the first messages that fit in room, and their size. None takes much more than half of it.
func fit(messages []store.Message, room int) (chosen []store.Message, used int) {
	for _, m := range messages {
		m.Text = clip.Short(m.Text, room/2)
		if used+size(m) > room {
			break
		}
		used += size(m)
		chosen = append(chosen, m)
	}
	return chosen, used
}

// size is about how many bytes a message takes in a prompt.
func size(m store.Message) int { return 100 + len(m.Text) + len(m.QuoteText) }
