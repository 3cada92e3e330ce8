package store

import (
	"chela/internal/state/chats"
)

// A Lane is a queue of inputs with one session: a chat's, a thread's or an
// isolated task's.
type Lane struct {
	ID      int64
	Group   string
	Chat    chats.Address
	Thread  string
	Task    string
	Session string // a file name; empty until the first is chosen
	Draft   string // the service's id of the message that shows a run's progress
}

func (tx *Tx) lanes(where string, args ...any) []Lane {
	columns := func(l *Lane) []any { return []any{&l.ID, &l.Group, &l.Chat, &l.Thread, &l.Task, &l.Session, &l.Draft} }
	return list(tx, columns, "SELECT id, folder, chat, thread, task, session, draft FROM lanes "+where, args...)
}

// Lane finds a lane by its id.
func (tx *Tx) Lane(id int64) (Lane, bool) { return first(tx.lanes("WHERE id = ?", id)) }

// Lanes returns a group's lanes.
func (tx *Tx) Lanes(group string) []Lane { return tx.lanes("WHERE folder = ?", group) }

// EnsureLane returns the lane with l's group, chat, thread and task, making
// it if need be.
func (tx *Tx) EnsureLane(l Lane) Lane {
	const same = "WHERE folder = ? AND chat = ? AND thread = ? AND task = ?"
	if found, ok := first(tx.lanes(same, l.Group, l.Chat, l.Thread, l.Task)); ok {
		return found
	}
	l.ID = tx.insert("INSERT INTO lanes (folder, chat, thread, task, session) VALUES (?, ?, ?, ?, ?)",
		l.Group, l.Chat, l.Thread, l.Task, l.Session)
	tx.EnsureConversation(l.ID, l.Session)
	return l
}

// SetSession chooses the session that a lane's next input goes to.
func (tx *Tx) SetSession(lane int64, name string) {
	tx.exec("UPDATE lanes SET session = ? WHERE id = ?", name, lane)
	tx.exec("UPDATE conversations SET session = ? WHERE lane = ? AND session = ''", name, lane)
	tx.exec("UPDATE messages SET conversation = ? WHERE id IN (SELECT id "+openMessages+
		"state = 'pending' AND lane = ?)", tx.EnsureConversation(lane, name), lane)
}

// LanesWithDraft returns the lanes whose chat shows a run's progress.
func (tx *Tx) LanesWithDraft() []Lane { return tx.lanes("WHERE draft != ''") }

// SetDraft records the message that shows a lane's progress, or that there is none.
func (tx *Tx) SetDraft(lane int64, id string) {
	tx.exec("UPDATE lanes SET draft = ?1 WHERE id = ?2 AND draft != ?1", id, lane)
}

// BusyLanes returns the lanes that have something to answer.
func (tx *Tx) BusyLanes() []int64 {
	return column[int64](tx, "SELECT DISTINCT lane "+openMessages+"state = 'pending'")
}
