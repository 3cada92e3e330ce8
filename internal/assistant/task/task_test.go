package task

import (
	"testing"

	"chela/internal/state/store"
)

func TestAnOwnersEditDoesNotVouchForTheModelsAddresses(t *testing.T) {
	_, m := newScheduler(t)
	const models, owners = "https://a.example/data", "https://b.example/news"
	task := add(t, m, Spec{ScheduleType: "interval", ScheduleValue: "1h"})
	err := m.Store.Write(func(tx *store.Tx) {
		task.Kind = store.PromptTask
		task.Body = "Read " + models
		tx.SaveTask(task)
		tx.SaveAddress("main", models, store.ByModel)

		m.Update(tx, task.ID, Spec{Prompt: task.Body + " and " + owners})
		for address, want := range map[string]store.Author{models: store.ByModel, owners: store.ByPerson} {
			if got := tx.AuthorOf("main", address); got != want {
				t.Errorf("%s: got %q, want %q", address, got, want)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
