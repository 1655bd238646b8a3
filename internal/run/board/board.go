// Package board is the state of a run, and every decision about it. It is pure: a driver brings the time, the orders and
// the steps' outcomes, calls the steps that it is told to, and stores the Change that it is handed.
package board

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"oarlock/internal/cost"
	"oarlock/internal/plan"
)

// Board is the state of a whole run, and decides what happens next.
type Board struct {
	Tasks       []TaskState `json:"tasks"` // in the order of the plan's
	Tip         string      `json:"tip"`
	TipVerified bool        `json:"tipVerified"`
	Queue       Queue       `json:"queue,omitzero"`
	Times       Times       `json:"times,omitzero"`
	Halt        *Halt       `json:"halt,omitzero"`
	Stopping    bool        `json:"stopping,omitzero"`

	name      string // the run's
	plan      *plan.Plan
	graph     *plan.Graph
	loggedOut map[string]*Failure // by coding CLI
	// OnWorkers says that the driver's workers choose the worktrees, so no task waits here for one.
	OnWorkers bool `json:"-"`

	// What the next Change is made from.
	status       Status
	queueChanged bool // or the tip, or the times
	changed      []int
	replies      []Reply
	replanned    bool
}

// Use completes a new or a stored board with its run's name, plan and status.
func (b *Board) Use(name string, p *plan.Plan, status Status) {
	b.name, b.plan, b.graph, b.loggedOut = name, p, plan.NewGraph(p), make(map[string]*Failure)
	b.status = status
	for len(b.Tasks) < len(p.Tasks) {
		b.Tasks = append(b.Tasks, TaskState{Status: plan.Pending})
	}
}

// Plan is the run's, as orders have changed it.
func (b *Board) Plan() *plan.Plan { return b.plan }

func (b *Board) set(task int, s TaskState) {
	b.Tasks[task], b.changed = s, append(b.changed, task)
}

// ShuttingDown reports whether the run is on its way to a stop, so that its steps must be cancelled.
func (b *Board) ShuttingDown() bool { return b.Stopping || b.Halt != nil }

// Moves is what the driver must do.
type Moves struct {
	Attempts []int     // call Steps.Attempt for these tasks
	Builds   []int     // call Steps.Build for the checks with these ids
	Checks   []int     // call Steps.Check for these, and cancel it once the check says Cancelled
	Advance  bool      // call Steps.Advance for the queue's
	WakeAt   time.Time // ask again by then, even if no step has ended
	Status   Status    // no longer live when the run is over
}

// UnderWay is the steps that a new driver must call again.
func (b *Board) UnderWay() Moves {
	m := Moves{Advance: b.Queue.Advance != nil}
	for _, c := range b.Queue.Checks {
		switch c.Phase {
		case Building:
			m.Builds = append(m.Builds, c.ID)
		case Verifying:
			m.Checks = append(m.Checks, c.ID)
		}
	}
	for i := range b.Tasks {
		if b.Tasks[i].atWork() {
			m.Attempts = append(m.Attempts, i)
		}
	}
	return m
}

// Next decides. limitedUntil gives the end of the usage limit on an agent, or the zero time.
// It is not for a board that is ShuttingDown.
func (b *Board) Next(now time.Time, limitedUntil func(*plan.Agent) time.Time) Moves {
	b.admitRequeued()
	b.settleRivals(now)
	checks, advance := b.conclude(now)
	moves := Moves{Status: Running}
	// A task that fails without a launch blocks others and frees its slot.
	for failed := !b.ShuttingDown(); failed; {
		moves, failed = b.next(now, limitedUntil)
		if failed && b.graph.AllRivals() != nil { // its rival may be due for the merge queue now
			b.settleRivals(now)
			more, advances := b.conclude(now)
			checks, advance = append(checks, more...), advance || advances
		}
	}
	moves.Checks, moves.Advance = checks, advance
	return moves
}

