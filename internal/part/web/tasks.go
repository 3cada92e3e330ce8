package web

import (
	"net/http"
	"time"

	"chela/internal/assistant/task"
	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const (
	maxEndedTasks = 50
	maxRunsShown  = 50
)

// taskControl shows and changes tasks, as chela task does.
type taskControl struct {
	tasks task.Manager
	state *state.State
}

func (c taskControl) actions() map[string]action {
	return map[string]action{
		"GET /page/tasks":              reading(c.state.Store, c.list),
		"GET /page/tasks/{id}/runs":    reading(c.state.Store, listRuns),
		"POST /page/tasks":             withInput(c.add),
		"PUT /page/tasks/{id}":         withInput(c.update),
		"POST /page/tasks/{id}/pause":  c.byID(task.Manager.Pause),
		"POST /page/tasks/{id}/resume": c.byID(task.Manager.Resume),
		"POST /page/tasks/{id}/cancel": c.byID(task.Manager.Cancel),
	}
}

type shownTask struct {
	store.Task
	Standing  string    `json:"standing"`
	NextLocal string    `json:"next_local,omitempty"` // the next run by the clocks of the task's zone
	Latest    *shownRun `json:"latest,omitempty"`
}

type shownRun struct {
	Due    time.Time `json:"due"`
	Trial  bool      `json:"trial,omitempty"`
	Result string    `json:"result,omitempty"`
	outcome
}

func runsOf(tx *store.Tx, id string, limit int) []shownRun {
	all := []shownRun{}
	for _, run := range tx.RunsOf(id, limit) {
		all = append(all, shownRun{run.Due, run.Trial, run.Result, outcomeOf(tx, string(run.State), run.Reply)})
	}
	return all
}

func listRuns(tx *store.Tx, r *http.Request) any { return runsOf(tx, r.PathValue("id"), maxRunsShown) }

func (c taskControl) list(tx *store.Tx, _ *http.Request) any {
	var groups []string
	for _, g := range tx.Groups() {
		groups = append(groups, g.Name)
	}
	return map[string]any{
		"zone": c.state.Config.Current().Zone.String(), "groups": groups,
		"scheduled": showTasks(tx, tx.Tasks("", false)),
		"ended":     showTasks(tx, tx.EndedTasks(recently(), maxEndedTasks)),
	}
}

func showTasks(tx *store.Tx, tasks []store.Task) []shownTask {
	all := []shownTask{}
	for _, t := range tasks {
		shown := shownTask{Task: t, Standing: string(t.Status)}
		if runs := runsOf(tx, t.ID, 1); len(runs) > 0 {
			shown.Latest = &runs[0]
			shown.Standing = standingOf(t.Status, runs[0].State)
		}
		if zone, err := time.LoadLocation(t.Zone); err == nil && !t.NextRun.IsZero() {
			shown.NextLocal = t.NextRun.In(zone).Format("2006-01-02T15:04")
		}
		all = append(all, shown)
	}
	return all
}

// standingOf says how a task is doing. Its status only says whether it will run again.
func standingOf(status store.TaskStatus, latestRun string) string {
	switch run := store.RunState(latestRun); {
	case status == store.Paused || status == store.Cancelled:
		return string(status)
	case status == store.Completed:
		return latestRun
	case run == store.RunDone || run == store.RunGated:
		return string(store.Active)
	case run == store.RunFailed:
		return "failing"
	}
	return latestRun
}

// A taskForm is a task as the owner has filled it in. In a change, what is left out stays.
type taskForm struct {
	task.Spec
	Group    string `json:"group"`
	Timezone string `json:"timezone"`
}

func (f taskForm) spec() task.Spec {
	f.Zone = f.Timezone
	return f.Spec
}

func (c taskControl) add(_ *http.Request, in taskForm) (any, error) {
	return c.change(func(m task.Manager, tx *store.Tx) store.Task {
		t := m.Add(tx, in.Group, in.spec())
		attachPage(tx, t.Group) // where it speaks if the group has no other chat
		return t
	})
}

func (c taskControl) update(r *http.Request, in taskForm) (any, error) {
	return c.change(func(m task.Manager, tx *store.Tx) store.Task { return m.Update(tx, r.PathValue("id"), in.spec()) })
}

func (c taskControl) byID(do func(task.Manager, *store.Tx, string) store.Task) action {
	return func(r *http.Request) (any, error) {
		return c.change(func(m task.Manager, tx *store.Tx) store.Task { return do(m, tx, r.PathValue("id")) })
	}
}

// change acts as an owner who is not at the terminal, so tools.exec.allow_remote applies.
func (c taskControl) change(do func(task.Manager, *store.Tx) store.Task) (any, error) {
	manager := c.tasks.For(policy.Caller{Group: home.Main, Origin: store.Remote})
	var obstacles string
	err := c.state.Store.Write(func(tx *store.Tx) { obstacles = manager.Obstacles(tx, do(manager, tx)) })
	return notice{obstacles}, err
}
