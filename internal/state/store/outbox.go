package store

import (
	"time"

	"chela/internal/state/chats"
)

// A Part is one message in the outbox: a chunk of a text, or a file. One that
// has neither removes the message that it replaces.
type Part struct {
	ID      int64
	Subject string // the run or event that it comes from
	Digest  string // of the chat and the whole text or file
	Index   int
	Group   string // whose hourly cap it counts against; empty: nobody's
	Chat    chats.Address
	Thread  string
	Chunk   chats.Chunk
	File    chats.File // no name: not a file
	Buttons []chats.Button

	Replaces string // the service's id of a message whose place it takes, such as a draft
	Quotes   int64  // the id of the message that it is shown as a reply to, or 0

	Key       string // random, for services that can drop a repeat
	CreatedAt time.Time
	Attempts  int
	NotBefore time.Time
	Problem   string

	ChunksSent int // of a text that was queued before it could be rendered
}

const partFields = "subject, digest, part, folder, chat, thread, markup, plain, file_name, replaces, " +
	"created_at, key, buttons, quotes"

func (p *Part) fields() []any {
	return []any{
		&p.Subject, &p.Digest, &p.Index, &p.Group, &p.Chat, &p.Thread, &p.Chunk.Markup, &p.Chunk.Plain,
		&p.File.Name, &p.Replaces, millis{&p.CreatedAt}, &p.Key, asJSON{&p.Buttons}, &p.Quotes,
	}
}

// Enqueue adds a part, and reports whether its subject had not said it before.
// A part without a chat is held.
func (tx *Tx) Enqueue(p Part) bool {
	p.CreatedAt = time.Now()
	p.Key = newKey()
	state := "queued"
	if p.Chat == "" {
		state = "held"
	}
	const query = "INSERT INTO outbox (" + partFields + ", state) VALUES "
	values := append(p.fields(), state)
	id := tx.insert(query+placeholders(values)+" ON CONFLICT DO NOTHING", values...)
	if id != 0 && p.File.Name != "" {
		tx.addFile(id, p.File.Open())
	}
	return id != 0
}

func (tx *Tx) queuedParts(where string, args ...any) []Part {
	columns := func(p *Part) []any {
		return append(p.fields(), &p.ID, &p.Attempts, millis{&p.NotBefore}, &p.Problem, &p.ChunksSent)
	}
	const query = "SELECT " + partFields + ", id, attempts, not_before, problem, chunks_sent FROM outbox"
	return list(tx, columns, query+" WHERE state = 'queued' AND "+where, args...)
}

// NextPart returns the first part that a chat is waiting for, or with uncapped
// the first that counts against no group.
func (tx *Tx) NextPart(chat chats.Address, uncapped bool) (Part, bool) {
	part, ok := first(tx.queuedParts("chat = ? AND (NOT ? OR folder = '') ORDER BY id LIMIT 1", chat, uncapped))
	if part.File.Name != "" {
		part.File.Content = tx.fileOf(part.ID)
	}
	return part, ok
}

// RestOf returns the parts of p's text that have not been sent.
func (tx *Tx) RestOf(p Part) []Part {
	return tx.queuedParts("subject = ? AND digest = ? ORDER BY id", p.Subject, p.Digest)
}

// PartsOf returns the parts of a subject that have not failed, in order.
func (tx *Tx) PartsOf(subject string) []Part {
	const query = "SELECT " + partFields + " FROM outbox WHERE subject = ? AND state != 'failed' ORDER BY id"
	return list(tx, (*Part).fields, query, subject)
}

// SentID returns the service's id of a part that a subject has in a chat, or "" if that is not sent.
func (tx *Tx) SentID(subject string, chat chats.Address, index int) string {
	return scalar[string](tx, "SELECT sent_id FROM outbox WHERE subject = ? AND chat = ? AND part = ?",
		subject, chat, index)
}

// SubjectSentAs returns what follows prefix in the subject of the part that a chat
// got under an id, or "" if there is no such part.
func (tx *Tx) SubjectSentAs(prefix string, chat chats.Address, sentID string) string {
	return scalar[string](tx, `SELECT substr(subject, length(?1) + 1) FROM outbox
		WHERE subject >= ?1 AND subject < ?1 || char(0x10FFFF) AND chat = ?2 AND sent_id = ?3 AND state = 'sent'`,
		prefix, chat, sentID)
}

// WaitingChats returns the chats for which parts are queued.
func (tx *Tx) WaitingChats() []chats.Address {
	return column[chats.Address](tx, "SELECT DISTINCT chat FROM outbox WHERE state = 'queued'")
}