func (b *Board) next(now time.Time, limitedUntil func(*plan.Agent) time.Time) (moves Moves, failed bool) {
	facts, waits := b.facts(now, limitedUntil)
	width, slots := b.room()
	choices, due := b.choose(min(width, max(slots, 1)), now)
	facts.Verifies = len(b.Queue.Checks) + len(choices)
	step := b.graph.Next(facts)
	for _, i := range step.Unblock {
		b.mark(i, plan.Pending, "")
	}
	for _, block := range step.Block {
		b.mark(block.Task, plan.Blocked, fmt.Sprintf("needs: %s failed", b.plan.Tasks[block.By].ID))
	}
	if b.failUnlaunchable(step, now) {
		return Moves{}, true
	}
	for _, i := range step.Wait {
		b.mark(i, plan.Waiting, "agent: usage-limit")
	}
	for i, until := range waits {
		if s := b.Tasks[i]; s.Status == plan.Waiting && !s.ResumeAt.Equal(until) {
			s.ResumeAt = until
			b.set(i, s)
		}
		moves.WakeAt = earlier(moves.WakeAt, until)
	}
	for _, i := range step.Start {
		if !b.waitsForWorktree(&b.Tasks[i], moves.Attempts) {
			b.set(i, b.Tasks[i].Begin(b.placeFor(&b.Tasks[i]), now))
			moves.Attempts = append(moves.Attempts, i)
		}
	}
	for _, c := range choices {
		if step.VerifyMayStart && slots > 0 {
			moves.Builds = append(moves.Builds, b.begin(c).ID)
		}
	}
	moves.WakeAt = earlier(moves.WakeAt, due)
	moves.Status = b.statusAfter(step)
	return moves, false
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (b *Board) mark(task int, status plan.Status, reason string) {
	s := b.Tasks[task]
	s.Status, s.Reason = status, reason
	b.set(task, s)
}

// facts gathers what the scheduler needs, and until when each delayed task waits.
func (b *Board) facts(now time.Time, limitedUntil func(*plan.Agent) time.Time) (plan.Facts, []time.Time) {
	f := plan.Facts{Tasks: make([]plan.State, len(b.Tasks)), BudgetSpent: b.plan.Budget > 0 && b.Spent() >= b.plan.Budget}
	waits := make([]time.Time, len(b.Tasks))
	atWork := b.UnderWay().Attempts
	for i := range b.Tasks {
		s := &b.Tasks[i]
		held := s.Status.Startable() && (b.Queue.OnlyDrop || s.Dropping || !s.Requeued.IsZero() || b.yields(i) || b.waitsForWorktree(s, atWork))
		if s.Status.Startable() && !held {
			agent := s.nextAgent(b.Planned(i))
			if agent != nil {
				_, waits[i] = ChooseAgent(agent, "", limitedUntil)
			} else if s.midAttempt() {
				f.BudgetSpent = false // let this task finish, which costs nothing; each agent checks the budget again at its launch
			}
			if s.NotBefore.After(now) && s.NotBefore.After(waits[i]) {
				waits[i] = s.NotBefore
			}
		}
		f.Tasks[i] = plan.State{Status: b.standing(i), Delayed: !waits[i].IsZero(), Begun: s.Attempt.Number > 0, Merging: s.waitsToMerge(), Held: held}
	}
	return f, waits
}

// failUnlaunchable fails the tasks that are due but lack the money or a logged-in CLI.
func (b *Board) failUnlaunchable(step plan.Step, now time.Time) (failed bool) {
	for _, i := range step.Unfunded {
		b.set(i, b.Tasks[i].fail(BudgetSpent(b.plan.Budget), now))
		failed = true
	}
	for _, i := range step.Start {
		if agent := b.Tasks[i].nextAgent(&b.plan.Tasks[i]); agent != nil && b.loggedOut[string(agent.Kind)] != nil {
			b.set(i, b.Tasks[i].fail(b.loggedOut[string(agent.Kind)], now))
			failed = true
		}
	}
	return failed
}

func (b *Board) statusAfter(step plan.Step) Status {
	switch {
	case b.Queue.Rebuild != nil:
		return Running
	case step.Succeeded:
		return Succeeded
	case step.Over && b.hasFailure():
		return Failed
	case step.Over:
		return Stopped
	case b.has(plan.Running, plan.Checking):
		return Running
	}
	return Waiting
}

func (b *Board) has(statuses ...plan.Status) bool {
	for i := range b.Tasks {
		if slices.Contains(statuses, b.Tasks[i].Status) {
			return true
		}
	}
	return false
}

// Attempted takes the outcome of Steps.Attempt.
func (b *Board) Attempted(task int, o Outcome, now time.Time) {
	if o.Ending.Result == LoggedOut {
		b.loggedOut[o.Ending.Kind] = o.Ending.Failure
	}
	s := b.end(task, b.Tasks[task].progress(o.Attempt), o.Ending, now)
	if s.StoppedAlone && (s.Status == plan.Pending || s.Status == plan.Waiting) {
		s = s.Stop(now) // the attempt had ended by itself just before
	}
	s.StoppedAlone = s.StoppedAlone && s.Status == plan.Stopped
	b.set(task, s)
}

// Progress takes what a running attempt has recorded.
func (b *Board) Progress(task int, a Attempt) {
	s := b.Tasks[task].progress(a)
	s.Reason = ""
	b.set(task, s)
}

// Offer notes that no worker of a cluster has the task now, and why one has given it back.
func (b *Board) Offer(task int, why string) {
	s := b.Tasks[task]
	s.Reason, s.Attempt.Worker = why, ""
	b.set(task, s)
}

// AddCost counts money that went to work which no attempt has on record.
func (b *Board) AddCost(task int, usd float64) {
	s := b.Tasks[task]
	s.PastCost = cost.Sum(s.PastCost, &usd)
	b.set(task, s)
}

// TornDown takes the failure, if any, of the teardown in a worktree that the person had opened for a task.
func (b *Board) TornDown(task int, failure *Failure) {
	s := b.Tasks[task]
	s.Attempt.TeardownFailure = cmp.Or(s.Attempt.TeardownFailure, failure)
	b.set(task, s)
}

// Launching lists the pending tasks, each with only the agents that it has yet to launch.
func (b *Board) Launching() (tasks []plan.Task) {
	for i, s := range b.Tasks {
		t := *b.Planned(i)
		if s.midAttempt() && s.Attempt.Cause.OnlyChecks() {
			t.Agent = nil
		}
		if s.midAttempt() && s.Attempt.Cause == ByHand {
			t.Review = nil
		}
		if s.Status == plan.Pending && !b.Queue.OnlyDrop {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// HaltFor shuts the run down. The first cause stands.
func (b *Board) HaltFor(h *Halt) {
	b.Halt = cmp.Or(b.Halt, h)
}

// ShutDown ends a run that is ShuttingDown, once its steps have returned.
func (b *Board) ShutDown(now time.Time) Status {
	if a := b.Queue.Advance; b.Queue.Rebuild != nil && (a == nil || a.Rewrite == nil) { // otherwise the branch may have moved
		why := "the run was stopped"
		if b.Halt != nil {
			why = b.Halt.Message
		}
		b.abandonDrop(NewFailure(StepDrop, why, ""))
	}
	// The person may fix what has made verify fail before the run continues.
	b.Queue.Tried = slices.DeleteFunc(b.Queue.Tried, func(c Candidate) bool { return !b.Queue.Verdicts[c.Tree].Passed })
	maps.DeleteFunc(b.Queue.Verdicts, func(_ string, v Verdicts) bool { return !v.Passed })
	b.Queue.Checks, b.queueChanged = slices.DeleteFunc(b.Queue.Checks, func(c Check) bool { return c.Phase != Verifying }), true
	for _, rivals := range b.graph.AllRivals() {
		b.dropLosers(rivals, now)
	}
	if !b.has(plan.Pending, plan.Running, plan.Checking, plan.Passed, plan.Waiting, plan.Failed, plan.Blocked, plan.Stopped) && b.Halt == nil && b.Queue.Rebuild == nil {
		return Succeeded
	}
	for i, s := range b.Tasks {
		if s.Status.Active() || s.Status == plan.Waiting || s.Status == plan.Pending && s.Attempt.Number > 0 {
			b.set(i, s.Stop(now))
		}
	}
	if b.Halt != nil {
		return Failed
	}
	return Stopped
}

// ChooseAgent picks an agent or its fallback, whichever is under no usage limit. It prefers current, which is in the
// middle of the work. If both are limited it returns nil, and the time when the first limit ends.
func ChooseAgent(agent *plan.Agent, current string, limitedUntil func(*plan.Agent) time.Time) (*plan.Agent, time.Time) {
	choices := []*plan.Agent{agent}
	if agent.Fallback != nil {
		choices = append(choices, agent.Fallback)
		if current == agent.Fallback.Name {
			slices.Reverse(choices)
		}
	}
	var first time.Time
	for _, choice := range choices {
		until := limitedUntil(choice)
		if until.IsZero() {
			return choice, until
		}
		first = earlier(first, until)
	}
	return nil, first
}
