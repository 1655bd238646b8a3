package gc

import (
	"errors"

	"oarlock/internal/failpoint"
	"oarlock/internal/follow"
	"oarlock/internal/intake"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/land"
	"oarlock/internal/overview"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// remove marks a job or a run, releases what it owns, and forgets it last, so that a later collection can finish the work.
func (w *owner) remove(r removal, files []string, done Removal) error {
	if w.dry {
		return w.removed(w.Item, done, nil)
	}
	err := w.store.Write(func(tx *store.Tx) error {
		if kept, err := isKept(tx, w.UUID); err != nil || kept && !w.discard {
			return errors.Join(err, stay(Kept, ""))
		}
		// A follower may have begun since the collection did.
		if f, err := follow.Keeper(tx, w.UUID); err != nil || f != nil && (f.Live || !w.discard) {
			return errors.Join(err, stay(Followed, ""))
		}
		return tx.Own(w.mark())
	})
	if err != nil {
		return err
	}
	failpoint.Hit("gc.marked")
	if err := w.releaseAll(r, done.RecordKept && len(files) > 0); err != nil {
		return errors.Join(err, w.unmark())
	}
	failpoint.Hit("gc.released")
	if failure := removeFromHome(w.store, files...); failure != nil {
		return errors.Join(failure, w.store.Write(func(tx *store.Tx) error { return tx.Released(w.mark(), failure) }))
	}
	failpoint.Hit("gc.emptied")
	refs, keep := w.refs(), func(*store.Tx) error { return nil }
	if !done.RecordKept {
		if keep, err = overview.Keep(w.ctx, w.store, w.job, w.run, w.standing); err != nil {
			return err
		}
	}
	err = w.removed(w.Item, done, func(tx *store.Tx) error {
		if err := tx.Released(w.mark(), nil); err != nil || done.RecordKept {
			return err
		}
		return errors.Join(keep(tx), w.forget(tx, refs))
	})
	if err != nil || done.RecordKept {
		return err
	}
	failpoint.Hit("gc.forgotten")
	_ = removeFromHome(w.store, w.folders()...) // only locks are left, which a later sweep knows
	if refs != nil {
		w.dueRefs = append(w.dueRefs, *refs)
	}
	return nil
}

func (w *owner) unmark() error {
	return w.store.Write(func(tx *store.Tx) error { return tx.Released(w.mark(), nil) })
}

func (w *owner) releaseAll(r removal, losesLogs bool) error {
	for _, tree := range r.trees {
		if err := w.releaseTree(tree); err != nil {
			return err
		}
	}
	if err := w.release(r.others...); err != nil {
		return err
	}
	if !losesLogs {
		return nil
	}
	if w.job != nil {
		if err := w.jobs.NoteLogRemoved(w.job); err != nil {
			return err
		}
	}
	for _, step := range w.steps {
		if err := w.jobs.WhileEnded(w.ctx, step.UUID, w.jobs.NoteLogRemoved); err != nil {
			return err
		}
	}
	return nil
}

// releaseSteps proves the processes of a run's jobs gone, and releases what else those still own.
func (w *owner) releaseSteps() error {
	for _, step := range w.steps {
		if owned := w.owned[step.UUID]; len(owned) > 0 {
			if err := w.jobs.WhileEnded(w.ctx, step.UUID, func(*job.Job) error { return w.release(owned...) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// forget removes the records. The refs go on record first, as a resource that has outlived its owner.
func (w *owner) forget(tx *store.Tx, refs *store.Resource) error {
	if refs != nil {
		if err := tx.Own(*refs); err != nil {
			return err
		}
	}
	for _, j := range w.allJobs() {
		if err := errors.Join(supervisor.Forget(tx, j.UUID), forgetAgentsOf(tx, j.UUID)); err != nil {
			return err
		}
	}
	if w.run != nil {
		// A job that has been started for it since, as for a worktree that the person opens, is news to this collection.
		if more, err := store.Column[string](tx, "SELECT uuid FROM jobs WHERE run = ? LIMIT 1", w.UUID); err != nil || len(more) > 0 {
			return errors.Join(err, proc.ErrLocked)
		}
		if err := run.Forget(tx, w.UUID); err != nil {
			return err
		}
	}
	return errors.Join(land.Forget(tx, w.UUID), follow.Forget(tx), intake.Forget(tx, w.UUID), tx.Do("DELETE FROM keeps WHERE uuid = ?", w.UUID))
}
