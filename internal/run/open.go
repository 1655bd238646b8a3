package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// openedPrefix starts the name of a worktree that the person has opened. No controller resets or removes one.
const openedPrefix = "open-"

// opened is the worktree that the person has for a task.
type opened struct {
	Path string `json:"path"`
	Work Work   `json:"work"` // what it was opened at, or last rechecked with
	// Attempt is the task's attempt that it goes on from.
	Attempt int  `json:"attempt"`
	Count   int  `json:"count"` // how many worktrees the task has had opened
	Ready   bool `json:"ready"`
	// Closed says that its teardown has run. Its files stay.
	Closed bool `json:"closed,omitzero"`
}

// Opened is a worktree for the person.
type Opened struct {
	Task      string   `json:"task"`
	Path      string   `json:"path"`
	Commit    string   `json:"commit"`
	Conflicts []string `json:"conflicts"`
	// Earlier is the worktree that this one replaces, if it has edits that were never rechecked.
	Earlier store.Text `json:"earlier"`
	// SetupFailure is set if the worktree is there but its setup failed.
	SetupFailure *Failure `json:"setupFailure"`
}

func readTask(tx *store.Tx, r *Run, id string) (state TaskState, was *opened, err error) {
	states, err := selectStates(tx, "run = ? AND id = ?", r.UUID, id)
	if err != nil {
		return state, nil, err
	}
	if len(states) == 0 {
		return state, nil, unknownTask(tx, r, id)
	}
	err = tx.QueryRow("SELECT opened FROM tasks WHERE run = ? AND id = ?", r.UUID, id).Scan(store.JSON(&was))
	return states[0], was, err
}

func putOpened(tx *store.Tx, run, id string, o *opened) error {
	return tx.Do("UPDATE tasks SET opened = ? WHERE run = ? AND id = ?", store.JSON(o), run, id)
}

// Open gives the person a worktree at a task's seal, set up as for an attempt. If the task failed in its merge,
// the worktree has the other tasks' work too. Opening again gives the same worktree, untouched, unless the
// task has moved on. It needs no lock, so the rest of the run may go on meanwhile.
func Open(ctx context.Context, st *store.Store, r *Run, id string) (*Opened, error) {
	id, err := whichTask(st, r, id)
	if err != nil {
		return nil, err
	}
	p, err := Plan(st, r.UUID)
	if err != nil {
		return nil, err
	}
	var state TaskState
	var o *opened
	if err := st.Read(func(tx *store.Tx) (err error) { state, o, err = readTask(tx, r, id); return err }); err != nil {
		return nil, err
	}
	index, _ := plan.NewGraph(p).Index(id)
	task := &p.Tasks[index]
	if state.Status.Active() {
		return nil, stillAtWork(r, task.ID)
	}
	if kept, err := keptWorktree(st, r.Site, &state); err != nil {
		return nil, err
	} else if kept != nil {
		return &Opened{Task: task.ID, Path: kept.Root, Commit: state.Attempt.Change().To, Conflicts: []string{}}, nil
	}
	steps := NewSteps(st)
	there, edited, err := o.look(ctx, steps)
	if err != nil {
		return nil, err
	}
	result := &Opened{Task: task.ID}
	if !there || !o.isCurrent(&state, r.Tip, edited) {
		if edited {
			result.Earlier = store.Text(o.Path)
		}
		// Its successor may get the same slot.
		if _, err := o.close(ctx, steps, r.Site, p, task); err != nil {
			return nil, err
		}
		if o, err = newOpened(ctx, st, r, task.ID, &state, o); err != nil {
			return nil, err
		}
	}
	result.Path, result.Commit, result.Conflicts = o.Path, o.Work.Change().To, append([]string{}, o.Work.Conflicts...)
	if o.Ready && !o.Closed {
		return result, nil
	}

	ws := o.workspace(ctx, steps, r.Site, p, task)
	fresh := !o.Ready
	if fresh {
		err = ws.enter(result.Commit)
	} else {
		_, err = ws.reenter()
	}
	if err != nil {
		return nil, err
	}
	o.Ready, o.Closed = true, false
	err = st.Write(func(tx *store.Tx) error {
		return errors.Join(putOpened(tx, r.UUID, id, o), tx.Emit(TaskOpened, r.Subject(), store.Data{"task": task.ID, "path": o.Path}))
	})
	if err != nil {
		return nil, err
	}
	ending, err := endingOf(StepSetup, ws.setUp(StepSetup, result.Commit))
	if ending != nil {
		result.SetupFailure = ending.Failure
	}
	if fresh && err == nil && p.Setup != "" {
		err = ws.tree.NotePrepared(ws.ctx, false)
	}
	return result, err
}

