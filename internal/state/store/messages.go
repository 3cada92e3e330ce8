package store

import (
	"crypto/rand"
	"database/sql"
	"strings"
	"time"

	"chela/internal/state/chats"
)

// A Message is an input to a lane, or something that the assistant said there.
type Message struct {
	ID          int64              `json:"id"`
	Key         string             `json:"-"` // by which sessions know it; no other message of any home has it
	Lane        int64              `json:"-"`
	Kind        Kind               `json:"kind"`
	Sender      chats.Person       `json:"sender,omitempty"`
	SenderName  string             `json:"sender_name,omitempty"`
	FromOwner   bool               `json:"from_owner,omitempty"`
	Forwarded   bool               `json:"forwarded,omitempty"`
	Edited      bool               `json:"edited,omitempty"`
	QuoteSender string             `json:"quote_sender,omitempty"`
	QuoteText   string             `json:"quote_text,omitempty"`
	Files       []chats.Attachment `json:"files,omitempty"`
	Album       bool               `json:"-"`
	TaskRun     int64              `json:"task_run,omitempty"`
	SentAt      time.Time          `json:"sent_at"`
	StoredAt    time.Time          `json:"stored_at"`
	State       State              `json:"-"`
	Fate        Fate               `json:"fate,omitempty"`
	Detail      string             `json:"detail,omitempty"`
	Reply       string             `json:"-"` // the subject of the outbox rows that answer it
	Attempts    int                `json:"-"` // runs resumed after a crash
	Text        string             `json:"text"`

	Conversation int64 `json:"-"` // 0 stores it in its lane's current one
}

// A Kind says where a message came from.
type Kind string

// The kinds of message.
const (
	FromPerson    Kind = "person"
	FromAssistant Kind = "assistant"
	FromCommand   Kind = "command" // a person's command, for the host
	FromTask      Kind = "task"
	FromHost      Kind = "host"  // news for the model, such as an approval
	FromChela     Kind = "chela" // what the host said to the chat, which may quote anyone
)

// A State says what a message is waiting for.
type State string

// The states of a message.
const (
	Context State = "context" // is shown to the next run, and starts none
	Pending State = "pending" // waits for a run
	Done    State = "done"
)

// A Fate is what became of a message, in the words that `chela why` uses.
type Fate string

// The fates of a message.
const (
	Waiting     Fate = "waiting"
	Answered    Fate = "answered"
	Silence     Fate = "the model chose silence"
	NoTrigger   Fate = "no trigger"
	TooOld      Fate = "too old to act on"
	NotAttached Fate = "chat not attached"
	NotAllowed  Fate = "sender not allowed"
	Stopped     Fate = "stopped"
	BudgetSpent Fate = "budget spent"
	ModelError  Fate = "model error"
	Failed      Fate = "failed"
	SetAside    Fate = "set aside"
	Imported    Fate = "imported" // another program received it
)

const (
	messageFields = `lane, kind, sender, sender_name, from_owner, forwarded, edited, quote_sender, quote_text,
		files, album, task_run, sent_at, stored_at, state, fate, detail, reply, attempts, text, conversation`
	selectMessages = "SELECT id, iif(key = '', CAST(id AS TEXT), key), " + messageFields + " "
	// openMessages names the index, so that no plan ever reads a lane's history.
	openMessages = "FROM messages INDEXED BY messages_open WHERE state != 'done' AND "
)

func (m *Message) fields() []any {
	return []any{
		&m.Lane, &m.Kind, &m.Sender, &m.SenderName, &m.FromOwner, &m.Forwarded, &m.Edited,
		&m.QuoteSender, &m.QuoteText, asJSON{&m.Files}, &m.Album, &m.TaskRun, millis{&m.SentAt}, millis{&m.StoredAt},
		&m.State, &m.Fate, &m.Detail, &m.Reply, &m.Attempts, &m.Text, &m.Conversation,
	}
}

func (tx *Tx) messages(from string, args ...any) []Message {
	columns := func(m *Message) []any { return append([]any{&m.ID, &m.Key}, m.fields()...) }
	return list(tx, columns, selectMessages+from, args...)
}

// AddMessage stores a message and returns its id. source is the key under
// which a channel might deliver it again, if one brought it; a repeat is dropped.
func (tx *Tx) AddMessage(source string, m Message) int64 {
	if m.StoredAt.IsZero() {
		m.StoredAt = time.Now()
	}
	if m.SentAt.IsZero() {
		m.SentAt = m.StoredAt
	}
	if m.State == Pending {
		m.Fate = Waiting
	}
	return tx.insertMessage(source, m)
}

// AddImported stores a message that needs no answer, as if it had been stored
// when it was sent. It reports whether its source is new.
func (tx *Tx) AddImported(source string, m Message) bool {
	m.State = Done
	m.Fate = Imported
	m.StoredAt = m.SentAt
	return tx.insertMessage(source, m) != 0
}

func (tx *Tx) insertMessage(source string, m Message) int64 {
	if m.Conversation == 0 {
		m.Conversation = tx.CurrentConversation(m.Lane)
	}
	const query = "INSERT INTO messages (" + messageFields + ", key, source) VALUES "
	values := append(m.fields(), newKey(), sql.NullString{String: source, Valid: source != ""})
	return tx.insert(query+placeholders(values)+" ON CONFLICT DO NOTHING", values...)
}

