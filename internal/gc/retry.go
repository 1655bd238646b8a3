package gc

import (
	"context"
	"errors"
	"slices"

	"oarlock/internal/backend"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/store"
	"oarlock/internal/worktree"
)

// Retry tries again the releases that have failed for one job or run.
func Retry(ctx context.Context, s *store.Store, owner string) error {
	_, err := collecting(ctx, s, Options{}, func(c *collector) error { return c.retry(owner) })
	return err
}

// unfinished reports that a release was begun and is not proven.
func unfinished(r store.Resource) bool { return r.Failure != "" || r.Kind == refsKind }

func (c *collector) unfinishedOwners() (owners []string) {
	for _, r := range c.resources {
		if unfinished(r) {
			owners = append(owners, r.Owner)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

func (c *collector) retry(uuid string) error {
	again := func(w *owner) (err error) {
		if w.Keep == Alive || w.run != nil && w.run.EndTime.IsZero() {
			return stay(w.Keep, "it will release what it has at its own end")
		}
		owned, err := store.Get(c.store, func(tx *store.Tx) ([]store.Resource, error) { return tx.Resources(uuid) })
		for _, r := range owned {
			if unfinished(r) {
				err = errors.Join(err, w.retry(r))
			}
		}
		return err
	}
	kinds, err := store.ReadColumn[Type](c.store, "SELECT 'job' FROM jobs WHERE uuid = ?1 UNION ALL SELECT 'run' FROM runs WHERE uuid = ?1", uuid)
	switch {
	case err != nil:
		return err
	case len(kinds) == 0:
		return again(&owner{collector: c, Item: Item{UUID: uuid, Name: uuid}})
	}
	return c.whileLocked(Item{Type: kinds[0], UUID: uuid}, again)
}

func (w *owner) retry(r store.Resource) error {
	switch {
	case r.Kind == markKind && (w.Keep != "" || w.Time.After(r.Time.Time)):
		return w.unmark() // it has been kept or resumed since
	case r.Kind == markKind:
		return w.take(Retried)
	case r.Kind != worktree.Kind:
		return w.release(r)
	}
	tree, unsaved, err := w.inspect(r)
	if err != nil {
		return err
	}
	if err := w.save(tree, unsaved); err != nil {
		return err
	}
	bytes := diskUsage(w.store, tree.Root)
	if err := w.releaseTree(tree); err != nil {
		return err
	}
	item := Item{Type: Worktree, UUID: w.UUID, Name: tree.Root, Repo: tree.Repo}
	if err := w.removed(item, Removal{Bytes: bytes, Reason: Retried}, func(*store.Tx) error { return nil }); err != nil {
		return err
	}
	unlanded, err := w.unlanded(false)
	w.report.Kept = append(w.report.Kept, unlanded...)
	return err
}

// release releases anything but a worktree or a folder. A failure stays on record.
func (c *collector) release(resources ...store.Resource) error {
	for _, r := range resources {
		switch {
		case r.Kind == refsKind:
			c.dueRefs = append(c.dueRefs, r)
		case r.Kind == supervisor.LaunchResource || backend.Owns(r.Kind): // locking a job releases its launches
		default:
			return stay(Unknown, "it has a %s, %s, which this oarlock cannot release", r.Kind, r.Name)
		}
	}
	return backend.Release(c.ctx, c.store, resources...)
}
