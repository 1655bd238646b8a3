package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"oarlock/internal/backend"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/watch"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// takeTurn keeps every other process but the shim from changing the job, and reads j again.
func (js *Jobs) takeTurn(ctx context.Context, j *job.Job) (*proc.Lock, error) {
	if err := os.MkdirAll(js.Folder(j.UUID), 0o700); err != nil {
		return nil, err
	}
	turn, err := proc.WaitLock(ctx, js.path(j.UUID, "turn.lock"))
	if err != nil {
		return nil, err
	}
	if err := js.reread(j); err != nil {
		turn.Unlock()
		return nil, err
	}
	return turn, nil
}

// inTurn runs change with the turn, and leaves the result in j.
func (js *Jobs) inTurn(ctx context.Context, j *job.Job, change func() error) error {
	turn, err := js.takeTurn(ctx, j)
	if err != nil {
		return err
	}
	defer turn.Unlock()
	if err := change(); err != nil {
		return err
	}
	unwatched := j.Unwatched
	err = js.reread(j)
	j.Unwatched = unwatched && !j.Status.Ended()
	return err
}

func (js *Jobs) reread(j *job.Job) error {
	current, err := js.read(j.UUID)
	if err == nil {
		*j = *current
	}
	return err
}

// finding is what a look at a job without a shim has shown.
type finding struct {
	command backend.Command // if it still runs
	unknown error           // why nothing is proven
}

// reconcile records the end of a job whose shim has died, unless its command may still run. The caller has the turn.
func (js *Jobs) reconcile(ctx context.Context, j *job.Job) (finding, error) {
	if j.Status.Ended() || proc.Locked(js.lockPath(j.UUID)) {
		return finding{}, nil
	}
	// The shim may have recorded the end just before it let go.
	if err := js.reread(j); err != nil || j.Status.Ended() {
		return finding{}, err
	}
	if j.Next != nil {
		status, ending := neverLaunched(j)
		return finding{}, js.finish(ctx, j, status, ending)
	}
	if j.Last().Status.Ended() {
		return finding{}, js.finishAsLast(ctx, j)
	}
	b, l, err := js.backendOf(j)
	if err != nil {
		return finding{}, err
	}
	command, running, err := b.Attach(ctx, l)
	j.Unwatched = err != nil || running
	if err != nil {
		return finding{unknown: err}, nil //nolint:nilerr // not knowing is a finding, and fails no read
	}
	if running {
		trimUnwatched(j)
		return finding{command: command}, nil
	}
	var why reason.Cut
	if j.Request == job.StopRequest {
		why = reason.CutByStop
	}
	return finding{}, js.conclude(ctx, j, command, why)
}

func neverLaunched(j *job.Job) (job.Status, reason.Ending) {
	switch {
	case j.Request == job.StopRequest:
		return job.Stopped, reason.Ending{}
	case j.Shim.Rebooted():
		return job.Lost, reason.Ending{Reason: reason.Rebooted, Evidence: "the machine restarted before its next launch", Interrupted: true}
	case j.Status == job.Waiting:
		return job.Lost, reason.Ending{Evidence: "its shim died while it waited", Interrupted: true}
	}
	return job.Lost, reason.Ending{Evidence: "its start was cut off before the command began", Interrupted: true}
}

// trimUnwatched holds the log to its cap in place of the shim, as often as someone looks.
func trimUnwatched(j *job.Job) {
	f := follow(j)
	f.Stream = nil // only the launch's end needs its events
	f.Drain()
}

// conclude does what the dead shim would have done at the end. With a cut, it ends the command first.
func (js *Jobs) conclude(ctx context.Context, j *job.Job, command backend.Command, why reason.Cut) error {
	ctx = context.WithoutCancel(ctx) // half an end would be recorded as a failed one
	seen := watch.Result{Facts: reason.Facts{Cut: why}, Output: follow(j)}
	if why != "" {
		if err := command.End(ctx); err != nil {
			return err
		}
	}
	seen.Exit, _ = command.Wait(ctx) // after an error the exit is unseen
	seen.Unreleased = command.End(ctx)
	js.leaveSandbox(ctx, j, &seen)
	if err := js.closeLaunch(j, seen, nil); err != nil {
		return err
	}
	return js.finishAsLast(ctx, j)
}

// EnsureDead returns nil only if the job has ended and its processes are proven gone. It ends any that are left.
// Call it before touching the job's worktree.
func (js *Jobs) EnsureDead(ctx context.Context, uuid string) error {
	j, err := js.Get(ctx, uuid)
	if err != nil {
		return err
	}
	if !j.Status.Ended() {
		return stillRunning(j)
	}
	if !j.CleanupIncomplete {
		return nil
	}
	return js.inTurn(ctx, j, func() error {
		if !j.Status.Ended() { // it has been resumed meanwhile
			return stillRunning(j)
		}
		return js.releaseLaunches(ctx, j)
	})
}

func stillRunning(j *job.Job) error {
	return problem.New(problem.JobRunning, "%s is still %s", j.Name, j.Status).
		WithHint("wait for it with: oarlock wait %[1]s, or end it with: oarlock stop %[1]s", j.Name)
}

// releaseLaunches ends what is left of launches that are over.
func (js *Jobs) releaseLaunches(ctx context.Context, j *job.Job) error {
	owned, err := store.Get(js.Store, func(tx *store.Tx) ([]store.Resource, error) { return tx.Resources(j.UUID) })
	for _, r := range owned {
		for i, l := range j.History {
			if r.Kind == LaunchResource && r.Name == l.ID {
				err = errors.Join(err, js.Store.Release(r, func() error { return js.endLaunch(ctx, j, i+1) }))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("the processes of %s are not proven gone: %w", j.Name, err)
	}
	return nil
}

func (js *Jobs) endLaunch(ctx context.Context, j *job.Job, number int) error {
	b, l, err := js.backendFor(j, number)
	if err != nil {
		return err
	}
	command, _, err := b.Attach(ctx, l)
	if err != nil {
		return err
	}
	return command.End(ctx)
}
