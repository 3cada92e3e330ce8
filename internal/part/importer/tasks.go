package importer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/assistant/task"
	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/state/chats"
	"chela/internal/state/schedule"
	"chela/internal/state/store"
)

// tasks carries scheduled tasks.
type tasks struct {
	manager task.Manager
	ledger  *ledger
}

// A job is a task as its source had it.
type job struct {
	task.Spec
	name   string
	group  string
	chat   chats.Address
	thread string
	due    time.Time // its next run there, from which an interval keeps its rhythm
	paused bool
}

// add carries a job as if a chat had just asked for it: it is remote, passes
// the command policy, and first runs at its next time from now.
func (c *tasks) add(j job) bool {
	manager := c.manager.For(policy.Caller{Group: j.group, Chat: j.chat, Thread: j.thread, Origin: store.Remote})
	return c.ledger.once(j.name, func() error {
		err := c.ledger.commit(j.name, func(tx *store.Tx) {
			t := manager.Add(tx, j.group, j.Spec)
			s, err := schedule.Parse(schedule.Interval, t.ScheduleValue, time.UTC)
			if err == nil && !j.due.IsZero() {
				t.Anchor = j.due.Add(-s.Shortest())
				t.NextRun, _ = s.Next(t.Anchor, time.Now())
			}
			if j.paused {
				t.Status = store.Paused
			}
			tx.SaveTask(t)
		})
		if err != nil {
			return fmt.Errorf("%w; %s", err, j.words())
		}
		return nil
	})
}

// words says what a job was for, so that the owner can ask for it again.
func (j job) words() string {
	return fmt.Sprintf("it says %q", clip.Line(cmp.Or(j.Prompt, j.Message, j.Command), maxReportLine/2))
}

// leaveJobs lists the jobs in cron/jobs.json with their words, which are at one of the paths.
func (m *move) leaveJobs(paths ...string) {
	const advice = "ask for it again in the chat that it is for"
	data, err := readText(m.from.path, "cron/jobs.json")
	if err == nil && len(data) > 0 && !gjson.ValidBytes(data) {
		err = errors.New("cron/jobs.json is not JSON")
	}
	if err != nil {
		m.report.leave("the jobs", "%v", err)
	}
	for _, job := range gjson.GetBytes(data, "jobs").Array() {
		var words strings.Builder
		for _, path := range paths {
			words.WriteString(job.Get(path).String())
		}
		m.report.leave("the job "+job.Get("name").String(), "%s; it says %q, and ran at %s", advice,
			clip.Line(words.String(), maxReportLine/2), job.Get("schedule|@ugly").Raw)
	}
}
