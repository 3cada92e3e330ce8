package store

import (
	"time"

	"chela/internal/state/chats"
)

// The web's chats have no service that keeps what was said in them, so they
// are read back from the outbox.

// inWebChat repeats the condition of the index outbox_web, so that it is used.
const inWebChat = "chat GLOB 'web:*' AND chat = ? AND thread = ? "

// webParts returns parts for a lane of the web, without their files' data.
func (tx *Tx) webParts(l Lane, where string, args ...any) []Part {
	columns := func(p *Part) []any {
		return []any{&p.ID, &p.Subject, &p.Chunk.Markup, &p.File.Name, millis{&p.CreatedAt}}
	}
	const query = "SELECT id, subject, markup, file_name, created_at FROM outbox WHERE " + inWebChat
	return list(tx, columns, query+where, append([]any{l.Chat, l.Thread}, args...)...)
}

// SaidAbout returns the parts of a subject for a lane of the web, oldest first.
func (tx *Tx) SaidAbout(l Lane, subject string) []Part {
	return tx.webParts(l, "AND subject = ? ORDER BY id", subject)
}

// SaidDuring returns the parts of a period for a lane of the web, oldest first.
func (tx *Tx) SaidDuring(l Lane, p Period) []Part {
	return tx.webParts(l, "AND created_at >= ? AND created_at < ? ORDER BY id", at(p.From), p.end())
}

// FirstSaid returns the oldest part that the outbox still has for a lane of the web.
func (tx *Tx) FirstSaid(l Lane) (Part, bool) { return first(tx.webParts(l, "ORDER BY id LIMIT 1")) }

// Unseen returns the last part that the owner has read in a lane of the web, and
// how many subjects have spoken there after it and since a time.
func (tx *Tx) Unseen(l Lane, since time.Time) (seen int64, subjects int) {
	seen = scalar[int64](tx, "SELECT seen FROM groups WHERE folder = ?", l.Group)
	const query = "SELECT count(DISTINCT subject) FROM outbox WHERE " + inWebChat + "AND id > ? AND created_at >= ?"
	return seen, scalar[int](tx, query, l.Chat, l.Thread, seen, at(since))
}

// MarkSeen records that the owner has read a group's chat on the web up to a part.
func (tx *Tx) MarkSeen(group string, part int64) {
	tx.exec("UPDATE groups SET seen = ?1 WHERE folder = ?2 AND seen < ?1", part, group)
}

// FileSentIn finds the file of a part for a lane of the web.
func (tx *Tx) FileSentIn(l Lane, part int64) (chats.File, bool) {
	name := scalar[string](tx, "SELECT file_name FROM outbox WHERE "+inWebChat+"AND id = ?", l.Chat, l.Thread, part)
	file := chats.File{Name: name, Content: tx.fileOf(part)}
	return file, name != "" && file.Size() > 0
}
