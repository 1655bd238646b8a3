package job

import (
	"context"
	"errors"
	"syscall"

	"oarlock/internal/failpoint"
	"oarlock/internal/fleet"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Stop ends a job and returns when its tree is gone. A job that has ended stays as it is.
func (js *Jobs) Stop(ctx context.Context, uuid string) (*Job, error) {
	j, err := js.read(uuid)
	if err != nil {
		return nil, err
	}
	return j, js.inTurn(ctx, j, func() error {
		// First, so that a job that had died already is lost, not stopped.
		found, err := js.reconcile(ctx, j)
		if err != nil {
			return err
		}
		if j.Status.Ended() {
			return js.releaseLaunches(ctx, j)
		}
		if found.unknown != nil {
			return j.unreachable(found.unknown)
		}
		if err := js.ask(ctx, j, stopRequest); err != nil {
			return err
		}
		return js.endUnwatched(ctx, j, reason.CutByStop)
	})
}

func (j *Job) unreachable(cause error) error {
	return problem.New(problem.Failed, "cannot tell whether %s still runs: %w", j.Name, cause).
		WithHint("try again from the shell where it was started, outside any sandbox")
}

// ask makes a request of the job's shim, and returns when that has let go of the job.
// A shim that is not on record yet finds the request as it starts.
func (js *Jobs) ask(ctx context.Context, j *Job, r request) error {
	if j.Shim.State() == proc.Unknown {
		return j.unreachable(proc.ErrUnproven)
	}
	err := js.update(j, func(tx *store.Tx, j *Job) error {
		switch {
		case r == leaveRequest && j.Status != Waiting:
			return j.stillRunning()
		case r == leaveRequest:
			j.Request = r
			return j.hostAgent(tx) // its claims outlast the change of shim
		case j.Status.Ended():
			return nil
		}
		j.Request = r
		return tx.Emit(EventStopping, j.Subject(), nil)
	})
	if err != nil {
		return err
	}
	failpoint.Hit("job.asked")
	if err := errors.Join(fleet.Wake(js.Store.Home, j.UUID, j.Shim), j.Shim.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	if err := proc.WaitUnlocked(ctx, js.lockPath(j.UUID)); err != nil {
		return err
	}
	return js.reread(j)
}

// endUnwatched ends the command of a job that has no shim to do it. The caller has the turn.
func (js *Jobs) endUnwatched(ctx context.Context, j *Job, why reason.Cut) error {
	found, err := js.reconcile(ctx, j)
	switch {
	case err != nil:
		return err
	case found.unknown != nil:
		return j.unreachable(found.unknown)
	case found.command != nil:
		return js.conclude(ctx, j, found.command, why)
	}
	return nil
}
