package gc

import (
	"context"
	"errors"
	"slices"
	"time"

	"oarlock/internal/claim"
	"oarlock/internal/follow"
	"oarlock/internal/mail"
	"oarlock/internal/presence"
	"oarlock/internal/problem"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Discard is the removal of jobs and runs whatever their age, together with work that has not landed.
// Make one with Discarding or Purging, show the person its Losses, and then Do it.
type Discard struct {
	// Losses is the work that would exist nowhere afterwards.
	Losses []Left
	// Count is the number of jobs and runs.
	Count int

	store *store.Store
	items []Item
	repo  string // set for a purge
}

// Discarding prepares to discard some jobs and runs.
func Discarding(ctx context.Context, s *store.Store, subjects ...store.Subject) (*Discard, error) {
	wanted := make(map[string]bool)
	for _, about := range subjects {
		owner, err := store.Get(s, func(tx *store.Tx) (store.Subject, error) { return whole(tx, about) })
		if err != nil {
			return nil, err
		}
		if owner.UUID != about.UUID {
			return nil, problem.New(problem.Usage, "%s is a part of run %s", about.Name, owner.Name).WithHint("discard the run as a whole")
		}
		wanted[about.UUID] = true
	}
	d := &Discard{store: s}
	return d, d.prepare(ctx, func(item Item) bool { return wanted[item.UUID] })
}

// Purging prepares to discard all that oarlock has made for a repository.
func Purging(ctx context.Context, s *store.Store, repo string) (*Discard, error) {
	d := &Discard{store: s, repo: repo}
	return d, d.prepare(ctx, func(item Item) bool { return item.Repo == repo })
}

func (d *Discard) prepare(ctx context.Context, wanted func(Item) bool) error {
	noticeDeaths(ctx, d.store)
	_, err := collecting(ctx, d.store, Options{DryRun: true}, func(c *collector) error {
		d.items = slices.DeleteFunc(c.workItems(), func(item Item) bool { return !wanted(item) })
		d.Count, d.Losses = len(d.items), []Left{}
		for _, item := range d.items {
			if err := c.whileLocked(item, d.assess); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (w *owner) refuseIfAlive() error {
	if w.Keep == Alive || w.hasLiveJobs(w.UUID) {
		return problem.New(problem.JobRunning, "the %s %s is still at work", w.Type, w.Name).WithHint("end it first with: oarlock stop %s", w.Name)
	}
	f, err := store.Get(w.store, func(tx *store.Tx) (*follow.Following, error) { return follow.Keeper(tx, w.UUID) })
	if f != nil && f.Live {
		return problem.New(problem.JobRunning, "the pull request of %s is being followed", f.Name()).WithHint("end that first with: oarlock stop %s", f.JobName)
	}
	return err
}

func (d *Discard) assess(w *owner) error {
	if err := w.refuseIfAlive(); err != nil {
		return err
	}
	if w.keeps[w.UUID] {
		d.Losses = append(d.Losses, w.left(Kept, "you have asked to keep it"))
	}
	for _, r := range w.owned[w.UUID] {
		if r.Kind != worktree.Kind {
			continue
		}
		if _, unsaved, err := w.inspect(r); err != nil {
			d.Losses = append(d.Losses, w.leaves(Worktree, Unsealed, err.Error()))
		} else if unsaved {
			d.Losses = append(d.Losses, w.leaves(Worktree, Unsealed, r.Name+" has changes that are nowhere else"))
		}
	}
	unlanded, err := w.unlanded(false)
	if err != nil {
		unlanded = []Left{w.leaves(Commit, Unknown, "whether it has landed is not known: "+err.Error())}
	}
	d.Losses = append(d.Losses, unlanded...)
	return nil
}

// Do discards what was listed. Whatever has run again since then stays.
func (d *Discard) Do(ctx context.Context) (Report, error) {
	return collecting(ctx, d.store, Options{}, func(c *collector) error {
		for _, item := range d.items {
			c.note(item, c.whileLocked(item, func(w *owner) error {
				if !w.Time.Equal(item.Time) {
					return stay(Recent, "it has run again meanwhile")
				}
				w.discard = true
				return w.take(Discarded)
			}))
		}
		if d.repo == "" || len(c.report.Kept) > 0 {
			return nil
		}
		return c.purge(d.repo)
	})
}

// purge removes what a repository has beside its jobs and runs.
func (c *collector) purge(repo string) error {
	if err := c.takeCopies(rescue.CollectOptions{Repo: &repo, Before: time.Now().Add(time.Second)}, Discarded); err != nil {
		return err
	}
	c.releaseRefs()
	if err := c.deleteRefs(repo, store.Resource{Name: presence.Refs, Detail: "{}"}); err != nil {
		return err
	}
	return c.store.Write(func(tx *store.Tx) error {
		newer, err := store.Column[string](tx, "SELECT name FROM jobs WHERE repo = ?1 UNION ALL SELECT name FROM runs WHERE repo = ?1", repo)
		if len(newer) > 0 {
			return problem.New(problem.JobRunning, "%s has been started meanwhile", newer[0]).WithHint("stop it, and purge again")
		}
		agents, agentsErr := store.Column[string](tx, "SELECT uuid FROM agents WHERE repo = ?", repo)
		// First, so that the newest event's id is not used again.
		err = errors.Join(err, agentsErr, tx.Emit(EventPurged, store.Subject{}, nil), tx.ForgetRepo(repo))
		for _, uuid := range agents { // they may have left files in other repositories
			err = errors.Join(err, claim.Forget(tx, uuid))
		}
		return errors.Join(err, mail.RemoveOrphans(tx), claim.RemoveOwnerless(tx))
	})
}
