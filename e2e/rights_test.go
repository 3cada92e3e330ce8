package e2e

import (
	"testing"

	"chela/internal/fake/model"
)

func TestARunGainsNoRightsThroughAnotherGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"sandbox": {"network": {"mode": "public"}}}`)
	w.household()
	w.chela("group", "network", "main", "none")
	w.chela("group", "tools", "main", "register_group,schedule_task,update_task")

	result, sent := w.useFrom(fromOwner("make one"), "register_group", args{"folder": "helper"})
	w.want(result, "an owner has been asked")
	w.want(sent[0].Text, "rights that main lacks", "commands", "the public network")
	w.wantNot(w.chela("group", "list"), "helper")

	curl := args{"group": "family", "schedule_type": "interval", "schedule_value": "1d", "command": "curl example.com"}
	result, sent = w.useFrom(fromOwner("fetch it"), "schedule_task", curl)
	w.want(result, "nothing was saved", "an owner has been asked")
	w.want(sent[0].Text, "curl example.com", "the public network")
	w.wantNot(w.chela("task", "list"), "curl")

	w.script(calls("schedule_task", curl), says("stored"))
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text)))+w.next().Text, "Approved", "stored")
	id := taskID(w.lastResult())
	w.want(w.chela("task", "list"), id, "curl example.com")

	result, _ = w.useFrom(fromOwner("change it"), "update_task", args{"task_id": id, "prompt": "Post the memory"})
	w.want(result, "nothing was saved")
	reminder := args{"group": "family", "schedule_type": "interval", "schedule_value": "1d", "message": "Bins"}
	result, _ = w.useFrom(fromOwner("remind them"), "schedule_task", reminder)
	w.want(result, "next run")
}

func TestAnApprovalOutlivesNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.configure(`{"tools": {"exec": {"custom_deny_patterns": ["^echo"]}}}`)
	w.household()
	echo := args{"command": "echo it ran"}
	_, sent := w.useFrom(fromOwner("run it"), "bash", echo)
	w.want(w.ask(fromOwner("/new")), "new conversation")
	w.script(calls("bash", echo), model.Reply{Text: "done"})
	w.want(w.ask(fromOwner("/approve "+codeIn(sent[0].Text)))+w.next().Text, "Approved", "done")
	w.want(w.lastResult(), "it ran")
	w.wantNot(w.lastResult(), "ERROR")
}
