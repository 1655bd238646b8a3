package run

import (
	"os"
	"slices"
	"strings"

	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// AllStored lists every run as it is on record, without its tasks.
func AllStored(tx *store.Tx) ([]Run, error) { return selectRuns(tx, "true") }

// TryTake is Take without a wait: for a run that is held it returns proc.ErrLocked.
func TryTake(st *store.Store, uuid, command string) (*Lock, error) {
	if err := os.MkdirAll(Dir(st, uuid), 0o700); err != nil {
		return nil, err
	}
	file, err := proc.TryLock(lockPath(st, uuid))
	if err != nil {
		return nil, err
	}
	return takeOver(st, uuid, command, file)
}

// Needs returns a function that says why a worktree of the run must stay, or "": the person has opened it,
// or a resume would continue in it.
func (r *Run) Needs(st *store.Store) (func(path string) string, error) {
	states, err := store.Get(st, func(tx *store.Tx) ([]board.TaskState, error) { return selectStates(tx, r.UUID) })
	return func(path string) string {
		name, _ := strings.CutPrefix(path, step.WorktreePath(st, r.Site, ""))
		switch {
		case strings.HasPrefix(name, openedPrefix):
			return "you have opened it"
		case r.Status != board.Succeeded && slices.ContainsFunc(states, func(s board.TaskState) bool { return s.NeedsItsWorktree() && s.Place.Worktree == name }):
			return "a resume would continue in it"
		}
		return ""
	}, err
}

// Forget removes a run's record, with its plan, tasks and attempts. The caller has its lock.
func Forget(tx *store.Tx, uuid string) error { return tx.Do("DELETE FROM runs WHERE uuid = ?", uuid) }
