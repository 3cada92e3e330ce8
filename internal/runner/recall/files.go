package recall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/runner/memory"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const (
	passageBytes = 800
	maxIndexWork = 8 << 20 // bytes of files for one search; the next does more
)

// A Mount is a folder of the owner's that a group may read.
type Mount struct {
	Source string                 // on the host, without links
	Target string                 // in the sandbox
	Hides  func(name string) bool // whether the sandbox hides an entry
	Gap    string                 // where the search for credentials gave up, if it did
}

// A file is a note or a document that may be searched.
type file struct {
	home.File // in a mount, its name is its path in the sandbox
	text      func() (string, error)
}

// A fileIndex brings the index up to date with a group's files, for one search.
type fileIndex struct {
	store        *store.Store
	group        store.Group
	dir          home.Hostile
	mounts       []Mount
	readDocument ReadDocument
	// visiting means that the caller is of another group, and has not been given this one's mounts.
	visiting bool

	searched map[string]bool // the names of the files whose passages may be shown
	gaps     []string        // what keeps the search from being whole, in words for the model
}

func (x *fileIndex) update(ctx context.Context) error {
	stamps, err := store.Get(x.store, func(tx *store.Tx) map[string]string { return tx.IndexedFiles(x.group.Name) })
	if err != nil {
		return err
	}
	files, complete := x.list(ctx)
	if !complete {
		x.gaps = append(x.gaps, "some folders are too large, too deep or unreadable")
	}
	x.searched = map[string]bool{}
	if err := x.indexChanged(ctx, files, stamps); err != nil {
		return err
	}
	maps.DeleteFunc(stamps, func(name, _ string) bool { return x.searched[name] })
	return x.dropUnlisted(stamps, complete)
}

func isNote(name string) bool {
	if strings.HasSuffix(name, "/") {
		return path.Base(name) != "node_modules"
	}
	return slices.Contains([]string{".md", ".txt"}, extension(name))
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// list returns the files of the group's folder and of its mounts, and whether those are all.
func (x *fileIndex) list(ctx context.Context) (files []file, complete bool) {
	own, complete := x.dir.Files(func(name string) bool { return isNote(name) || isDocument(name) })
	for _, f := range own {
		files = append(files, file{f, func() (string, error) { return x.readOwn(ctx, f.Name) }})
	}
	for _, m := range x.mounts {
		if m.Gap != "" {
			x.gaps = append(x.gaps, m.Gap)
		}
		notes, whole := home.Hostile(m.Source).Files(func(name string) bool {
			return isNote(name) && !m.Hides(strings.TrimSuffix(name, "/"))
		})
		complete = complete && whole
		for _, f := range notes {
			source := path.Join(m.Source, f.Name)
			f.Name = path.Join(m.Target, f.Name)
			files = append(files, file{f, func() (string, error) {
				return decodeText(home.ReadWithoutLinks(source, memory.MaxNoteBytes))
			}})
		}
	}
	return files, complete
}

func (x *fileIndex) readOwn(ctx context.Context, name string) (string, error) {
	if !needsParsing(name) {
		return decodeText(x.dir.Read(name, memory.MaxNoteBytes))
	}
	text, more, err := x.readDocument(ctx, x.group.Name, name)
	if more {
		return text, errLong
	}
	return text, err
}

func decodeText(data []byte, more bool, err error) (string, error) {
	if err == nil && more {
		err = errLong
	}
	return memory.Decode(data, more), err
}

// errLong comes with the start of a text that has more.
var errLong = errors.New("the text is too long")

// The stamp that is stored for a file also says if its text is not all in the index.
const (
	longMark   = " long"
	failedMark = " failed on "
)

// indexChanged indexes the files that differ from their stored stamps.
func (x *fileIndex) indexChanged(ctx context.Context, files []file, stamps map[string]string) error {
	// A file that cannot be read is tried again the next day, as a missing program may be there by then.
	failedToday := failedMark + time.Now().Format(time.DateOnly)
	var long, unreadable []string
	var work, postponed int
	for _, f := range files {
		stamp := stamps[f.Name]
		isCurrent := slices.Contains([]string{f.Stamp, f.Stamp + longMark, f.Stamp + failedToday}, stamp)
		if !isCurrent && work > maxIndexWork {
			postponed++
			continue
		}
		x.searched[f.Name] = true
		if !isCurrent {
			work += int(min(f.Size, memory.MaxNoteBytes))
			var err error
			if stamp, err = x.indexFile(ctx, f, failedToday); err != nil {
				return err
			}
		}
		switch stamp {
		case f.Stamp + longMark:
			long = append(long, f.Name)
		case f.Stamp + failedToday:
			unreadable = append(unreadable, f.Name)
		}
	}
	x.noteGap("only the first 2 MB of %s are searched", long)
	x.noteGap("the text of %s cannot be read", unreadable)
	if postponed > 0 {
		x.gaps = append(x.gaps, fmt.Sprint(postponed, " files are not indexed yet, and the next recall takes more"))
	}
	return nil
}

func (x *fileIndex) noteGap(format string, names []string) {
	if names != nil {
		x.gaps = append(x.gaps, fmt.Sprintf(format, clip.Code(strings.Join(names, ", "), 200)))
	}
}

// indexFile replaces a file's passages, and returns the stamp that it stored.
func (x *fileIndex) indexFile(ctx context.Context, f file, failed string) (stamp string, err error) {
	text, err := f.text()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, errLong):
		stamp = f.Stamp + longMark
	case err != nil:
		stamp = f.Stamp + failed
	default:
		stamp = f.Stamp
	}
	return stamp, x.store.WriteUnsynced(func(tx *store.Tx) {
		tx.DeletePassages(x.group.Name, f.Name)
		if text == "" {
			tx.AddPassage(x.group.Name, f.Name, stamp, "") // to hold the stamp
		}
		for _, passage := range passages(text) {
			id := tx.AddPassage(x.group.Name, f.Name, stamp, passage)
			index(tx, store.Doc{ID: id, Group: x.group.ID, Text: passage})
		}
	})
}

// dropUnlisted takes files that were not listed out of the index. After a partial
// listing, a file of the group's own stays unless it is known to be gone.
func (x *fileIndex) dropUnlisted(unlisted map[string]string, complete bool) error {
	var gone []string
	for name := range unlisted {
		inMount := path.IsAbs(name)
		switch {
		case inMount && x.visiting:
		case !inMount && !complete && !x.dir.Lacks(name):
			x.searched[name] = true
		default:
			gone = append(gone, name)
		}
	}
	return x.store.WriteUnsynced(func(tx *store.Tx) {
		for _, name := range gone {
			tx.DeletePassages(x.group.Name, name)
		}
	})
}

// passages splits text where a paragraph, a line or a word ends.
func passages(text string) []string {
	text = strings.ToValidUTF8(text, "\ufffd") // or there may be no character to cut at
	var all []string
	for text != "" {
		passage := firstPassage(text)
		all = append(all, passage)
		text = text[len(passage):]
	}
	return all
}

func firstPassage(text string) string {
	if len(text) <= passageBytes {
		return text
	}
	head := clip.Head(text, passageBytes)
	for _, boundary := range []string{"\n\n", "\n", "。", " "} {
		if i := strings.LastIndex(head, boundary); i > passageBytes/4 {
			return head[:i+len(boundary)]
		}
	}
	return head
}
