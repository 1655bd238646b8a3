package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
)

// AttemptInput is all that an attempt at a task needs.
type AttemptInput struct {
	Site  Site      `json:"site"`
	Rules plan.Plan `json:"rules"` // the plan without its tasks
	Task  plan.Task `json:"task"`
	Tip   string    `json:"tip"`
	Place Place     `json:"place"`
	// Attempt is as the journal last had it, so that the step goes on from there.
	Attempt Attempt `json:"attempt"`

	Feedback *Failure `json:"feedback,omitzero"`
	Hint     string   `json:"hint,omitzero"`
	Reports  []Report `json:"reports,omitzero"` // of the tasks that it needs
	Skipped  []string `json:"skipped,omitzero"`
	Handoff  string   `json:"handoff,omitzero"`
}

// Outcome is where an attempt has got to, and why it went no further.
type Outcome struct {
	Attempt Attempt `json:"attempt"`
	Ending  Ending  `json:"ending"`
}

// AttemptJournal is how an attempt speaks to its driver.
type AttemptJournal interface {
	// Save makes the attempt durable. It comes before each job starts, and must fail for a driver that
	// is no longer in charge.
	Save(Attempt) error
	// Purse is the whole run's money, by what has been saved.
	Purse() (Purse, error)
}

// attempt is one call of Steps.Attempt.
type attempt struct {
	Attempt
	in      *AttemptInput
	journal AttemptJournal
	ws      *workspace
	at      Step // to name an error that is no job's
}

// Attempt takes a task from its worktree to a proven and reviewed seal, or as far as it gets. When ctx ends
// it stops its job and seals the work. An error is the machine's fault, and the Attempt beside it is the
// input for the next call.
func (s *Steps) Attempt(ctx context.Context, in AttemptInput, journal AttemptJournal) (Outcome, error) {
	a := &attempt{Attempt: in.Attempt, in: &in, journal: journal, at: StepWorktree}
	a.WaitsFor = ""
	a.ws = &workspace{
		steps: s, site: in.Site, rules: &in.Rules, task: &in.Task, place: in.Place, label: in.Task.ID,
		ctx: context.WithoutCancel(ctx), stop: ctx, jobs: &a.Jobs, save: a.save, locks: in.Task.Locks, waitsFor: &a.WaitsFor,
	}
	a.ws.given = []string{
		"OARLOCK_TASK=" + in.Task.ID, "OARLOCK_ATTEMPT=" + strconv.Itoa(a.Number), "OARLOCK_FEEDBACK=" + feedbackPath(a.ws.path()),
	}
	ending, err := a.ending(a.run())
	if a.addUpCost(); err == nil {
		a.ShareUSD = 0
	}
	switch err := a.ws.releaseLocks(err); {
	case err != nil:
		return Outcome{Attempt: a.Attempt}, err
	case ending == nil:
		ending = &Ending{Result: Passed}
	case ending.Result == noRoom:
		a.Visit = nil
		return Outcome{Attempt: a.Attempt}, fmt.Errorf("%s: %w", ending.Failure.Reason, syscall.ENOSPC)
	case ending.Result == Cancelled && ctx.Err() == nil && !a.ws.stoppedHere:
		ending = &Ending{Result: Held} // an earlier controller was stopping, and this one is not
	}
	return Outcome{Attempt: a.Attempt, Ending: *ending}, nil
}

func (a *attempt) ending(err error) (*Ending, error) { return endingOf(a.at, err) }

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
func (a *attempt) visit(change func(*Visit)) {
	v := *a.Visit
	change(&v)
	a.Visit = &v
}

