package job

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/failpoint"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// schedule makes another launch due.
func (js *Jobs) schedule(tx *store.Tx, j *Job, r reason.Retry) error {
	j.Next = &nextLaunch{ID: uuid.NewString(), Force: r.Force}
	if limited, err := js.parkIfLimited(tx, j); limited || err != nil || r.Pause == 0 {
		return err
	}
	return j.park(tx, j.Last().Ending, tx.Now.Add(r.Pause))
}

func (j *Job) park(tx *store.Tx, why reason.Ending, until time.Time) error {
	why.ExitCode = nil
	j.Status, j.Ending, j.ResumeAt = Waiting, why, store.At(until)
	return tx.Emit(EventWaiting, j.Subject(), store.Data{"reason": why.Reason, "resumeAt": j.ResumeAt})
}

// awaitLaunch returns when the job may launch, or when its shim is asked to end.
func (s *shim) awaitLaunch(ctx context.Context) error {
	s.look(lookSignal)
	for s.job.Request == "" && s.terminated == nil {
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

// retryAfter decides whether the latest launch is followed by another.
func (j *Job) retryAfter(retries *reason.Retries, status Status, e reason.Ending) *reason.Retry {
	a := j.Spec.Agent
	switch {
	case j.Last().Setup && status == Succeeded:
		return &reason.Retry{}
	case a == nil || status != Failed || e.Interrupted:
		return nil
	}
	return retries.After(e, a.Conversation == "" && j.Last().Mode == Conversation, a.OnLimit != FailOnLimit)
}

// stagger keeps the jobs of one account from all coming back at once.
const stagger = 2 * time.Second

// use is what an agent's launches draw on. Its model may also be among the CLI's own flags.
func (j *Job) use() limit.Use {
	a := j.Spec.Agent
	model, _ := adapter.CutFlag(a.Flags, "--model", "-m")
	return limit.Use{Kind: a.Kind, Account: j.Account, Model: cmp.Or(model, a.Model)}
}

// noteLimit stores the limit that a launch met, or lifts those that its success disproves.
// It returns the waiting jobs that may now continue sooner.
func (js *Jobs) noteLimit(tx *store.Tx, j *Job, outcome *adapter.Outcome) (woken []*Job, err error) {
	switch {
	case outcome == nil:
		return nil, nil
	case j.Last().Class == adapter.UsageLimit:
		return nil, limit.Record(tx, j.use(), outcome.Failure, j.Subject())
	case j.Last().Status != Succeeded:
		return nil, nil
	}
	if early, err := limit.Lift(tx, j.use(), j.Last().StartTime, j.Subject()); err != nil || !early {
		return nil, err
	}
	waiters, err := js.waitersBeside(tx, j)
	for _, waiter := range waiters {
		if other, err := limit.On(tx, waiter.use()); other != nil || err != nil {
			continue
		}
		waiter.ResumeAt = store.At(tx.Now.Add(time.Duration(len(woken)) * stagger))
		if err := waiter.save(tx); err != nil {
			return nil, err
		}
		woken = append(woken, waiter)
	}
	return woken, err
}

// parkIfLimited makes the job wait for its account's limit, at a time that no other job has.
func (js *Jobs) parkIfLimited(tx *store.Tx, j *Job) (bool, error) {
	if a := j.Spec.Agent; a == nil || a.Interactive || a.OnLimit == FailOnLimit || j.Next.Force {
		return false, nil
	}
	met, err := limit.On(tx, j.use())
	if met == nil {
		return false, err
	}
	others, err := js.waitersBeside(tx, j)
	if err != nil {
		return false, err
	}
	at := met.Until.Time
	for slices.ContainsFunc(others, func(other *Job) bool { return other.ResumeAt.Sub(at).Abs() < stagger/2 }) {
		at = at.Add(stagger)
	}
	return true, j.park(tx, reason.Ending{Reason: reason.UsageLimit, Class: adapter.UsageLimit, Evidence: met.Message}, at)
}

// waitersBeside lists the other jobs that wait for a limit of the same account.
func (js *Jobs) waitersBeside(tx *store.Tx, j *Job) ([]*Job, error) {
	jobs, err := js.selectAll(tx, "end_time IS NULL AND status = ? AND uuid <> ?", Waiting, j.UUID)
	return slices.DeleteFunc(jobs, func(other *Job) bool {
		return other.Reason != reason.UsageLimit || other.Spec.Agent.Kind != j.Spec.Agent.Kind || other.Account != j.Account
	}), err
}
