package step

import (
	"context"
	"errors"
	"fmt"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Describe is a task's work, as its worktree must know it to find the change.
func (s Site) Describe(task string, w board.Work) worktree.Work {
	return worktree.Work{Name: s.Name + "/" + task, Last: worktree.Change{From: w.Base, To: w.Head()}, Bases: []string{git.BranchRef(s.Branch())}, Omitted: w.Omitted}
}

// Seal makes what is in a worktree the work of a task's attempt. Beside an error, the work has whatever could be sealed.
func (s Site) Seal(ctx context.Context, tree *worktree.Tree, rules *plan.Plan, task string, attempt int, w board.Work) (board.Work, error) {
	w, _, err := s.seal(ctx, tree, rules, task, attempt, w)
	return w, err
}

// seal also gives the messages of the commits that were made in the worktree.
func (s Site) seal(ctx context.Context, tree *worktree.Tree, rules *plan.Plan, task string, attempt int, w board.Work) (board.Work, string, error) {
	opts := worktree.SealOptions{
		Work: s.Describe(task, w), Ref: s.SealRef(task, attempt), Squash: true, Message: fmt.Sprintf("Attempt %d at %s/%s", attempt, s.Name, task),
	}
	opts.Cache, opts.Words = rules.InCache(), s.ownWords
	seal, err := tree.Seal(ctx, opts)
	if seal.To != "" {
		w.Omitted = seal.Omitted
	}
	if seal.To != "" && seal.Change != opts.Last {
		w.Base, w.Seal = seal.From, store.Text(seal.To)
	}
	w.Unsealed = err != nil
	return w, seal.Words, err
}

func (a *attempt) seal() (err error) {
	if a.Visit.Sealed {
		return nil
	}
	a.at = board.StepSeal
	if !a.ws.tree.Whole() {
		a.Unsealed = false
		return &board.Ending{Result: board.Rejected, Failure: board.NewFailure(board.StepSeal, "the worktree was deleted while the task was at work in it", "")}
	}
	var words string
	a.Work, words, err = a.site.seal(a.ws.ctx, a.ws.tree.Tree, &a.in.Rules, a.in.Task.ID, a.Number, a.Work)
	if failure := a.noteMessage(words, true); failure != nil {
		return failure
	}
	if _, kept := errors.AsType[*worktree.UnsealedError](err); kept {
		return &board.Ending{Result: board.Rejected, Failure: board.NewFailure(board.StepSeal, err.Error(), err.Error())}
	} else if err != nil {
		return err
	}
	if len(a.in.Rules.SetupInputs) > 0 {
		// Even work that has failed may have brought the cache up to date with its own change.
		if current, _ := a.ws.setupIsCurrent(a.Head()); !current {
			a.ws.tree.setupCommit = ""
		}
	}
	a.visit(func(v *board.Visit) { v.Sealed = true })
	failpoint.Hit("run.sealed")
	return nil
}
