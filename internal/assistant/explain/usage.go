package explain

import (
	"maps"
	"slices"
	"strings"
	"time"

	"chela/internal/runner/budget"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// Usage is what the models have consumed lately.
type Usage struct {
	From      string   `json:"from"`                       // the first day
	To        string   `json:"to"`                         // today
	BudgetUSD float64  `json:"budget_usd"`                 // today's
	SpentUSD  float64  `json:"spent_usd"`                  // of that, by the groups in scope
	GuestsUSD *float64 `json:"guests_spent_usd,omitempty"` // of that, by groups other than main, if all are in scope
	Days      []Totals `json:"by_day"`
	Groups    []Totals `json:"by_group"`
	Tasks     []Totals `json:"by_task"`
	Models    []Totals `json:"by_model"`
}

// Totals is the usage of one day, group, task or model.
type Totals struct {
	Name string `json:"name"`
	store.Usage
	CacheHitRate float64 `json:"cache_hit_rate"` // of input tokens
}

// Usage reports on the last days, today included.
func (r Reporter) Usage(tx *store.Tx, days int) Usage {
	settings := r.Config.Current()
	today := budget.Today(settings)
	from := r.local(time.Now()).AddDate(0, 0, 1-days).Format(time.DateOnly)
	rows := tx.UsageSince(from, r.scope)
	day := tx.Day(today)
	u := Usage{
		From: from, To: today,
		BudgetUSD: budget.Limit(settings, day),
		Days:      total(rows, func(c store.Call) string { return c.Day }),
		Groups:    total(rows, func(c store.Call) string { return c.Group }),
		Tasks:     total(rows, func(c store.Call) string { return c.Task }),
		Models:    total(rows, func(c store.Call) string { return c.Model }),
	}
	if i := slices.IndexFunc(u.Days, func(t Totals) bool { return t.Name == today }); i >= 0 {
		u.SpentUSD = u.Days[i].Charge
	}
	if r.scope == "" {
		u.GuestsUSD = &day.Guests
	}
	return u
}

func total(rows []store.UsageRow, key func(store.Call) string) []Totals {
	sums := map[string]store.Usage{}
	for _, row := range rows {
		if name := key(row.Call); name != "" {
			s := sums[name]
			sums[name] = store.Usage{
				Calls: s.Calls + row.Calls, Input: s.Input + row.Input, Output: s.Output + row.Output,
				CacheRead: s.CacheRead + row.CacheRead, CacheWrite: s.CacheWrite + row.CacheWrite,
				Cost: s.Cost + row.Cost, Charge: s.Charge + row.Charge,
			}
		}
	}
	all := []Totals{}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		s := sums[name]
		all = append(all, Totals{name, s, float64(s.CacheRead) / float64(max(1, s.Input+s.CacheRead+s.CacheWrite))})
	}
	return all
}

func (u Usage) String() string { return u.In(phrase.English) }

// In returns the report in a language.
func (u Usage) In(l phrase.Language) string {
	today := l.Say("usage.today", u.SpentUSD, u.BudgetUSD)
	if u.GuestsUSD != nil && *u.GuestsUSD > 0 {
		today += l.Say("usage.guests",
			*u.GuestsUSD, budget.GuestsShare*u.BudgetUSD)
	}
	parts := []string{today, l.Say("usage.period", u.From, u.To)}
	if len(u.Days) == 0 {
		parts[1] = l.Say("usage.nothing", u.From, u.To)
	}
	add := func(heading string, section []Totals) {
		if len(section) > 0 {
			parts = append(parts, heading+"\n"+list(section, l, func(t Totals) string { return t.line(l) }))
		}
	}
	add(l.Say("usage.by_day"), u.Days)
	add(l.Say("usage.by_group"), u.Groups)
	add(l.Say("usage.by_task"), u.Tasks)
	add(l.Say("usage.by_model"), u.Models)
	return strings.Join(parts, "\n\n")
}

func (t Totals) line(l phrase.Language) string {
	line := l.Say("usage.line",
		t.Name, t.Cost, t.Calls, t.Input+t.CacheRead+t.CacheWrite, 100*t.CacheHitRate, t.Output)
	if extra := t.Charge - t.Cost; extra > 1e-6 {
		line += l.Say("usage.estimate", extra)
	}
	return line
}
