// Package forget removes a text, such as a pasted password, from everything that
// Chela has stored. [Find] shows where it is, and [Erase] overwrites it there.
//
// Nothing that this package returns has the text in it, so a report can be sent and stored.
package forget

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// A Report says where a secret is, or was.
type Report struct {
	Matches    []Match  // what is removed
	Kept       []string // the files that have it and are not changed
	Unsearched []string // the files and folders that cannot be read
}

// A Match is a file, or one kind of thing in the database.
type Match struct {
	Place   string
	Count   int    // of rows; 1 for a file
	Excerpt string // from the first
}

func (r *Report) add(place, excerpt string) {
	if i := slices.IndexFunc(r.Matches, func(m Match) bool { return m.Place == place }); i >= 0 {
		r.Matches[i].Count++
		return
	}
	r.Matches = append(r.Matches, Match{Place: place, Count: 1, Excerpt: excerpt})
}

// List returns up to limit matches, one to a line.
func (r Report) List(limit int) string {
	var lines []string
	for _, m := range r.Matches[:min(len(r.Matches), limit)] {
		lines = append(lines, fmt.Sprintf("%s (%d): %s", clip.Line(m.Place, 200), m.Count, m.Excerpt))
	}
	if more := len(r.Matches) - limit; more > 0 {
		lines = append(lines, fmt.Sprint("and ", more, " more places"))
	}
	return strings.Join(lines, "\n")
}

// Limits says where the secret stays, or may stay.
func (r Report) Limits(l phrase.Language) string {
	var text string
	if r.Kept != nil {
		text += l.Say("forget.kept", nameSome(r.Kept))
	}
	if r.Unsearched != nil {
		text += l.Say("forget.unsearched", nameSome(r.Unsearched))
	}
	return text + l.Say("forget.out_of_reach")
}

func nameSome(names []string) string {
	const most = 20
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, clip.Code(name, 200))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprint("and ", len(names)-most, " more"))
	}
	return strings.Join(shown, ", ")
}

// Find looks for a secret in a whole home, and changes nothing.
func Find(ctx context.Context, h home.Home, db *store.Store, s Secret) (Report, error) {
	var r Report
	err := db.Read(func(tx *store.Tx) {
		tx.FindText(s.isIn, func(c store.Cell) { r.addCell(c, s) })
	})
	if err != nil {
		return r, err
	}
	err = fileWalk{home: h, secret: s, report: &r}.run(ctx)
	return r, err
}

// addCell reports whether the cell can be masked.
func (r *Report) addCell(c store.Cell, s Secret) bool {
	if !isText(c.Content) && c.IsFile {
		r.Kept = append(r.Kept, "a file among the "+c.Place)
		return false
	}
	r.add(c.Place, s.excerpt(c.Content))
	return true
}

// Erase removes a secret from a whole home. It may run beside the service, and
// again after an interruption. It empties the search index, which is then built anew.
func Erase(ctx context.Context, h home.Home, db *store.Store, s Secret) (Report, error) {
	// The files go first, since the index and the history of memory are made from them.
	var r Report
	if err := (fileWalk{home: h, secret: s, erase: true, report: &r}).run(ctx); err != nil {
		return r, err
	}
	err := db.Write(func(tx *store.Tx) {
		tx.FindText(s.isIn, func(c store.Cell) {
			switch {
			case !r.addCell(c, s):
			case c.IsJSON:
				tx.ReplaceText(c, s.maskLines(c.Content))
			default:
				tx.ReplaceText(c, s.mask(c.Content))
			}
		})
		tx.ClearIndex()
	})
	if err != nil {
		return r, err
	}
	// A run may have copied it from the database to a file meanwhile.
	var late Report
	if err := (fileWalk{home: h, secret: s, erase: true, report: &late}).run(ctx); err != nil {
		return r, err
	}
	defer h.Wake()
	if err := db.Purge(); err != nil {
		return r, fmt.Errorf("it is removed, but old bytes of the database may still hold it; try again: %w", err)
	}
	return r, nil
}
