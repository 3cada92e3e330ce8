// Package budget meters every model call, and refuses one that the day's
// budget has no room for.
package budget

import (
	"context"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// expectedOutput is the reply that is charged for while a call is in flight.
const expectedOutput = 2000

// GuestsShare is how much of a day's budget the groups other than main may spend together.
const GuestsShare = 0.5

// A SpentError means that a call was refused.
type SpentError struct {
	Day    string
	Budget float64
	Guests bool // only the half that groups other than main may spend is gone

	Unpriced string // the model, if it was counted at the highest price
}

func (e *SpentError) Error() string { return e.In(phrase.English) }

// In returns the error's text in a language.
func (e *SpentError) In(l phrase.Language) string {
	what := l.Say("budget.spent", e.Budget)
	if e.Guests {
		what = l.Say("budget.half_spent", e.Budget)
	}
	if e.Unpriced != "" {
		name, _, _ := strings.Cut(e.Unpriced, "/")
		what += l.Say("budget.unpriced", e.Unpriced, name)
	}
	return l.Say("budget.renews", what)
}

// A Meter is a client that charges each call to a group.
type Meter struct {
	Store  *store.Store
	Config *config.Config
	Group  string
	Task   string
	Model  llm.Model
	Client llm.Client
	Tokens int // of the request, if the caller has estimated them already
}

// Stream implements [llm.Client]. The estimate is charged first, so that calls
// in flight count in every process, and a call that dies with Chela stays paid.
func (m Meter) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	call := store.Call{Day: Today(m.Config), Group: m.Group, Task: m.Task, Model: m.Model.String()}
	expected := llm.Usage{Input: m.Tokens, Output: expectedOutput}
	if expected.Input == 0 {
		expected.Input = llm.EstimateRequest(req)
	}
	estimate := Charge(m.Model, expected)
	var id int64
	if estimate > 0 {
		err := m.Store.WriteUnsynced(func(tx *store.Tx) {
			day := tx.Day(call.Day)
			tx.Fail(m.check(call.Day, day, estimate))
			m.add(tx, call.Day, day, estimate)
			id = tx.AddCall(call, estimate)
		})
		if err != nil {
			return llm.Message{}, err
		}
	}

	reply, err := m.Client.Stream(ctx, req, onDelta)
	used := store.Usage{}
	switch u := reply.Usage; {
	case u != nil && u.Input+u.Output+u.CacheRead+u.CacheWrite > 0:
		used = store.Usage{
			Input: int64(u.Input), Output: int64(u.Output),
			CacheRead: int64(u.CacheRead), CacheWrite: int64(u.CacheWrite),
			Cost: u.Cost.Total, Charge: Charge(m.Model, *u),
		}
	case err == nil: // the model worked, and did not say how much
		expected.Output = llm.EstimateTokens(reply)
		used.Charge = Charge(m.Model, expected)
	}
	m.settle(id, call, estimate, used)
	return reply, err
}

// settle replaces a call's estimate by what it used.
func (m Meter) settle(id int64, call store.Call, estimate float64, used store.Usage) {
	// Should this fail, the estimate stands; the reply has been paid for either way.
	_ = m.Store.WriteUnsynced(func(tx *store.Tx) {
		if id == 0 {
			id = tx.AddCall(call, 0)
		}
		if used.Charge != estimate {
			m.add(tx, call.Day, tx.Day(call.Day), used.Charge-estimate)
		}
		tx.SetUsage(id, used)
		if Unpriced(m.Model) && used.Charge > 0 && used.Cost == 0 {
			tx.Mark(unpricedMark + call.Model)
		}
	})
}

func (m Meter) check(date string, day store.Day, estimate float64) error {
	spent := &SpentError{Day: date, Budget: Limit(m.Config, day)}
	if Unpriced(m.Model) {
		spent.Unpriced = m.Model.String()
	}
	switch {
	case day.Total+estimate > spent.Budget:
		return spent
	case m.Group != home.Main && day.Guests+estimate > GuestsShare*spent.Budget:
		spent.Guests = true
		return spent
	}
	return nil
}

func (m Meter) add(tx *store.Tx, date string, day store.Day, charge float64) {
	day.Total += charge
	if m.Group != home.Main {
		day.Guests += charge
	}
	tx.SaveDay(date, day)
}

// Charge returns what a model's usage counts against the budget, in US dollars.
func Charge(model llm.Model, u llm.Usage) float64 {
	switch {
	case u.Cost.Total > 0:
		return u.Cost.Total
	case model.Price != nil:
		return u.CostAt(*model.Price).Total
	case model.Local:
		return 0
	}
	return u.CostAt(provider.HighestPrice()).Total
}

// Today returns the day that calls are charged to now.
func Today(c *config.Config) string { return time.Now().In(c.Zone).Format(time.DateOnly) }

// Limit returns a day's budget in US dollars.
func Limit(c *config.Config, day store.Day) float64 {
	if day.Budget.Valid {
		return day.Budget.V
	}
	return c.Agents.Defaults.DailyBudgetUSD
}
