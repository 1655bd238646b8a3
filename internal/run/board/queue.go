package board

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/text"
	"oarlock/internal/value"
)

// Queue is the state of the merge queue, beside the tasks that wait in it.
type Queue struct {
	Checks  []Check  `json:"checks,omitzero"`
	Advance *Advance `json:"advance,omitzero"`
	// Tried is the candidates that have a verdict and still tell something, and Verdicts has those by tree.
	Tried    []Candidate         `json:"tried,omitzero"`
	Verdicts map[string]Verdicts `json:"verdicts,omitzero"`
	// Aside is the tasks that conflict with another in the queue. They wait until any has left it.
	Aside []string `json:"aside,omitzero"`

	Rebuild *Rebuild `json:"rebuild,omitzero"`
	// OnlyDrop says that the run had ended and is live only for a drop, so no task starts.
	OnlyDrop bool `json:"onlyDrop,omitzero"`

	LastID int `json:"lastId,omitzero"`
	// Good and Bad count the tasks that have passed verify and failed it, by which candidates are sized.
	Good int `json:"good,omitzero"`
	Bad  int `json:"bad,omitzero"`
}

// task is the state of a task that the queue names.
func (b *Board) task(id string) *TaskState {
	i, _ := b.graph.Index(id)
	return &b.Tasks[i]
}

func (s *TaskState) waitsToMerge() bool { return s.queued() && s.Status.Active() }

// waiting lists the tasks in the queue, in the order of their arrival.
func (b *Board) waiting() (ids []string) {
	for i := range b.Tasks {
		if b.Tasks[i].waitsToMerge() {
			ids = append(ids, b.plan.Tasks[i].ID)
		}
	}
	slices.SortStableFunc(ids, func(x, y string) int { return b.task(x).QueuedAt.Compare(b.task(y).QueuedAt) })
	return ids
}

// unmerged lists those of a candidate's tasks that still wait.
func (b *Board) unmerged(c Candidate) []string {
	return slices.DeleteFunc(slices.Clone(c.Tasks), func(id string) bool { return !b.task(id).waitsToMerge() })
}

// Entries gives a candidate's tasks to a step.
func (b *Board) Entries(c Candidate) (entries []Entry) {
	for _, id := range c.Tasks {
		i, _ := b.graph.Index(id)
		s := &b.Tasks[i]
		entries = append(entries, Entry{
			Task: id, Base: s.Attempt.Base, Seal: string(s.Attempt.Seal), Message: CommitMessage(b.Planned(i), s.Attempt.Agent, s.Attempt.Message),
			Date: cmp.Or(s.QueuedAt, s.EndTime.Time), Requeued: !s.Requeued.IsZero(),
		})
	}
	return entries
}

// Check finds one that is under way.
func (b *Board) Check(id int) *Check {
	return &b.Queue.Checks[slices.IndexFunc(b.Queue.Checks, func(c Check) bool { return c.ID == id })]
}

// EndCheck takes a check off the board, and returns it. A driver calls it for a step that has returned with no outcome.
func (b *Board) EndCheck(id int) Check {
	ended := *b.Check(id)
	b.Queue.Checks, b.queueChanged = slices.DeleteFunc(b.Queue.Checks, func(c Check) bool { return c.ID == id }), true
	return ended
}

// CheckProgress takes what a running check has recorded.
func (b *Board) CheckProgress(id int, state CheckState) {
	b.Check(id).CheckState, b.queueChanged = state, true
}

// Built takes the outcome of Steps.Build.
func (b *Board) Built(id int, built Built, now time.Time) {
	c := b.Check(id)
	if c.Cancelled || b.ShuttingDown() {
		b.EndCheck(id)
		return
	}
	built.Stale = c.Stale
	c.Candidate, c.Phase, b.queueChanged = built.Candidate, Ready, true
	if c.Rewrite != nil {
		b.Queue.Rebuild.Candidate = built.Candidate
		if len(built.Conflicts) > 0 {
			b.abandonDrop(built.Conflicts[0].Failure)
		}
		return
	}
	if c.OnVerified && !b.Queue.Verdicts[built.TipTree].Passed {
		b.Queue.record(built.TipTree, Verdicts{Passed: true})
	}
	for _, conflict := range built.Conflicts {
		switch {
		case !b.task(conflict.Task).waitsToMerge() || c.Tip != b.Tip:
		case conflict.After == 0 && !b.isAdvancing(conflict.Task):
			b.reject(conflict.Task, conflict.Failure, nil, now)
		case !slices.ContainsFunc(built.Tasks[:conflict.After], func(id string) bool { return !b.task(id).waitsToMerge() }):
			b.Queue.Aside = append(b.Queue.Aside, conflict.Task)
		}
	}
	if len(built.Conflicts) > 0 && !slices.ContainsFunc(c.About, func(id string) bool { return slices.Contains(c.Tasks, id) }) {
		b.EndCheck(id)
	}
}

