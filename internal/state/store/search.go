package store

import (
	"math"
	"slices"
	"strings"
	"time"
)

// A Doc is something that search can find: a message, or a passage of a file.
type Doc struct {
	ID     int64 // a message's id, or a passage's negated
	Group  int64 // set only for indexing
	Lane   int64
	Source string    // the sender's name or the file's
	At     time.Time // zero for a passage
	Text   string
}

// IsMessage reports whether d is a message, and not a passage.
func (d Doc) IsMessage() bool { return d.ID > 0 }

func (tx *Tx) docs(query string, args ...any) []Doc {
	columns := func(d *Doc) []any { return []any{&d.ID, &d.Lane, &d.Source, millis{&d.At}, &d.Text} }
	return list(tx, columns, query, args...)
}

// A Period is the time from From to just before To. A zero time leaves that end open.
type Period struct{ From, To time.Time }

// IsZero reports whether both ends are open.
func (p Period) IsZero() bool { return p.From.IsZero() && p.To.IsZero() }

// Holds reports whether t is in the period.
func (p Period) Holds(t time.Time) bool {
	return !t.Before(p.From) && (p.To.IsZero() || t.Before(p.To))
}

// end returns To as it is stored, or else a time after all others.
func (p Period) end() int64 {
	if p.To.IsZero() {
		return math.MaxInt64
	}
	return p.To.UnixMilli()
}

// args returns the arguments for a query that has inPeriod and a limit.
func (p Period) args(group string, limit int) []any { return []any{group, at(p.From), p.end(), limit} }

// An IDRange is the message ids from First to Last.
type IDRange struct{ First, Last int64 }

const (
	selectDocs = "SELECT id, lane, sender_name, sent_at, text FROM "
	inGroup    = "lane IN (SELECT id FROM lanes WHERE folder = ?)"
	inPeriod   = "messages INDEXED BY messages_by_time WHERE " + inGroup + " AND sent_at >= ? AND sent_at < ?"
	// isShown leaves out commands, and the very question that is being answered.
	isShown = "kind IN ('person', 'assistant') AND state != 'pending' AND text != ''"
)

// UnindexedMessages returns the first messages that are not yet in the index.
// Those that nobody would search for have no text.
func (tx *Tx) UnindexedMessages(limit int) []Doc {
	const query = `SELECT m.id, g.id, m.sender_name, iif(m.kind IN ('person', 'assistant'), m.text, '')
		FROM messages m CROSS JOIN lanes l ON l.id = m.lane CROSS JOIN groups g ON g.folder = l.folder
		WHERE m.id > (SELECT through FROM search_progress) ORDER BY m.id LIMIT +?`
	return list(tx, func(d *Doc) []any { return []any{&d.ID, &d.Group, &d.Source, &d.Text} }, query, limit)
}

// SetIndexed records the last message that is in the index.
func (tx *Tx) SetIndexed(through int64) { tx.exec("UPDATE search_progress SET through = ?", through) }

// Index makes a document findable by its keys, which are separated by spaces.
func (tx *Tx) Index(doc int64, keys string) {
	tx.exec("INSERT INTO search (rowid, terms) VALUES (?, ?)", doc, keys)
}

// allOf returns the FTS5 query for documents that have all the keys. A key has no quotation mark.
func allOf(keys []string) string { return `"` + strings.Join(keys, `" "`) + `"` }

// matches returns the ids that a query of the index selects. One row of JSON is
// several times quicker to fetch than a row for each.
func (tx *Tx) matches(where string, args ...any) []int64 {
	query := "SELECT json_group_array(rowid) FROM (SELECT rowid FROM search WHERE search MATCH ? AND " + where + ")"
	ids, _ := first(list(tx, func(ids *[]int64) []any { return []any{asJSON{ids}} }, query, args...))
	return ids
}

// MatchMessages returns the newest messages in a range that have all the keys, the newest first.
func (tx *Tx) MatchMessages(keys []string, ids IDRange, limit int) []int64 {
	return tx.matches("rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT +?", allOf(keys), ids.First, ids.Last, limit)
}

// MatchPassages returns the newest passages that have all the keys.
func (tx *Tx) MatchPassages(keys []string, limit int) []int64 {
	return tx.matches("rowid < 0 ORDER BY rowid LIMIT +?", allOf(keys), limit)
}

