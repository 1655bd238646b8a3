package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
)

// CheckInput is all that a check needs.
type CheckInput struct {
	BuildInput // a candidate with no tasks is checked as the commit that it has
	Rules      plan.Plan
	State      board.CheckState // as save last had it
}

// check is one call of Steps.Check.
type check struct {
	board.CheckState
	in *CheckInput
	ws *workspace
}

// Check runs setup, verify and teardown on a candidate. save makes its state durable, before each job starts.
// An error is the machine's fault, and the state beside it is the input for the next call.
func (s *Steps) Check(ctx context.Context, in CheckInput, save func(board.CheckState) error) (board.Checked, board.CheckState, error) {
	c := &check{CheckState: in.State, in: &in}
	c.WaitsFor = ""
	c.ws = &workspace{
		steps: s, site: in.Site, rules: &in.Rules, place: c.Place,
		ctx: context.WithoutCancel(ctx), stop: ctx, jobs: &c.Jobs, locks: in.Rules.Locks, waitsFor: &c.WaitsFor,
		save: func() error {
			if err := save(c.CheckState); err != nil {
				return journalError{err}
			}
			return nil
		},
	}
	ending, err := c.run()
	checked := board.Checked{By: board.LastJob(c.Jobs, board.StepSetup, board.StepVerify), TeardownFailure: c.TeardownFailure}
	if err == nil {
		checked.Ending = *ending
	}
	return checked, c.CheckState, c.ws.releaseLocks(err)
}

// run verifies again after what was no verdict.
func (c *check) run() (*board.Ending, error) {
	for {
		e, err := c.visit()
		if err != nil {
			return nil, err
		}
		c.Visit = nil
		if f := e.Failure; f != nil && f.Step == board.StepSetup {
			f.Step, f.Reason = board.StepVerify, string(board.StepVerify)+": "+f.Reason
		}
		switch {
		case e.Result == board.NoRoom:
			return nil, fmt.Errorf("%s: %w", e.Failure.Reason, syscall.ENOSPC)
		case e.Result == board.Cancelled && c.ws.stop.Err() == nil && !c.ws.stoppedHere: // an earlier controller was stopping, and this one is not
		case e.Result == board.Crashed && c.Crashes+1 < board.MaxCrashes:
			c.Crashes++
		default:
			return e, nil
		}
	}
}

func (c *check) visit() (*board.Ending, error) {
	if err := c.enter(); err != nil {
		return endingOf(board.StepVerify, err)
	}
	if c.Visit.Ending == nil {
		err := c.ws.setUp(board.StepSetup, c.ws.tree.Base)
		if err == nil {
			err = c.ws.command(board.StepVerify, c.in.Rules.Verify, time.Duration(c.in.Rules.Timeout))
		}
		ending, err := endingOf(board.StepVerify, err)
		if err != nil {
			return nil, err
		}
		c.Visit = &board.Visit{FirstJob: c.Visit.FirstJob, Ending: cmp.Or(ending, &board.Ending{Result: board.Passed})}
	}
	failure, err := c.ws.tearDown(c.in.Rules.Teardown)
	if err != nil {
		return endingOf(board.StepVerify, err)
	}
	c.TeardownFailure = cmp.Or(failure, c.TeardownFailure)
	return c.Visit.Ending, nil
}

func (c *check) enter() error {
	if c.Visit != nil {
		c.ws.firstJob = c.Visit.FirstJob
		if found, err := c.ws.reenter(); found || err != nil {
			return err
		}
		c.ws.abandonJobs()
	}
	if c.ws.stop.Err() != nil {
		return &board.Ending{Result: board.Cancelled}
	}
	commit := c.in.Candidate.Commit
	if len(c.in.Entries) > 0 || c.in.Candidate.Rewrite != nil { // git may have pruned it, or another machine have built it
		built, err := c.in.merged(c.ws.ctx)
		if err != nil {
			return err
		}
		if len(built.Passed) == 0 && !built.Rewritten {
			return errors.New("its tasks no longer merge as they did")
		}
		commit = built.Tip
	}
	if err := c.ws.enter(commit); err != nil {
		return err
	}
	c.Visit, c.ws.firstJob = &board.Visit{FirstJob: len(c.Jobs)}, len(c.Jobs)
	return nil
}
