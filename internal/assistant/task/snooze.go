package task

import (
	"fmt"
	"slices"
	"strings"

	"chela/internal/runner/policy"
	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/schedule"
	"chela/internal/state/store"
)

// snoozeFormat is a button's data: the task, its occurrence and the delay. An app can
// report any data, but a task's id is random, and known only in its group and in main.
const snoozeFormat = "snooze %s %d %s"

func snoozeButtons(run store.TaskRun, l phrase.Language) []chats.Button {
	data := func(delay string) string { return fmt.Sprintf(snoozeFormat, run.Task, run.ID, delay) }
	return []chats.Button{
		{Label: l.Say("snooze.minutes"), Data: data("10m")},
		{Label: l.Say("snooze.hour"), Data: data("1h")},
		{Label: l.Say("snooze.day"), Data: data("1d")},
	}
}

// IsSnooze reports whether a tap's data is that of a button under a reminder.
func IsSnooze(data string) bool { return strings.HasPrefix(data, "snooze ") }

// Snooze has a delivered reminder sent once more, as a task of its own, and shows that in the
// place of its buttons. mayTap says whether the person is heard in a chat. Only one tap counts.
func (m Manager) Snooze(tx *store.Tx, data string, mayTap func(store.Chat) bool) {
	var taskID, delay string
	var runID int64
	if _, err := fmt.Sscanf(data, snoozeFormat, &taskID, &runID, &delay); err != nil {
		return
	}
	subject := Subject(runID)
	parts := tx.PartsOf(subject)
	if len(parts) == 0 {
		return
	}
	last := parts[len(parts)-1]
	chat := tx.Chat(last.Chat)
	original, _ := tx.Task(taskID)
	offered := slices.ContainsFunc(last.Buttons, func(b chats.Button) bool { return b.Data == data })
	if !offered || chat.Group != original.Group || !mayTap(chat) {
		return
	}
	if !tx.Mark("snoozed:" + last.Key) {
		return
	}
	run, _ := tx.TaskRun(runID)
	text := run.Result // the task may have been changed since
	if len(text) > maxResult && original.Kind == store.MessageTask {
		text = original.Body // only the start was stored
	}
	m.caller = policy.Caller{Group: chat.Group, Chat: last.Chat, Thread: last.Thread, Origin: store.Remote}
	again := m.Add(tx, "", Spec{
		ScheduleType: string(schedule.Once), ScheduleValue: delay, Message: text, Zone: original.Zone,
	})
	l := m.Config.Language()
	m.Outbox.ReplaceButtons(tx, subject, l.Say("snooze.until", l.Time(inZone(again, again.NextRun))))
}
