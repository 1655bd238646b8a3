package supervisor

import (
	"context"
	"errors"
	"syscall"

	"oarlock/internal/failpoint"
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Stop ends a job and returns when its tree is gone. A job that has ended stays as it is.
func (js *Jobs) Stop(ctx context.Context, uuid string) (*job.Job, error) {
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
			return unreachable(j, found.unknown)
		}
		if err := js.ask(ctx, j, job.StopRequest); err != nil {
			return err
		}
		return js.endUnwatched(ctx, j, reason.CutByStop)
	})
}

func unreachable(j *job.Job, cause error) error {
	return problem.New(problem.Failed, "cannot tell whether %s still runs: %w", j.Name, cause).
		WithHint("try again from the shell where it was started, outside any sandbox")
}

// ask makes a request of the job's shim, and returns when that has let go of the job.
// A shim that is not on record yet finds the request as it starts.
func (js *Jobs) ask(ctx context.Context, j *job.Job, r job.Request) error {
	if j.Shim.State() == proc.Unknown {
		return unreachable(j, proc.ErrUnproven)
	}
	err := js.update(j, func(tx *store.Tx, j *job.Job) error {
		switch {
		case r == job.LeaveRequest && j.Status != job.Waiting:
			return stillRunning(j)
		case r == job.LeaveRequest:
			j.Request = r
			return hostAgent(tx, j) // its claims outlast the change of shim
		case j.Status.Ended():
			return nil
		}
		j.Request = r
		return tx.Emit(job.EventStopping, j.Subject(), nil)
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
func (js *Jobs) endUnwatched(ctx context.Context, j *job.Job, why reason.Cut) error {
	found, err := js.reconcile(ctx, j)
	switch {
	case err != nil:
		return err
	case found.unknown != nil:
		return unreachable(j, found.unknown)
	case found.command != nil:
		return js.conclude(ctx, j, found.command, why)
	}
	return nil
}
