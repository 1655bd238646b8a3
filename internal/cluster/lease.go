package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

// Why an activity's work must end, besides errFenced.
var (
	errStopped    = errors.New("it was stopped")
	errLost       = errors.New("the server has given it to another worker, or no longer has the run")
	errCutOff     = errors.New("the server has not answered for a minute")
	errHandedBack = errors.New("the worker is shutting down")
)

const (
	beatEvery   = 3 * time.Second
	cutOffAfter = time.Minute
)

// lease is a worker's right to do an activity. It sends the heartbeats itself, because the SDK's own would
// end an agent's conversation for one call that fails.
type lease struct {
	// Context ends, with one of the errors above as its cause, when the activity's jobs must.
	context.Context
	cancel context.CancelCauseFunc

	server *server
	info   activity.Info
	token  token

	mu    sync.Mutex
	heard time.Time // by the wall clock, which continues while the machine sleeps
}

// lease begins the heartbeats, which continue until the activity returns.
func (w *worker) lease(ctx context.Context, t token) (l *lease, end func()) {
	l = &lease{server: w.server, info: activity.GetInfo(ctx), token: t, heard: time.Now().Round(0)}
	l.token.Try = int(l.info.Attempt)
	l.Context, l.cancel = context.WithCancelCause(w.working)
	beating, stop := context.WithCancel(context.Background())
	go every(beating, beatEvery, func() { l.beat(0) })
	return l, func() {
		stop()
		l.cancel(nil)
	}
}

// every calls do at that interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			do()
		}
	}
}

// beat sends a heartbeat, unless the server has answered one within that time.
func (l *lease) beat(within time.Duration) {
	l.mu.Lock()
	recent := time.Since(l.heard) < within
	l.mu.Unlock()
	if recent {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), callPatience)
	defer cancel()
	err := l.server.RecordActivityHeartbeat(ctx, l.info.TaskToken)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.heard = time.Now().Round(0)
	case temporal.IsCanceledError(err):
		l.heard = time.Now().Round(0)
		l.cancel(errStopped)
	case notFound(err):
		l.cancel(errLost)
	case time.Since(l.heard) > cutOffAfter:
		l.cancel(errCutOff)
	}
}

// check is for a worker that may have been frozen, before it starts a job or moves the branch.
// It returns why the worker is no longer in charge.
func (l *lease) check() error {
	l.beat(heartbeatTimeout / 2)
	if cause := context.Cause(l); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}

// tell sends progress to the execution that called the activity.
func (l *lease) tell(uuid string, p progress) error {
	p.Token = l.token
	return l.server.signal(context.Background(), uuid, l.info.WorkflowExecution.RunID, progressSignal, p)
}

// passOn has Temporal offer the activity again after a pause, or with 0 after its back-off.
func passOn(why string, pause time.Duration) error {
	return temporal.NewApplicationErrorWithOptions(why, "", temporal.ApplicationErrorOptions{
		NextRetryDelay: pause, Category: temporal.ApplicationErrorCategoryBenign,
	})
}
