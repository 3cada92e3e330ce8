package store

import "time"

// A Happening is a message that came, a task's run, or an [Event].
type Happening struct {
	Kind   string    `json:"kind"` // message, run or event
	At     time.Time `json:"at"`
	Group  string    `json:"group,omitempty"`
	Place  string    `json:"place"` // a chat's address, a task's id, or an event's subject
	Sender string    `json:"sender,omitempty"`
	Text   string    `json:"text"`            // only its start
	State  string    `json:"state,omitempty"` // a [Fate] or a [RunState]
	Detail string    `json:"detail,omitempty"`
	Reply  string    `json:"-"` // the subject of its outbox rows
}

// A Selection chooses happenings. An empty Kind or Group means any.
type Selection struct {
	Kind, Group   string
	Since         time.Time
	Problems      bool // only what failed, or still waits since before Overdue
	Overdue       time.Time
	Offset, Limit int
}

// Activity returns the happenings that s chooses, the newest first. Of a
// task's problems it gives only the latest, so that they hide no others.
func (tx *Tx) Activity(s Selection) []Happening {
	columns := func(h *Happening) []any {
		return []any{&h.Kind, millis{&h.At}, &h.Group, &h.Place, &h.Sender, &h.Text, &h.State, &h.Detail, &h.Reply}
	}
	return list(tx, columns, `
		WITH unsent AS (SELECT subject FROM outbox WHERE state = 'failed' OR state != 'sent' AND created_at < ?5)
		SELECT 'message', m.sent_at AS at, l.folder, l.chat, trim(m.sender_name || ' ' || m.sender),
			substr(m.text, 1, 200), m.fate, m.detail, m.reply
		FROM lanes l CROSS JOIN messages m ON m.lane = l.id AND m.sent_at >= ?3
		WHERE ?1 IN ('', 'message') AND ?2 IN ('', l.folder) AND m.source IS NOT NULL AND (NOT ?4
			OR m.fate IN ('failed', 'model error', 'budget spent', 'set aside', 'too old to act on')
			OR m.fate = 'waiting' AND m.stored_at < ?5 OR m.reply IN unsent)
		UNION ALL
		SELECT 'message', ignored_at, '', address, '', '', 'chat not attached', '', '' FROM chats
		WHERE ?1 IN ('', 'message') AND ?2 = '' AND NOT ?4 AND folder = '' AND ignored_at >= ?3
		UNION ALL
		SELECT 'run', max(r.due), t.folder, t.id, '', substr(t.body, 1, 200), r.state, substr(r.result, 1, 500),
			r.reply
		FROM tasks t CROSS JOIN task_runs r ON r.task = t.id AND r.due >= ?3
		WHERE ?1 IN ('', 'run') AND ?2 IN ('', t.folder)
			AND (NOT ?4 OR r.state IN ('failed', 'missed', 'waiting for the model') OR r.reply IN unsent)
		GROUP BY iif(?4, t.id, r.id)
		UNION ALL
		SELECT 'event', at, '', subject, '', text, '', '', '' FROM events
		WHERE ?1 IN ('', 'event') AND ?2 = '' AND NOT ?4 AND at >= ?3
		ORDER BY at DESC LIMIT +?6 OFFSET +?7`,
		s.Kind, s.Group, at(s.Since), s.Problems, at(s.Overdue), s.Limit, s.Offset)
}

// EndedTasks returns the tasks that were set or ran since a time and have ended, the latest first.
func (tx *Tx) EndedTasks(since time.Time, limit int) []Task {
	const latest = "max(anchor, coalesce((SELECT max(due) FROM task_runs WHERE task = tasks.id), 0))"
	const where = "WHERE status IN ('completed', 'cancelled') AND " + latest + " >= ? "
	return tx.tasks(where+"ORDER BY "+latest+" DESC LIMIT +?", at(since), limit)
}

// RunsOf returns a task's latest occurrences, the newest first.
func (tx *Tx) RunsOf(task string, limit int) []TaskRun {
	return tx.taskRuns("WHERE task = ? ORDER BY due DESC LIMIT +?", task, limit)
}
