package job

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/fleet"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/store"
)

// schedule makes another launch due.
func (js *Jobs) schedule(tx *store.Tx, j *Job, r reason.Retry) error {
	j.Next = &nextLaunch{ID: uuid.NewString(), Force: r.Force}
	if limited, err := js.parkIfLimited(tx, j); limited || err != nil || r.Pause == 0 {
		return err
	}
	return errors.Join(j.park(tx, fleet.BackOff, j.Last().Ending, tx.Now.Add(r.Pause)), js.leaveFleet(tx, j))
}

func (js *Jobs) leaveFleet(tx *store.Tx, j *Job) error {
	if !j.needsPlace() {
		return nil
	}
	return fleet.Leave(tx, js.Store.Home, j.UUID)
}

func (j *Job) park(tx *store.Tx, waitsFor fleet.WaitsFor, why reason.Ending, until time.Time) error {
	why.ExitCode = nil
	j.Status, j.WaitsFor, j.Ending, j.ResumeAt = Waiting, waitsFor, why, store.At(until)
	return tx.Emit(EventWaiting, j.Subject(), store.Data{"reason": why.Reason, "resumeAt": j.ResumeAt, "waitsFor": waitsFor})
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
	why := reason.Ending{Reason: reason.UsageLimit, Class: adapter.UsageLimit, Evidence: met.Message}
	return true, errors.Join(j.park(tx, fleet.UsageLimit, why, at), js.leaveFleet(tx, j))
}

// waitersBeside lists the other jobs that wait for a limit of the same account.
func (js *Jobs) waitersBeside(tx *store.Tx, j *Job) ([]*Job, error) {
	jobs, err := js.selectAll(tx, "end_time IS NULL AND status = ? AND uuid <> ?", Waiting, j.UUID)
	return slices.DeleteFunc(jobs, func(other *Job) bool {
		return other.Reason != reason.UsageLimit || other.Spec.Agent.Kind != j.Spec.Agent.Kind || other.Account != j.Account
	}), err
}
