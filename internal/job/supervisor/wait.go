package supervisor

import (
	"context"
	"errors"

	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/proc"
)

// Wait returns when the job has ended. It waits on the shim's lock, or on the command if the shim is dead.
func (js *Jobs) Wait(ctx context.Context, uuid string) (*job.Job, error) {
	for {
		j, err := js.Get(ctx, uuid)
		switch {
		case err != nil:
			return nil, err
		case j.Status.Ended():
			return j, nil
		case j.Unwatched:
			err = js.awaitUnwatched(ctx, j)
		default:
			err = js.awaitShim(ctx, j)
		}
		if err != nil {
			return nil, err
		}
	}
}

// awaitShim returns when the shim has let go of the job, which one under SIGSTOP would never do by itself.
func (js *Jobs) awaitShim(ctx context.Context, j *job.Job) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if j.Last().Handle.Process.Wait(ctx) == nil {
			wakeShim(j)
		}
	}()
	return proc.WaitUnlocked(ctx, js.lockPath(j.UUID))
}

var errDeadline = errors.New("the job's timeout has passed")

// awaitUnwatched also keeps the job's timeout, since no shim does.
func (js *Jobs) awaitUnwatched(ctx context.Context, j *job.Job) error {
	b, l, err := js.backendOf(j)
	if err != nil {
		return err
	}
	command, _, err := b.Attach(ctx, l)
	if err != nil {
		return unreachable(j, err)
	}
	bounded := ctx
	if deadline := j.Last().Deadline; deadline != 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeoutCause(ctx, deadline-proc.Awake(), errDeadline)
		defer cancel()
	}
	if err := command.Exited(bounded); err == nil || !errors.Is(context.Cause(bounded), errDeadline) {
		return err
	}
	return js.inTurn(ctx, j, func() error {
		if j.Last().ID != l.ID {
			return nil
		}
		return js.endUnwatched(ctx, j, reason.CutByTimeout)
	})
}
