// Package recall searches a group's past: its messages, its notes, the notes in
// its mounts and the documents that people sent. It uses no model.
//
// Start at [Searcher.Search]. The index says which documents have a term
// (search.go); those are read with their neighbours and ranked (rank.go); and the
// best are shown as stretches of conversation (show.go).
package recall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const (
	pageBytes = 6000
	maxPages  = 20
	// maxListed is about as many of the shortest messages as fill one page.
	maxListed = 600
	moreLine  = "[More with page %d.]"
	// catchUpAlone is how many batches a search indexes when no service does that in the background.
	catchUpAlone = 100
)

// A Searcher searches on behalf of one group.
type Searcher struct {
	Store *store.Store
	Home  home.Home
	Zone  *time.Location
	Group store.Group
	// Mounts returns the owner's folders that the group may read at this moment.
	Mounts       func() ([]Mount, error)
	ReadDocument ReadDocument
}

// A Request is the arguments of the tool. It needs a query or a time.
type Request struct {
	Query string `json:"query"`
	Since string `json:"since"`
	Until string `json:"until"`
	Page  int    `json:"page"`
	Group string `json:"group"`
}

// Tool returns the search as a tool.
func (s Searcher) Tool() agent.Tool {
	description := "Search past messages, notes and documents. Try it before you say that you do not know. " +
		"since and until (YYYY-MM-DD) also work with no query."
	properties := `"query": {"type": "string"}, "since": {"type": "string"}, "until": {"type": "string"},
		"page": {"type": "integer"}`
	if s.Group.Name == home.Main {
		description += " group searches another group."
		properties += `, "group": {"type": "string"}`
	}
	return agent.Define("recall", description, `{"type": "object", "properties": {`+properties+`}}`,
		func(ctx context.Context, _ agent.Call, r Request) (llm.Content, error) {
			text, err := s.Search(ctx, r)
			return llm.Text(text), err
		})
}

// Search returns one page of what a request finds, as the model reads it.
func (s Searcher) Search(ctx context.Context, r Request) (string, error) {
	group, err := s.groupNamed(r.Group)
	if err != nil {
		return "", err
	}
	period, err := parsePeriod(r.Since, r.Until, s.Zone)
	if err != nil {
		return "", err
	}
	number := max(r.Page, 1)
	if number > maxPages {
		return "", fmt.Errorf("there are at most %d pages; narrow the search with since and until", maxPages)
	}
	q := parseQuery(r.Query, s.Zone)
	var found findings
	switch {
	case len(q.tokens) > 0:
		found, err = s.find(ctx, group, q, period)
	case !period.IsZero():
		found, err = s.list(group, period, number*maxListed)
	default:
		err = errors.New("give a query with a word in it, or since or until")
	}
	if err != nil {
		return "", err
	}
	return found.page(number, s.Zone), nil
}

func (s Searcher) groupNamed(name string) (store.Group, error) {
	if name == "" || strings.EqualFold(name, s.Group.Name) {
		return s.Group, nil
	}
	if s.Group.Name != home.Main {
		return store.Group{}, errors.New("only main may search another group")
	}
	return s.Store.Group(name)
}

// findings are all that a search has found.
type findings struct {
	results []*result // in the order in which they get room
	clues   []clue
	gaps    []string // what could not be searched
}

// list returns the first messages of a period.
func (s Searcher) list(group store.Group, period store.Period, limit int) (found findings, err error) {
	err = s.Store.Read(func(tx *store.Tx) {
		latest := map[int64]int64{} // by lane
		for _, doc := range tx.DocsIn(group.Name, period, limit) {
			next := &result{Doc: doc, section: sectionOf(doc, s.Zone), previous: latest[doc.Lane]}
			found.results = append(found.results, next)
			latest[doc.Lane] = doc.ID
		}
	})
	return found, err
}

// find brings the index up to date, and ranks what it has for a query.
func (s Searcher) find(ctx context.Context, group store.Group, q query, period store.Period) (findings, error) {
	files, err := s.indexFiles(ctx, group, period)
	if err != nil {
		return findings{}, err
	}
	found := findings{gaps: files.gaps}
	done, err := indexSome(ctx, s.Store, 2)
	if err == nil && !done && !s.Home.Serving() {
		done, err = indexSome(ctx, s.Store, catchUpAlone)
	}
	if err != nil {
		return findings{}, err
	}
	if !done {
		found.gaps = append(found.gaps, "the index is being built, and lacks the newer messages; try again later, "+
			"or give since and until with no query")
	}

	lookup := search{group: group, zone: s.Zone, query: q, period: period, searched: files.searched}
	stretches, err := store.Get(s.Store, lookup.stretches)
	ranker := ranker{query: q, clues: lookup.clues, discounts: lookup.discounts, zone: s.Zone}
	found.clues = lookup.clues
	found.results = ranker.rank(stretches)
	return found, err
}

func (s Searcher) indexFiles(ctx context.Context, group store.Group, period store.Period) (*fileIndex, error) {
	files := &fileIndex{store: s.Store, group: group, dir: s.Home.Group(group.Name), readDocument: s.ReadDocument}
	if !period.IsZero() {
		files.gaps = []string{"notes and documents are left out with since or until"}
		return files, nil
	}
	if group.ID != s.Group.ID {
		files.visiting = true
		return files, files.update(ctx)
	}
	mounts, err := s.Mounts()
	if err != nil {
		return nil, err
	}
	files.mounts = mounts
	return files, files.update(ctx)
}

// page returns the page with a number, from 1.
func (f findings) page(number int, zone *time.Location) string {
	var warning string
	if f.gaps != nil {
		warning = "[Not everything was searched: " + tags.Escape(clip.Short(strings.Join(f.gaps, "; "), 1000)) + ".]\n"
	}
	if len(f.results) == 0 {
		return warning + "Nothing matches. Try other words or dates."
	}
	more := fmt.Sprintf(moreLine, number+1)
	rest := f.results
	var p *page
	for range number {
		if len(rest) == 0 {
			return warning + "There are no more results."
		}
		p = &page{zone: zone, clues: f.clues, room: pageBytes - len(warning) - len(moreLine)}
		rest = p.fill(rest)
	}
	if len(rest) == 0 {
		return warning + p.String()
	}
	return warning + p.String() + more
}
