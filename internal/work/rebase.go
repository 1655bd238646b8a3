package work

import (
	"context"
	"strings"

	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
)

// MoveTo works out how a run that has ended moves onto another commit.
func (w *Work) MoveTo(ctx context.Context, st *store.Store, base job.NewBase) (moved *board.NewBase, err error) {
	r := w.Run
	if start := r.ChainStart(); start != r.BaseCommit {
		contains, _ := w.Git().Contains(ctx, base.Commit, r.BaseCommit)
		if has, _ := w.Git().Has(ctx, base.Commit, start, r.BaseCommit); !contains && !has {
			return nil, problem.New(board.Needed, "run %s needs the work of run %s, which %s lacks", r.Name, r.Site.Origin.After, base.Name).
				WithHint("first: oarlock land %s", r.Site.Origin.After)
		}
	}
	moved = &board.NewBase{Commit: base.Commit, From: r.Tip}
	if base.Refusal != "" {
		cause, output, _ := strings.Cut(base.Refusal, "\n")
		moved.Refusal = board.NewFailure(board.StepLand, cause, output)
	}
	moved.Changes, err = w.Unlanded(ctx, st, base.Commit)
	return moved, err
}
