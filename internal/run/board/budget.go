package board

import (
	"slices"

	"oarlock/internal/adapter/kinds"
	"oarlock/internal/cost"
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// Funds is a run's money, as one of its tasks sees it.
type Funds struct {
	// BudgetUSD may have changed since the task's attempt began.
	BudgetUSD float64 `json:"budgetUsd"`
	SpentUSD  float64 `json:"spentUsd"`
	// Others is how many other tasks may spend at the same time. Shares is how many of them have reserved
	// money now, and SharesUSD how much.
	Others    int     `json:"rivals"`
	SharesUSD float64 `json:"sharesUsd"`
	Shares    int     `json:"shares"`
}

// Funds is the one place where a run's money is added up.
func (b *Board) Funds(task int) Funds {
	p := Funds{BudgetUSD: b.plan.Budget, SpentUSD: b.Spent(), Others: b.spenders(task)}
	for i := range b.Tasks {
		if s := &b.Tasks[i]; i != task && s.Status.Active() && s.Attempt.ShareUSD > 0 {
			p.SharesUSD, p.Shares = p.SharesUSD+s.Attempt.ShareUSD, p.Shares+1
		}
	}
	return p
}

// Spent is what the run's tasks have cost.
func (b *Board) Spent() float64 {
	total := new(0.0)
	for i := range b.Tasks {
		total = cost.Sum(total, b.Tasks[i].PastCost, b.Tasks[i].Attempt.CostUSD)
	}
	return *total
}

// BudgetSpent is the failure of a task for which no money is left.
func BudgetSpent(budget float64) *Failure {
	return NewFailure(StepBudget, "the run has spent its "+text.Dollars(&budget), "")
}

// spenders counts the capped agents that may be at work while that task is.
func (b *Board) spenders(task int) int {
	if b.plan.Budget == 0 {
		return 0
	}
	n, later := 0, b.graph.After(task)
	for i := range b.Tasks {
		if i != task && b.Tasks[i].willWork() && !later[i] && slices.ContainsFunc(b.plan.Tasks[i].Agents(), TakesCap) {
			n++
		}
	}
	return min(n, b.plan.Concurrency-1)
}

// TakesCap reports whether an agent's CLI can be told how much it may spend.
func TakesCap(agent *plan.Agent) bool {
	cli, err := kinds.Find(string(agent.Kind))
	return err == nil && cli.Traits().EnforcesBudget
}