func (o *opened) workspace(ctx context.Context, steps *Steps, site Site, p *plan.Plan, task *plan.Task) *workspace {
	return &workspace{
		steps: steps, site: site, rules: p, task: task, label: task.ID + ":open", ctx: context.WithoutCancel(ctx), stop: ctx,
		// The slot is one that no task of the run wants.
		place: Place{Worktree: openedName(task.ID, o.Count), Slot: p.Concurrency}, jobs: new([]StepJob), save: func() error { return nil },
		given: []string{"OARLOCK_TASK=" + task.ID, "OARLOCK_ATTEMPT=" + strconv.Itoa(o.Attempt)},
	}
}

// close runs the task's teardown in a worktree that has served its purpose, and returns the teardown's own failure.
func (o *opened) close(ctx context.Context, steps *Steps, site Site, p *plan.Plan, task *plan.Task) (failure *Failure, err error) {
	if o == nil || !o.Ready || o.Closed {
		return nil, nil
	}
	ws := o.workspace(ctx, steps, site, p, task)
	found, err := ws.reenter()
	if found && err == nil {
		failure, err = ws.runTeardown(task.Teardown)
	}
	if err != nil {
		return nil, err
	}
	o.Closed = true
	return failure, steps.store.Write(func(tx *store.Tx) error {
		return errors.Join(putOpened(tx, site.UUID, task.ID, o), worktree.ReleaseSlots(tx, o.Path))
	})
}

func stillAtWork(r *Run, id string) error {
	return problem.New(problem.JobRunning, "task %s/%s is still at work", r.Name, id).
		WithHint("wait for it, or end it with: oarlock stop %s", r.Name)
}

func openedName(id string, count int) string { return fmt.Sprintf("%s%s-%d", openedPrefix, id, count) }

// isCurrent reports whether the worktree is still the one to mend the task in.
func (o *opened) isCurrent(s *TaskState, tip string, edited bool) bool {
	// Edits that wait for their recheck count for more than the tasks that were merged meanwhile.
	return o.Attempt == s.Attempt.Number && (edited || !s.Attempt.Rebase || o.Work.Base == tip)
}

// look reports whether the worktree is there, and whether it has edits that no recheck has taken.
func (o *opened) look(ctx context.Context, steps *Steps) (there, edited bool, err error) {
	if o == nil {
		return false, false, nil
	}
	tree, err := steps.findTree(o.Path)
	if tree == nil || err != nil {
		return false, false, err
	}
	edited, err = tree.Unsaved(ctx)
	return true, edited, err
}

func newOpened(ctx context.Context, st *store.Store, r *Run, id string, s *TaskState, before *opened) (*opened, error) {
	work, err := r.Site.onTip(ctx, s.Attempt.Work, r.Tip)
	if err != nil {
		return nil, err
	}
	work.Unsealed = false
	o := &opened{Work: work, Attempt: s.Attempt.Number, Count: 1}
	if before != nil {
		o.Count = before.Count + 1
	}
	o.Path = WorktreePath(st, r.Site, openedName(id, o.Count))
	return o, nil
}

// sealOpened seals the person's edit as the work of the task's next attempt, and lists the files that they changed.
func sealOpened(ctx context.Context, st *store.Store, site Site, p *plan.Plan, id string, s *TaskState, o *opened) (mended []string, err error) {
	tree, err := worktree.Find(st, o.Path)
	if err != nil {
		return nil, err
	}
	if tree == nil || !tree.Whole() {
		return nil, problem.New(problem.InvalidInput, "the worktree %s is gone", o.Path).WithHint("get another with: oarlock open %s/%s", site.Name, id)
	}
	before := o.Work
	o.Attempt = s.Attempt.Number + 1
	if o.Work, err = site.seal(ctx, tree, p, id, o.Attempt, o.Work); err != nil {
		return nil, err
	}
	start := tree.Base
	if o.Work.Base != before.Base {
		start = o.Work.Base
	}
	mended, err = site.Repo().Changed(ctx, start, o.Work.Change().To)
	return slices.Concat(mended, s.Attempt.Mended), err
}

// keptWorktree is the one in which a task has left work that is in no seal, if that is on this machine. It is the one to mend.
func keptWorktree(st *store.Store, site Site, s *TaskState) (*worktree.Tree, error) {
	if !s.Attempt.Unsealed || s.Attempt.Visit != nil || s.Place.Worktree == "" {
		return nil, nil
	}
	tree, err := worktree.Find(st, WorktreePath(st, site, s.Place.Worktree))
	if err != nil || tree == nil || !tree.Whole() || tree.Kept() == nil {
		return nil, err
	}
	return tree, nil
}
