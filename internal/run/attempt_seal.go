package run

import (
	"context"
	"errors"
	"fmt"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Describe is a task's work, as its worktree must know it to find the change.
func (s Site) Describe(task string, w Work) worktree.Work {
	return worktree.Work{Name: s.Name + "/" + task, Last: w.Change(), Bases: []string{git.BranchRef(s.Branch())}, Omitted: w.Omitted}
}

// seal makes what is in a worktree the work of a task's attempt. Beside an error, the work has whatever could be sealed.
func (s Site) seal(ctx context.Context, tree *worktree.Tree, rules *plan.Plan, task string, attempt int, w Work) (Work, error) {
	opts := worktree.SealOptions{
		Work: s.Describe(task, w), Ref: s.SealRef(task, attempt), Squash: true, Message: fmt.Sprintf("Attempt %d at %s/%s", attempt, s.Name, task),
	}
	opts.Cache = rules.InCache()
	seal, err := tree.Seal(ctx, opts)
	if seal.To != "" {
		w.Omitted = seal.Omitted
	}
	if seal.To != "" && seal.Change != opts.Last {
		w.Base, w.Seal = seal.From, store.Text(seal.To)
	}
	w.Unsealed = err != nil
	return w, err
}

func (a *attempt) seal() (err error) {
	if a.Visit.Sealed {
		return nil
	}
	a.at = StepSeal
	if !a.ws.tree.Whole() {
		a.Unsealed = false
		return &Ending{Result: Rejected, Failure: newFailure(StepSeal, "the worktree was deleted while the task was at work in it", "")}
	}
	a.Work, err = a.in.Site.seal(a.ws.ctx, a.ws.tree.Tree, &a.in.Rules, a.in.Task.ID, a.Number, a.Work)
	if _, kept := errors.AsType[*worktree.UnsealedError](err); kept {
		return &Ending{Result: Rejected, Failure: newFailure(StepSeal, err.Error(), err.Error())}
	} else if err != nil {
		return err
	}
	if len(a.in.Rules.SetupInputs) > 0 {
		// Even work that has failed may have brought the cache up to date with its own change.
		if current, _ := a.ws.setupIsCurrent(a.head()); !current {
			a.ws.tree.setupCommit = ""
		}
	}
	a.visit(func(v *Visit) { v.Sealed = true })
	failpoint.Hit("run.sealed")
	return nil
}
