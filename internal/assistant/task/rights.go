package task

import (
	"encoding/json"
	"fmt"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/store"
)

// needsApproval is the refusal of a task that would run in another group than the run that asks for it.
type needsApproval struct {
	task    store.Task
	runNow  bool
	request string // for the approval
}

func (e *needsApproval) Error() string {
	return "a " + string(e.task.Kind) + " task for " + e.task.Group + " needs an owner's approval"
}

// checkRights fails tx with [needsApproval] unless an owner has approved that very
// task. It would run with the other group's rights, and bring that group this run's words.
// A fixed message runs nothing, so the owner is only shown it.
func (m Manager) checkRights(tx *store.Tx, t store.Task, runNow bool) {
	if m.asker == nil || t.Group == m.caller.Group {
		return
	}
	if t.Kind == store.MessageTask {
		m.showMessage(tx, t)
		return
	}
	request, err := json.Marshal(map[string]any{
		"group": t.Group, string(t.Kind): t.Body, "script": t.Script, "silent": t.Silent,
		"schedule_type": t.ScheduleType, "schedule_value": t.ScheduleValue, "run_now": runNow,
		"context_mode": contextMode(t),
	})
	tx.Fail(err)
	if !m.asker.Use(tx, store.ForTask, string(request)) {
		tx.Fail(&needsApproval{task: t, runNow: runNow, request: string(request)})
	}
}

func contextMode(t store.Task) string {
	if t.Isolated {
		return "isolated"
	}
	return "group"
}

func (m Manager) showMessage(tx *store.Tx, t store.Task) {
	news := m.Config.Language().Say("task.copy",
		t.ID, t.Group, t.ScheduleType, clip.Code(t.ScheduleValue, 60), clip.Fenced(clip.Exact(t.Body)))
	if !m.Outbox.Alert(tx, "copy:task "+t.ID, news, "") {
		m.confirm(tx, news)
	}
}

// ask puts a refused task to an owner, and returns what to tell the model.
func (m Manager) ask(refused *needsApproval) error {
	t := refused.task
	l := m.Config.Language()
	question := l.Say("task.question",
		kindOf(t, l), t.Group, t.ScheduleType, clip.Code(t.ScheduleValue, 60), clip.Fenced(clip.Exact(t.Body)))
	if t.Script != "" {
		question += "\n\n" + l.Say("task.script", clip.Fenced(clip.Exact(t.Script)))
	}
	if t.Silent {
		question += "\n\n" + l.Say("task.is_silent")
	}
	if !t.Isolated {
		question += "\n\n" + l.Say("task.sees_chat")
	}
	if refused.runNow {
		question += "\n\n" + l.Say("task.runs_now")
	}
	extra, err := m.extraRights(t)
	if err != nil {
		return err
	}
	if extra != nil {
		question += "\n\n" + l.Say("task.rights", m.caller.Group, strings.Join(extra, "\n- "))
	}
	if err := m.asker.Require(store.ForTask, refused.request, question); err != nil {
		return fmt.Errorf("nothing was saved: %w\n%w", refused, err)
	}
	return fmt.Errorf("nothing was saved: %w; call again", refused)
}

// extraRights lists the rights that a task has and the caller lacks.
func (m Manager) extraRights(t store.Task) ([]string, error) {
	own, err := m.Store.Group(m.caller.Group)
	if err != nil {
		return nil, err
	}
	other, err := m.Store.Group(t.Group)
	if err != nil {
		return nil, err
	}
	return m.Rights(callerOf(t), other).Beyond(m.Rights(m.caller, own), m.Config.Language()), nil
}
