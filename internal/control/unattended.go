package control

import (
	"cmp"
	"context"
	"fmt"

	"oarlock/internal/land"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func (c *Control) fetchPlan(ctx context.Context, loader run.PlanLoader, file string) (*plan.Plan, *run.Fetched, error) {
	p, warnings, fetched, err := loader.Fetch(ctx, file)
	for _, w := range warnings {
		c.warn(w.String())
	}
	if err == nil && fetched.OtherSettings(ctx, c.Checkout) {
		c.warn(fmt.Sprintf("the run gets the %s of your checkout, and %s has another", plan.ConfigFile, fetched.Base))
	}
	return p, fetched, err
}

// checkProposing refuses, before any work, a run that could not become a pull request.
func (c *Control) checkProposing(ctx context.Context, spec run.Spec) error {
	if err := c.checkLander(ctx); err != nil {
		return err
	}
	base := cmp.Or(spec.Plan.Base, c.Checkout.AskBranch(ctx))
	if spec.Fetched != nil {
		base = spec.Fetched.Base
	}
	if base == "" && spec.Plan.After == "" {
		return problem.New(problem.Usage, "no branch is checked out, so a pull request would have no base").WithHint("add --fetch, or give the plan a base")
	}
	open, err := land.CheckForge(ctx, c.Store, c.Checkout, cmp.Or(spec.Name, spec.Plan.Name), base)
	if open != "" {
		c.warn("the pull request of an earlier run is still open, and this run may repeat its work: " + open)
	}
	return err
}

// Propose opens a pull request of what has passed in a run that has ended: a draft, if a task has failed.
// The record is the run's, and the result has failed if the run has.
func (c *Control) Propose(ctx context.Context, r *run.Run, progress func(line string)) (Result, error) {
	failed := r.Status != board.Succeeded
	result := Result{Record: r, Failed: failed}
	switch {
	case failed && (r.Status != board.Failed || r.Halt != nil):
		result.Message = fmt.Sprintf("no pull request was opened, since the run was cut short; once it has ended, open one with: oarlock land %s --pr", r.Name)
		return result, nil
	case work.OfRun(r).Empty():
		result.Message = "no pull request was opened, since no change has passed"
		return result, nil
	}
	landed, err := c.Land(ctx, r.UUID, land.Options{PR: true, Partial: failed, Draft: failed, Progress: progress})
	if err != nil {
		p, again := problem.Of(err), "oarlock land "+r.Name+" --pr"
		if failed {
			again += " --partial --draft"
		}
		// A landing's hint may say to repeat the command, which here would do all of the work again.
		return result, problem.New(p.Code, "run %s has no pull request: %s", r.Name, p.Sentence()).WithHint("the command to open it is: %s", again)
	}
	if result.Message = landed.Message; failed && landed.Record.(*land.Result).Opened {
		result.Message += fmt.Sprintf("\nit is a draft, with %d of %s done", r.Count(plan.Done), text.Count(len(r.Tasks), "task"))
	}
	return result, nil
}
