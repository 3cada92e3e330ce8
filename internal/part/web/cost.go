package web

import (
	"fmt"
	"net/http"
	"strconv"

	"chela/internal/assistant/explain"
	"chela/internal/base/clip"
	"chela/internal/runner/budget"
	"chela/internal/state/store"
)

const maxUsageDays = 366

// costReport serves what chela usage tells.
type costReport struct {
	reporter explain.Reporter
	store    *store.Store
}

func (c costReport) actions() map[string]action {
	return map[string]action{"GET /page/usage": reading(c.store, c.usage)}
}

// usage adds to the report each group's cost on each day, and what each task says.
func (c costReport) usage(tx *store.Tx, r *http.Request) any {
	days, err := strconv.Atoi(r.URL.Query().Get("days"))
	if err != nil || days < 1 || days > maxUsageDays {
		tx.Fail(fmt.Errorf("days must be from 1 to %d", maxUsageDays))
	}
	usage := c.reporter.Usage(tx, days)
	charges := map[string]map[string]float64{}
	for _, row := range tx.UsageSince(usage.From, "") {
		if charges[row.Day] == nil {
			charges[row.Day] = map[string]float64{}
		}
		charges[row.Day][row.Group] += row.Charge
	}
	tasks := map[string]string{}
	for _, totals := range usage.Tasks {
		t, _ := tx.Task(totals.Name) // one of a removed group has only its id
		tasks[totals.Name] = clip.Line(t.Body, 60)
	}
	return struct {
		explain.Usage
		GuestsBudget float64                       `json:"guests_budget_usd"`
		Charges      map[string]map[string]float64 `json:"charges"`
		TaskTexts    map[string]string             `json:"task_texts"`
	}{usage, budget.GuestsShare * usage.BudgetUSD, charges, tasks}
}
