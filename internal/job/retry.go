package job

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/failpoint"
	"oarlock/internal/job/reason"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

const (
	// healthyLaunch is how long a launch must run for the failures before it to be forgotten.
	healthyLaunch = 5 * time.Minute

	firstBackOff = 3 * time.Second // each is three times the last
	maxBackOffs  = 4
	maxLimits    = 100
	// maxReminders is how often an agent is told of work that it left unfinished.
	maxReminders = 3
)

// retries counts the launches in a row that failed in each way.
type retries struct {
	limits, backOffs int
	auth, restart    bool
	reminders        int // since the start or the resume: a long launch proves nothing here
}

// retry is the decision to launch again. A usage limit may add to the pause.
type retry struct {
	pause time.Duration
	force bool // it stands in for a launch that was let past a usage limit
}

// after decides whether the latest launch is followed by another.
func (r *retries) after(j *Job, status Status, e reason.Ending) *retry {
	a := j.Spec.Agent
	switch {
	case j.Last().Setup && status == Succeeded:
		return &retry{}
	case a == nil || status != Failed || e.Interrupted:
		return nil
	case e.Class == adapter.NoConversation && !r.restart && a.Conversation == "" && j.Last().Mode == Conversation:
		r.restart = true // the CLI ended before it had saved anything
		return &retry{force: true}
	case e.Reason == reason.Unfinished && r.reminders < maxReminders:
		r.reminders++
		return &retry{}
	case a.OnLimit == FailOnLimit:
		return nil
	case e.Reason == reason.UsageLimit && r.limits < maxLimits:
		r.limits++
		return &retry{}
	case e.Reason == reason.Overloaded && r.backOffs < maxBackOffs:
		pause := firstBackOff
		for range r.backOffs {
			pause *= 3
		}
		r.backOffs++
		return &retry{pause: pause + rand.N(pause/4)}
	case e.TryOnce && !r.auth:
		r.auth = true
		return &retry{pause: firstBackOff}
	}
	return nil
}

// schedule makes another launch due.
func (js *Jobs) schedule(tx *store.Tx, j *Job, r retry) error {
	j.Next = &nextLaunch{ID: uuid.NewString(), Force: r.force}
	if limited, err := js.parkIfLimited(tx, j); limited || err != nil || r.pause == 0 {
		return err
	}
	return j.park(tx, j.Last().Ending, tx.Now.Add(r.pause))
}

func (j *Job) park(tx *store.Tx, why reason.Ending, until time.Time) error {
	why.ExitCode = nil
	j.Status, j.Ending, j.ResumeAt = Waiting, why, store.At(until)
	return tx.Emit(EventWaiting, j.Subject(), store.Data{"reason": why.Reason, "resumeAt": j.ResumeAt})
}

// awaitLaunch returns when the job may launch, or when its shim is asked to end.
func (s *shim) awaitLaunch(ctx context.Context) error {
	for s.look(lookSignal); s.job.Request == "" && s.terminated == nil; {
		if time.Now().Before(s.job.ResumeAt.Time) {
			s.report(nil)
			failpoint.Hit("job.waiting")
			if err := s.sleep(ctx); err != nil {
				return err
			}
			continue
		}
		if s.job.Spec.Agent == nil {
			return nil
		}
		var limited bool
		err := s.update(s.job, func(tx *store.Tx, j *Job) (err error) {
			limited, err = s.parkIfLimited(tx, j)
			return err
		})
		if err != nil || !limited {
			return err
		}
	}
	return nil
}

// sleep waits by the wall clock for the job's time to continue, or for a signal.
func (s *shim) sleep(ctx context.Context) error {
	debug.FreeOSMemory()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	woke, until := make(chan error, 1), s.job.ResumeAt.Time
	go func() { woke <- proc.SleepUntil(ctx, until) }()
	select {
	case sig := <-s.signals:
		s.look(sig)
		return nil
	case err := <-woke:
		return errors.Join(err, ctx.Err())
	}
}
