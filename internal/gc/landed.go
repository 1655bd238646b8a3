package gc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// hasLanded reports whether a job or a run has made commits, all of which have landed.
func (c *collector) hasLanded(item Item) (landed bool) {
	c.glance(item, func(w *owner) {
		if made := w.work(); made != nil && !made.Empty() {
			unlanded, err := w.unlanded(false)
			landed = err == nil && len(unlanded) == 0
		}
	})
	return landed
}

// unlanded says where each commit is that has not landed. unsaved says that a seal is still to come.
func (w *owner) unlanded(unsaved bool) (left []Left, err error) {
	made := w.work()
	if made == nil {
		return nil, nil
	}
	add := func(format string, args ...any) {
		left = append(left, w.leaves(Commit, NotLanded, fmt.Sprintf(format, args...)))
	}
	if !exists(w.Repo) {
		add("its repository, %s, is gone", git.Folder(w.Repo))
		return left, nil
	}
	found, err := w.survey(made)
	if err != nil {
		return nil, err
	}
	standing := found.standings[w.UUID]
	w.standing = &standing
	switch {
	case unsaved && made.Worktree != "":
		add("the changes in its worktree would be sealed onto the branch %s", made.Branch)
	case standing.Delivery.State == delivery.Dropped:
		return nil, nil
	case standing.Empty || standing.Delivery.State.Arrived():
	case standing.Waits():
		add("its work is commit %.12s, on the branch %s and under %s", standing.Tip, made.Branch, made.Refs())
	default:
		add("it is %s; its work is commit %.12s, on the branch %s", standing.Delivery.Summary(), standing.Tip, made.Branch)
	}
	if unsaved && made.Worktree == "" {
		add("the changes in its worktree would be sealed under %s", git.CollectedRef(w.UUID, ""))
	}
	apart := found.apart[w.UUID]
	for _, commit := range slices.SortedFunc(maps.Keys(apart), func(a, b string) int { return strings.Compare(apart[a], apart[b]) }) {
		add("%s", apart[commit])
	}
	return left, nil
}

// dropped is what stays of dropped work until the drop is old, so that it can be brought back.
// The drop of a task gives its run a new end.
func (w *owner) dropped() ([]Left, error) {
	made := w.work()
	if made == nil {
		return nil, nil
	}
	whole, err := store.Get(w.store, func(tx *store.Tx) (store.Time, error) { return work.DropTime(tx, w.UUID) })
	if (whole.IsZero() || !whole.After(w.policy.Before)) && (!made.HasDropped() || w.policy.old(w.Item)) {
		return nil, err
	}
	return []Left{w.leaves(Commit, Recent, "its dropped work is under "+made.Refs())}, nil
}

// apart says, by commit, what a piece of work has made that its branch does not hold. refs are its own.
func (c *collector) apart(w *work.Work, standing work.Standing, refs []git.Ref) map[string]string {
	apart := make(map[string]string)
	maps.Copy(apart, w.Apart)
	for _, ref := range refs {
		apart[ref.Commit] = "what was left in its worktree is " + ref.Name
		if ref.Name == git.LeftRef(w.UUID, ref.Commit) {
			apart[ref.Commit] = "a commit that it made and then left is " + ref.Name
		}
	}
	if standing.Tip == w.To || w.Empty() {
		return apart
	}
	// What git cannot compare stays.
	added, _ := w.Git().Contains(c.ctx, standing.Tip, w.To)
	if has, _ := w.Git().Has(c.ctx, standing.Tip, w.From, w.To); !added && !has {
		apart[w.To] = fmt.Sprintf("its branch has been moved away from commit %.12s, which is under %s", w.To, w.Refs())
	}
	return apart
}
