package step

import (
	"fmt"

	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// The board keeps apart the tasks of one run that share one of the plan's locks. The store does the same between
// the runs and landings of a repository. A step has all its locks or none, so no two wait for each other.

// busyLock is a lock that another run or a landing has on record.
type busyLock struct {
	name, owner, ownerName, worktree string
	process                          proc.ID // zero if its step has failed, and may have left a job running
}

// awaitLocks returns when the workspace has its locks, and puts on record what it waits for meanwhile.
func (w *workspace) awaitLocks() error {
	if len(w.locks) == 0 || w.locked {
		return nil
	}
	err := w.steps.store.Until(w.stop, func() (bool, error) {
		busy, err := w.tryLocks()
		if busy == nil || err != nil {
			return true, err
		}
		if reason := fmt.Sprintf("%s: waits for %s, which %s has", board.StepLocks, busy.name, busy.ownerName); reason != *w.waitsFor {
			*w.waitsFor = reason
			return false, w.save()
		}
		return false, nil
	})
	*w.waitsFor = ""
	if err != nil && w.stop.Err() != nil {
		return &board.Ending{Result: board.Cancelled}
	}
	return err
}

// tryLocks takes the workspace's locks, or returns one that is in the way.
func (w *workspace) tryLocks() (*busyLock, error) {
	for len(w.locks) > 0 && !w.locked {
		busy, err := w.takeLocks()
		w.locked = busy == nil && err == nil
		if busy == nil {
			return nil, err
		}
		if inUse, err := w.inUse(busy); inUse || err != nil {
			return busy, err
		}
		err = w.steps.store.Write(func(tx *store.Tx) error {
			return tx.Do("DELETE FROM locks WHERE worktree = ? AND process IS ?", busy.worktree, busy.process)
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (w *workspace) takeLocks() (busy *busyLock, err error) {
	self, err := proc.Self()
	if err != nil {
		return nil, err
	}
	repo, names := w.site.Checkout.Repo, store.JSON(w.locks)
	err = w.steps.store.Write(func(tx *store.Tx) (err error) {
		busy, err = store.One(tx, func(h *busyLock) []any { return []any{&h.name, &h.owner, &h.ownerName, &h.worktree, &h.process} },
			`SELECT name, owner, owner_name, worktree, process FROM locks
			WHERE repo = ? AND owner <> ? AND name IN (SELECT value FROM json_each(?))`, repo, w.site.UUID, names)
		if busy != nil || err != nil {
			return err
		}
		return tx.Do("INSERT OR REPLACE INTO locks SELECT ?, value, ?, ?, ?, ? FROM json_each(?)", repo, w.site.UUID, w.site.Name, w.path(), self, names)
	})
	return busy, err
}

// inUse looks at the jobs too, since they outlive their controller.
func (w *workspace) inUse(busy *busyLock) (bool, error) {
	if !busy.process.IsZero() && !busy.process.Dead() {
		return true, nil
	}
	unended, err := store.ReadColumn[string](w.steps.store, "SELECT uuid FROM jobs WHERE run = ? AND end_time IS NULL", busy.owner)
	for _, uuid := range unended {
		if j, err := w.steps.jobs.Get(w.ctx, uuid); err != nil || !j.Status.Ended() && j.Spec.Dir == busy.worktree {
			return true, err
		}
	}
	return false, err
}

// releaseLocks follows a step that has returned that error.
func (w *workspace) releaseLocks(stepErr error) error {
	if !w.locked {
		return stepErr
	}
	if stepErr != nil {
		// If this fails too, the locks go with this process.
		_ = w.steps.store.Write(func(tx *store.Tx) error { return tx.Do("UPDATE locks SET process = NULL WHERE worktree = ?", w.path()) })
		return stepErr
	}
	return w.steps.store.Write(func(tx *store.Tx) error { return tx.Do("DELETE FROM locks WHERE worktree = ?", w.path()) })
}
