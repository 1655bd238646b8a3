package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// Needed refuses to drop work that other work needs.
const Needed problem.Code = "needed"

// Rebuild is a drop, or its undoing, that is under way. Meanwhile the queue merges nothing else.
// No task's status changes until the branch has moved, and that waits for a verify.
type Rebuild struct {
	Candidate Candidate `json:"candidate,omitzero"`
	Verdicts  Verdicts  `json:"verdicts,omitzero"`
}

func (r *Rebuild) anew() *Rebuild {
	if r == nil {
		return nil
	}
	return &Rebuild{}
}

// Rewrite is the commits to take out of the run's branch, and those to put back on top of it.
type Rewrite struct {
	Without []string `json:"without,omitzero"`
	With    []string `json:"with,omitzero"`
}

// drop takes the order for all of its tasks, or for none.
func (b *Board) drop(o Order, now time.Time) error {
	chosen, err := b.chooseToDrop(o)
	if err != nil {
		return err
	}
	if b.Queue.Rebuild != nil {
		for i := range b.Tasks {
			if chosen[i] && !b.Tasks[i].Dropping {
				return b.busyRebuilding()
			}
		}
		return nil // the same order again, after a crash
	}
	if b.Queue.Advance != nil && !b.status.Live() {
		if err := b.dropAdvance(); err != nil {
			return err
		}
	}
	for i, s := range b.Tasks {
		if chosen[i] {
			if o.Undo {
				s = b.redoOnNewWinner(s, chosen, now)
			} else {
				s.BuiltOn = b.winnersUnder(i)
			}
			s.Dropping, s.DropFailure = true, nil
			b.set(i, s)
			b.Queue.forget(b.plan.Tasks[i].ID)
		}
	}
	b.Queue.Rebuild, b.queueChanged = &Rebuild{}, true
	b.Queue.OnlyDrop = b.Queue.OnlyDrop || !b.status.Live()
	if r := b.rewrite(); len(r.With)+len(r.Without) == 0 {
		b.finishDrop(now)
	}
	return nil
}

func (b *Board) busyRebuilding() error {
	return problem.New(problem.LockBusy, "run %s is rebuilding its branch for a drop", b.name).WithHint("try again after: oarlock wait %s", b.name)
}

// chooseToDrop marks those of the order's tasks that are not yet as it wants them.
func (b *Board) chooseToDrop(o Order) ([]bool, error) {
	chosen := make([]bool, len(b.Tasks))
	for _, id := range o.Tasks {
		i, err := b.Find(id)
		if err != nil {
			return nil, err
		}
		if name := b.name + "/" + b.plan.Tasks[i].ID; b.Tasks[i].Status.Active() {
			stop := name
			if b.Tasks[i].queued() {
				stop = b.name
			}
			return nil, problem.New(problem.JobRunning, "task %s is still at work", name).WithHint("wait for it, or end it with: oarlock stop %s", stop)
		}
		chosen[i] = (b.Tasks[i].Status == plan.Dropped) == o.Undo
	}
	for i := range chosen {
		if !chosen[i] {
			continue
		}
		if o.Undo {
			if err := b.checkReturn(i, chosen); err != nil {
				return nil, err
			}
		} else if b.isSpare(i, chosen, false) {
			continue
		}
		if err := b.checkNeeds(i, chosen, o.Undo); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// checkNeeds keeps any task from staying in the run without one that it needs.
func (b *Board) checkNeeds(task int, chosen []bool, undo bool) error {
	var others, names []string
	after := b.graph.After(task)
	for i := range b.Tasks {
		switch status := b.Tasks[i].Status; {
		case chosen[i]:
		case undo && status == plan.Dropped && b.graph.After(i)[task] && !b.isSpare(i, chosen, true), !undo && after[i] && status != plan.Dropped && status != plan.Skipped:
			others, names = append(others, b.plan.Tasks[i].ID), append(names, b.name+"/"+b.plan.Tasks[i].ID)
		}
	}
	if len(others) == 0 {
		return nil
	}
	const named = 20
	name := b.name + "/" + b.plan.Tasks[task].ID
	all := name + " " + strings.Join(names[:min(len(names), named)], " ")
	if undo {
		return problem.New(Needed, "task %s needs what is dropped too: %s", name, text.Some(others, named)).WithHint("bring them back together with: oarlock drop %s --undo", all)
	}
	return problem.New(Needed, "task %s is needed by %s", name, text.Some(others, named)).WithHint("drop them together with: oarlock drop %s", all)
}

func (b *Board) rewrite() *Rewrite {
	r := &Rewrite{}
	for i := range b.Tasks {
		switch s := &b.Tasks[i]; {
		case s.Dropping && s.Status == plan.Dropped:
			r.With = append(r.With, s.commits()...)
		case s.Dropping:
			r.Without = append(r.Without, s.commits()...)
		}
	}
	return r
}

// leavesWork reports that the rebuilt branch has any task's commit. Without one it is the base, which need not pass.
func (b *Board) leavesWork() bool {
	return slices.ContainsFunc(b.Tasks, func(s TaskState) bool { return s.Merged != "" && s.Dropping == (s.Status == plan.Dropped) })
}

// concludeRebuild is conclude while there is a rebuild. It may end that.
func (b *Board) concludeRebuild() (start []int, advance bool) {
	q := &b.Queue
	for i := range q.Checks {
		switch c := &q.Checks[i]; {
		case c.Cancelled:
		case c.Rewrite == nil:
			c.Cancelled, b.queueChanged = true, true
		case c.Phase == Ready:
			c.Phase, start, b.queueChanged = Verifying, append(start, c.ID), true
		}
	}
	q.Checks = slices.DeleteFunc(q.Checks, func(c Check) bool { return c.Phase == Ready })
	if q.Advance != nil {
		return start, false
	}
	if q.Rebuild.Candidate.Tip != b.Tip {
		q.Rebuild, b.queueChanged = &Rebuild{Candidate: Candidate{Tip: b.Tip, Rewrite: b.rewrite()}}, true
	}
	switch v := q.Rebuild.Verdicts; {
	case v.Confirmed():
		b.abandonDrop(v.Failure)
	case v.Passed || b.plan.Verify == "" || !b.leavesWork():
		q.Advance, b.queueChanged = &Advance{Candidate: q.Rebuild.Candidate}, true
		return start, true
	}
	return start, false
}

func (b *Board) chooseForRebuild() []choice {
	if b.Queue.Advance != nil || slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return !c.Cancelled }) {
		return nil
	}
	return []choice{{again: &b.Queue.Rebuild.Candidate}}
}

