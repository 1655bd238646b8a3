package step

import (
	"cmp"
	"context"
	"strconv"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
)

// OpenedTree is a worktree that the person has for a task.
type OpenedTree struct {
	Site    Site
	Plan    *plan.Plan
	Task    *plan.Task
	Name    string // within the run
	Attempt int
}

func (s *Steps) opened(ctx context.Context, o OpenedTree) *workspace {
	return &workspace{
		steps: s, site: o.Site, rules: o.Plan, task: o.Task, label: o.Task.ID + ":open", ctx: context.WithoutCancel(ctx), stop: ctx,
		// The slot is one that no task of the run wants.
		place: board.Place{Worktree: o.Name, Slot: o.Plan.Concurrency}, jobs: new([]board.StepJob), save: func() error { return nil },
		given: []string{"OARLOCK_TASK=" + o.Task.ID, "OARLOCK_ATTEMPT=" + strconv.Itoa(o.Attempt)},
	}
}

// Open runs the setup in the worktree, which is first made at that commit if it is fresh. record is called in between.
func (s *Steps) Open(ctx context.Context, o OpenedTree, commit string, fresh bool, record func() error) (setup *board.Failure, err error) {
	ws := s.opened(ctx, o)
	if fresh {
		err = ws.enter(commit)
	} else {
		_, err = ws.reenter()
	}
	if err == nil {
		err = record()
	}
	if err != nil {
		return nil, err
	}
	ending, err := endingOf(board.StepSetup, ws.setUp(board.StepSetup, commit))
	if fresh && err == nil && o.Plan.Setup != "" {
		err = ws.tree.NotePrepared(ws.ctx, false)
	}
	if err == nil {
		err = ws.tree.Uncontain(ws.ctx)
	}
	return cmp.Or(ending, &board.Ending{}).Failure, err
}

// Close runs the task's teardown in the worktree, if that is still there.
func (s *Steps) Close(ctx context.Context, o OpenedTree) (teardown *board.Failure, err error) {
	ws := s.opened(ctx, o)
	if found, err := ws.reenter(); !found || err != nil {
		return nil, err
	}
	return ws.runTeardown(o.Task.Teardown)
}

// Variables are those that the task's commands get in the worktree.
func (s *Steps) Variables(ctx context.Context, o OpenedTree) ([]string, error) {
	ws := s.opened(ctx, o)
	_, err := ws.reenter()
	return ws.variables(), err
}
