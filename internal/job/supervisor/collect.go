package supervisor

import (
	"context"
	"os"
	"slices"
	"time"

	"oarlock/internal/job"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// shimExit is how long a shim may take to let go of a job that has ended.
const shimExit = time.Second

// AllStored lists every job as it is on record. Unlike List it takes no lock, so its caller may hold any.
func (js *Jobs) AllStored(tx *store.Tx) ([]*job.Job, error) { return js.selectAll(tx, "true") }

// WhileEnded runs work while the job has ended, its processes are proven gone and nothing can resume it.
// It waits for nobody: for a job that is in use it returns proc.ErrLocked.
func (js *Jobs) WhileEnded(ctx context.Context, uuid string, work func(*job.Job) error) error {
	if err := os.MkdirAll(js.Folder(uuid), 0o700); err != nil {
		return err
	}
	turn, err := proc.TryLock(js.path(uuid, "turn.lock"))
	if err != nil {
		return err
	}
	defer turn.Unlock()
	j, err := js.read(uuid)
	if err != nil {
		return err
	}
	if !j.Status.Ended() {
		return proc.ErrLocked
	}
	// Its shim may be on its way out.
	leaving, cancel := context.WithTimeoutCause(ctx, shimExit, proc.ErrLocked)
	defer cancel()
	if err := proc.WaitUnlocked(leaving, js.lockPath(uuid)); err != nil {
		return err
	}
	if err := js.releaseLaunches(ctx, j); err != nil {
		return err
	}
	return work(j)
}

// Reseal saves what has changed in the job's worktree since its end, and notes on the job what it cannot. It is for WhileEnded.
func (js *Jobs) Reseal(ctx context.Context, j *job.Job) error { return js.seal(ctx, j) }

// LogRemoved is the warning on a job whose record has outlived its log.
const LogRemoved = "gc has removed its log"

// NoteLogRemoved keeps the record from pointing into a log that a resume would start anew. It is for WhileEnded.
func (js *Jobs) NoteLogRemoved(j *job.Job) error {
	if len(j.History) == 0 || slices.Contains(j.Last().Warnings, LogRemoved) {
		return nil
	}
	return js.update(j, func(_ *store.Tx, j *job.Job) error {
		j.ForgetOffsets()
		j.Current().Warnings = append(j.Current().Warnings, LogRemoved)
		return nil
	})
}

// Forget removes the record of a job that has ended, and returns proc.ErrLocked for any other.
func Forget(tx *store.Tx, uuid string) error {
	gone, err := tx.Change("DELETE FROM jobs WHERE uuid = ? AND end_time IS NOT NULL", uuid)
	if err == nil && !gone {
		return proc.ErrLocked
	}
	return err
}
