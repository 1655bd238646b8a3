package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"oarlock/internal/delivery"
	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// Verbs is what a follower asks of control. A name is a work.Key.
type Verbs interface {
	// Propose is land --pr. Given a pull request, it pushes only while that is open, and opens no other.
	Propose(ctx context.Context, name, url string) (*land.Result, error)
	// Rebase is resume --rebase.
	Rebase(ctx context.Context, name string) error
	Stop(ctx context.Context, name string) error
}

// Follower is the process of a follower's job.
type Follower struct {
	Store *store.Store
	Forge forge.Forge
	Verbs Verbs
	Log   func(line string)
	// JobUUID finds what it follows.
	JobUUID string

	Following
	work *work.Work // as of this step

	// A kill may lose the rest, which only costs a request or a longer wait.
	sight
	surveyed  surveyed
	issueRead time.Time
	proposed  string // the commit that it last pushed outside a round
	withheld  int    // the strangers' comments that it has told of
	// failures and merges count what has failed in a row.
	failures, merges int
}

// Run follows until there is an outcome.
func (f *Follower) Run(ctx context.Context) (*Outcome, error) {
	for {
		wake, err := f.Step(ctx, time.Now())
		if err == nil && f.Outcome == nil {
			err = cmp.Or(proc.SleepUntil(ctx, wake), context.Cause(ctx))
		}
		if ctx.Err() != nil {
			return nil, problem.New(problem.Failed, "it was stopped, and nothing follows the pull request of %s now", f.Name())
		}
		if err != nil || f.Outcome != nil {
			return f.Outcome, err
		}
	}
}

// Step does what is due at a time, and says when to call it again. Once there is an Outcome, it is over.
func (f *Follower) Step(ctx context.Context, now time.Time) (wake time.Time, err error) {
	if err := f.load(); err != nil || f.Outcome != nil {
		return now, err
	}
	wake, err = f.advance(ctx, now)
	notBefore, transient := forge.Transient(err)
	switch {
	case problem.Is(err, problem.LockBusy), problem.Is(err, problem.JobRunning):
		return f.wait(now.Add(Paced(workEvery)), "waits for another command")
	case !transient:
		if err == nil {
			f.failures = 0
		}
		return wake, err
	case !notBefore.IsZero(): // a rate limit is the user's, so it holds for every follower
		if _, err := changeProbe(f.Store, hostOf(cmp.Or(f.URL, f.Issue)), func(p *probe) { p.fail(now, err, notBefore) }); err != nil {
			return now, err
		}
	}
	f.failures++
	return f.wait(RetryTime(now, f.failures, notBefore), "waits: "+err.Error())
}

// load reads the options afresh, since a second land --follow may change them. It starts over if the person has resumed it after its end.
func (f *Follower) load() error {
	stored, err := selectOne(f.Store, "job = ?", f.JobUUID)
	if stored == nil {
		return cmp.Or[error](err, problem.New(problem.InvalidInput, "the work that this job followed is gone, or has another follower"))
	}
	if f.Following = *stored; f.Outcome == nil || f.Ended() != nil {
		return nil
	}
	before, err := roundsDone(f.Store, &f.Following)
	if err != nil {
		return err
	}
	f.Progress = Progress{URL: f.URL, InRound: f.InRound, Before: before, Told: before}
	return f.save()
}

func roundsDone(st *store.Store, f *Following) (int, error) {
	last, err := store.Get(st, func(tx *store.Tx) (*work.Landing, error) { return work.LastLanding(tx, f.Key()) })
	if last == nil {
		return 0, err
	}
	return last.Pull.Round, err
}

func (f *Follower) advance(ctx context.Context, now time.Time) (wake time.Time, err error) {
	if f.work, err = work.Find(ctx, f.Store, f.Work, f.Task); err != nil {
		return now, err
	}
	// A run whose controller has died has no end either, and waits for the person to resume it.
	if atWork := f.work.Stage == work.AtWork || f.Task == "" && f.work.EndTime.IsZero(); atWork && !f.InRound {
		return f.awaitWork(ctx, now)
	}
	standing, err := f.standing(ctx)
	switch d := standing.Delivery; {
	case err != nil:
		return now, err
	case d.State == delivery.Dropped:
		return now, f.end(ctx, Dropped, "it was dropped")
	case f.InRound:
	case d.URL == "" || f.URL == "" && d.State == delivery.None, f.hasNewWork(standing) && f.open():
		return f.propose(ctx, now, standing)
	case string(d.URL) != f.URL:
		f.URL, f.sight = string(d.URL), sight{}
		if err := f.save(); err != nil {
			return now, err
		}
	}
	return f.watch(ctx, now, standing)
}

// surveyed is the work's standing, with what that depends on.
type surveyed struct {
	work.Standing
	commit, outcome string
	news            int64
}

// standing asks git only when the store has news, so that a quiet pull request starts no process.
func (f *Follower) standing(ctx context.Context) (work.Standing, error) {
	news, err := store.Get(f.Store, work.LastNews)
	if err != nil || f.surveyed.commit == f.work.To && f.surveyed.outcome == f.work.Outcome && f.surveyed.news == news {
		return f.surveyed.Standing, err
	}
	standing, err := f.work.Standing(ctx, f.Store)
	if err == nil {
		f.surveyed = surveyed{standing, f.work.To, f.work.Outcome, news}
	}
	return standing, err
}

func (f *Follower) save() error {
	return f.Store.Write(func(tx *store.Tx) error {
		return errors.Join(f.saveProgress(tx), tx.Emit(EventChanged, f.Work, store.Data{"task": store.Text(f.Task), "url": store.Text(f.URL), "doing": f.Doing}))
	})
}

// say records what the follower does now, for status and for its log.
func (f *Follower) say(doing string) error {
	if doing == f.Doing {
		return nil
	}
	f.Doing = doing
	f.Log(doing)
	return f.save()
}

func (f *Follower) wait(until time.Time, doing string) (time.Time, error) { return until, f.say(doing) }

func (f *Follower) end(ctx context.Context, ending Ending, format string, args ...any) error {
	whole, err := work.Find(ctx, f.Store, f.Work, "")
	if err != nil {
		return err
	}
	f.Outcome = &Outcome{Ending: ending, Text: fmt.Sprintf(format, args...), Time: store.Now(), Resumes: f.resumes}
	f.Outcome.Commit, _ = Standing(whole, f.Task)
	err = f.Store.Write(func(tx *store.Tx) error {
		return errors.Join(f.saveProgress(tx), tx.Emit(EventEnded, f.Work, store.Data{"task": store.Text(f.Task), "url": store.Text(f.URL), "ending": ending}))
	})
	failpoint.Hit("follow.ended")
	return err
}

// Standing picks from a run's or a job's work the latest commit and the delivery of one task, or of the whole for "".
// The delivery is nil unless the work has been surveyed.
func Standing(whole *work.Work, task string) (commit string, d *delivery.Record) {
	switch {
	case whole == nil:
	case whole.Job != nil:
		return whole.To, whole.Job.Delivery
	case task == "":
		return whole.To, whole.Run.Delivery
	default:
		for _, t := range whole.Run.Tasks {
			if t.ID == task {
				return string(t.Merged), t.Delivery
			}
		}
	}
	return "", nil
}
