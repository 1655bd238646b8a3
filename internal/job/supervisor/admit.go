package supervisor

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/failpoint"
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// awaitLaunch returns when the job may launch, when it has ended, or when its shim is asked to end.
func (s *shim) awaitLaunch(ctx context.Context) error {
	s.look(lookSignal)
	s.limits = fleet.ReadLimits()
	for s.job.Request == "" && s.terminated == nil {
		var watch func(context.Context) error
		if until := s.job.ResumeAt.Time; time.Now().Before(until) {
			watch = func(ctx context.Context) error { return proc.SleepUntil(ctx, until) }
		} else if !s.job.NeedsPlace() {
			return nil
		} else {
			wait, err := s.admit(ctx)
			switch {
			case err != nil || s.admitted || s.job.Status.Ended():
				return err
			case wait == nil:
				continue
			}
			s.queued(wait)
			watch = func(ctx context.Context) error { wait.Watch(ctx, s.limits); return nil }
		}
		s.report(nil)
		failpoint.Hit("job.waiting")
		if err := s.sleep(ctx, watch); err != nil {
			return err
		}
		s.limits = s.limits.Reread()
	}
	return nil
}

// admit is the one gate of every headless agent's launch: the usage limit, then dailyBudget and maxAgents.
// Unless the job is admitted or has a time to wait for, it gives what to watch.
func (s *shim) admit(ctx context.Context) (wait *fleet.Wait, err error) {
	if s.limits.MaxAgents > 0 || s.limits.DailyBudget > 0 || s.limits.Unreadable != nil {
		fleet.Mark(s.Store.Home, s.job.UUID)
	}
	var met *limit.Limit
	err = s.Store.WithReserve(func() error {
		return s.update(s.job, func(tx *store.Tx, j *job.Job) error {
			s.admitted = false
			if limited, err := s.parkIfLimited(tx, j); limited || err != nil || j.Request != "" {
				return err
			}
			// Its run chose this agent before the wait, and may now prefer a fallback.
			if j.Spec.Owner.Run != "" && j.Spec.Agent != nil && j.Status == job.Waiting {
				if met, err = limit.On(tx, j.Use()); met != nil || err != nil {
					return err
				}
			}
			ticket, err := ticket(tx, j)
			if err != nil {
				return err
			}
			if wait, err = fleet.Admit(tx, s.Store.Home, ticket, s.limits); err != nil {
				return err
			}
			if s.admitted = wait == nil; s.admitted || j.Status == job.Waiting && j.WaitsFor == wait.For {
				return nil
			}
			return errors.Join(park(tx, j, wait.For, reason.Ending{}, time.Time{}), hostAgent(tx, j))
		})
	})
	if err == nil && met != nil {
		err = s.finish(ctx, s.job, job.Failed, reason.Ending{Reason: reason.UsageLimit, Class: adapter.UsageLimit, Evidence: met.Message})
	}
	failpoint.Hit("job.admitted")
	return wait, err
}

func ticket(tx *store.Tx, j *job.Job) (fleet.Ticket, error) {
	t := fleet.Ticket{
		Key: cmp.Or(j.Spec.Turn.Key, j.UUID), Job: j.UUID, Run: j.Spec.Owner.Run, Starter: cmp.Or(j.Spec.Turn.Starter, j.Spec.StartedBy),
		Arrived: j.Arrival(), Shim: j.Shim, Keeper: j.Spec.Turn.Keeper,
	}
	own, err := agent.OfJob(tx, j.UUID)
	if own != nil {
		t.Agent = own.UUID
	}
	return t, err
}

// Arrival is that of the first of a run's jobs that are live or were cut off, or else otherwise.
func (js *Jobs) Arrival(ctx context.Context, run string, otherwise store.Time) store.Time {
	jobs, _ := js.List(ctx, job.Filter{Run: run}) // the order matters less than the resume
	jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool { return !j.NeedsPlace() || j.Status.Ended() && !j.Interrupted })
	if len(jobs) == 0 {
		return otherwise
	}
	return slices.MinFunc(jobs, func(a, b *job.Job) int { return a.Arrival().Compare(b.Arrival().Time) }).Arrival()
}

// queued readies a shim for its wait in the queue. Only the first keeps the machine awake, which is enough for all.
func (s *shim) queued(wait *fleet.Wait) {
	if s.behind = !wait.Ahead.IsZero(); !s.behind {
		s.keepAwake()
		return
	}
	s.report(nil)
	if !s.staysWhole && fleet.Marked(s.Store.Home, s.job.UUID) {
		s.doze(wait.Ahead)
	}
}

// sleep returns when watch does, or at a signal.
func (s *shim) sleep(ctx context.Context, watch func(context.Context) error) error {
	if s.job.WaitsFor != fleet.Turn { // the first in the queue is woken often, and must be quick
		debug.FreeOSMemory()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	woke := make(chan error, 1)
	go func() { woke <- watch(ctx) }()
	select {
	case sig := <-s.signals:
		s.look(sig)
		return nil
	case err := <-woke:
		return errors.Join(err, ctx.Err())
	}
}

// addPlaces says where each job in the queue stands now. Its shim sleeps, and does not know.
func addPlaces(tx *store.Tx, jobs ...*job.Job) (err error) {
	var waiters map[string]fleet.Waiter
	for _, j := range jobs {
		if j.Status != job.Waiting || !j.WaitsFor.Queued() {
			continue
		}
		if waiters == nil {
			waiters, err = fleet.Waiters(tx)
		}
		if w, ok := waiters[j.UUID]; ok {
			j.Place, j.WaitsFor = w.Place, w.WaitsFor
		}
	}
	return err
}

// AwaitAdmission returns when a job no longer waits in the queue, and meanwhile says what it waits for whenever that changes.
func (js *Jobs) AwaitAdmission(ctx context.Context, uuid string, waits func(fleet.WaitsFor) error) error {
	var told fleet.WaitsFor
	return js.Store.Until(ctx, func() (bool, error) {
		now, err := js.Get(ctx, uuid)
		if err != nil || now.Status != job.Waiting || !now.WaitsFor.Queued() {
			return true, err
		}
		if now.WaitsFor == told {
			return false, nil
		}
		told = now.WaitsFor
		return false, waits(told)
	})
}
