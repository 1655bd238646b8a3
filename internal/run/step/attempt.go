package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"oarlock/internal/cost"
	"oarlock/internal/run/board"
)

// AttemptJournal is how an attempt speaks to its driver.
type AttemptJournal interface {
	// Save makes the attempt durable. It comes before each job starts, and must fail for a driver that
	// is no longer in charge.
	Save(board.Attempt) error
	// Funds is the whole run's money, by what has been saved.
	Funds() (board.Funds, error)
}

// attempt is one call of Steps.Attempt.
type attempt struct {
	board.Attempt
	site    Site
	in      *board.AttemptInput
	journal AttemptJournal
	ws      *workspace
	at      board.Step // to name an error that is no job's
}

// Attempt takes a task from its worktree to a proven and reviewed seal, or as far as it gets. When ctx ends
// it stops its job and seals the work. An error is the machine's fault, and the Attempt beside it is the
// input for the next call.
func (s *Steps) Attempt(ctx context.Context, site Site, in board.AttemptInput, journal AttemptJournal) (board.Outcome, error) {
	a := &attempt{Attempt: in.Attempt, site: site, in: &in, journal: journal, at: board.StepWorktree}
	a.WaitsFor = ""
	a.ws = &workspace{
		steps: s, site: site, rules: &in.Rules, task: &in.Task, place: in.Place, label: in.Task.ID,
		ctx: context.WithoutCancel(ctx), stop: ctx, jobs: &a.Jobs, save: a.save, locks: in.Task.Locks, waitsFor: &a.WaitsFor,
	}
	a.ws.given = []string{
		"OARLOCK_TASK=" + in.Task.ID, "OARLOCK_ATTEMPT=" + strconv.Itoa(a.Number), "OARLOCK_FEEDBACK=" + FeedbackPath(a.ws.path()),
	}
	a.ws.agentFollows = in.Task.Agent != nil && a.Phase == board.Working && !a.Cause.OnlyChecks()
	ending, err := a.ending(a.run())
	a.ws.releasePlace()
	a.addUpCost()
	if err == nil {
		a.ShareUSD = 0
	}
	switch err := a.ws.releaseLocks(err); {
	case err != nil:
		return board.Outcome{Attempt: a.Attempt}, err
	case ending == nil:
		ending = &board.Ending{Result: board.Passed}
	case ending.Result == board.NoRoom:
		a.Visit = nil
		return board.Outcome{Attempt: a.Attempt}, fmt.Errorf("%s: %w", ending.Failure.Reason, syscall.ENOSPC)
	case ending.Result == board.Cancelled && ctx.Err() == nil && !a.ws.stoppedHere:
		ending = &board.Ending{Result: board.Deferred} // an earlier controller was stopping, and this one is not
	}
	return board.Outcome{Attempt: a.Attempt, Ending: *ending}, nil
}

func (a *attempt) ending(err error) (*board.Ending, error) { return endingOf(a.at, err) }

func (a *attempt) addUpCost() {
	a.CostUSD = nil
	for _, j := range a.Jobs {
		a.CostUSD = cost.Sum(a.CostUSD, j.CostUSD)
	}
}

func (a *attempt) save() error {
	a.addUpCost()
	if err := a.journal.Save(a.Attempt); err != nil {
		return journalError{err}
	}
	return nil
}

// visit changes the visit's record, which the driver may still be reading.
func (a *attempt) visit(change func(*board.Visit)) {
	v := *a.Visit
	change(&v)
	a.Visit = &v
}

func (a *attempt) run() error {
	if a.Compares != nil {
		return a.compare()
	}
	if err := a.enter(); err != nil {
		return err
	}
	if a.Visit.Ending == nil && a.Phase != board.Proven {
		ending, err := a.ending(a.produce())
		if err != nil {
			return err
		}
		a.visit(func(v *board.Visit) { v.Ending = ending })
		if ending == nil {
			a.Phase = board.Proven
		}
	}
	failure, err := a.ws.tearDown(a.in.Task.Teardown)
	if err != nil {
		return err
	}
	a.TeardownFailure = cmp.Or(failure, a.TeardownFailure)
	if a.Visit.Ending != nil {
		return a.Visit.Ending
	}
	return a.review()
}

// enter goes back into the visit that is under way, or begins one.
func (a *attempt) enter() error {
	if a.Visit != nil {
		a.ws.firstJob = a.Visit.FirstJob
		if found, err := a.ws.reenter(); found || err != nil {
			return err
		}
		a.ws.abandonJobs()
		a.Visit = nil
	}
	if err := a.mayBegin(); err != nil {
		return err
	}
	kept := false
	var err error
	if a.Unsealed {
		if kept, err = a.ws.reenter(); err != nil {
			return err
		}
	}
	if !kept {
		if err := a.checkOut(); err != nil {
			return err
		}
	}
	a.Start = cmp.Or(a.Start, a.Head())
	a.Visit, a.ws.firstJob = &board.Visit{FirstJob: len(a.Jobs)}, len(a.Jobs)
	return a.ws.writeFeedback(a.in.Feedback)
}

