package worktree

import (
	"context"
	"slices"

	"oarlock/internal/git"
)

// Theirs is what other people have changed on the branch that some work was pushed to.
type Theirs struct {
	Change
	// Whole is that together with the work that ends at WholeOf, if it was all pushed. It also has any conflict with the base as they resolved it.
	Whole   Change `json:"whole,omitzero"`
	WholeOf string `json:"wholeOf,omitzero"`
}

// Join gives one change with both the work and theirs, or false if they do not go together where the work stands. t may be nil.
func (t *Theirs) Join(ctx context.Context, repo git.Checkout, work Change) (both Change, joined bool, err error) {
	switch {
	case t == nil:
		return work, true, nil
	case work.To == t.WholeOf:
		return t.Whole, true, nil
	}
	merged, err := repo.Apply(ctx, t.From, t.To, work.To)
	if err != nil || !merged.Clean {
		return work, false, err
	}
	work.To, err = repo.WriteOwn(ctx, merged.Tree, "with others' commits", work.From)
	return work, true, err
}

// Onto gives the files of both on top of a commit, with their conflicts. t may be nil.
func (t *Theirs) Onto(ctx context.Context, repo git.Checkout, work Change, onto string) (git.Merge, error) {
	work, joined, err := t.Join(ctx, repo, work)
	if err != nil {
		return git.Merge{}, err
	}
	moved, err := repo.Apply(ctx, work.From, work.To, onto)
	if err != nil || joined {
		return moved, err
	}
	both, err := repo.Apply(ctx, t.From, t.To, moved.Tree)
	both.Clean, both.Conflicts = both.Clean && moved.Clean, slices.Compact(slices.Sorted(slices.Values(slices.Concat(moved.Conflicts, both.Conflicts))))
	return both, err
}
