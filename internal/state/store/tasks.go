package store

import (
	"time"

	"chela/internal/state/chats"
)

// An Origin says whether something was asked for at this machine or from elsewhere.
type Origin string

// The origins.
const (
	Local  Origin = "local"
	Remote Origin = "remote"
)

// A Task is a stored schedule with a prompt, a fixed message or a command.
type Task struct {
	ID            string        `json:"id"`
	Group         string        `json:"group"`
	Chat          chats.Address `json:"chat,omitempty"` // empty: the group's first
	Thread        string        `json:"thread,omitempty"`
	Origin        Origin        `json:"origin"`
	Tools         []string      `json:"tools,omitempty"` // nil: all of the group's
	Kind          TaskKind      `json:"kind"`
	Body          string        `json:"body"`
	Script        string        `json:"script,omitempty"`
	Silent        bool          `json:"silent,omitempty"`
	Isolated      bool          `json:"isolated"`
	ScheduleType  string        `json:"schedule_type"`
	ScheduleValue string        `json:"schedule_value"`
	Zone          string        `json:"timezone"`
	Anchor        time.Time     `json:"-"` // intervals count from here
	NextRun       time.Time     `json:"next_run,omitzero"`
	Status        TaskStatus    `json:"status"`
	Failures      int           `json:"failures,omitempty"` // in a row
	LastResult    string        `json:"last_result,omitempty"`
}

// A TaskKind says what a task's body is.
type TaskKind string

// The kinds of task.
const (
	PromptTask  TaskKind = "prompt"
	MessageTask TaskKind = "message"
	CommandTask TaskKind = "command"
)

// A TaskStatus says whether a task will run again.
type TaskStatus string

// The statuses of a task.
const (
	Active    TaskStatus = "active"
	Paused    TaskStatus = "paused"
	Completed TaskStatus = "completed"
	Cancelled TaskStatus = "cancelled"
)

const taskColumns = `id, folder, chat, thread, origin, tools, kind, body, script, silent, isolated,
	schedule_type, schedule_value, zone, anchor, next_run, status, failures, last_result`

func (t *Task) columns() []any {
	return []any{
		&t.ID, &t.Group, &t.Chat, &t.Thread, &t.Origin, asJSON{&t.Tools},
		&t.Kind, &t.Body, &t.Script, &t.Silent, &t.Isolated, &t.ScheduleType, &t.ScheduleValue, &t.Zone,
		millis{&t.Anchor}, millis{&t.NextRun}, &t.Status, &t.Failures, &t.LastResult,
	}
}

func (tx *Tx) tasks(where string, args ...any) []Task {
	return list(tx, (*Task).columns, "SELECT "+taskColumns+" FROM tasks "+where, args...)
}

// Task finds a task by its id.
func (tx *Tx) Task(id string) (Task, bool) { return first(tx.tasks("WHERE id = ?", id)) }

// Tasks returns a group's tasks, or every group's: all, or those not yet ended.
func (tx *Tx) Tasks(group string, all bool) []Task {
	return tx.tasks("WHERE ?1 IN ('', folder) AND (?2 OR status IN ('active', 'paused')) ORDER BY rowid", group, all)
}

// CountTasks returns how many of a group's tasks have not ended.
func (tx *Tx) CountTasks(group string) int {
	return scalar[int](tx, "SELECT count(*) FROM tasks WHERE folder = ? AND status IN ('active', 'paused')", group)
}

const scheduled = "INDEXED BY tasks_due WHERE status = 'active' AND next_run > 0 "

// DueTasks returns the first tasks that are due.
func (tx *Tx) DueTasks(now time.Time, limit int) []Task {
	return tx.tasks(scheduled+"AND next_run <= ? ORDER BY next_run LIMIT +?", at(now), limit)
}

// NextDue returns when the first task is due, or the zero time.
func (tx *Tx) NextDue() time.Time {
	t, _ := first(tx.tasks(scheduled + "ORDER BY next_run LIMIT 1"))
	return t.NextRun
}

// SaveTask creates or changes a task.
func (tx *Tx) SaveTask(t Task) {
	values := placeholders(t.columns())
	insert := "INSERT INTO tasks (" + taskColumns + ") VALUES " + values
	tx.exec(insert+" ON CONFLICT DO UPDATE SET ("+taskColumns+") = "+values, t.columns()...)
}