func (q *Queue) record(tree string, v Verdicts) {
	if q.Verdicts == nil {
		q.Verdicts = map[string]Verdicts{}
	}
	q.Verdicts[tree] = v
}

// Checked takes the outcome of Steps.Check.
func (b *Board) Checked(id int, outcome Checked) {
	c := b.EndCheck(id)
	switch result := outcome.Ending.Result; {
	case c.Cancelled:
	case result == Cancelled:
		b.Stopping = true
	case c.Rewrite != nil && (result == Passed || result == Rejected):
		var warning string
		b.Queue.Rebuild.Verdicts, warning = b.Queue.Rebuild.Verdicts.With(outcome)
		if i := slices.IndexFunc(b.Tasks, func(s TaskState) bool { return s.Dropping }); warning != "" {
			b.set(i, b.Tasks[i].warn(warning))
		}
	case result == Passed || result == Rejected:
		verdicts, warning := b.Queue.Verdicts[c.Tree].With(outcome)
		b.Queue.record(c.Tree, verdicts)
		b.noteTried(c.Candidate)
		if about := slices.Concat(b.waiting(), c.Tasks); warning != "" && len(about) > 0 {
			i, _ := b.graph.Index(about[len(about)-1])
			b.set(i, b.Tasks[i].warn(warning))
		}
	default:
		b.HaltFor(haltFor(outcome.Ending.Failure, "continue with: oarlock resume "+b.name))
	}
}

func (b *Board) noteTried(c Candidate) {
	same := func(other Candidate) bool { return other.Tip == c.Tip && slices.Equal(other.Tasks, c.Tasks) }
	b.Queue.Tried = append(slices.DeleteFunc(b.Queue.Tried, same), c)
}

func haltFor(f *Failure, hint string) *Halt {
	return &Halt{Code: problem.Failed, Message: f.Reason, Output: value.Text(text.LastLines(f.Output, HaltLines)), Hint: value.Text(hint)}
}

// HaltLines is how much of a command's output a halt keeps.
const HaltLines = 20

// Moving takes the word that the branch is about to move.
func (b *Board) Moving(m Merged) {
	b.Queue.Advance, b.queueChanged = &Advance{Candidate: b.Queue.Advance.Candidate, Merged: &m}, true
}

// Merged takes the outcome of Steps.Advance.
func (b *Board) Merged(m Merged, now time.Time) {
	q := &b.Queue
	wanted := q.Advance.Candidate
	verdicts := q.Verdicts[wanted.Tree]
	q.Advance, b.queueChanged = nil, true
	if wanted.Rewrite != nil {
		b.rebuilt(m, now)
		return
	}
	if len(m.Passed) > 0 {
		b.Tip, b.TipVerified, q.Aside = m.Tip, m.TipVerified, nil
	}
	for _, c := range m.Passed {
		i, _ := b.graph.Index(c.Task)
		s := b.Tasks[i].withJob(verdicts.By).Done(c.Commit, now)
		s.Attempt.TeardownFailure = cmp.Or(s.Attempt.TeardownFailure, verdicts.TeardownFailure)
		b.set(i, s)
		q.Good++
	}
	q.eachCandidate(func(c *Candidate) {
		lacks := func(merged Commit) bool { return !slices.Contains(c.Tasks, merged.Task) }
		// Tasks that are merged in another order may give other files.
		c.Stale = c.Stale || slices.ContainsFunc(m.Passed, lacks) || len(m.Passed) == 0 && wanted.Tree != "" && c.Tree == wanted.Tree && m.Halt == nil
	})
	for _, back := range m.SentBack {
		b.reject(back.Task, back.Failure, nil, now)
	}
	b.HaltFor(m.Halt)
}