// newKey returns a name that no other row will have, in any copy of the database.
func newKey() string { return strings.ToLower(rand.Text()[:12]) }

// MessageFrom finds the latest version of a message. The source of an edit is
// the original's, a line break, and anything.
func (tx *Tx) MessageFrom(source string) (Message, bool) {
	const query = "FROM messages WHERE source BETWEEN ?1 AND ?1 || char(11) ORDER BY +id DESC LIMIT 1"
	return first(tx.messages(query, source))
}

// Received finds a message by its id, and returns the source of its first version too.
func (tx *Tx) Received(id int64) (m Message, source string) {
	m, _ = tx.Message(id)
	source = scalar[string](tx, "SELECT coalesce(source, '') FROM messages WHERE id = ?", id)
	source, _, _ = strings.Cut(source, "\n")
	return m, source
}

// OvertakenMessage returns the id of the last pending message up to an id that a
// channel brought to a lane, if the lane has had another message since. Otherwise it returns 0.
func (tx *Tx) OvertakenMessage(lane, through int64) int64 {
	return scalar[int64](tx, `SELECT last FROM (SELECT max(id) AS last `+openMessages+`state = 'pending'
		AND lane = ?1 AND id <= ?2 AND source IS NOT NULL)
		WHERE EXISTS (SELECT 1 FROM messages WHERE lane = ?1 AND id > last)`, lane, through)
}

// LastMessageID returns the id of the newest message.
func (tx *Tx) LastMessageID() int64 {
	return scalar[int64](tx, "SELECT coalesce(max(id), 0) FROM messages")
}

// PendingMessages returns the first of a lane's pending messages after an id.
func (tx *Tx) PendingMessages(lane, after int64, limit int) []Message {
	const query = openMessages + "state = 'pending' AND lane = ? AND id > ? ORDER BY id LIMIT +?"
	return tx.messages(query, lane, after, limit)
}

// ContextMessages returns the newest context of one kind between two ids, the newest first.
func (tx *Tx) ContextMessages(lane int64, kind Kind, after, before int64, limit int) []Message {
	const query = openMessages + `state = 'context' AND lane = ? AND kind = ? AND id > ? AND id < ?
		ORDER BY id DESC LIMIT +?`
	return tx.messages(query, lane, kind, after, before, limit)
}

// An Outcome is how the run for some messages ended.
type Outcome struct {
	Fate   Fate
	Detail string
	Reply  string // the subject of its outbox rows
}

// Settle gives a lane's pending messages up to an id their outcome.
func (tx *Tx) Settle(lane, through int64, o Outcome) {
	// The task keeps its text, so a copy for every occurrence would only fill the disk.
	tx.exec(`UPDATE messages SET state = 'done', text = iif(kind = 'task', '', text), fate = ?, detail = ?, reply = ?
		WHERE id IN (SELECT id `+openMessages+`state = 'pending' AND lane = ? AND id <= ?)`,
		o.Fate, o.Detail, o.Reply, lane, through)
}

// DropContext marks a lane's context up to an id as no longer waiting for a run.
func (tx *Tx) DropContext(lane, through int64) {
	tx.exec(`UPDATE messages SET state = 'done'
		WHERE id IN (SELECT id `+openMessages+`state = 'context' AND lane = ? AND id <= ?)`, lane, through)
}

// LastOpenMessage returns the highest id among those of a lane's messages that
// are not done and have one of the keys.
func (tx *Tx) LastOpenMessage(lane int64, keys []string) int64 {
	return scalar[int64](tx, "SELECT coalesce(max(id), 0) "+openMessages+`state IN ('pending', 'context')
		AND lane = ? AND iif(key = '', CAST(id AS TEXT), key) IN (SELECT value FROM json_each(?))`, lane, asJSON{&keys})
}

// AddNotice keeps a sentence of Chela's own for the end of a message's answer.
func (tx *Tx) AddNotice(message int64, text string) {
	tx.exec("UPDATE messages SET notices = ltrim(notices || ' ' || ?) WHERE id = ?", text, message)
}

// Notices returns the sentences that [Tx.AddNotice] has kept.
func (tx *Tx) Notices(message int64) string {
	return scalar[string](tx, "SELECT notices FROM messages WHERE id = ?", message)
}

// SetAttempts records how often a message's run has been resumed after a crash.
func (tx *Tx) SetAttempts(id int64, attempts int) {
	tx.exec("UPDATE messages SET attempts = ? WHERE id = ?", attempts, id)
}

// RecentMessages returns the latest messages that people sent to a group's
// chats, or to any, the newest first.
func (tx *Tx) RecentMessages(group string, limit int) []Message {
	const received = "source IS NOT NULL ORDER BY id DESC LIMIT +?"
	if group == "" {
		return tx.messages("FROM messages NOT INDEXED WHERE "+received, limit)
	}
	return tx.messages("FROM messages WHERE "+inGroup+" AND "+received, group, limit)
}

// LaneMessages returns a page of a lane's messages after an id.
func (tx *Tx) LaneMessages(lane, after int64, limit int) []Message {
	return tx.messages("FROM messages WHERE lane = ? AND id > ? ORDER BY id LIMIT +?", lane, after, limit)
}
