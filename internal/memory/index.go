package memory

import (
	"context"
	"path"
	"strconv"
	"strings"

	"chela/internal/clip"
	"chela/internal/home"
	"chela/internal/store"
)

const (
	indexBatch      = 200 // messages a transaction, so that a reply never waits long
	passageBytes    = 1200
	maxIndexedBytes = 2 << 20 // of one file
	maxIndexWork    = 8 << 20 // of files for one search; the next does more
)

// scoped returns terms as the index holds them. Each starts with its group's
// id, so a search never reads, or pays for, another group's entries.
func scoped(group int64, terms []string) []string {
	prefix := strconv.FormatInt(group, 10) + "x"
	all := make([]string, len(terms))
	for i, term := range terms {
		all[i] = prefix + term
	}
	return all
}

func index(tx *store.Tx, doc store.Doc) {
	if found := terms(doc.Text, true); found != nil {
		tx.Index(doc.ID, strings.Join(scoped(doc.Group, found), " "))
	}
}

// IndexMessages makes every stored message findable.
func IndexMessages(ctx context.Context, db *store.Store) error {
	for more := true; more && ctx.Err() == nil; {
		err := db.WriteUnsynced(func(tx *store.Tx) {
			docs := tx.UnindexedMessages(indexBatch)
			for _, doc := range docs {
				index(tx, doc)
			}
			if more = len(docs) == indexBatch; len(docs) > 0 {
				tx.SetIndexed(docs[len(docs)-1].ID)
			}
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func isNote(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".md" || extension == ".txt" || strings.HasSuffix(name, "/") && path.Base(name) != "node_modules"
}

// indexFiles brings the index up to date with a group's notes and archives.
func indexFiles(ctx context.Context, db *store.Store, group store.Group, dir home.Hostile) error {
	gone, err := store.Get(db, func(tx *store.Tx) map[string]string { return tx.IndexedFiles(group.Folder) })
	if err != nil {
		return err
	}
	files, _ := dir.Files(isNote)
	work := 0
	for _, f := range files {
		stamp := gone[f.Name]
		delete(gone, f.Name)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if stamp == f.Stamp || stamp == "" && f.Size == 0 || work > maxIndexWork {
			continue
		}
		data, _, _ := dir.Read(f.Name, maxIndexedBytes) // what cannot be read cannot be found
		work += len(data)
		err := db.WriteUnsynced(func(tx *store.Tx) {
			tx.DeletePassages(group.Folder, f.Name)
			for _, text := range passages(string(home.Decode(data))) {
				index(tx, store.Doc{ID: tx.AddPassage(group.Folder, f.Name, f.Stamp, text), Group: group.ID, Text: text})
			}
		})
		if err != nil {
			return err
		}
	}
	return db.WriteUnsynced(func(tx *store.Tx) {
		for name := range gone {
			tx.DeletePassages(group.Folder, name)
		}
	})
}

// passages splits text where a paragraph, a line or a word ends.
func passages(text string) []string {
	var all []string
	for text = strings.ToValidUTF8(text, "\ufffd"); text != ""; { // or there may be no character to cut at
		passage := clip.Head(text, passageBytes)
		for _, boundary := range []string{"\n\n", "\n", "。", " "} {
			if i := strings.LastIndex(passage, boundary); i > passageBytes/4 && len(passage) < len(text) {
				passage = passage[:i+len(boundary)]
				break
			}
		}
		all, text = append(all, passage), text[len(passage):]
	}
	return all
}
