package task

import (
	"cmp"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Describe says in one line what a task is and when it runs next.
func Describe(t store.Task, l phrase.Language) string {
	return l.Say("task.line", t.ID, t.Group, kindOf(t, l), clip.Code(t.Body, 120),
		t.ScheduleType, clip.Code(t.ScheduleValue, 60), standing(t, l))
}

func kindOf(t store.Task, l phrase.Language) string {
	switch t.Kind {
	case store.MessageTask:
		return l.Say("task.message")
	case store.CommandTask:
		return l.Say("task.command")
	}
	return l.Say("task.prompt")
}

func standing(t store.Task, l phrase.Language) string {
	switch t.Status {
	case store.Paused:
		return l.Say("task.paused")
	case store.Completed:
		if t.Failures > 0 {
			return l.Say("state.failed")
		}
		return l.Say("task.completed")
	case store.Cancelled:
		return l.Say("task.cancelled")
	}
	return l.Say("task.next_run", local(t, t.NextRun, l))
}

// List describes tasks, one to a line.
func List(tasks []store.Task, l phrase.Language) string {
	lines := make([]string, len(tasks))
	for i, t := range tasks {
		lines[i] = "- " + Describe(t, l)
	}
	return cmp.Or(strings.Join(lines, "\n"), l.Say("task.none"))
}
