package supervisor

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/fleet"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/store"
)

// schedule makes another launch due.
func (js *Jobs) schedule(tx *store.Tx, j *job.Job, r reason.Retry) error {
	j.Next = &job.NextLaunch{ID: uuid.NewString(), Force: r.Force}
	if limited, err := js.parkIfLimited(tx, j); limited || err != nil || r.Pause == 0 {
		return err
	}
	return errors.Join(park(tx, j, fleet.BackOff, j.Last().Ending, tx.Now.Add(r.Pause)), js.leaveFleet(tx, j))
}

func (js *Jobs) leaveFleet(tx *store.Tx, j *job.Job) error {
	if !j.NeedsPlace() {
		return nil
	}
	return fleet.Leave(tx, js.Store.Home, j.UUID)
}

func park(tx *store.Tx, j *job.Job, waitsFor fleet.WaitsFor, why reason.Ending, until time.Time) error {
	why.ExitCode = nil
	j.Status, j.WaitsFor, j.Ending, j.ResumeAt = job.Waiting, waitsFor, why, store.At(until)
	return tx.Emit(job.EventWaiting, j.Subject(), store.Data{"reason": why.Reason, "resumeAt": j.ResumeAt, "waitsFor": waitsFor})
}

// retryAfter decides whether the latest launch is followed by another.
func retryAfter(j *job.Job, retries *reason.Retries, status job.Status, e reason.Ending) *reason.Retry {
	a := j.Spec.Agent
	switch {
	case j.Last().Setup && status == job.Succeeded:
		return &reason.Retry{}
	case a == nil || status != job.Failed || e.Interrupted:
		return nil
	}
	return retries.After(e, a.Conversation == "" && j.Last().Mode == job.Conversation, a.OnLimit != job.FailOnLimit)
}

// stagger keeps the jobs of one account from all coming back at once.
const stagger = 2 * time.Second

// noteLimit stores the limit that a launch met, or lifts those that its success disproves.
// It returns the waiting jobs that may now continue sooner.
func (js *Jobs) noteLimit(tx *store.Tx, j *job.Job, outcome *adapter.Outcome) (woken []*job.Job, err error) {
	switch {
	case outcome == nil:
		return nil, nil
	case j.Last().Class == adapter.UsageLimit:
		return nil, limit.Record(tx, j.Use(), outcome.Failure, j.Subject())
	case j.Last().Status != job.Succeeded:
		return nil, nil
	}
	if early, err := limit.Lift(tx, j.Use(), j.Last().StartTime, j.Subject()); err != nil || !early {
		return nil, err
	}
	waiters, err := js.waitersBeside(tx, j)
	for _, waiter := range waiters {
		if other, err := limit.On(tx, waiter.Use()); other != nil || err != nil {
			continue
		}
		waiter.ResumeAt = store.At(tx.Now.Add(time.Duration(len(woken)) * stagger))
		if err := save(tx, waiter); err != nil {
			return nil, err
		}
		woken = append(woken, waiter)
	}
	return woken, err
}

// parkIfLimited makes the job wait for its account's limit, at a time that no other job has.
func (js *Jobs) parkIfLimited(tx *store.Tx, j *job.Job) (bool, error) {
	if a := j.Spec.Agent; a == nil || a.Interactive || a.OnLimit == job.FailOnLimit || j.Next.Force {
		return false, nil
	}
	met, err := limit.On(tx, j.Use())
	if met == nil {
		return false, err
	}
	others, err := js.waitersBeside(tx, j)
	if err != nil {
		return false, err
	}
	at := met.Until.Time
	for slices.ContainsFunc(others, func(other *job.Job) bool { return other.ResumeAt.Sub(at).Abs() < stagger/2 }) {
		at = at.Add(stagger)
	}
	why := reason.Ending{Reason: reason.UsageLimit, Class: adapter.UsageLimit, Evidence: met.Message}
	return true, errors.Join(park(tx, j, fleet.UsageLimit, why, at), js.leaveFleet(tx, j))
}

// waitersBeside lists the other jobs that wait for a limit of the same account.
func (js *Jobs) waitersBeside(tx *store.Tx, j *job.Job) ([]*job.Job, error) {
	jobs, err := js.selectAll(tx, "end_time IS NULL AND status = ? AND uuid <> ?", job.Waiting, j.UUID)
	return slices.DeleteFunc(jobs, func(other *job.Job) bool {
		return other.Reason != reason.UsageLimit || other.Spec.Agent.Kind != j.Spec.Agent.Kind || other.Account != j.Account
	}), err
}
