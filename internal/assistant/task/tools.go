package task

import (
	"context"
	"errors"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Tools returns the tools with which the model manages tasks.
func (m Manager) Tools() []agent.Tool {
	return []agent.Tool{
		m.scheduleTool(),
		m.listTool(),
		m.updateTool(),
		m.byID("pause_task", "Pause a task.", m.Pause),
		m.byID("resume_task", "Resume a task.", m.Resume),
		m.byID("cancel_task", "End a task for good.", m.Cancel),
	}
}

func (m Manager) scheduleTool() agent.Tool {
	type args struct {
		Spec
		Group string `json:"group"`
	}
	group := ""
	if m.caller.IsMain() {
		group = `, "group": {"type": "string", "description": "Folder of another group"}`
	}
	schema := `{"type": "object", "required": ["schedule_type", "schedule_value"], "properties": {
		"schedule_type": {"type": "string", "enum": ["cron", "interval", "once"]},
		"schedule_value": {"type": "string",
			"description": "0 9 * * 1-5, or 90m, or 2027-03-01T17:00; local time. once takes 20m too"},
		"prompt": {"type": "string", "description": "For you, without this conversation; the reply goes to the chat"},
		"message": {"type": "string", "description": "Sent as it is; best for reminders"},
		"command": {"type": "string", "description": "Bash; its output goes to the chat"},
		"script": {"type": "string",
			"description": "Bash run before a prompt; last line {\"wakeAgent\": bool, \"data\": any}"},
		"silent": {"type": "boolean", "description": "Only send_message speaks"},
		"context_mode": {"type": "string", "enum": ["isolated", "group"], "description": "group: in this conversation"},
		"run_now": {"type": "boolean", "description": "Also try it, and get the outcome"}` + group + `}}`
	run := func(ctx context.Context, _ agent.Call, a args) (llm.Content, error) {
		return m.write(ctx, a.Spec, func(tx *store.Tx) store.Task { return m.Add(tx, a.Group, a.Spec) })
	}
	const description = "Do something later or repeatedly. Give prompt, message or command."
	return agent.Define("schedule_task", description, schema, run).InOrder()
}

func (m Manager) listTool() agent.Tool {
	run := func(context.Context, agent.Call, struct{}) (llm.Content, error) {
		tasks, err := store.Get(m.Store, func(tx *store.Tx) []store.Task { return tx.Tasks(m.caller.Scope(), false) })
		return llm.Text(List(tasks, phrase.English)), err
	}
	return agent.Define("list_tasks", "List the tasks.", `{"type": "object", "properties": {}}`, run)
}

func (m Manager) updateTool() agent.Tool {
	type args struct {
		Spec
		ID string `json:"task_id"`
	}
	const schema = `{"type": "object", "required": ["task_id"], "properties": {
		"task_id": {"type": "string"}, "schedule_type": {"type": "string"}, "schedule_value": {"type": "string"},
		"prompt": {"type": "string"}, "message": {"type": "string"}, "command": {"type": "string"},
		"script": {"type": "string"}, "silent": {"type": "boolean"},
		"context_mode": {"type": "string"}, "run_now": {"type": "boolean"}}}`
	run := func(ctx context.Context, _ agent.Call, a args) (llm.Content, error) {
		return m.write(ctx, a.Spec, func(tx *store.Tx) store.Task { return m.Update(tx, a.ID, a.Spec) })
	}
	const description = "Change a task's fields, as in schedule_task, or try it."
	return agent.Define("update_task", description, schema, run).InOrder()
}

func (m Manager) byID(name, description string, do func(*store.Tx, string) store.Task) agent.Tool {
	type args struct {
		ID string `json:"task_id"`
	}
	const schema = `{"type": "object", "required": ["task_id"], "properties": {"task_id": {"type": "string"}}}`
	run := func(_ context.Context, _ agent.Call, a args) (llm.Content, error) {
		return m.change(func(tx *store.Tx) store.Task { return do(tx, a.ID) })
	}
	return agent.Define(name, description, schema, run).InOrder()
}

// write is [Manager.change] for a task that may have new text, and so new sites.
func (m Manager) write(ctx context.Context, spec Spec, do func(*store.Tx) store.Task) (llm.Content, error) {
	var saved store.Task
	result, err := m.change(func(tx *store.Tx) store.Task {
		saved = do(tx)
		return saved
	})
	if err != nil {
		return result, err
	}
	if spec.RunNow { // a trial asks for exactly the sites that it needs
		outcome, err := m.awaitTrial(ctx, saved)
		return llm.Text(result.Text() + "\n" + outcome), err
	}
	return llm.Text(result.Text() + m.settle(ctx, saved)), nil
}

func (m Manager) change(do func(*store.Tx) store.Task) (llm.Content, error) {
	var text string
	err := m.Store.Write(func(tx *store.Tx) {
		t := do(tx)
		if m.confirm != nil && m.caller.Task == "" {
			l := m.Config.Language()
			m.confirm(tx, l.Say("task.confirmed", t.ID, standing(t, l)))
		}
		text = "Task " + Describe(t, phrase.English)
		if obstacles := m.Obstacles(tx, t); obstacles != "" {
			text += "\nTell the user that " + obstacles + "."
		}
	})
	if refused, ok := errors.AsType[*needsApproval](err); ok {
		return nil, m.ask(refused)
	}
	return llm.Text(text), err
}