func (a *attempt) run() error {
	if err := a.enter(); err != nil {
		return err
	}
	if a.Visit.Ending == nil && !a.Proven {
		ending, err := a.ending(a.produce())
		if err != nil {
			return err
		}
		a.visit(func(v *Visit) { v.Ending = ending })
		a.Proven = ending == nil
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
	a.Start = cmp.Or(a.Start, a.head())
	a.Visit, a.ws.firstJob = &Visit{FirstJob: len(a.Jobs)}, len(a.Jobs)
	return a.ws.writeFeedback(a.in.Feedback)
}

// mayBegin spares a worktree and its setup when no agent could follow them.
func (a *attempt) mayBegin() error {
	if a.ws.stop.Err() != nil {
		return &Ending{Result: Cancelled}
	}
	if agent := a.in.Task.Agent; agent != nil && !a.Worked && !a.Recheck {
		_, err := a.choose(agent)
		return err
	}
	return nil
}

// head is the commit that has the task's work so far.
func (a *attempt) head() string { return a.Change().To }

func (a *attempt) checkOut() error {
	work, err := a.in.Site.onTip(a.ws.ctx, a.Work, a.in.Tip)
	if err != nil {
		return err
	}
	if work.Seal != a.Seal {
		if err := a.in.Site.Repo().SetRef(a.ws.ctx, a.in.Site.SealRef(a.in.Task.ID, a.Number), string(work.Seal)); err != nil {
			return err
		}
	}
	a.Work, a.Unsealed = work, false
	return a.ws.enter(a.head())
}

// produce does all that comes before the teardown.
func (a *attempt) produce() error {
	a.at = StepSetup
	err := a.ws.setUp(StepSetup, a.head())
	var brokenSetup *Failure
	// The task's own change, or a conflict, may be what breaks the setup. Then its agent must get to mend it.
	authorCanMend := a.in.Task.Agent != nil && !a.Recheck && a.Seal != "" && (!a.Worked || a.ws.recorded(StepAgent) != nil)
	if ending, ok := errors.AsType[*Ending](err); ok && ending.Result == Rejected && authorCanMend {
		brokenSetup = ending.Failure
	} else if err != nil {
		return err
	}

	if !a.Worked {
		if err := a.notePrepared(); err != nil {
			return err
		}
		if err := a.work(brokenSetup); err != nil {
			return err
		}
		if err := a.judge(); err != nil {
			return err
		}
		a.Worked = true
	}
	if err := a.setUpAgain(brokenSetup != nil); err != nil {
		return err
	}
	if a.in.Task.Proof == "" {
		return nil
	}
	a.at = StepProof
	return a.ws.command(StepProof, a.in.Task.Proof, a.in.Rules.CheckTimeout(&a.in.Task))
}

// notePrepared tells what the setup has left from the work that follows, unless the worktree has work already.
func (a *attempt) notePrepared() error {
	if a.Unsealed || a.Recheck || a.workedHere() || a.ws.recorded(StepSetup) == nil && len(a.in.Rules.Cache) == 0 {
		return nil
	}
	return a.ws.tree.NotePrepared(a.ws.ctx, false)
}

func (a *attempt) workedHere() bool {
	return a.ws.recorded(StepAgent) != nil || a.ws.recorded(StepRun) != nil
}

// setUpAgain follows work that had to mend the setup, or that changed its inputs: a proof needs a new dependency installed.
func (a *attempt) setUpAgain(broken bool) error {
	if !broken {
		if !a.workedHere() || a.in.Task.Proof == "" || len(a.in.Rules.SetupInputs) == 0 {
			return nil
		}
		changed, err := a.in.Site.Repo().Changed(a.ws.ctx, a.Start, a.head())
		if err != nil || !a.ws.touchesSetup(changed) {
			return err
		}
	}
	return a.ws.setUp(StepSetupAgain, a.head())
}

// work runs the agent or the command, and seals what it leaves however it ends.
func (a *attempt) work(brokenSetup *Failure) error {
	var result error
	switch t := &a.in.Task; {
	case a.Recheck:
		return nil
	case t.Agent != nil:
		a.at = StepAgent
		result = a.author(brokenSetup)
	default:
		a.at = StepRun
		result = a.ws.command(StepRun, t.Run, time.Duration(t.Timeout))
	}
	if a.ws.recorded(a.at) == nil || haltsRun(result) {
		return result
	}
	if _, ended := errors.AsType[*Ending](result); result != nil && !ended {
		a.Unsealed = true // its processes may be alive
		return result
	}
	sealing := a.seal()
	// Work that was cut off may well be in the middle of something. That is no fault, and it goes on in the same worktree.
	if ending, ok := errors.AsType[*Ending](result); ok && ending.Result != Rejected && a.ws.tree.Unfinished != "" && !haltsRun(sealing) {
		return result
	}
	return cmp.Or(sealing, result)
}
