package land

import (
	"cmp"
	"context"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// verifyWorktree is the name, among the run's or the job's, of the worktree in which a candidate is verified.
const verifyWorktree = "land"

// verification is the state of a landing's checks, so that it adopts the jobs of a landing that was killed.
type verification struct {
	board.CheckState
	Commit string `json:"commit"` // that the jobs are for
	// Verdicts has those of the candidate and of what lies under it, by commit.
	Verdicts map[string]board.Verdicts `json:"verdicts"`
}

// verify proves a candidate, unless the run has proven those very files.
func (l *landing) verify(c *candidate) error {
	command := l.rules.Verify
	if l.work.Verified == c.Source && !c.Replayed || command == "" {
		c.PassedBy = command
	}
	if c.PassedBy == command {
		return l.save()
	}
	if err := step.CheckSandbox(l.ctx, l.rules); err != nil {
		return err
	}
	l.progress("verifying on top of %s: %s", l.target(), text.Line(command, 200))
	refusal, err := l.judge(c)
	if err != nil {
		return err
	}
	if refusal == nil {
		c.PassedBy = command
	}
	return cmp.Or(l.abandonVerify(), refusal, l.checkStillThere())
}

// judge blames the work as the merge queue does a task: only if it has failed twice on top of files that pass.
func (l *landing) judge(c *candidate) (refusal, err error) {
	if v := l.journal.Verify; v != nil && v.Verdicts == nil { // nothing says which commit its jobs were for
		if err := l.abandonVerify(); err != nil {
			return nil, err
		}
	}
	if l.journal.Verify == nil {
		place := board.Place{Worktree: verifyWorktree}
		if l.part != nil {
			place.Worktree = board.TaskLandingWorktree
		}
		l.journal.Verify = &verification{CheckState: board.CheckState{Place: place}, Verdicts: map[string]board.Verdicts{}}
	}
	for v := l.journal.Verify; ; {
		work, base := v.Verdicts[c.Commit], v.Verdicts[c.Onto]
		switch {
		case work.Passed:
			return nil, nil
		case !work.Confirmed():
			v.Commit = c.Commit
		case base.Passed || l.byProof: // a proof is meant to fail without the work
			f := work.Failure
			return problem.New(VerifyFailed, "%s fails on top of %s: %s\n%s", l.work.Name, l.target(), strings.TrimPrefix(f.Reason, "verify: "), quoted(f.Output)).
				WithHint("the whole log: oarlock logs %.8s\n%s", f.Job, l.sendBack()), nil
		case base.Confirmed():
			return problem.New(board.VerifyBroken, "verify (%s) fails on %s, with or without %s:\n%s", text.Line(l.rules.Verify, 200), l.target(), l.work.Name,
				quoted(text.LastLines(base.Failure.Output, board.HaltLines))).WithHint("nothing has changed; fix %s, and land again", l.target()), nil
		default:
			v.Commit = c.Onto
		}
		switch checked, err := l.check(l.ctx); {
		case err != nil:
			return nil, err
		case checked.Ending.Result == board.Cancelled:
			return problem.New(problem.Failed, "verify was stopped").WithHint("run the same command to continue"), nil
		case checked.Ending.Result != board.Passed && checked.Ending.Result != board.Rejected:
			return problem.New(problem.Failed, "%s", checked.Ending.Failure.Reason).WithHint("nothing has changed; run the same command to try again"), nil
		default:
			var flaky string
			v.Verdicts[v.Commit], flaky = v.Verdicts[v.Commit].With(checked)
			if flaky != "" {
				l.warn("%s", flaky)
			}
			if err := l.save(); err != nil {
				return nil, err
			}
			failpoint.Hit("land.verified")
		}
	}
}

// check takes the journal's check to its end.
func (l *landing) check(ctx context.Context) (board.Checked, error) {
	v, rules := l.journal.Verify, *l.rules
	rules.Tasks = nil
	in := step.CheckInput{BuildInput: step.BuildInput{Site: l.site, Candidate: board.Candidate{Commit: v.Commit}}, Rules: rules, State: v.CheckState}
	checked, state, err := step.NewSteps(l.store).Check(ctx, in, func(state board.CheckState) error {
		v.CheckState = state
		if state.WaitsFor != "" {
			l.progress("%s", state.WaitsFor)
		}
		return l.save()
	})
	v.CheckState = state
	if f := checked.TeardownFailure; f != nil && err == nil {
		l.warn("%s", f.Reason)
		v.TeardownFailure = nil
	}
	return checked, err
}

// abandonVerify removes verify's worktree. It first stops and tears down what a killed landing has left there.
func (l *landing) abandonVerify() error {
	if l.journal.Verify == nil {
		return nil
	}
	stopped, stop := context.WithCancel(l.ctx)
	stop()
	if _, err := l.check(stopped); err != nil {
		return err
	}
	own := step.WorktreePath(l.store, l.site, cmp.Or(l.journal.Verify.Place.Worktree, verifyWorktree))
	if err := step.NewSteps(l.store).Release(context.WithoutCancel(l.ctx), l.site, func(path string) bool { return path != own }); err != nil {
		l.warn("the worktree of verify could not be removed: %v; try again with: oarlock gc", err)
	}
	l.journal.Verify = nil
	return l.save()
}
