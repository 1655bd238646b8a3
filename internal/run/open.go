package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// openedPrefix starts the name of a worktree that the person has opened. No controller resets or removes one.
const openedPrefix = "open-"

// opened is the worktree that the person has for a task.
type opened struct {
	Path string     `json:"path"`
	Work board.Work `json:"work"` // what it was opened at, or last rechecked with
	// Attempt is the task's attempt that it continues from.
	Attempt int  `json:"attempt"`
	Count   int  `json:"count"` // how many worktrees the task has had opened
	Ready   bool `json:"ready"`
	// Revises says that the task was done when it was opened, so it began at the run's tip and has only what is new.
	Revises bool `json:"revises,omitzero"`
	// Closed says that its teardown has run. Its files stay.
	Closed bool `json:"closed,omitzero"`
	// Removed says that the person has given it up. It stays on record so that the next one gets another name.
	Removed bool `json:"removed,omitzero"`
}

// Opened is a worktree for the person.
type Opened struct {
	Task      store.Text `json:"task"` // null for a job's
	Path      string     `json:"path"`
	Commit    string     `json:"commit"`
	Conflicts []string   `json:"conflicts"`
	// Earlier is the worktree that this one replaces, if it has edits that were never rechecked.
	Earlier store.Text `json:"earlier"`
	// SetupFailure is set if the worktree is there but its setup failed.
	SetupFailure *board.Failure `json:"setupFailure"`
}

func putOpened(tx *store.Tx, run, id string, o *opened) error {
	return tx.Do("UPDATE tasks SET opened = ? WHERE run = ? AND id = ?", store.JSON(o), run, id)
}

func openedName(id string, count int) string { return fmt.Sprintf("%s%s-%d", openedPrefix, id, count) }

// isCurrent reports whether the worktree is still the one to fix the task in.
// Edits that wait for their recheck count for more than the tasks that were merged meanwhile.
func (o *opened) isCurrent(s *board.TaskState, tip string, edited bool) bool {
	if s.Status == plan.Done {
		return o.revises(s) && (edited || o.Work.Base == tip)
	}
	return o.Attempt == s.Attempt.Number && (edited || !s.Attempt.Rebase || o.Work.Base == tip)
}

// revises reports that the worktree was opened at the version of a done task that stands.
func (o *opened) revises(s *board.TaskState) bool {
	return o != nil && o.Revises && o.Attempt == s.Attempt.Number && s.Status == plan.Done
}

func newOpened(ctx context.Context, st *store.Store, r *Run, id string, s *board.TaskState, before *opened) (*opened, error) {
	work := s.Attempt.Work
	if s.Status == plan.Done {
		work = work.ForRevision()
	}
	work, err := r.Site.OnTip(ctx, work, r.Tip)
	if err != nil {
		return nil, err
	}
	work.Unsealed = false
	o := &opened{Work: work, Attempt: s.Attempt.Number, Count: 1, Revises: s.Status == plan.Done}
	if before != nil {
		o.Count = before.Count + 1
	}
	o.Path = step.WorktreePath(st, r.Site, openedName(id, o.Count))
	return o, nil
}

// keptWorktree is the one in which a task has left work that is in no seal, if that is on this machine.
func keptWorktree(st *store.Store, site step.Site, s *board.TaskState) (*worktree.Tree, error) {
	if !s.Attempt.Unsealed || s.Attempt.Visit != nil || s.Place.Worktree == "" {
		return nil, nil
	}
	tree, err := worktree.Find(st, step.WorktreePath(st, site, s.Place.Worktree))
	if err != nil || tree == nil || !tree.Whole() || tree.Kept() == nil {
		return nil, err
	}
	return tree, nil
}

// idleTask is a task that no step has, with the worktree in which the person can work on it, if there is one.
type idleTask struct {
	plan   *plan.Plan
	index  int
	id     string
	state  *board.TaskState
	opened *opened
	// kept is its own worktree, if that has work which is in no seal. It is then the one to fix.
	kept *worktree.Tree
}

func findIdle(st *store.Store, r *Run, id string) (t idleTask, err error) {
	b, _, err := LoadBoard(st, r)
	if err != nil {
		return t, err
	}
	if t.index, err = b.FindIdle(id); err != nil {
		return t, err
	}
	t.plan, t.id, t.state = b.Plan(), b.Plan().Tasks[t.index].ID, &b.Tasks[t.index]
	if t.kept, err = keptWorktree(st, r.Site, t.state); err != nil {
		return t, err
	}
	t.opened, err = readOpened(st, r.UUID, t.id)
	return t, err
}

