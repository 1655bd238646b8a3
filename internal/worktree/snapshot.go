package worktree

import (
	"context"
	"slices"
)

// Snapshot is the work in a tree as it stands.
type Snapshot struct {
	From, Head string
	Files      string // a git tree
	// New says that it is other work than the last seal has.
	New bool
	// Unsealed says why a seal could not hold all of it, and Unfinished that there could be none.
	Unsealed   string
	Unfinished bool
}

// Snapshot gives what a seal would have now. Unlike a seal it may be taken while a job works in the tree,
// whose index and HEAD it leaves alone.
func (t *Tree) Snapshot(ctx context.Context, work Work) (Snapshot, error) {
	r, err := t.read(ctx, t.Checkout, work, true)
	defer r.close()
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{From: r.from, Head: r.head, Files: r.files, Unsealed: r.unfinished, Unfinished: r.unfinished != ""}
	if len(r.unsealable) > 0 && !s.Unfinished {
		s.Unsealed = (&UnsealedError{Root: t.Root, Paths: slices.Compact(slices.Sorted(slices.Values(r.unsealable)))}).Error()
	}
	sealed, err := t.TreeOf(ctx, r.Last.To)
	s.New = (sealed != r.files || r.from != r.Last.From) && !r.onlyLooking()
	return s, err
}
