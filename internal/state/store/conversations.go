package store

import "time"

// A Conversation is what was said in a lane while it had one session.
type Conversation struct {
	ID      int64
	Lane    int64
	Session string // a file name; empty if it is not known
	Period  Period // from its start to that of the lane's next one
}

// isTalk leaves out the messages that only the model reads, and those of no conversation.
const isTalk = "conversation > 0 AND kind IN ('person', 'assistant', 'command')"

// EnsureConversation returns the id of a lane's conversation in a session, or 0 for an isolated task's lane.
func (tx *Tx) EnsureConversation(lane int64, session string) int64 {
	tx.exec(`INSERT OR IGNORE INTO conversations (lane, session, started_at)
		SELECT id, ?, iif(EXISTS (SELECT 1 FROM conversations WHERE lane = lanes.id), ?, 0)
		FROM lanes WHERE id = ? AND task = ''`, session, at(time.Now()), lane)
	return scalar[int64](tx, "SELECT id FROM conversations WHERE lane = ? AND session = ?", lane, session)
}

// CurrentConversation returns the id of the conversation that a lane's next message joins, or 0.
func (tx *Tx) CurrentConversation(lane int64) int64 {
	return scalar[int64](tx, `SELECT id FROM conversations
		WHERE lane = ?1 AND session = (SELECT session FROM lanes WHERE id = ?1)`, lane)
}

// Conversation finds a conversation by its id.
func (tx *Tx) Conversation(id int64) (Conversation, bool) {
	columns := func(c *Conversation) []any {
		return []any{&c.ID, &c.Lane, &c.Session, millis{&c.Period.From}, millis{&c.Period.To}}
	}
	return first(list(tx, columns, `SELECT id, lane, coalesce(session, ''), started_at,
		(SELECT min(started_at) FROM conversations WHERE lane = c.lane AND id > c.id)
		FROM conversations c WHERE id = ?`, id))
}

// An Opening is how a conversation began, and when it last went on.
type Opening struct {
	Conversation, Lane int64
	Text               string // the start of the first message
	LastAt             time.Time
}

// Openings lists a group's conversations in which more than commands were said, the latest to go on first.
func (tx *Tx) Openings(group string, skip, limit int) []Opening {
	columns := func(o *Opening) []any { return []any{&o.Conversation, &o.Lane, &o.Text, millis{&o.LastAt}} }
	const said = "FROM messages WHERE conversation = c.id AND kind IN ('person', 'assistant')"
	const query = `SELECT id, lane, (SELECT substr(text, 1, 200) ` + said + ` ORDER BY stored_at LIMIT 1), last
		FROM (SELECT id, lane, (SELECT stored_at ` + said + ` ORDER BY stored_at DESC LIMIT 1) AS last
			FROM conversations c WHERE ` + inGroup + ` AND last > 0 ORDER BY last DESC LIMIT +? OFFSET +?) c
		ORDER BY last DESC`
	return list(tx, columns, query, group, limit, skip)
}

// Message finds a message by its id.
func (tx *Tx) Message(id int64) (Message, bool) {
	return first(tx.messages("FROM messages WHERE id = ?", id))
}

// Talk returns what people and the assistant said in a period of a conversation, oldest first.
func (tx *Tx) Talk(conversation int64, p Period) []Message {
	return tx.messages("FROM messages WHERE conversation = ? AND stored_at >= ? AND stored_at < ? AND "+isTalk+
		" ORDER BY stored_at, id", conversation, at(p.From), p.end())
}

// TalkBefore returns the period up to a time that has about n messages. The zero time means the end.
func (tx *Tx) TalkBefore(conversation int64, to time.Time, n int) Period {
	p := Period{To: to}
	p.From = tx.timeOfTalk("stored_at < ? ORDER BY stored_at DESC", conversation, p.end(), n)
	return p
}

// TalkFrom returns the period from a time on that has about n messages.
func (tx *Tx) TalkFrom(conversation int64, from time.Time, n int) Period {
	return Period{from, tx.timeOfTalk("stored_at > ? ORDER BY stored_at", conversation, at(from), n)}
}

func (tx *Tx) timeOfTalk(where string, args ...any) time.Time {
	query := "SELECT stored_at FROM messages WHERE conversation = ? AND " + isTalk + " AND " + where +
		" LIMIT 1 OFFSET +?"
	found, _ := first(list(tx, func(t *time.Time) []any { return []any{millis{t}} }, query, args...))
	return found
}
