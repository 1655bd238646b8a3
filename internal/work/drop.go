package work

import (
	"context"
	"errors"
	"slices"

	"oarlock/internal/commitmsg"
	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// The events of a drop of a whole run or a job. A task's is a change of its status.
const (
	EventDropped  store.EventType = "work.dropped"
	EventRestored store.EventType = "work.restored"
)

// IsDropped reports that a run or a job has been dropped as a whole.
func IsDropped(tx *store.Tx, uuid string) (dropped bool, err error) {
	err = tx.QueryRow("SELECT EXISTS (SELECT 1 FROM drops WHERE owner = ?)", uuid).Scan(&dropped)
	return dropped, err
}

// DropTime is when a run or a job was dropped as a whole, or zero.
func DropTime(tx *store.Tx, uuid string) (at store.Time, err error) {
	err = tx.QueryRow("SELECT max(time) FROM drops WHERE owner = ?", uuid).Scan(&at)
	return at, err
}

// NoteDrop drops a whole run or a job, or with undo brings it back, and reports whether that is news.
func (w *Work) NoteDrop(tx *store.Tx, undo bool) (changed bool, err error) {
	if !undo {
		if changed, err = tx.Change("INSERT OR IGNORE INTO drops VALUES (?, ?, ?)", w.UUID, w.Repo, tx.Now); !changed {
			return false, err
		}
		return true, tx.Emit(EventDropped, w.Subject, nil)
	}
	if changed, err = tx.Change("DELETE FROM drops WHERE owner = ?", w.UUID); !changed {
		return false, err
	}
	owner := []string{w.UUID}
	return true, errors.Join(run.MarkSeen(tx, owner, store.Time{}), supervisor.MarkSeen(tx, owner, store.Time{}), tx.Emit(EventRestored, w.Subject, nil))
}

// HasDropped reports that some of its tasks are dropped.
func (w *Work) HasDropped() bool { return len(w.droppedParts) > 0 }

// markDropped follows the rest of conclude. What the base has stays landed.
func (s *surveyed) markDropped() {
	for _, id := range s.droppedParts {
		s.tasks[id] = Standing{Unknown: s.Unknown, Delivery: s.histories[id].record(delivery.Dropped)}
	}
	whole := !s.Delivery.State.Arrived() && (s.dropped || s.allDropped)
	if whole {
		s.Delivery.State, s.Delivery.Problem, s.Refusal = delivery.Dropped, "", nil
	}
	for id, task := range s.tasks {
		if state := task.Delivery.State; state == delivery.Dropped || whole && !state.Arrived() {
			task.Delivery.State, task.Delivery.Problem, task.Refusal = delivery.Dropped, "", nil
			s.tasks[id] = task
		}
	}
}

// Unlanded gives what each done task of a run has that a commit lacks, by id.
func (w *Work) Unlanded(ctx context.Context, st *store.Store, onto string) (map[string]board.Unlanded, error) {
	changes := map[string]board.Unlanded{}
	for _, t := range w.Run.Tasks {
		if t.Status != plan.Done {
			continue
		}
		landed, err := w.landedCommits(ctx, st, t.Commits, onto)
		if err != nil {
			return nil, err
		}
		if landed == len(t.Commits) {
			continue
		}
		from, to, _, err := w.Git().Combine(ctx, t.Commits[landed:])
		if err != nil {
			return nil, err
		}
		change := board.Unlanded{Base: from, Seal: to, Landed: landed}
		if len(t.Commits)-landed > 1 {
			commits, err := w.Git().Log(ctx, to, from)
			if err != nil {
				return nil, err
			}
			change.Message = commitmsg.Tidy(git.Messages(commits))
		}
		changes[t.ID] = change
	}
	return changes, nil
}

// landedCommits counts the first of a task's commits that onto has, as they are, by a copy or by their change.
func (w *Work) landedCommits(ctx context.Context, st *store.Store, commits []string, onto string) (int, error) {
	picked, err := w.Picked(ctx, st, onto, commits)
	if err != nil {
		return 0, err
	}
	for n, commit := range slices.Backward(commits) {
		if picked[commit] {
			return n + 1, nil
		}
		copies, err := store.Get(st, func(tx *store.Tx) ([]string, error) { return Copies(tx, commit) })
		if err != nil {
			return 0, err
		}
		for _, id := range append(copies, commit) {
			if has, _ := w.Git().Contains(ctx, onto, id); has { // git may have pruned a copy
				return n + 1, nil
			}
		}
		from, to, _, err := w.Git().Combine(ctx, commits[:n+1])
		if err != nil {
			return 0, err
		}
		if hasWork(ctx, w.Git(), onto, from, to) {
			return n + 1, nil
		}
	}
	return 0, nil
}

// PartLanded reports that the base has a task of a run, or an earlier version of it.
func (w *Work) PartLanded(ctx context.Context, st *store.Store, t *board.Task) (bool, error) {
	if t.Delivery != nil && t.Delivery.State.Arrived() || len(t.Commits) < 2 {
		return len(t.Commits) > 0 && t.Delivery != nil && t.Delivery.State.Arrived(), nil
	}
	base, err := w.Git().Commit(ctx, w.Base)
	if err != nil || base == "" {
		return false, err
	}
	landed, err := w.landedCommits(ctx, st, t.Commits, base)
	return landed > 0, err
}

// Dropped is the problem of a command for work that is dropped.
const Dropped problem.Code = "dropped"

// RefuseDropped words it.
func RefuseDropped(name string) error {
	return problem.New(Dropped, "%s is dropped", name).WithHint("bring it back with: oarlock drop %s --undo", name)
}