// CountDocs counts a group's messages and passages, each up to limit.
func (tx *Tx) CountDocs(group string, limit int) int {
	return scalar[int](tx, `SELECT (SELECT count(*) FROM (SELECT 1 FROM messages WHERE `+inGroup+` LIMIT +?))
		+ (SELECT count(*) FROM (SELECT 1 FROM passages WHERE folder = ?1 LIMIT +?2))`, group, limit)
}

// MessageIDs returns the range in which the ids of a group's messages of a period lie. Ids follow
// time except around late or imported messages, so it looks at many messages at each end.
func (tx *Tx) MessageIDs(group string, p Period) IDRange {
	const atEachEnd = 2000
	if p.IsZero() {
		return IDRange{1, math.MaxInt64}
	}
	const query = `SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM (
		SELECT id FROM (SELECT id FROM ` + inPeriod + ` ORDER BY sent_at LIMIT +?) UNION ALL
		SELECT id FROM (SELECT id FROM ` + inPeriod + ` ORDER BY sent_at DESC LIMIT +?))`
	args := p.args(group, atEachEnd)
	columns := func(r *IDRange) []any { return []any{&r.First, &r.Last} }
	ids, _ := first(list(tx, columns, query, slices.Concat(args, args)...))
	return ids
}

// MessagesIn returns the ids of a group's first messages in a period.
func (tx *Tx) MessagesIn(group string, p Period, limit int) []int64 {
	return column[int64](tx, "SELECT id FROM "+inPeriod+" ORDER BY sent_at LIMIT +?", p.args(group, limit)...)
}

// DocsIn returns the first things that were said in a group in a period.
func (tx *Tx) DocsIn(group string, p Period, limit int) []Doc {
	return tx.docs(selectDocs+inPeriod+" AND "+isShown+" ORDER BY sent_at LIMIT +?", p.args(group, limit)...)
}

// Doc returns a document, provided that it is the group's and may be shown.
func (tx *Tx) Doc(group string, id int64) (Doc, bool) {
	if id > 0 {
		const isGroups = "(SELECT folder FROM lanes WHERE lanes.id = lane) = ?"
		return first(tx.docs(selectDocs+"messages WHERE id = ? AND "+isGroups+" AND "+isShown, id, group))
	}
	return first(tx.docs("SELECT -id, 0, name, 0, text FROM passages WHERE id = ? AND folder = ?", -id, group))
}

// Around returns a message with what was said in the reach messages of its lane on each side, in order.
func (tx *Tx) Around(m Doc, reach int) []Doc {
	const inLane = "SELECT id FROM messages INDEXED BY messages_by_lane WHERE lane = ?1 AND "
	const query = selectDocs + `messages WHERE id IN (
		SELECT id FROM (` + inLane + `id < ?2 ORDER BY id DESC LIMIT +?3) UNION ALL
		SELECT id FROM (` + inLane + `id >= ?2 ORDER BY id LIMIT ?3 + 1)) AND ` + isShown + " ORDER BY id"
	return tx.docs(query, m.Lane, m.ID, reach)
}

// IndexedFiles returns the stamps of a group's indexed files, by name.
func (tx *Tx) IndexedFiles(group string) map[string]string {
	type file struct{ name, stamp string }
	columns := func(f *file) []any { return []any{&f.name, &f.stamp} }
	stamps := map[string]string{}
	for _, f := range list(tx, columns, "SELECT DISTINCT name, stamp FROM passages WHERE folder = ?", group) {
		stamps[f.name] = f.stamp
	}
	return stamps
}

// AddPassage stores a piece of a file and returns its document id.
func (tx *Tx) AddPassage(group, name, stamp, text string) int64 {
	return -tx.insert("INSERT INTO passages (folder, name, stamp, text) VALUES (?, ?, ?, ?)", group, name, stamp, text)
}

// DeletePassages takes a file out of the index.
func (tx *Tx) DeletePassages(group, name string) {
	tx.exec("DELETE FROM search WHERE rowid IN (SELECT -id FROM passages WHERE folder = ? AND name = ?)", group, name)
	tx.exec("DELETE FROM passages WHERE folder = ? AND name = ?", group, name)
}