// rebuilt takes the outcome of Steps.Advance for a rewrite.
func (b *Board) rebuilt(m Merged, now time.Time) {
	switch {
	case m.Halt != nil:
		b.HaltFor(m.Halt)
		b.abandonDrop(NewFailure(StepDrop, m.Halt.Message, ""))
		return
	case len(m.SentBack) > 0:
		b.abandonDrop(m.SentBack[0].Failure)
		return
	case !m.Rewritten:
		b.abandonDrop(NewFailure(StepDrop, "the branch could not be built again with the files that were verified", ""))
		return
	}
	b.Tip, b.TipVerified = m.Tip, m.TipVerified
	for i, s := range b.Tasks {
		commits := slices.Clone(s.commits())
		for n, commit := range commits {
			commits[n] = cmp.Or(m.Copies[commit], commit)
		}
		if !slices.Equal(commits, s.commits()) {
			s.setCommits(commits)
			b.set(i, s)
		}
	}
	b.finishDrop(now)
	b.Queue.StartAnew()
}

func (b *Board) finishDrop(now time.Time) {
	for i, s := range b.Tasks {
		switch {
		case !s.Dropping:
			continue
		case s.Status != plan.Dropped:
			s.Status, s.DroppedFrom, s.EndTime = plan.Dropped, s.Status, cmp.Or(s.EndTime, value.At(now))
		case s.DroppedFrom.Startable():
			s.Status, s.DroppedFrom, s.Reason, s.EndTime = plan.Pending, "", "", value.Time{}
		default:
			s.Status, s.DroppedFrom = s.DroppedFrom, ""
		}
		s.Dropping, s.Rival.LostTo = false, ""
		b.set(i, s)
	}
	b.Queue.Rebuild, b.queueChanged = nil, true
}

// abandonDrop leaves all as it was, and notes why.
func (b *Board) abandonDrop(why *Failure) {
	for i, s := range b.Tasks {
		if s.Dropping {
			s.Dropping, s.DropFailure = false, why
			b.set(i, s)
		}
	}
	for i := range b.Queue.Checks {
		c := &b.Queue.Checks[i]
		c.Cancelled = c.Cancelled || c.Rewrite != nil
	}
	b.Queue.Rebuild, b.queueChanged = nil, true
}
