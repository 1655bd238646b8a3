package step

import (
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/cost"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
)

// A CLI reports its cost only when it ends. So that agents at work together do not each spend all that is left,
// each launch is capped at a share of it.

// leastFunds is the lowest cap while the run has that much. One turn may cost as much, and so may a new launch.
const leastFunds = 1.0

// sharePatience bounds the wait for a share. On a cluster the task that has the money may be waiting for this worker.
const sharePatience = 10 * time.Minute

// moneyLeft is 0 for a run with no budget. If all is spent, the error is an *Ending.
func (a *attempt) moneyLeft() (left float64, p board.Funds, err error) {
	if a.in.Rules.Budget == 0 {
		return 0, p, nil
	}
	// What this attempt has cost, and its share, must count too.
	if err := a.save(); err != nil {
		return 0, p, err
	}
	if p, err = a.journal.Funds(); err != nil {
		return 0, p, journalError{err}
	}
	if p.BudgetUSD == 0 {
		return 0, p, nil
	}
	left = cost.Round(p.BudgetUSD - p.SpentUSD)
	if left <= 0 {
		return 0, p, &board.Ending{Result: board.Unfunded, Failure: board.BudgetSpent(p.BudgetUSD)}
	}
	return left, p, nil
}

// fund gives a launch's cap, or 0 for none. It waits while the others' shares are all that is left.
// A share is saved before it is checked against theirs, so of two that are taken at once the later sees both.
func (a *attempt) fund(agent *plan.Agent) (float64, error) {
	if !board.TakesCap(agent) {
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
		a.ShareUSD = max(0, free) / float64(max(1, p.Others+1-p.Shares))
		if a.ShareUSD > 0 {
			continue
		}
		select {
		case <-a.ws.stop.Done():
			return 0, &board.Ending{Result: board.Cancelled}
		case <-giveUp:
			return 0, &board.Ending{Result: board.Deferred}
		case <-time.After(time.Second):
		}
	}
}

// releaseShare follows an agent's job: its cost takes the place of its share. One that has reached its cap continues
// with another share, if the run has any money left.
func (a *attempt) releaseShare(j *job.Job) error {
	a.ShareUSD = 0
	if a.in.Rules.Budget == 0 {
		return nil
	}
	if err := a.save(); err != nil || !reachedCap(j) {
		return err
	}
	return &board.Ending{Result: board.Deferred}
}

// reachedCap reports a launch that has spent what the run let it.
func reachedCap(j *job.Job) bool {
	const rounding = 0.01
	limit, cost := j.Spec.Agent.BudgetUSD, j.Usage().CostUSD
	return j.Class == adapter.OverBudget && limit > 0 && cost != nil && *cost >= limit*(1-rounding)
}