// Open gives the person a worktree at a task's seal, set up as for an attempt. If the task failed in its merge,
// the worktree has the other tasks' work too. Opening again gives the same worktree, untouched, unless the
// task has moved on. It needs no lock, so the rest of the run may continue meanwhile.
func Open(ctx context.Context, st *store.Store, r *Run, id string) (*Opened, error) {
	id, err := whichTask(st, r, id)
	if err != nil {
		return nil, err
	}
	t, err := findIdle(st, r, id)
	if err != nil {
		return nil, err
	}
	if t.kept != nil {
		return &Opened{Task: store.Text(t.id), Path: t.kept.Root, Commit: t.state.Attempt.Head(), Conflicts: []string{}}, nil
	}
	o, result, edited := t.opened, &Opened{Task: store.Text(t.id)}, false
	tree, err := o.find(st)
	if tree != nil {
		edited, err = tree.Unsaved(ctx)
	}
	if err != nil {
		return nil, err
	}
	if tree == nil || !o.isCurrent(t.state, r.Tip, edited) {
		if edited {
			result.Earlier = store.Text(o.Path)
		}
		// Its successor may get the same slot.
		if _, err := o.close(ctx, st, r.Site, t.plan, t.index); err != nil {
			return nil, err
		}
		if o, err = newOpened(ctx, st, r, t.id, t.state, o); err != nil {
			return nil, err
		}
	}
	result.Path, result.Commit, result.Conflicts = o.Path, o.Work.Head(), append([]string{}, o.Work.Conflicts...)
	if o.Ready && !o.Closed {
		return result, nil
	}
	result.SetupFailure, err = step.NewSteps(st).Open(ctx, o.describe(r.Site, t.plan, t.index), result.Commit, !o.Ready, func() error {
		o.Ready, o.Closed = true, false
		return st.Write(func(tx *store.Tx) error {
			return errors.Join(putOpened(tx, r.UUID, t.id, o), tx.Emit(TaskOpened, r.Subject(), store.Data{"task": t.id, "path": o.Path}))
		})
	})
	return result, err
}

func (o *opened) describe(site step.Site, p *plan.Plan, task int) step.OpenedTree {
	return step.OpenedTree{Site: site, Plan: p, Task: &p.Tasks[task], Name: openedName(p.Tasks[task].ID, o.Count), Attempt: o.Attempt}
}

// find gives nil for a worktree that was never opened, or is gone.
func (o *opened) find(st *store.Store) (*worktree.Tree, error) {
	if o == nil {
		return nil, nil
	}
	tree, err := worktree.Find(st, o.Path)
	if tree == nil || !tree.Whole() {
		return nil, err
	}
	return tree, err
}

// close runs the task's teardown in a worktree that has served its purpose, and returns the teardown's own failure.
func (o *opened) close(ctx context.Context, st *store.Store, site step.Site, p *plan.Plan, task int) (*board.Failure, error) {
	if o == nil || !o.Ready || o.Closed {
		return nil, nil
	}
	failure, err := step.NewSteps(st).Close(ctx, o.describe(site, p, task))
	if err != nil {
		return nil, err
	}
	o.Closed = true
	return failure, st.Write(func(tx *store.Tx) error {
		return errors.Join(putOpened(tx, site.UUID, p.Tasks[task].ID, o), worktree.ReleaseSlots(tx, o.Path))
	})
}

// sealForRecheck completes the order with what the person has done to the task. noteTaken is for when the order has been taken.
func sealForRecheck(ctx context.Context, st *store.Store, r *Run, order *board.Order) (noteTaken func() error, err error) {
	t, err := findIdle(st, r, order.Task)
	nothing := func() error { return nil }
	if err != nil || t.kept == nil && (t.opened == nil || t.opened.Removed) || t.state.Status == plan.Done && !t.opened.revises(t.state) {
		return nothing, err
	}
	o, attempt := t.opened, t.state.Attempt.Number+1
	if t.kept != nil {
		// What the person has added cannot be told from the task's own work here, so all of it is judged.
		work, err := r.Site.Seal(ctx, t.kept, t.plan, t.id, attempt, t.state.Attempt.Work)
		order.Work = &work
		return nothing, err
	}
	tree, err := o.find(st)
	if tree == nil {
		return nil, cmp.Or[error](err, problem.New(problem.InvalidInput, "the worktree %s is gone", o.Path).WithHint("get another with: oarlock open %s/%s", r.Name, t.id))
	}
	start, before := tree.Base, o.Work
	if o.Work, err = r.Site.Seal(ctx, tree, t.plan, t.id, attempt, o.Work); err != nil {
		return nil, err
	}
	if o.Work.Base != before.Base {
		start = o.Work.Base
	}
	edited, err := r.Site.Repo().Changed(ctx, start, o.Work.Head())
	if t.state.Status == plan.Done && len(edited) == 0 {
		return nothing, err // there is no edit to revise it with
	}
	o.Revises = false
	o.Attempt, order.Work, order.ByHand, order.Edited = attempt, &o.Work, true, slices.Concat(edited, t.state.Attempt.Edited)
	return func() error { return st.Write(func(tx *store.Tx) error { return putOpened(tx, r.UUID, t.id, o) }) }, err
}
