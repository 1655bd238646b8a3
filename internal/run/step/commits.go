package step

import (
	"context"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// Commit makes an unsigned commit in the person's name. tree may be any name for one.
func (s Site) Commit(ctx context.Context, tree, parent, message string) (string, error) {
	return s.Repo().Write(ctx, git.Commit{Tree: tree, Parents: []string{parent}, Message: message, Author: s.Author, Committer: s.Committer})
}

// apply merges the change from base to seal into onto.
func (s Site) apply(ctx context.Context, base, seal, onto string) (git.Merge, error) {
	if base == onto {
		return git.Merge{Tree: seal + "^{tree}", Clean: true}, nil
	}
	return s.Checkout.Surviving().Apply(ctx, base, seal, onto)
}

// OnTip gives the work that an attempt starts from: the tip if there is none yet, and else the seal,
// brought onto the tip if it must be.
func (s Site) OnTip(ctx context.Context, work board.Work, tip string) (board.Work, error) {
	if work.Seal == "" {
		work.Base = tip
	}
	rebase := work.Rebase && work.Base != tip
	work.Rebase = false
	if !rebase {
		return work, nil
	}
	merge, err := s.apply(ctx, work.Base, string(work.Seal), tip)
	if err != nil {
		return work, err
	}
	commit, err := s.Commit(ctx, merge.Tree, tip, rebasedMessage)
	work.Base, work.Seal = tip, store.Text(commit)
	work.Conflicts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(work.Conflicts, merge.Conflicts))))
	return work, err
}

// leftoverMarkers lists the files in which work that had conflicts has added a conflict marker.
// Any of its files may have one, since a file can be moved or copied.
func (s Site) leftoverMarkers(ctx context.Context, work board.Work) ([]string, error) {
	if len(work.Conflicts) == 0 {
		return nil, nil
	}
	repo := s.Repo()
	changed, err := repo.Changed(ctx, work.Base, string(work.Seal))
	if err != nil {
		return nil, err
	}
	var marked []string
	for _, pattern := range []struct {
		regexp string
		in     []string
	}{
		{`^(<{7,}|>{7,}) [0-9a-f]{40}`, changed},
		{`^(<{7}|>{7}|[|]{7})( |$)`, work.Conflicts},
		{"^={7}\r?$", work.Conflicts},
	} {
		found, err := repo.Gained(ctx, work.Base, string(work.Seal), pattern.regexp)
		if err != nil {
			return nil, err
		}
		marked = append(marked, slices.DeleteFunc(found, func(path string) bool { return !slices.Contains(pattern.in, path) })...)
	}
	return slices.Compact(slices.Sorted(slices.Values(marked))), nil
}
