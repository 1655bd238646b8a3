package job

import (
	"cmp"
	"slices"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
	"oarlock/internal/store"
)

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
