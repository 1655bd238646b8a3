package land

import (
	"context"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// verifyWorktree is the name, among the run's or the job's, of the worktree in which a candidate is verified.
const verifyWorktree = "land"

// verify proves a candidate, unless the run has proven those very files. It is the merge queue's own step,
// on a batch of one, so it adopts the jobs of a landing that was killed and tells a broken base from bad work.
func (l *landing) verify(c *candidate) error {
	command := l.rules.Verify
	if l.work.Verified == l.work.To && !c.Replayed || command == "" {
		c.PassedBy = command
	}
	if c.PassedBy == command {
		return l.save()
	}
	if err := step.CheckSandbox(l.ctx, l.rules); err != nil {
		return err
	}
	l.progress("verifying on top of %s: %s", l.target(), text.Line(command, 200))
	if l.journal.Verify == nil {
		l.journal.Verify = &board.Batch{
			Tip: c.Onto, TipVerified: l.byProof, // a proof is meant to fail without the work
			Place: board.Place{Worktree: verifyWorktree}, Built: true,
			Candidates: []board.Candidate{{Task: l.work.Name, Commit: c.Commit}}, Search: plan.Bisection{Size: 1},
		}
		if err := l.save(); err != nil {
			return err
		}
	}
	verdict, err := l.finishVerify(l.ctx)
	switch {
	case err != nil:
		return err
	case verdict.Tip == c.Commit:
		return nil
	case len(verdict.SentBack) > 0:
		f := verdict.SentBack[0].Failure
		return problem.New(VerifyFailed, "%s fails on top of %s: %s\n%s", l.work.Name, l.target(), strings.TrimPrefix(f.Reason, "verify: "), quoted(f.Output)).
			WithHint("the whole log: oarlock logs %.8s\n%s", f.Job, l.byHand())
	case verdict.Halt == nil:
		return problem.New(problem.Failed, "verify was stopped").WithHint("run the same command to continue")
	case verdict.Halt.Code == board.VerifyBroken:
		return problem.New(board.VerifyBroken, "verify (%s) fails on %s, with or without %s:\n%s", text.Line(command, 200), l.target(), l.work.Name,
			quoted(string(verdict.Halt.Output))).WithHint("nothing has changed; fix %s, and land again", l.target())
	}
	return problem.New(verdict.Halt.Code, "%s", verdict.Halt.Message).WithHint("nothing has changed; run the same command to try again")
}

// finishVerify takes the journal's verify to its end, and removes its worktree.
func (l *landing) finishVerify(ctx context.Context) (board.Merged, error) {
	steps, rules := step.NewSteps(l.store), *l.rules
	rules.Tasks = nil
	verdict, _, err := steps.Merge(ctx, step.MergeInput{Site: l.site, Rules: rules, Batch: *l.journal.Verify}, verifyJournal{l})
	if err != nil {
		return verdict, err
	}
	if f := verdict.TeardownFailure; f != nil {
		l.warn("%s", f.Reason)
	}
	own := step.WorktreePath(l.store, l.site, verifyWorktree)
	if err := steps.Release(context.WithoutCancel(ctx), l.site, func(path string) bool { return path != own }); err != nil {
		l.warn("the worktree of verify could not be removed: %v; try again with: oarlock gc", err)
	}
	failpoint.Hit("land.verified")
	if c := l.journal.Candidate; verdict.Tip == c.Commit {
		c.PassedBy = rules.Verify
	}
	l.journal.Verify = nil
	return verdict, l.save()
}

// abandonVerify stops and tears down what a killed landing left of a verify that is of no more use.
func (l *landing) abandonVerify() error {
	if l.journal.Verify == nil {
		return nil
	}
	stopped, stop := context.WithCancel(l.ctx)
	stop()
	_, err := l.finishVerify(stopped)
	return err
}

type verifyJournal struct{ *landing }

func (j verifyJournal) Save(b board.Batch) error {
	j.journal.Verify = &b
	if b.WaitsFor != "" {
		j.progress("%s", b.WaitsFor)
	}
	return j.save()
}

// MoveBranch has nothing to do: the landing moves the base itself, once the worktree is gone.
func (verifyJournal) MoveBranch(context.Context, string, string) error { return nil }
