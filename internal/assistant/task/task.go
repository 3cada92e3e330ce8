// Package task stores what should happen later, and starts it on time.
//
// A [Manager] makes and changes tasks for a caller, in any process. A
// [Scheduler] runs them, in `chela serve`. Each occurrence is one row, written
// in the same commit that moves its task on, so none happens twice.
package task

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/assistant/outbox"
	"chela/internal/runner/approval"
	"chela/internal/runner/links"
	"chela/internal/runner/policy"
	"chela/internal/runner/workspace"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/schedule"
	"chela/internal/state/store"
)

// The limits on tasks.
const (
	minInterval = time.Minute
	maxPerGroup = 100
	maxBody     = 16 << 10
)

// A Spec is a task as someone asks for it. In a change, what is left out stays.
type Spec struct {
	ScheduleType  string  `json:"schedule_type"`
	ScheduleValue string  `json:"schedule_value"`
	Prompt        string  `json:"prompt"`
	Message       string  `json:"message"`
	Command       string  `json:"command"`
	Script        *string `json:"script"`
	Silent        *bool   `json:"silent"`
	ContextMode   string  `json:"context_mode"`
	RunNow        bool    `json:"run_now"`
	Zone          string  `json:"-"`
}

// A Manager makes and changes tasks on a caller's behalf. Its methods fail tx
// when they refuse.
type Manager struct {
	Home    home.Home
	Config  config.Source
	Store   *store.Store
	Policy  *policy.Policy
	Network *workspace.Network
	Rights  func(policy.Caller, store.Group) policy.Rights
	Outbox  *outbox.Outbox
	Wake    func()                               // the scheduler
	Execute func(ctx context.Context, run int64) // see [Scheduler.Execute]

	caller  policy.Caller
	asker   *approval.Asker // nil if an owner acts, and not a run
	confirm func(*store.Tx, string)
}

// For returns the manager for an owner who acts as c.
func (m Manager) For(c policy.Caller) Manager {
	m.caller = c
	return m
}

// ForRun returns the manager for a run. confirm tells the person what a tool has
// stored, so that they need not take the model's word for it.
func (m Manager) ForRun(c policy.Caller, asker approval.Asker, confirm func(*store.Tx, string)) Manager {
	m.caller = c
	m.asker = &asker
	m.confirm = confirm
	return m
}

// Add creates a task in a group, or if folder is empty in the caller's.
func (m Manager) Add(tx *store.Tx, group string, spec Spec) store.Task {
	group = cmp.Or(group, m.caller.Group)
	if !m.caller.IsMain() && !strings.EqualFold(group, m.caller.Group) {
		tx.Fail(errors.New("only main can schedule tasks for another group"))
	}
	t := store.Task{
		ID: strings.ToLower(rand.Text()[:8]), Group: tx.MustGroup(group).Name, Origin: m.caller.Origin,
		Isolated: true, Zone: m.Config.Current().Zone.String(), Status: store.Active,
	}
	if t.Group == m.caller.Group {
		t.Chat = m.caller.Chat
		t.Thread = m.caller.Thread
	}
	if tx.CountTasks(t.Group) >= maxPerGroup {
		tx.Fail(fmt.Errorf("%s has %d tasks, which is the limit; cancel one first", t.Group, maxPerGroup))
	}
	return m.save(tx, t, spec)
}

// Update changes a task.
func (m Manager) Update(tx *store.Tx, id string, spec Spec) store.Task {
	return m.save(tx, m.find(tx, id), spec)
}

// Pause keeps a task from running until it is resumed.
func (m Manager) Pause(tx *store.Tx, id string) store.Task {
	t := m.find(tx, id)
	if t.Status == store.Completed {
		tx.Fail(fmt.Errorf("task %s has run already", id))
	}
	t.Status = store.Paused
	tx.SaveTask(t)
	return t
}

// Resume lets a paused task run again, without making up for the pause.
func (m Manager) Resume(tx *store.Tx, id string) store.Task {
	t := m.find(tx, id)
	if t.Status != store.Paused {
		tx.Fail(fmt.Errorf("task %s is %s, not paused", id, t.Status))
	}
	t.Status = store.Active
	t.Failures = 0
	if s, err := scheduleOf(t); err == nil && s.Repeats() {
		t.NextRun, _ = s.Next(t.Anchor, time.Now())
	}
	return m.save(tx, t, Spec{})
}

// Cancel ends a task for good. Its runs stay on record.
func (m Manager) Cancel(tx *store.Tx, id string) store.Task {
	t := m.find(tx, id)
	t.Status = store.Cancelled
	t.NextRun = time.Time{}
	tx.SaveTask(t)
	tx.After(m.Wake)
	return t
}

// find does not tell another group's task from one that does not exist.
func (m Manager) find(tx *store.Tx, id string) store.Task {
	t, ok := tx.Task(strings.ToLower(strings.TrimSpace(id)))
	if !ok || t.Status == store.Cancelled || !m.caller.IsMain() && t.Group != m.caller.Group {
		tx.Fail(fmt.Errorf("there is no task %q; list the tasks to see their ids", id))
	}
	return t
}