// CountQueued returns how many parts a chat is waiting for.
func (tx *Tx) CountQueued(chat chats.Address) int {
	return scalar[int](tx, "SELECT count(*) FROM outbox WHERE state = 'queued' AND chat = ?", chat)
}

// MarkSent records a delivery.
func (tx *Tx) MarkSent(p Part, sentID string) {
	tx.exec("UPDATE outbox SET state = 'sent', sent_id = ?, problem = '' WHERE id = ?", sentID, p.ID)
}

// DropFile removes the content of a part's file.
func (tx *Tx) DropFile(p Part) { tx.exec("DELETE FROM file_pieces WHERE part = ?", p.ID) }

// CountSend counts one more part against a group's hour.
func (tx *Tx) CountSend(group string, hour time.Time) {
	tx.exec("UPDATE groups SET send_count = iif(send_hour = ?1, send_count, 0) + 1, send_hour = ?1 WHERE folder = ?2",
		at(hour), group)
}

// MarkChunkSent records that one more chunk of an unrendered part has gone out.
func (tx *Tx) MarkChunkSent(p Part) {
	tx.exec(`UPDATE outbox SET chunks_sent = chunks_sent + 1, replaces = '', attempts = 0, problem = ''
		WHERE id = ?`, p.ID)
}

// SentIn returns how many parts a group has sent in an hour.
func (tx *Tx) SentIn(group string, hour time.Time) int {
	return scalar[int](tx, "SELECT send_count FROM groups WHERE folder = ? AND send_hour = ?", group, at(hour))
}

// Postpone saves a part's attempts, problem and next time.
func (tx *Tx) Postpone(p Part) {
	tx.exec("UPDATE outbox SET attempts = ?, not_before = ?, problem = ? WHERE id = ?",
		p.Attempts, at(p.NotBefore), p.Problem, p.ID)
}

// MarkFailed gives up on a part, and on the rest of its text.
func (tx *Tx) MarkFailed(p Part, problem string) {
	tx.exec("UPDATE outbox SET state = 'failed', problem = ? WHERE subject = ? AND digest = ? AND state = 'queued'",
		problem, p.Subject, p.Digest)
	tx.exec("DELETE FROM file_pieces WHERE part = ?", p.ID)
}

// Hold sets an unrendered part aside, whole, until [Tx.ReleaseHeld].
func (tx *Tx) Hold(p Part, problem string) {
	tx.exec("UPDATE outbox SET state = 'held', problem = ?, chunks_sent = 0 WHERE id = ?", problem, p.ID)
}

// ReleaseHeld queues the held parts for a chat, and reports whether there were any.
func (tx *Tx) ReleaseHeld(chat chats.Address, thread string) bool {
	return tx.exec(`UPDATE outbox SET state = 'queued', chat = ?, thread = ?, created_at = ?,
		attempts = 0, not_before = 0 WHERE state = 'held'`, chat, thread, at(time.Now())) > 0
}

// CountHeld returns how many parts are held.
func (tx *Tx) CountHeld() int {
	return scalar[int](tx, "SELECT count(*) FROM outbox WHERE state = 'held'")
}

// A Delivery is how far the parts of one subject have got.
type Delivery struct {
	Sent, Queued, Failed int
	Problem              string
}

// Delivery returns how far the parts of a subject have got.
func (tx *Tx) Delivery(subject string) Delivery {
	d, _ := first(list(tx, func(d *Delivery) []any { return []any{&d.Sent, &d.Queued, &d.Failed, &d.Problem} },
		`SELECT sum(state = 'sent'), sum(state IN ('queued', 'held')), sum(state = 'failed'), max(problem)
		FROM outbox WHERE subject = ? GROUP BY subject`, subject))
	return d
}

// KeptDays is how long the outbox keeps what it has sent.
const KeptDays = 30

// Prune forgets bookkeeping that is too old to explain anything. Messages stay.
func (tx *Tx) Prune(now time.Time) {
	month := at(now.AddDate(0, 0, -KeptDays))
	year := at(now.AddDate(-1, -1, 0))
	tx.exec(`DELETE FROM outbox WHERE state IN ('sent', 'failed') AND created_at < ?1
		AND id < coalesce((SELECT id FROM outbox WHERE created_at >= ?1 ORDER BY id LIMIT 1), 1 << 62)`, month)
	tx.exec("DELETE FROM events WHERE at < ?", month)
	tx.exec("DELETE FROM approvals WHERE expires_at < ?", at(now))
	tx.exec(`DELETE FROM versions WHERE (folder, name) IN (SELECT folder, name FROM versions
		WHERE id IN (SELECT max(id) FROM versions GROUP BY folder, name) AND deleted AND NOT undone AND at < ?)`, year)
	tx.exec("DELETE FROM task_runs WHERE ended_at BETWEEN 1 AND ?", year)
}