// mayBegin ends the visit before a worktree is made and set up, if no agent could be launched in it.
func (a *attempt) mayBegin() error {
	if a.ws.stop.Err() != nil {
		return &board.Ending{Result: board.Cancelled}
	}
	if agent := a.in.Task.Agent; agent != nil && a.Phase == board.Working && !a.Cause.OnlyChecks() {
		_, err := a.choose(agent)
		return err
	}
	return nil
}

func (a *attempt) checkOut() error {
	work, err := a.site.OnTip(a.ws.ctx, a.Work, a.in.Tip)
	if err != nil {
		return err
	}
	if work.Seal != a.Seal {
		if err := a.site.Repo().SetRef(a.ws.ctx, a.site.SealRef(a.in.Task.ID, a.Number), string(work.Seal)); err != nil {
			return err
		}
	}
	a.Work, a.Unsealed = work, false
	return a.ws.enter(a.Head())
}

// produce does all that comes before the teardown.
func (a *attempt) produce() error {
	a.at = board.StepSetup
	err := a.ws.setUp(board.StepSetup, a.Head())
	var brokenSetup *board.Failure
	// The task's own change, or a conflict, may be what breaks the setup. Then its agent must get to fix it.
	authorCanFix := a.in.Task.Agent != nil && !a.Cause.OnlyChecks() && a.Seal != "" && (a.Phase == board.Working || a.ws.recorded(board.StepAgent) != nil)
	if ending, ok := errors.AsType[*board.Ending](err); ok && ending.Result == board.Rejected && authorCanFix {
		brokenSetup = ending.Failure
	} else if err != nil {
		return err
	}

	if a.Phase == board.Working {
		if err := a.notePrepared(); err != nil {
			return err
		}
		if err := a.work(brokenSetup); err != nil {
			return err
		}
		if err := a.judge(); err != nil {
			return err
		}
		a.Phase = board.Proving
	}
	if err := a.setUpAgain(brokenSetup != nil); err != nil {
		return err
	}
	if a.in.Task.Proof == "" {
		return nil
	}
	return a.prove()
}

// notePrepared tells what the setup has left from the work that follows, unless the worktree has work already.
func (a *attempt) notePrepared() error {
	if a.Unsealed || a.Cause.OnlyChecks() || a.workedHere() || a.ws.recorded(board.StepSetup) == nil && len(a.in.Rules.Cache) == 0 {
		return nil
	}
	return a.ws.tree.NotePrepared(a.ws.ctx, false)
}

func (a *attempt) workedHere() bool {
	return a.ws.recorded(board.StepAgent) != nil || a.ws.recorded(board.StepRun) != nil
}

// setUpAgain follows work that had to fix the setup, or that changed its inputs: a proof needs a new dependency installed.
func (a *attempt) setUpAgain(broken bool) error {
	if !broken {
		if !a.workedHere() || a.in.Task.Proof == "" || len(a.in.Rules.SetupInputs) == 0 {
			return nil
		}
		changed, err := a.site.Repo().Changed(a.ws.ctx, a.Start, a.Head())
		if err != nil || !a.ws.touchesSetup(changed) {
			return err
		}
	}
	return a.ws.setUp(board.StepSetupAgain, a.Head())
}

// work runs the agent or the command, and seals what it leaves however it ends.
func (a *attempt) work(brokenSetup *board.Failure) error {
	var result error
	switch t := &a.in.Task; {
	case a.Cause.OnlyChecks():
		return nil
	case t.Agent != nil:
		a.at = board.StepAgent
		result = a.author(brokenSetup)
	default:
		a.at = board.StepRun
		result = a.ws.command(board.StepRun, t.Run, time.Duration(t.Timeout))
	}
	if a.ws.recorded(a.at) == nil {
		return result
	}
	if result == nil {
		result = a.format()
	}
	if haltsRun(result) {
		return result
	}
	if _, ended := errors.AsType[*board.Ending](result); result != nil && !ended {
		a.Unsealed = true // its processes may be alive
		return result
	}
	sealing := a.seal()
	// Work that was cut off may well be in the middle of something. That is no fault, and it continues in the same worktree.
	if ending, ok := errors.AsType[*board.Ending](result); ok && ending.Result != board.Rejected && a.ws.tree.Unfinished != "" && !haltsRun(sealing) {
		return result
	}
	return cmp.Or(sealing, result)
}

// format fails an attempt as a commit hook fails a commit. It leaves alone work that has changed nothing, or is in the middle of something.
func (a *attempt) format() error {
	rules := &a.in.Rules
	if rules.Format == "" {
		return nil
	}
	if a.ws.recorded(board.StepFormat) == nil {
		if a.Visit.Sealed || !a.ws.tree.Whole() {
			return nil
		}
		now, err := a.ws.tree.Snapshot(a.ws.ctx, a.site.Describe(a.in.Task.ID, a.Work))
		if err != nil {
			return nil //nolint:nilerr // the seal meets the same, and knows what to make of it
		}
		if due, err := a.ws.tree.IsChange(a.ws.ctx, now); err != nil || !due {
			return err
		}
	}
	a.at = board.StepFormat
	j, err := a.ws.runJob(board.StepFormat, func() (launch, error) {
		return launch{command: rules.FormatScript(), timeout: time.Duration(rules.Timeout)}, nil
	})
	if err != nil {
		return err
	}
	return a.ws.judgeJob(board.StepFormat, rules.Format, j)
}
