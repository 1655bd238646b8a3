package board

import (
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Verb is what an order asks for.
type Verb string

// Stop and Retry are for the whole run if the order names no task.
const (
	Stop     Verb = "stop"
	Retry    Verb = "retry"    // what is stopped continues, and what has failed gets fresh attempts
	Continue Verb = "continue" // only what was stopped with the whole run does
	Budget   Verb = "budget"
	Replan   Verb = "replan"
	Add      Verb = "add"
	Hint     Verb = "hint" // for a task that is done, a revision
	Skip     Verb = "skip"
	Recheck  Verb = "recheck"
	Drop     Verb = "drop"
	Pick     Verb = "pick"
	Rebase   Verb = "rebase" // only for a run that nothing drives
)

// NeedsTask reports that the verb is for one task.
func (v Verb) NeedsTask() bool { return v == Hint || v == Skip || v == Recheck }

// Order is the one way in which a person reaches a run.
type Order struct {
	// ID is set if the sender waits for a reply in a Change.
	ID     string      `json:"id,omitzero"`
	Verb   Verb        `json:"verb"`
	Task   string      `json:"task,omitzero"`
	Prompt string      `json:"prompt,omitzero"`
	USD    float64     `json:"usd,omitzero"` // the budget's new total, also beside a plan
	Plan   *plan.Plan  `json:"plan,omitzero"`
	Added  []plan.Task `json:"added,omitzero"`
	// Edit, if set, is what Draft has made of the three above.
	Edit *Edit `json:"edit,omitzero"`

	// For a recheck or a hint, Work is a new seal: of the task's own worktree, or with ByHand of one that the person has opened.
	Work   *Work    `json:"work,omitzero"`
	ByHand bool     `json:"byHand,omitzero"`
	Edited []string `json:"edited,omitzero"`

	// Override is for the order's task, or else for all that are not done.
	Override Override `json:"override,omitzero"`
	// Tasks are those of a drop.
	Tasks []string `json:"tasks,omitzero"`
	Undo  bool     `json:"undo,omitzero"`
	Onto  *NewBase `json:"-"`
}

// Apply takes an order, or refuses it and changes nothing. An order for one task touches no other, but for its rivals.
func (b *Board) Apply(o Order, now time.Time) error {
	err := b.apply(o, now)
	if err == nil && b.Queue.OnlyDrop && o.Verb != Drop && o.Verb != Continue && o.Verb != Stop {
		b.Queue.OnlyDrop, b.queueChanged = false, true
	}
	if o.ID != "" {
		b.replies = append(b.replies, Reply{o.ID, problem.ReplyTo(err)})
	}
	return err
}

func (b *Board) apply(o Order, now time.Time) error {
	switch {
	case o.Verb == Stop && o.Task == "":
		b.Stopping = true
	case o.Verb == Stop:
		return b.stopTask(o.Task)
	case b.ShuttingDown():
		return problem.New(problem.LockBusy, "run %s is stopping", b.name).WithHint("try again after: oarlock wait %s", b.name)
	case o.Verb == Drop:
		return b.drop(o, now)
	case o.Verb == Pick:
		return b.pick(o.Task, now)
	case o.Verb == Rebase && b.Queue.Rebuild != nil:
		return b.busyRebuilding()
	case o.Verb == Rebase && o.Onto != nil:
		return b.rebase(o, now)
	case o.Task != "":
		return b.directTask(o, now)
	case o.Verb.EditsPlan():
		return b.edit(o, now)
	default:
		b.Times.Since = now // no driver has run meanwhile
		for i, s := range b.Tasks {
			if o.Override != (Override{}) && !s.Status.DoneOrSkipped() {
				s.Override = s.Override.then(o.Override)
				b.set(i, s)
			}
			if s.Dropping || o.Verb == Continue && b.Queue.OnlyDrop {
				continue
			}
			if o.Verb == Retry && s.Rival.Unranked != "" {
				s.Rival.Unranked = ""
				b.set(i, s)
			}
			if s.Status == plan.Stopped && !s.StoppedAlone || o.Verb == Retry && (s.Status == plan.Stopped || s.Status == plan.Failed) {
				b.set(i, s.Resume())
			}
		}
	}
	return nil
}

// Find gives a task's index by its id, in any letter case.
func (b *Board) Find(id string) (int, error) {
	if i, ok := b.graph.Index(id); ok {
		return i, nil
	}
	ids := make([]string, len(b.plan.Tasks))
	for i := range ids {
		ids[i] = b.plan.Tasks[i].ID
	}
	return 0, UnknownTask(b.name, id, ids)
}

// UnknownTask refuses an id that is not among a run's.
func UnknownTask(run, id string, ids []string) error {
	unknown := problem.New(problem.UnknownName, "run %s has no task %q", run, text.Cap(id, 200))
	if near := text.Suggest(id, ids); near != "" {
		return unknown.WithHint("did you mean %s/%s?", run, near)
	}
	return unknown.WithHint("see its tasks with: oarlock show %s", run)
}

// FindIdle is Find for a task whose worktree no step is using.
func (b *Board) FindIdle(id string) (int, error) {
	i, err := b.Find(id)
	if err == nil && b.Tasks[i].Status.Active() {
		err = problem.New(problem.JobRunning, "task %s/%s is still at work", b.name, b.plan.Tasks[i].ID).
			WithHint("wait for it, or end it with: oarlock stop %s", b.name)
	}
	return i, err
}

// stopTask only marks the task. Its driver cancels the attempt, whose end then stops it.
func (b *Board) stopTask(id string) error {
	i, err := b.Find(id)
	if err != nil {
		return err
	}
	switch s := &b.Tasks[i]; {
	case s.atWork():
		s.StoppedAlone = true
	case s.willWork():
		return problem.New(problem.Usage, "task %s/%s is not at work", b.name, b.plan.Tasks[i].ID).WithHint("stop the whole run with: oarlock stop %s", b.name)
	}
	return nil
}

func (b *Board) directTask(o Order, now time.Time) error {
	i, err := b.FindIdle(o.Task)
	if err != nil {
		return err
	}
	t, s := &b.plan.Tasks[i], b.Tasks[i]
	if s.Dropping {
		return b.busyRebuilding()
	}
	if leader := b.leader(b.graph.Rivals(i)); s.Status == plan.Dropped && leader >= 0 {
		return b.refuseSecond(leader, "drop "+b.fullName(i)+" --undo")
	}
	if err := s.refuse(o, t, b.name+"/"+t.ID); err != nil {
		return err
	}
	if s.queued() {
		if err := b.dropAdvance(); err != nil {
			return err
		}
		b.Queue.forget(t.ID)
	}
	switch {
	case o.Verb == Skip:
		s = s.Skip(now)
	case s.Status == plan.Done:
		s = s.reviseFrom(o, now)
	case o.Verb == Recheck:
		s = s.recheck(o, now)
	case o.Verb == Hint:
		s = s.withEdits(o, now).Restart(now)
		s.Hint = o.Prompt
	case s.Status == plan.Skipped:
		s = s.Restart(now)
	default:
		s = s.Resume()
	}
	s.Override, s.DropFailure = s.Override.then(o.Override), nil
	b.set(i, s)
	clear(b.loggedOut) // the person may have logged in
	return nil
}

// refuse says why an order does not fit an idle task, whose full name is given.
func (s *TaskState) refuse(o Order, t *plan.Task, name string) error {
	switch {
	case s.Status == plan.Dropped:
		return problem.New(problem.Usage, "task %s is dropped", name).WithHint("bring it back with: oarlock drop %s --undo", name)
	case s.Status == plan.Done && o.Verb == Recheck && o.Work != nil:
	case s.Status == plan.Done && t.Agent == nil:
		return problem.New(problem.Usage, "task %s is done", name).WithHint("it runs a command, so it cannot be revised; take it out with: oarlock drop %s", name)
	case s.Status == plan.Done && o.Verb != Hint:
		return problem.New(problem.Usage, "task %s is done", name).WithHint("have it revised with: oarlock resume %s --prompt TEXT", name)
	case o.Override != (Override{}) && t.Agent == nil:
		return problem.New(problem.Usage, "task %s runs a command, which has no rights or model to change", name).WithHint("leave out --allow and --model")
	case s.Status == plan.Passed && o.Verb == Retry:
		return problem.New(problem.Usage, "task %s has passed, and waits to be chosen", name).WithHint("choose it with: oarlock pick %s", name)
	case s.Status == plan.Blocked && o.Verb == Retry:
		return problem.New(problem.Usage, "task %s is blocked (%s)", name, s.Reason).WithHint("resume or skip the task that failed, and this one follows")
	case o.Verb == Hint && t.Agent == nil:
		return problem.New(problem.Usage, "task %s runs a command, which takes no prompt", name).WithHint("correct the plan and give it with --plan FILE")
	case o.Verb != Recheck || o.Work != nil:
	case s.Attempt.Seal == "" || s.NeedsItsWorktree():
		return problem.New(problem.Usage, "task %s has no sealed work to check", name).WithHint("do the work in the worktree that this gives: oarlock open %s", name)
	case t.Proof == "" && s.Attempt.Phase == Working && !s.workSucceeded():
		return problem.New(problem.Usage, "task %s did not finish its work, and has no proof that could show it done", name).
			WithHint("try again with: oarlock resume %[1]s, or finish it by hand after: oarlock open %[1]s", name)
	}
	return nil
}

// recheck starts an attempt whose work is done, by hand or in an earlier one.
func (s TaskState) recheck(o Order, now time.Time) TaskState {
	work, cause, edited := s.Attempt.Work, Rechecked, s.Attempt.Edited
	if o.Work != nil {
		work = *o.Work
	}
	if o.ByHand {
		cause, edited = ByHand, o.Edited
	} else {
		s.Attempt.Unsealed = false
	}
	s = s.Restart(now).startOver().nextAttempt(now)
	s.Attempt.Work, s.Attempt.Cause, s.Attempt.Edited = work, cause, edited
	return s
}

// withEdits lets the agent continue from what the person has done, if the order has that.
func (s TaskState) withEdits(o Order, now time.Time) TaskState {
	if o.Work == nil {
		return s
	}
	if !o.ByHand {
		s.Attempt.Unsealed = false
	}
	s = s.Restart(now).startOver()
	s.Attempt.Work, s.Attempt.Failure, s.Feedback = *o.Work, nil, nil
	return s
}

// dropAdvance gives up a merge that a halt left behind, unless its branch may have moved.
func (b *Board) dropAdvance() error {
	if a := b.Queue.Advance; a != nil && (a.Merged != nil || b.status.Live()) {
		return problem.New(problem.Usage, "run %s is in the middle of a merge", b.name).WithHint("first let it finish with: oarlock resume %s", b.name)
	}
	b.Queue.Advance, b.queueChanged = nil, true
	return nil
}
