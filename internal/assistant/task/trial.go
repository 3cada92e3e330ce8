package task

import (
	"context"
	"time"

	"chela/internal/base/tags"
	"chela/internal/base/worker"
	"chela/internal/state/store"
)

const (
	maxTrialWait = 2 * time.Minute
	trialPoll    = 50 * time.Millisecond
)

// awaitTrial waits for the trial that a run has just asked for, and returns what to tell
// the model. It polls, since the trial may run in another process.
func (m Manager) awaitTrial(ctx context.Context, t store.Task) (string, error) {
	run, err := store.Get(m.Store, func(tx *store.Tx) store.TaskRun { return tx.LatestTrial(t.ID) })
	if err != nil {
		return "", err
	}
	serving := m.Home.Serving()
	if !serving && commandOf(t) != "" {
		m.Execute(ctx, run.ID)
	}
	// A prompt in the chat's own conversation waits for the run that waits for it.
	behindCaller := !t.Isolated && t.Group == m.caller.Group && m.asker.Lane != 0

	ctx, cancel := context.WithTimeout(ctx, maxTrialWait)
	defer cancel()
	for {
		if err := m.Store.Read(func(tx *store.Tx) { run, _ = tx.TaskRun(run.ID) }); err != nil {
			return "", err
		}
		switch {
		case !run.EndedAt.IsZero():
			return describeTrial(t, run), nil
		case !serving:
			return scriptPassed(t) + "The trial will end once chela serve runs, so its outcome is unknown.", nil
		case run.State == store.RunPrompted && behindCaller:
			return scriptPassed(t) + "The trial's prompt will reach this conversation after your reply.", nil
		case !worker.Sleep(ctx, trialPoll, nil):
			return "The trial is still running, so its outcome is unknown. inspect will show how it ends.", nil
		}
	}
}

func scriptPassed(t store.Task) string {
	if t.Script == "" {
		return ""
	}
	return "The script worked, and wakes the model. "
}

func describeTrial(t store.Task, run store.TaskRun) string {
	switch {
	case run.State == store.RunFailed:
		return "The trial FAILED. The task is saved all the same, so fix it or cancel it.\n" +
			tags.Text("failure", run.Result)
	case run.State == store.RunGated:
		return "The trial worked: the script said not to wake the model."
	case run.Result == "":
		return "The trial worked, and had nothing to say."
	case t.Silent:
		return "The trial worked. The task is silent, so this was not sent:\n" + tags.Text("result", run.Result)
	}
	return "The trial worked. This goes to the task's chat, so do not repeat it:\n" + tags.Text("result", run.Result)
}
