package web

import (
	"fmt"
	"net/http"
	"strconv"

	"chela/internal/assistant/explain"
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

// usage adds to the report what the chart needs: each group's cost on each day.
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
	return struct {
		explain.Usage
		GuestsBudget float64                       `json:"guests_budget_usd"`
		Charges      map[string]map[string]float64 `json:"charges"`
	}{usage, budget.GuestsShare * usage.BudgetUSD, charges}
}
