package fleet

import (
	"strings"

	"github.com/dustin/go-humanize"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Record is the fleet as status prints it. The counts are of the whole machine.
type Record struct {
	MaxAgents   *int     `json:"maxAgents"`
	AtWork      int      `json:"atWork"`
	DailyBudget *float64 `json:"dailyBudget"`
	SpentUSD    *float64 `json:"spentUsd"` // in the last 24 hours; null without a budget
	// BudgetReturns is when enough of that is a day old.
	BudgetReturns store.Time `json:"budgetReturns"`
	Problem       store.Text `json:"problem"` // with config.yaml
	Queue         []Waiter   `json:"queue"`
}

// Waiter is one job in the queue.
type Waiter struct {
	Place    int        `json:"place"` // from 1
	WaitsFor WaitsFor   `json:"waitsFor"`
	Name     string     `json:"name"` // for a step of a task, RUN/TASK
	Job      string     `json:"job"`
	Repo     store.Text `json:"repo"`
	Since    store.Time `json:"since"`
}

// Read lists the waiters of one repository, or of all for nil.
func Read(tx *store.Tx, repo *string) (Record, error) {
	q, err := readQueue(tx, ReadLimits())
	if err != nil {
		return Record{}, err
	}
	r := Record{AtWork: len(q.atWork), BudgetReturns: store.At(q.budgetReturns()), Queue: []Waiter{}}
	for _, t := range q.atWork {
		if t.Key == pauseKey || t.Lender != "" && q.awaits(t.Lender, t) {
			r.AtWork--
		}
	}
	if q.limits.MaxAgents > 0 {
		r.MaxAgents = &q.limits.MaxAgents
	}
	if q.limits.DailyBudget > 0 {
		r.DailyBudget, r.SpentUSD = &q.limits.DailyBudget, new(q.spent())
	}
	if q.limits.Unreadable != nil {
		r.Problem = store.Text(problem.Of(q.limits.Unreadable).Message)
	}
	for i, t := range q.waiting {
		w := Waiter{Place: i + 1, WaitsFor: t.WaitsFor, Job: t.Job, Since: t.Arrived}
		err := tx.QueryRow(`SELECT coalesce((SELECT name FROM runs WHERE uuid = j.run) || '/' || nullif(spec ->> '$.owner.task', ''), name), repo
			FROM jobs j WHERE uuid = ?`, t.Job).Scan(&w.Name, &w.Repo)
		if err != nil {
			return r, err
		}
		if repo == nil || *repo == string(w.Repo) {
			r.Queue = append(r.Queue, w)
		}
	}
	return r, nil
}

// Waiters gives the place and the wait of each job in the queue, by uuid.
func Waiters(tx *store.Tx) (map[string]Waiter, error) {
	q, err := readQueue(tx, Limits{})
	waiters := map[string]Waiter{}
	for i, t := range q.waiting {
		waiters[t.Job] = Waiter{Place: i + 1, WaitsFor: t.WaitsFor}
	}
	return waiters, err
}

// Phrase follows "waits for".
func (w WaitsFor) Phrase() string {
	switch w {
	case Budget:
		return "dailyBudget"
	case Settings:
		return "config.yaml to be fixed"
	default:
		return "its turn"
	}
}

// Ordinal is "3rd".
func (w Waiter) Ordinal() string { return humanize.Ordinal(w.Place) }

// Summary says how full the fleet is: "4 of 4 agents at work, $3.10 of $20.00 spent in 24 hours".
func (r Record) Summary() string {
	var parts []string
	if r.MaxAgents != nil {
		parts = append(parts, humanize.Comma(int64(r.AtWork))+" of "+text.Count(*r.MaxAgents, "agent")+" at work")
	}
	if r.DailyBudget != nil {
		parts = append(parts, text.Dollars(r.SpentUSD)+" of "+text.Dollars(r.DailyBudget)+" spent in 24 hours")
	}
	return strings.Join(parts, ", ")
}
