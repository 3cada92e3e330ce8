package command

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/assistant/explain"
	"chela/internal/assistant/task"
	"chela/internal/runner"
	"chela/internal/runner/budget"
	"chela/internal/runner/policy"
	"chela/internal/state/models"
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
	activity := "idle"
	if n := len(tx.PendingMessages(in.Lane.ID, 0, -1)); n > 0 {
		activity = fmt.Sprintf("working, with %d more waiting", n-1)
	}
	usage := s.Reporter.About(in.Caller.Scope(), 0).Usage(tx, 1)
	return strings.Join([]string{
		"- Group: " + g.Name,
		"- Model: " + s.describeModel(in.Caller, g),
		"- Now: " + activity,
		fmt.Sprintf("- Tasks: %d", tx.CountTasks(g.Name)),
		fmt.Sprintf("- Network: %s", s.Policy.Network(in.Caller, g).Mode),
		fmt.Sprintf("- Spent today: $%.2f of $%.2f", usage.SpentUSD, usage.BudgetUSD),
	}, "\n")
}

func (s *Commands) describeModel(c policy.Caller, g store.Group) string {
	settings := s.Policy.Settings(c, g).Agents.Defaults
	name := cmp.Or(s.Models.Name(settings.Model), "none")
	if settings.Thinking != "" {
		name += ", thinking " + string(settings.Thinking)
	}
	return name
}

func (s *Commands) model(ctx context.Context, q runner.Request, arg string) (string, error) {
	g, err := s.SetModel(ctx, q.Caller.Group, strings.Fields(arg))
	if err != nil {
		return "", err
	}
	return "The model of " + g.Name + " is " + s.describeModel(q.Caller, g) + ".", nil
}

// SetModel changes a group's model or thinking level. Each word is a model, a level or "default".
func (s *Commands) SetModel(ctx context.Context, group string, words []string) (g store.Group, err error) {
	for _, word := range words {
		if err := s.checkModelWord(ctx, word); err != nil {
			return g, err
		}
	}
	err = s.Store.Write(func(tx *store.Tx) {
		g = tx.MustGroup(group)
		for _, word := range words {
			switch {
			case word == "default":
				g.Model = ""
				g.Thinking = ""
			case strings.Contains(word, "/"):
				g.Model = word
			default:
				g.Thinking = word
			}
		}
		tx.SaveGroup(g)
	})
	return g, err
}

func (s *Commands) checkModelWord(ctx context.Context, word string) error {
	if strings.Contains(word, "/") {
		_, _, err := s.Models.Open(ctx, word)
		return err
	}
	if word == "default" || slices.Contains(models.Levels(), models.Level(word)) {
		return nil
	}
	return fmt.Errorf("%q is not a model as PROVIDER/ID, nor default, nor one of the levels %v", word, models.Levels())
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