// A TaskRun is one occurrence of a task.
type TaskRun struct {
	ID        int64     `json:"id"`
	Task      string    `json:"task"`
	Due       time.Time `json:"due"`
	Trial     bool      `json:"trial,omitempty"` // asked for, not scheduled
	State     RunState  `json:"state"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	RetryAt   time.Time `json:"retry_at,omitzero"` // of its latest wait for the model
	Result    string    `json:"result,omitempty"`
	Reply     string    `json:"-"` // the subject of its outbox rows
}

// A RunState says how far an occurrence has got.
type RunState string

// The states of an occurrence. The last four are its ends.
const (
	RunClaimed   RunState = "claimed"
	RunExecuting RunState = "executing" // its command or script may have started
	RunPrompted  RunState = "prompted"  // a lane has it
	RunWaiting   RunState = "waiting for the model"
	RunDone      RunState = "done"
	RunGated     RunState = "nothing to do" // its script did not wake the model
	RunFailed    RunState = "failed"
	RunMissed    RunState = "missed"
)

const runFields = "task, due, trial, state, started_at, ended_at, result, reply, retry_at"

func (r *TaskRun) fields() []any {
	return []any{
		&r.Task, millis{&r.Due}, &r.Trial, &r.State, millis{&r.StartedAt}, millis{&r.EndedAt},
		&r.Result, &r.Reply, millis{&r.RetryAt},
	}
}

func (tx *Tx) taskRuns(where string, args ...any) []TaskRun {
	columns := func(r *TaskRun) []any { return append(r.fields(), &r.ID) }
	return list(tx, columns, "SELECT "+runFields+", id FROM task_runs "+where, args...)
}

// AddTaskRun records an occurrence and returns its id, or 0 if it is not new.
func (tx *Tx) AddTaskRun(r TaskRun) int64 {
	const query = "INSERT INTO task_runs (" + runFields + ") VALUES "
	return tx.insert(query+placeholders(r.fields())+" ON CONFLICT DO NOTHING", r.fields()...)
}

// SaveTaskRun records an occurrence's progress.
func (tx *Tx) SaveTaskRun(r TaskRun) {
	tx.exec(`UPDATE task_runs SET state = ?, started_at = ?, ended_at = ?, result = ?, reply = ?, retry_at = ?
		WHERE id = ?`, r.State, at(r.StartedAt), at(r.EndedAt), r.Result, r.Reply, at(r.RetryAt), r.ID)
}

// TaskRun finds an occurrence by its id.
func (tx *Tx) TaskRun(id int64) (TaskRun, bool) { return first(tx.taskRuns("WHERE id = ?", id)) }

// LatestTrial returns the occurrence of a task that was last asked for.
func (tx *Tx) LatestTrial(task string) TaskRun {
	run, _ := first(tx.taskRuns("WHERE task = ? AND trial ORDER BY id DESC LIMIT 1", task))
	return run
}

// OpenTaskRuns returns the occurrences that are in a state and have not ended.
func (tx *Tx) OpenTaskRuns(state RunState) []TaskRun {
	return tx.taskRuns("INDEXED BY task_runs_open WHERE ended_at = 0 AND state = ?", state)
}

// IsTaskRunning reports whether a task has an occurrence that has not ended.
func (tx *Tx) IsTaskRunning(task string) bool {
	return scalar[bool](tx, "SELECT 1 FROM task_runs INDEXED BY task_runs_open WHERE ended_at = 0 AND task = ?", task)
}

// IsTaskQueued reports whether something that a task said is still waiting to reach a chat.
func (tx *Tx) IsTaskQueued(task string, chat chats.Address) bool {
	return scalar[bool](tx, `SELECT 1 FROM outbox o
		CROSS JOIN task_runs r ON r.id = CAST(substr(o.subject, 6) AS INTEGER)
		WHERE o.state = 'queued' AND o.chat = ? AND r.reply = o.subject AND r.task = ? LIMIT 1`, chat, task)
}

// RecentTaskRuns returns the latest occurrences, the newest first. An empty
// group or task means any.
func (tx *Tx) RecentTaskRuns(group, task string, limit int) []TaskRun {
	if group == "" && task == "" {
		return tx.taskRuns("ORDER BY id DESC LIMIT +?", limit)
	}
	return tx.taskRuns(`WHERE task IN (SELECT id FROM tasks WHERE ?1 IN ('', folder) AND ?2 IN ('', id))
		ORDER BY due DESC LIMIT +?3`, group, task, limit)
}
