package recall

import (
	"context"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/worker"
	"chela/internal/state/store"
)

const (
	indexBatch = 200 // messages in a transaction, so that a reply never waits long
	// indexPause leaves the database to replies, and to other processes, between two batches.
	indexPause = 20 * time.Millisecond
)

// Each key of the index starts with its group's id, so a search never reads, or
// pays for, another group's entries.
func textKey(group int64, term string) string   { return strconv.FormatInt(group, 10) + "x" + term }
func senderKey(group int64, term string) string { return strconv.FormatInt(group, 10) + "s" + term }

func index(tx *store.Tx, doc store.Doc) {
	var keys []string
	for term := range termsOf(doc.Text) {
		keys = append(keys, textKey(doc.Group, term))
	}
	if keys == nil {
		return
	}
	if doc.IsMessage() {
		for term := range termsOf(doc.Source) {
			keys = append(keys, senderKey(doc.Group, term))
		}
	}
	tx.Index(doc.ID, strings.Join(keys, " "))
}

// Keys returns what the index has for each of a group's messages that has all the words of a text.
func Keys(group int64, text string) (keys []string) {
	for term := range termsOf(text) {
		keys = append(keys, textKey(group, term))
	}
	return keys
}

// IndexMessages makes every stored message findable, as fast as it can.
func IndexMessages(ctx context.Context, db *store.Store) error { return indexAll(ctx, db, 0) }

// IndexInBackground is [IndexMessages] at a pace that does not hold up replies.
func IndexInBackground(ctx context.Context, db *store.Store) error {
	return indexAll(ctx, db, indexPause)
}

func indexAll(ctx context.Context, db *store.Store, pause time.Duration) error {
	for {
		done, err := indexSome(ctx, db, 1)
		if done || err != nil {
			return err
		}
		worker.Sleep(ctx, pause, nil)
	}
}

// indexSome indexes up to some batches of messages, and reports whether that was all.
func indexSome(ctx context.Context, db *store.Store, batches int) (done bool, err error) {
	for range batches {
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		err = db.WriteUnsynced(func(tx *store.Tx) {
			docs := tx.UnindexedMessages(indexBatch)
			for _, doc := range docs {
				index(tx, doc)
			}
			if len(docs) > 0 {
				tx.SetIndexed(docs[len(docs)-1].ID)
			}
			done = len(docs) < indexBatch
		})
		if done || err != nil {
			break
		}
	}
	return done, err
}
