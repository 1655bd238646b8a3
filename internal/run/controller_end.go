package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// finish cleans up and then records the run's end, so that whoever waits finds both done.
func (c *controller) finish(ctx context.Context, status board.Status) error {
	if err := c.haltOn(c.checkBranch(ctx)); err != nil {
		return err
	}
	if c.board.ShuttingDown() {
		status = c.board.ShutDown(time.Now())
	}
	// A worktree goes only when the store says that it is sealed.
	if err := c.record(c.board.Status()); err != nil {
		return err
	}
	if err := c.lock.store.Read(c.lock.check); err != nil {
		return err
	}
	if err := errors.Join(c.closeOpened(ctx), c.steps.Release(ctx, c.site, c.keepsWithLanding())); err != nil {
		fmt.Fprintf(os.Stderr, "%s clean-up: %v\n", store.Now().Format(time.RFC3339), err)
	}
	failpoint.Hit("run.cleaned-up")
	return c.lock.save(c.board, status, nil)
}

// keeps accepts the worktrees that must outlive the run.
func (c *controller) keeps() func(path string) bool {
	kept := make(map[string]bool)
	for i := range c.board.Tasks {
		s := &c.board.Tasks[i]
		if s.NeedsItsWorktree() {
			kept[s.Place.Worktree] = true
		}
		for _, name := range s.Kept {
			kept[name] = true
		}
	}
	return func(path string) bool {
		name, ours := strings.CutPrefix(path, step.WorktreePath(c.lock.store, c.site, ""))
		return !ours || kept[name] || strings.HasPrefix(name, openedPrefix)
	}
}

// closeOpened tears down the worktrees that the person opened for tasks which are now done or skipped.
func (c *controller) closeOpened(ctx context.Context) error {
	type row struct {
		task   int
		opened *opened
	}
	rows, err := store.Get(c.lock.store, func(tx *store.Tx) ([]row, error) {
		return store.All(tx, func(r *row) []any { return []any{&r.task, store.JSON(&r.opened)} },
			"SELECT position, opened FROM tasks WHERE run = ? AND opened IS NOT NULL", c.site.UUID)
	})
	for _, r := range rows {
		if c.board.Tasks[r.task].Status.DoneOrSkipped() {
			failure, trouble := r.opened.close(ctx, c.lock.store, c.site, c.board.Plan(), r.task)
			c.board.TornDown(r.task, failure)
			err = errors.Join(err, trouble)
		}
	}
	return err
}

// withRoom runs each step and each write of a run, all of which are safe to repeat.
func withRoom(st *store.Store, site step.Site, work func() error) error {
	err := st.WithRoom(work)
	if problem.Is(err, problem.DiskPressure) {
		return problem.New(problem.DiskPressure, "%w", err).
			WithHint("no work is lost; make room, and continue with: oarlock resume %s", site.Name)
	}
	return err
}

// checkSpace lets gc run before a task if space is low, and warns once if that was not enough.
// Only a write that really fails stops a run.
func (c *controller) checkSpace() {
	if low := c.lock.store.MakeRoom(store.LowSpace); low != nil && c.warned.CompareAndSwap(false, true) {
		_ = c.lock.Write(func(tx *store.Tx) error { // the task's own writes report a failure
			return tx.Emit(LowOnSpace, c.lock.Run.Subject(), store.Data{"message": low.Error()})
		})
	}
}

// keepsWithLanding also leaves the worktree of a task's landing, which is land's to remove.
func (c *controller) keepsWithLanding() func(path string) bool {
	keeps, landing := c.keeps(), step.WorktreePath(c.lock.store, c.site, board.TaskLandingWorktree)
	return func(path string) bool { return path == landing || keeps(path) }
}
