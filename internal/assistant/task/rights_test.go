package task

import (
	"errors"
	"strings"
	"testing"

	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

func TestAnApprovalForLaterDoesNotCoverATrialNow(t *testing.T) {
	_, m := newScheduler(t)
	m.Rights = func(policy.Caller, store.Group) policy.Rights { return policy.Rights{} }
	if err := m.Store.Write(func(tx *store.Tx) { tx.SaveGroup(store.Group{Name: "family"}) }); err != nil {
		t.Fatal(err)
	}
	var question string
	approve := func(tx *store.Tx, a store.Approval, asked string) {
		question = asked
		_, _, err := approval.Take(tx, a.Code, phrase.English)
		tx.Fail(err)
	}
	m = m.ForRun(m.caller, approval.Asker{Store: m.Store, Group: "main", Show: approve, Language: phrase.English}, nil)
	schedule := func(runNow bool) error {
		spec := Spec{ScheduleType: "cron", ScheduleValue: "0 9 * * *", Prompt: "tidy up", RunNow: runNow}
		_, err := m.change(func(tx *store.Tx) store.Task { return m.Add(tx, "family", spec) })
		return err
	}
	for _, runNow := range []bool{false, true} {
		err := schedule(runNow)
		if !errors.Is(err, approval.ErrAsked) || strings.Contains(question, "once now") != runNow {
			t.Fatalf("with run_now=%v the owner was asked %q, and the model got: %v", runNow, question, err)
		}
	}
	if err := schedule(true); err != nil {
		t.Errorf("the approved trial was refused: %v", err)
	}
}
