// Package follow keeps a pull request moving with nobody watching. A follower is an ordinary job that waits for news of one
// pull request and answers it with a round, until that is merged or closed or needs the person.
package follow

import (
	"errors"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// DefaultRounds is how many rounds a follower does unless it is told.
const DefaultRounds = 5

// The events of followers are about their work.
const (
	EventChanged store.EventType = "follow.changed"
	EventEnded   store.EventType = "follow.ended"
)

// Options say how far a follower may go.
type Options struct {
	Rounds int  `json:"rounds"`
	Merge  bool `json:"merge,omitzero"`
	// Issue is the address of an issue that was taken by its label. The work is stopped once that has closed.
	Issue string `json:"issue,omitzero"`
}

// Check refuses what is no number of rounds.
func (o Options) Check() error {
	if o.Rounds < 1 {
		return problem.New(problem.Usage, "%d is not a number of rounds", o.Rounds).WithHint("give --rounds 1 or more")
	}
	return nil
}

// Ending is why a follower has ended.
type Ending string

const (
	Merged      Ending = "merged"
	Closed      Ending = "closed"
	IssueClosed Ending = "issue-closed"
	Dropped     Ending = "dropped"
	// NotProposed is for work that has failed, or could not be pushed, and that tells the person so itself.
	NotProposed Ending = "not-proposed"

	// The rest need the person.
	Ready       Ending = "ready"
	RoundsSpent Ending = "rounds-spent"
	BudgetSpent Ending = "budget-spent"
	Unchanged   Ending = "unchanged"
	Stuck       Ending = "stuck"
)

// GaveUp reports that the follower has failed.
func (e Ending) GaveUp() bool {
	return e == NotProposed || e == RoundsSpent || e == BudgetSpent || e == Unchanged || e == Stuck
}

// Outcome is how a follower has ended.
type Outcome struct {
	Ending Ending     `json:"ending"`
	Text   string     `json:"text"`
	Time   store.Time `json:"time"`
	// Commit is the work's at that time, and Resumes the job's count. A change of either makes the outcome a thing of the past.
	Commit  string `json:"commit"`
	Resumes int    `json:"resumes"`
	Retired bool   `json:"retired,omitzero"`
}

// NeedsPerson reports an outcome that may be a need in status. It is false for nil.
func (o *Outcome) NeedsPerson() bool {
	return o != nil && !o.Retired && (o.Ending == Ready || o.Ending.GaveUp() && o.Ending != NotProposed)
}

// Progress is what a follower must not forget if it is killed.
type Progress struct {
	URL   string `json:"url,omitzero"`
	Doing string `json:"doing,omitzero"`
	// Before counts the rounds that were done before this follower's own.
	Before int `json:"before,omitzero"`
	// Told is the number of the last round whose result it has acted on.
	Told int `json:"told,omitzero"`
	// InRound says that a round may be under way, which then comes before anything else.
	InRound bool `json:"inRound,omitzero"`
	// Tried is false until its first round has ended. Only that one takes up a round that had failed, since the person has asked for it.
	Tried bool `json:"tried,omitzero"`
	// Rebases counts the times that work went back to its agent before it had a pull request.
	Rebases int `json:"rebases,omitzero"`
	// Merging is the head that the forge has agreed to merge, at MergeTime.
	Merging   string    `json:"merging,omitzero"`
	MergeTime time.Time `json:"mergeTime,omitzero"`
	Outcome   *Outcome  `json:"outcome,omitzero"`
}

// Following is some work with its follower, as the store has them.
type Following struct {
	Work store.Subject // for a task, its run
	Task string
	Job  string // the follower's uuid
	Options
	Progress

	Number int // orders them by their start

	// The rest is of the job. Its name is empty once gc has taken it.
	JobName           string
	Live, Interrupted bool
	resumes           int
}

// Key is that of the work.
func (f *Following) Key() string { return work.Key(f.Work.UUID, f.Task) }

// Name is the work's, which for a task is RUN/TASK.
func (f *Following) Name() string { return work.Key(f.Work.Name, f.Task) }

// Ended is the outcome, or nil if there is none or the follower has been resumed since.
func (f *Following) Ended() *Outcome {
	if f.Outcome == nil || f.JobName != "" && f.Outcome.Resumes != f.resumes {
		return nil
	}
	return f.Outcome
}

// AtWork reports that the follower will go on by itself.
func (f *Following) AtWork() bool { return f.Live && f.Ended() == nil }

// NeedsWork reports that the follower lives, or was cut off and waits to be resumed.
func (f *Following) NeedsWork() bool { return f.Live || f.Interrupted && f.Ended() == nil }

// LastRound is the number of the last round that the follower may do.
func (f *Following) LastRound() int { return f.Before + f.Rounds }

func selectAll(tx *store.Tx, where string, args ...any) ([]Following, error) {
	return store.All(tx, func(f *Following) []any {
		return []any{&f.Number, store.JSON(&f.Work), &f.Task, &f.Job, store.JSON(&f.Options), store.JSON(&f.Progress), &f.JobName, &f.Live, &f.Interrupted, &f.resumes}
	}, `SELECT f.rowid, work, substr(owner, length(work ->> 'UUID') + 2), job, options, progress, coalesce(j.name, ''), j.uuid NOT NULL AND j.end_time IS NULL,
		coalesce(j.state ->> 'interrupted', 0), coalesce(j.state ->> 'resumes', 0)
		FROM followers f LEFT JOIN jobs j ON j.uuid = job WHERE `+where+" ORDER BY f.rowid", args...)
}

func selectOne(st *store.Store, where string, args ...any) (*Following, error) {
	all, err := store.Get(st, func(tx *store.Tx) ([]Following, error) { return selectAll(tx, where, args...) })
	if len(all) == 0 {
		return nil, err
	}
	return &all[0], err
}

// List reads those of one repository, or of all for nil.
func List(tx *store.Tx, repo *string) ([]Following, error) {
	return selectAll(tx, "?1 IS NULL OR f.repo = ?1", repo)
}

// Of reads the following of the work with that work.Key, or nil.
func Of(st *store.Store, key string) (*Following, error) { return selectOne(st, "owner = ?", key) }

// Keeper is a follower of a run, its tasks or a job that NeedsWork, or nil.
func Keeper(tx *store.Tx, uuid string) (*Following, error) {
	all, err := selectAll(tx, work.OwnedBy, uuid)
	for i, f := range all {
		if f.NeedsWork() {
			return &all[i], err
		}
	}
	return nil, err
}

func (f *Following) insert(tx *store.Tx) error {
	return tx.Do("REPLACE INTO followers VALUES (?, ?, ?, ?, ?, ?)", f.Key(), f.Work.Repo, f.Job, store.JSON(f.Work), store.JSON(f.Options), store.JSON(f.Progress))
}

func (f *Following) saveOptions(tx *store.Tx) error {
	return tx.Do("UPDATE followers SET options = ? WHERE job = ?", store.JSON(f.Options), f.Job)
}

func (f *Following) saveProgress(tx *store.Tx) error {
	return tx.Do("UPDATE followers SET progress = ? WHERE job = ?", store.JSON(f.Progress), f.Job)
}

// Retire notes that the outcomes of some followers no longer need the person, so that status asks git about their work no more.
func Retire(tx *store.Tx, all []*Following) (err error) {
	for _, f := range all {
		err = errors.Join(err, tx.Do("UPDATE followers SET progress = json_set(progress, '$.outcome.retired', json('true')) WHERE job = ? AND progress ->> '$.outcome.resumes' = ?",
			f.Job, f.Outcome.Resumes))
	}
	return err
}

// Forget is for after the removal of a run or a job. A row lasts as long as its work or its follower does, since it explains the end of either.
func Forget(tx *store.Tx) error {
	return errors.Join(tx.Do(`DELETE FROM followers WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE uuid IN (job, work ->> 'UUID'))
		AND NOT EXISTS (SELECT 1 FROM runs WHERE uuid = work ->> 'UUID')`), tx.Do("DELETE FROM probes WHERE NOT EXISTS (SELECT 1 FROM followers)"))
}
