package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Held is work that has ended, and that no other command can land or remove.
type Held struct {
	*Work
	// Write is for every change to the store while it is held.
	Write   func(func(*store.Tx) error) error
	Release func()
	// Stranded tells of edits that someone has made for it, and that are no part of it.
	Stranded []string
}

// Hold locks a run or a worktree job for a command, and first seals whatever has been done in the job's worktree since its end.
// A job may be resumed meanwhile, which adds to its branch and harms nothing.
func Hold(ctx context.Context, st *store.Store, of store.Subject, command string) (*Held, error) {
	if of.Type == store.Run {
		return holdRun(ctx, st, of, command)
	}
	w, err := Find(ctx, st, of, "")
	if err != nil {
		return nil, err
	}
	if w.Stage == AtWork {
		return nil, problem.New(problem.JobRunning, "job %s is %s", w.Name, w.Outcome).
			WithHint("wait for it with: oarlock wait %[1]s, or end it with: oarlock stop %[1]s", w.Name)
	}
	release, err := LockJob(st, w.Job)
	if err != nil {
		return nil, err
	}
	jobs := supervisor.New(st)
	err = jobs.WhileEnded(ctx, w.UUID, func(j *job.Job) error {
		err := jobs.Reseal(ctx, j)
		w = OfJob(j)
		return err
	})
	if errors.Is(err, proc.ErrLocked) {
		err = problem.New(problem.LockBusy, "another command has job %s", of.Name).WithHint("try again when that has ended")
	}
	if err != nil {
		release()
		return nil, err
	}
	return &Held{Work: w, Write: st.Write, Release: release}, nil
}

func holdRun(ctx context.Context, st *store.Store, of store.Subject, command string) (*Held, error) {
	lock, err := run.Take(st, of.UUID, command)
	if err != nil {
		return nil, err
	}
	held, err := HoldTasks(ctx, st, of)
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	held.Run.Status = lock.Run.Status // the lock is ours, and no controller's
	unlock := held.Release
	held.Work, held.Write, held.Release = OfRun(held.Run), lock.Write, func() { unlock(); lock.Unlock() }
	return held, nil
}

// HoldTasks is Hold for the landing of some of a run's tasks. It leaves the run to its controller, so the others may be at work.
func HoldTasks(ctx context.Context, st *store.Store, of store.Subject) (*Held, error) {
	unlock, err := LockRun(st, of)
	if err != nil {
		return nil, err
	}
	r, err := run.Get(st, of.UUID)
	if err != nil {
		unlock()
		return nil, err
	}
	held := &Held{Work: OfRun(r), Write: st.Write, Release: unlock}
	for _, t := range r.Tasks {
		if t.Opened && HasEdits(ctx, st, string(t.Worktree)) {
			held.Stranded = append(held.Stranded, fmt.Sprintf("your edits to task %s, in %s, have not been rechecked and do not land", t.ID, t.Worktree))
		}
	}
	return held, nil
}

// HasEdits reports that a worktree has changes which no seal has.
func HasEdits(ctx context.Context, st *store.Store, path string) bool {
	tree, err := worktree.Find(st, path)
	if err != nil || tree == nil || !tree.Whole() {
		return false
	}
	edited, _ := tree.Unsaved(ctx) // which is true if git cannot tell
	return edited
}

// LockJob keeps any other command from landing a job.
func LockJob(st *store.Store, j *job.Job) (unlock func(), err error) {
	return lockLanding(supervisor.New(st).Folder(j.UUID), j.Subject())
}

// LockRun keeps any other command from landing a run or any of its tasks.
func LockRun(st *store.Store, of store.Subject) (unlock func(), err error) {
	return lockLanding(run.Dir(st, of.UUID), of)
}

func lockLanding(folder string, of store.Subject) (unlock func(), err error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock, err := proc.TryLock(filepath.Join(folder, "land.lock"))
	if errors.Is(err, proc.ErrLocked) {
		return nil, problem.New(problem.LockBusy, "%s %s is being landed or dropped by another command", of.Type, of.Name).WithHint("try again when that has ended")
	} else if err != nil {
		return nil, err
	}
	return lock.Unlock, nil
}