func (q *Queue) eachCandidate(visit func(*Candidate)) {
	for i := range q.Tried {
		visit(&q.Tried[i])
	}
	for i := range q.Checks {
		visit(&q.Checks[i].Candidate)
	}
}

func (b *Board) reject(id string, f *Failure, by *StepJob, now time.Time) {
	i, _ := b.graph.Index(id)
	b.set(i, b.Tasks[i].withJob(by).Reject(&b.plan.Tasks[i], f, now))
	b.Queue.forget(id)
	b.queueChanged = true
}

// forget drops all that is known of candidates with a task that leaves the queue unmerged.
func (q *Queue) forget(id string) {
	has := func(c Candidate) bool { return slices.Contains(c.Tasks, id) }
	failed := slices.DeleteFunc(slices.Clone(q.Tried), func(c Candidate) bool { return !has(c) || q.Verdicts[c.Tree].Passed })
	q.Tried, q.Aside = slices.DeleteFunc(q.Tried, has), nil
	// The person may have the same files checked again, after fixing something else.
	for _, c := range failed {
		if !slices.ContainsFunc(q.Tried, func(other Candidate) bool { return other.Tree == c.Tree }) {
			delete(q.Verdicts, c.Tree)
		}
	}
	for i := range q.Checks {
		q.Checks[i].Cancelled = q.Checks[i].Cancelled || slices.Contains(q.Checks[i].Tasks, id)
	}
}

// StartAnew drops all that the queue knows. Only what its checks have left running remains, to be stopped.
func (q *Queue) StartAnew() {
	*q = Queue{Checks: q.Checks, Advance: q.Advance, LastID: q.LastID, Rebuild: q.Rebuild.anew(), OnlyDrop: q.OnlyDrop}
	for i := range q.Checks {
		q.Checks[i].Cancelled, q.Checks[i].Tasks, q.Checks[i].About = true, nil, nil
	}
}

// conclude does all that follows from the verdicts so far, and returns the checks that now start their verify.
func (b *Board) conclude(now time.Time) (start []int, advance bool) {
	if b.Queue.Rebuild != nil {
		if start, advance = b.concludeRebuild(); b.Queue.Rebuild != nil {
			return start, advance
		}
		b.settleRivals(now)
	}
	b.cancelNeedless()
	for b.useVerdicts() || b.blame(now) {
		b.settleRivals(now) // the next may have its chance
		b.cancelNeedless()
	}
	advance = b.advance()
	for i := range b.Queue.Checks {
		c := &b.Queue.Checks[i]
		sameFiles := func(other Check) bool { return other.Phase == Verifying && !other.Cancelled && other.Tree == c.Tree }
		if c.Phase == Ready && !slices.ContainsFunc(b.Queue.Checks, sameFiles) {
			c.Phase, start, b.queueChanged = Verifying, append(start, c.ID), true
		}
	}
	b.haltIfBroken()
	return start, advance
}

// useVerdicts ends a check that need not run, and reports whether there was one.
func (b *Board) useVerdicts() bool {
	for _, c := range b.Queue.Checks {
		v := b.Queue.Verdicts[c.Tree]
		if c.Phase == Ready && (c.Cancelled || v.Passed || v.Confirmed() || v.Failures > 0 && !c.Confirms) {
			b.EndCheck(c.ID)
			if !c.Cancelled {
				b.noteTried(c.Candidate)
			}
			return true
		}
	}
	return false
}

