package fleet

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/config"
	"oarlock/internal/cost"
	"oarlock/internal/store"
)

// day is how long a cost counts toward dailyBudget.
const day = 24 * time.Hour

// spent is what one launch has cost, as of its latest report. It is kept apart from the job, which gc may take sooner.
type spent struct {
	time store.Time
	usd  float64
}

func readSpending(tx *store.Tx) ([]spent, error) {
	return store.All(tx, func(s *spent) []any { return []any{&s.time, &s.usd} },
		"SELECT time, usd FROM spending WHERE time > ? ORDER BY time", store.At(tx.Now.Add(-day)))
}

// Spend records all that a launch has cost so far.
func Spend(tx *store.Tx, launch string, usd float64) error {
	return errors.Join(
		tx.Do("DELETE FROM spending WHERE time <= ?", store.At(tx.Now.Add(-day))),
		tx.Do("REPLACE INTO spending (launch, time, usd) VALUES (?, ?, ?)", launch, tx.Now, usd))
}

func (q *queue) spent() (usd float64) {
	for _, s := range q.spending {
		usd += s.usd
	}
	return cost.Round(usd)
}

// budgetReturns is when the last day's costs fall under dailyBudget, or zero if they are under it.
func (q *queue) budgetReturns() time.Time {
	var usd float64
	for _, s := range slices.Backward(q.spending) {
		if usd += s.usd; cost.Round(usd) >= q.limits.DailyBudget {
			return s.time.Add(day)
		}
	}
	return time.Time{}
}

// priceOf is by the model. For a launch that names none, the CLI's name stands in.
func (l Limits) priceOf(kind adapter.Kind, model string) (config.Price, bool) {
	for name, price := range l.Prices {
		if strings.EqualFold(name, cmp.Or(model, string(kind))) {
			return price, true
		}
	}
	return config.Price{}, false
}

// Cost is what tokens come to, or nil if the model has no price.
func (l Limits) Cost(kind adapter.Kind, model string, t adapter.Tokens) *float64 {
	p, ok := l.priceOf(kind, model)
	if !ok {
		return nil
	}
	const million = 1e6
	cached := min(t.Cached, t.Input)
	return new(cost.Round((float64(t.Input-cached)*p.Input + float64(cached)*p.Cached + float64(t.Output)*p.Output) / million))
}

// Uncounted warns of a launch whose cost dailyBudget will not see.
func (l Limits) Uncounted(cli adapter.Traits, model string) []string {
	if _, priced := l.priceOf(cli.Kind, model); priced || cli.ReportsCost || l.DailyBudget == 0 {
		return nil
	}
	return []string{cli.Title + " reports no cost, so dailyBudget does not count it; give " + cmp.Or(model, string(cli.Kind)) + " a price under prices in config.yaml"}
}
