package command

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/assistant/explain"
	"chela/internal/assistant/job"
	"chela/internal/assistant/task"
	"chela/internal/base/clip"
	"chela/internal/runner"
	"chela/internal/runner/budget"
	"chela/internal/state/store"
)

const whyRows = 8

func (s *Commands) stop(tx *store.Tx, in Invocation) string {
	if in.Lane.ID != 0 && s.Stopper.StopChat(tx, in.Lane) {
		return "Stopped."
	}
	return "Nothing is running."
}

func (s *Commands) archive(_ context.Context, q runner.Request, _ string) (string, error) {
	s.Runner.Archive(q.Caller.Group, q.Session)
	return "This is a new conversation. I still have my memory.", nil
}

func (s *Commands) compact(ctx context.Context, q runner.Request, instructions string) (string, error) {
	before := q.Session.Tokens()
	err := s.Runner.Compact(ctx, q, instructions)
	if errors.Is(err, runner.ErrNothingToCompact) {
		return "There is nothing to compact yet.", nil
	}
	return fmt.Sprintf("Compacted: from about %d tokens to %d.", before, q.Session.Tokens()), err
}

func (*Commands) context(_ context.Context, q runner.Request, _ string) (string, error) {
	epoch := q.Session.Epoch()
	if epoch == nil {
		return "The model has not been asked yet, in this conversation as it is now.", nil
	}
	system := llm.EstimateText(epoch.System)
	overhead := q.Session.Overhead()
	return fmt.Sprintf("Each request has about this many tokens:\n\n"+
		"- Instructions, memory and skills: %d\n- %d tools: %d\n- The conversation: %d",
		system, len(epoch.Tools), overhead-system, q.Session.Tokens()-overhead), nil
}

func (s *Commands) status(tx *store.Tx, in Invocation) string {
	g := tx.MustGroup(in.Caller.Group)
	jobs := s.Jobs.List(g.Name)
	activity := "idle"
	if n := len(tx.PendingMessages(in.Lane.ID, 0, -1)); n > 0 {
		activity = fmt.Sprintf("working, with %d more waiting", n-1)
	} else if jobs != nil {
		activity = "working in the background"
	}
	usage := s.Reporter.About(in.Caller.Scope(), 0).Usage(tx, 1)
	return strings.Join([]string{
		"- Group: " + g.Name,
		"- Model: " + s.describeModel(in.Caller, g),
		"- Now: " + activity + listJobs(jobs, in.Private),
		fmt.Sprintf("- Tasks: %d", tx.CountTasks(g.Name)),
		fmt.Sprintf("- Network: %s", s.Policy.Network(in.Caller, g).Mode),
		fmt.Sprintf("- Spent today: $%.2f of $%.2f", usage.SpentUSD, usage.BudgetUSD),
	}, "\n")
}

// listJobs shows commands only in private, since they may name the owner's files.
func listJobs(jobs []job.Summary, private bool) string {
	var lines strings.Builder
	for _, j := range jobs {
		fmt.Fprintf(&lines, "\n- Job %d, for %v", j.Number, j.Age)
		if private {
			lines.WriteString(": " + clip.Code(j.Command, 100))
		}
	}
	return lines.String()
}

func (*Commands) tasks(tx *store.Tx, in Invocation) string {
	return task.List(tx.Tasks(in.Caller.Scope(), false))
}

func (s *Commands) usage(tx *store.Tx, in Invocation) string {
	return s.Reporter.About(in.Caller.Scope(), 0).Usage(tx, explain.UsageDays).String()
}

func (s *Commands) why(tx *store.Tx, in Invocation) string {
	return s.Reporter.About(in.Caller.Scope(), whyRows).Why(tx).String()
}

func (s *Commands) budget(tx *store.Tx, in Invocation) string {
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(in.Arg, "$"), 64)
	inRange := dollars >= 0 && dollars <= 1e6 // which NaN is not
	if err != nil || !inRange {
		tx.Fail(errors.New("give the dollars, as in /budget 20"))
	}
	today := budget.Today(s.Config.Current())
	day := tx.Day(today)
	day.Budget = sql.Null[float64]{V: dollars, Valid: true}
	tx.SaveDay(today, day)
	return fmt.Sprintf("Today's budget is $%.2f, of which $%.2f is spent. "+
		"Tomorrow agents.defaults.daily_budget_usd applies again.", dollars, day.Total)
}

func (s *Commands) approve(tx *store.Tx, in Invocation) string {
	return s.Approvals.Approve(tx, in.Arg, in.Lane.Chat).Reply
}