// save is how every task comes to run: it applies spec, and checks the result
// against the rights of both the task and the caller.
func (m Manager) save(tx *store.Tx, t store.Task, spec Spec) store.Task {
	if m.caller.Task != "" {
		tx.Fail(errors.New("a task's run cannot create or change tasks; it may only pause or cancel them"))
	}
	if m.caller.Origin != store.Local {
		t.Origin = store.Remote
	}
	if t.Tools == nil {
		t.Tools = m.caller.Tools
	} else if m.caller.Tools != nil {
		t.Tools = slices.DeleteFunc(t.Tools, func(name string) bool { return !slices.Contains(m.caller.Tools, name) })
	}
	earlierBody := t.Body
	tx.Fail(applyBody(&t, spec))
	if m.caller.Project != "" && t.Kind != store.MessageTask {
		tx.Fail(errors.New("a task runs in its group, without a project's folder or limits, " +
			"so from a project only a message can be scheduled"))
	}
	tx.Fail(applySchedule(&t, spec))
	if command := commandOf(t); command != "" {
		tx.Fail(m.Policy.CheckCommand(callerOf(t), tx.MustGroup(t.Group), command))
	}
	m.checkRights(tx, t, spec.RunNow)
	tx.SaveTask(t)
	if m.asker == nil { // an owner wrote it
		links.Given(spec.Prompt, earlierBody).Add(tx, t.Group)
	}
	if spec.RunNow {
		if tx.IsTaskRunning(t.ID) {
			tx.Fail(fmt.Errorf("task %s is running already", t.ID))
		}
		tx.AddTaskRun(store.TaskRun{Task: t.ID, Due: time.Now(), Trial: true, State: store.RunClaimed})
	}
	tx.After(m.Wake)
	return t
}

func applyBody(t *store.Task, spec Spec) error {
	given := 0
	bodies := map[store.TaskKind]string{
		store.PromptTask: spec.Prompt, store.MessageTask: spec.Message, store.CommandTask: spec.Command,
	}
	for kind, body := range bodies {
		if strings.TrimSpace(body) != "" {
			t.Kind = kind
			t.Body = body
			given++
		}
	}
	if spec.Script != nil {
		t.Script = strings.TrimSpace(*spec.Script)
	}
	if spec.Silent != nil {
		t.Silent = *spec.Silent
	}
	if spec.ContextMode != "" {
		t.Isolated = spec.ContextMode == "isolated"
	}
	switch {
	case given > 1 || t.Body == "":
		return errors.New("give exactly one of prompt, message and command")
	case len(t.Body) > maxBody || len(t.Script) > maxBody:
		return fmt.Errorf("a task's text and its script may each have %d bytes; put more in a file", maxBody)
	case t.Script != "" && t.Kind != store.PromptTask:
		return errors.New("a script goes only with a prompt")
	case t.Silent && t.Kind == store.MessageTask:
		return errors.New("a silent message would do nothing")
	case spec.ContextMode != "" && spec.ContextMode != "isolated" && spec.ContextMode != "group":
		return errors.New(`the context mode is "isolated" or "group"`)
	}
	return nil
}

func applySchedule(t *store.Task, spec Spec) error {
	if t.ScheduleType != "" && spec.ScheduleType == "" && spec.ScheduleValue == "" {
		return nil
	}
	t.ScheduleType = cmp.Or(spec.ScheduleType, t.ScheduleType)
	t.ScheduleValue = cmp.Or(spec.ScheduleValue, t.ScheduleValue)
	t.Zone = cmp.Or(spec.Zone, t.Zone)
	t.Anchor = time.Now().Truncate(time.Millisecond)
	t.ScheduleValue = schedule.Resolve(schedule.Kind(t.ScheduleType), t.ScheduleValue, inZone(*t, t.Anchor))
	s, err := scheduleOf(*t)
	if err != nil {
		return err
	}
	if gap := s.Shortest(); gap > 0 && gap < minInterval {
		return fmt.Errorf("that would run every %v; the shortest interval is one minute", gap)
	}
	next, ok := s.Next(t.Anchor, t.Anchor)
	if !ok {
		return fmt.Errorf("%s has passed: it is now %s", t.ScheduleValue, local(*t, t.Anchor, phrase.English))
	}
	t.NextRun = next
	if t.Status == store.Completed {
		t.Status = store.Active
	}
	return nil
}

func scheduleOf(t store.Task) (schedule.Schedule, error) {
	zone, err := time.LoadLocation(t.Zone)
	if err != nil {
		return schedule.Schedule{}, fmt.Errorf("%q is not a time zone; use an IANA name such as Europe/Paris", t.Zone)
	}
	return schedule.Parse(schedule.Kind(t.ScheduleType), t.ScheduleValue, zone)
}

// commandOf returns what the host itself runs for a task, if anything.
func commandOf(t store.Task) string {
	if t.Kind == store.CommandTask {
		return t.Body
	}
	return t.Script
}

// callerOf returns on whose behalf a task runs.
func callerOf(t store.Task) policy.Caller {
	return policy.Caller{Group: t.Group, Chat: t.Chat, Thread: t.Thread, Origin: t.Origin, Task: t.ID, Tools: t.Tools}
}

// local shows a time in a task's zone.
func local(t store.Task, at time.Time, l phrase.Language) string {
	return l.Time(inZone(t, at)) + " " + t.Zone
}

func inZone(t store.Task, at time.Time) time.Time {
	if zone, err := time.LoadLocation(t.Zone); err == nil {
		return at.In(zone)
	}
	return at
}

// Obstacles says what will keep an active task from reaching anyone, or "".
func (m Manager) Obstacles(tx *store.Tx, t store.Task) string {
	var found []string
	if !m.Home.Serving() {
		found = append(found, "tasks run only while chela serve does, and it is not running")
	}
	if !t.Silent && len(tx.Chats(t.Group)) == 0 {
		found = append(found, t.Group+" has no chat to send to until the owner runs chela channel add")
	}
	if t.Status != store.Active {
		return ""
	}
	return strings.Join(found, "; ")
}