// cancelNeedless cancels each check whose verdict can no longer matter, and forgets the verdicts that no longer do.
func (b *Board) cancelNeedless() {
	q := &b.Queue
	cleared := b.cleared()
	needless := func(c Candidate, passed bool) bool {
		unmerged := b.unmerged(c)
		if len(c.Tasks) == 0 {
			return c.Tip != b.Tip
		}
		return len(unmerged) == 0 || c.Stale && !passed && len(without(unmerged, cleared)) == 0
	}
	q.Tried = slices.DeleteFunc(q.Tried, func(c Candidate) bool { return needless(c, q.Verdicts[c.Tree].Passed) })
	for i := range q.Checks {
		if c := &q.Checks[i]; !c.Cancelled && needless(c.Candidate, false) {
			c.Cancelled, b.queueChanged = true, true
		}
	}
	// Other tasks may turn out to give the same files, so a few verdicts outlast their candidates.
	const few = 32
	if slices.ContainsFunc(q.Checks, func(c Check) bool { return c.Phase == Building }) || len(q.Verdicts) <= few && len(b.waiting()) > 0 {
		return
	}
	wanted := map[string]bool{}
	q.eachCandidate(func(c *Candidate) { wanted[c.Tree], wanted[c.Under] = true, true })
	maps.DeleteFunc(q.Verdicts, func(tree string, _ Verdicts) bool { return !wanted[tree] })
}

// accuses gives the task that a failed candidate is about, if all its others are merged.
func (b *Board) accuses(c Candidate) (task string, ok bool) {
	unmerged := b.unmerged(c)
	if b.Queue.Verdicts[c.Tree].Passed || len(unmerged) != 1 || unmerged[0] != c.Tasks[len(c.Tasks)-1] {
		return "", false
	}
	return unmerged[0], true
}

// blame fails a task whose files have failed twice on top of files that have passed, and reports whether there was one.
func (b *Board) blame(now time.Time) bool {
	for _, c := range b.Queue.Tried {
		task, ok := b.accuses(c)
		if v := b.Queue.Verdicts[c.Tree]; ok && v.Confirmed() && b.Queue.Verdicts[c.Under].Passed && !b.isAdvancing(task) {
			b.Queue.Bad++
			b.reject(task, v.Failure, v.By, now)
			return true
		}
	}
	return false
}

func (b *Board) isAdvancing(task string) bool {
	return b.Queue.Advance != nil && slices.Contains(b.Queue.Advance.Tasks, task)
}

// advance begins to move the branch to the candidate that has passed with the most tasks. Without a verify that is all of them.
func (b *Board) advance() bool {
	if b.Queue.Advance != nil {
		return false
	}
	best := Candidate{Tip: b.Tip}
	if b.plan.Verify == "" {
		best.Tasks = b.waiting()
	}
	for _, c := range b.Queue.Tried {
		if unmerged := b.unmerged(c); !c.Stale && b.Queue.Verdicts[c.Tree].Passed && len(unmerged) > len(best.Tasks) {
			best.Tasks, best.Commit, best.Tree = unmerged, c.Commit, c.Tree
		}
	}
	if len(best.Tasks) > 0 {
		b.Queue.Advance, b.queueChanged = &Advance{Candidate: best}, true
	}
	return len(best.Tasks) > 0
}

// tipAlone is what verify has said of the tip with no task on it.
func (b *Board) tipAlone() (Candidate, Verdicts) {
	for _, c := range b.Queue.Tried {
		if len(c.Tasks) == 0 {
			return c, b.Queue.Verdicts[c.Tree]
		}
	}
	return Candidate{Tip: b.Tip}, Verdicts{}
}

// haltIfBroken waits for the checks that are under way, since a task in one of them may fix the tip.
func (b *Board) haltIfBroken() {
	_, v := b.tipAlone()
	if v.Passed && !b.TipVerified {
		b.TipVerified, b.queueChanged = true, true
	}
	if !v.Confirmed() || b.Queue.Advance != nil || slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return !c.Cancelled }) {
		return
	}
	h := haltFor(v.Failure, fmt.Sprintf("commit a fix to the base and run: oarlock resume %[1]s, or correct the plan and run: oarlock resume %[1]s --plan FILE", b.name))
	h.Code, h.Message = VerifyBroken, fmt.Sprintf("verify fails on %.12s, without any waiting task's change (%s)", b.Tip, v.Failure.Reason)
	b.HaltFor(h)
}

// ForNewMachines keeps only what needs no job, commit or text of the machines that have driven the run so far.
func (q Queue) ForNewMachines() Queue {
	return Queue{Advance: q.Advance, LastID: q.LastID, Good: q.Good, Bad: q.Bad, Rebuild: q.Rebuild.anew(), OnlyDrop: q.OnlyDrop}
}
