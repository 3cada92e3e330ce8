package command

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/assistant/explain"
	"chela/internal/assistant/job"
	"chela/internal/assistant/task"
	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/runner/budget"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

const whyRows = 8

func (s *Commands) stop(tx *store.Tx, in Invocation) string {
	if in.Lane.ID != 0 && s.Stopper.StopChat(tx, in.Lane) {
		return s.Config.Language().Say("command.stopped")
	}
	return s.Config.Language().Say("command.nothing_running")
}

func (s *Commands) archive(_ context.Context, q runner.Request, _ string) (string, error) {
	s.Runner.Archive(q.Caller.Group, q.Session)
	return s.Config.Language().Say("command.new"), nil
}

func (s *Commands) compact(ctx context.Context, q runner.Request, instructions string) (string, error) {
	before := q.Session.Tokens()
	err := s.Runner.Compact(ctx, q, instructions)
	if errors.Is(err, runner.ErrNothingToCompact) {
		return s.Config.Language().Say("command.nothing_to_compact"), nil
	}
	return s.Config.Language().Say("command.compacted", before, q.Session.Tokens()), err
}

func (s *Commands) context(_ context.Context, q runner.Request, _ string) (string, error) {
	epoch := q.Session.Epoch()
	if epoch == nil {
		return s.Config.Language().Say("command.no_context"), nil
	}
	system := llm.EstimateText(epoch.System)
	overhead := q.Session.Overhead()
	return s.Config.Language().Say("command.context",
		system, len(epoch.Tools), overhead-system, q.Session.Tokens()-overhead), nil
}

func (s *Commands) status(tx *store.Tx, in Invocation) string {
	g := tx.MustGroup(in.Caller.Group)
	l := s.Config.Language()
	jobs := s.Jobs.List(g.Name)
	activity := l.Say("status.idle")
	if n := len(tx.PendingMessages(in.Lane.ID, 0, -1)); n > 0 {
		activity = l.Say("status.working", n-1)
	} else if jobs != nil {
		activity = l.Say("status.background")
	}
	usage := s.Reporter.About(in.Caller.Scope(), 0).Usage(tx, 1)
	return l.Say("status.summary", g.Name, s.describeModel(in.Caller, g), activity+listJobs(jobs, in.Private, l),
		tx.CountTasks(g.Name), s.Policy.Network(in.Caller, g).Mode, usage.SpentUSD, usage.BudgetUSD)
}

// listJobs shows commands only in private, since they may name the owner's files.
func listJobs(jobs []job.Summary, private bool, l phrase.Language) string {
	var lines strings.Builder
	for _, j := range jobs {
		lines.WriteString("\n- " + l.Say("status.job", j.Number, j.Age))
		if private {
			lines.WriteString(": " + clip.Code(j.Command, 100))
		}
	}
	return lines.String()
}

func (s *Commands) tasks(tx *store.Tx, in Invocation) string {
	return task.List(tx.Tasks(in.Caller.Scope(), false), s.Config.Language())
}

func (s *Commands) usage(tx *store.Tx, in Invocation) string {
	return s.Reporter.About(in.Caller.Scope(), 0).Usage(tx, explain.UsageDays).In(s.Config.Language())
}

func (s *Commands) why(tx *store.Tx, in Invocation) string {
	return s.Reporter.About(in.Caller.Scope(), whyRows).Why(tx).In(s.Config.Language())
}

func (s *Commands) budget(tx *store.Tx, in Invocation) string {
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(in.Arg, "$"), 64)
	inRange := dollars >= 0 && dollars <= 1e6 // which NaN is not
	if err != nil || !inRange {
		tx.Fail(errors.New(s.Config.Language().Say("command.budget_usage")))
	}
	today := budget.Today(s.Config.Current())
	day := tx.Day(today)
	day.Budget = sql.Null[float64]{V: dollars, Valid: true}
	tx.SaveDay(today, day)
	return s.Config.Language().Say("command.budget", dollars, day.Total)
}

func (s *Commands) approve(tx *store.Tx, in Invocation) string {
	return s.Approvals.Approve(tx, in.Arg, in.Lane.Chat).Reply
}
