package run

import (
	"slices"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/cost"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/text"
)

// A CLI reports its cost only when it ends. So that agents at work together do not each spend all that is left,
// each launch is capped at a share of it.

// leastFunds is the lowest cap while the run has that much. One turn may cost as much, and so may a new launch.
const leastFunds = 1.0

// sharePatience bounds the wait for a share. On a cluster its holder may be waiting for this task's slot.
const sharePatience = 10 * time.Minute

// Purse is a run's money, as one of its tasks sees it.
type Purse struct {
	SpentUSD float64 `json:"spentUsd"`
	// Rivals is how many other tasks may spend at the same time. Shares of them hold SharesUSD now.
	Rivals    int     `json:"rivals"`
	SharesUSD float64 `json:"sharesUsd"`
	Shares    int     `json:"shares"`
}

// Purse is what AttemptJournal.Purse gives for that task.
func (b *Board) Purse(task int) Purse {
	p := Purse{SpentUSD: b.Spent(), Rivals: b.rivals(task)}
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

func budgetSpent(budget float64) *Failure {
	return newFailure(StepBudget, "the run has spent its "+text.Dollars(&budget), "")
}

// rivals counts the capped agents that may be at work while that task is.
func (b *Board) rivals(task int) int {
	if b.plan.Budget == 0 {
		return 0
	}
	n, later := 0, b.graph.After(task)
	for i := range b.Tasks {
		status := b.Tasks[i].Status
		goesOn := status.Active() || status == plan.Pending || status == plan.Waiting
		if i != task && goesOn && !later[i] && slices.ContainsFunc(b.plan.Tasks[i].Agents(), takesCap) {
			n++
		}
	}
	return min(n, b.plan.Concurrency-1)
}

func takesCap(agent *plan.Agent) bool {
	cli, err := kinds.Find(string(agent.Kind))
	return err == nil && cli.Traits().EnforcesBudget
}

// moneyLeft is 0 for a run with no budget. If all is spent, the error is an *Ending.
func (a *attempt) moneyLeft() (left float64, p Purse, err error) {
	budget := a.in.Rules.Budget
	if budget == 0 {
		return 0, p, nil
	}
	// What this attempt has cost, and its share, must count too.
	if err := a.save(); err != nil {
		return 0, p, err
	}
	if p, err = a.journal.Purse(); err != nil {
		return 0, p, journalError{err}
	}
	if left = cost.Round(budget - p.SpentUSD); left <= 0 {
		return 0, p, &Ending{Result: Unfunded, Failure: budgetSpent(budget)}
	}
	return left, p, nil
}

// fund gives a launch's cap, or 0 for none. It waits while the others' shares are all that is left.
// A share is saved before it is checked against theirs, so of two that are taken at once the later sees both.
func (a *attempt) fund(agent *plan.Agent) (float64, error) {
	if !takesCap(agent) {
		return 0, nil
	}
	for giveUp := time.After(sharePatience); ; {
		left, p, err := a.moneyLeft()
		if err != nil || left == 0 {
			return 0, err
		}
		free := cost.Round(left - p.SharesUSD)
		if a.ShareUSD > 0 && cost.Round(a.ShareUSD) <= free {
			return max(a.ShareUSD, min(left, leastFunds)), nil
		}
		if a.ShareUSD = max(0, free) / float64(max(1, p.Rivals+1-p.Shares)); a.ShareUSD > 0 {
			continue
		}
		select {
		case <-a.ws.stop.Done():
			return 0, &Ending{Result: Cancelled}
		case <-giveUp:
			return 0, &Ending{Result: Held}
		case <-time.After(time.Second):
		}
	}
}

// settle follows an agent's job: its cost takes the place of its share. One that has reached its cap goes on
// with another share, if the run has any money left.
func (a *attempt) settle(j *job.Job) error {
	if a.ShareUSD = 0; a.in.Rules.Budget == 0 {
		return nil
	}
	if err := a.save(); err != nil || !reachedCap(j) {
		return err
	}
	return &Ending{Result: Held}
}

// reachedCap reports a launch that has spent what the run let it.
func reachedCap(j *job.Job) bool {
	const rounding = 0.01
	limit, cost := j.Spec.Agent.BudgetUSD, j.Usage().CostUSD
	return j.Class == adapter.OverBudget && limit > 0 && cost != nil && *cost >= limit*(1-rounding)
}
