package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"oarlock/internal/overview"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// ReportSpan is how far back a report goes unless it is told.
const ReportSpan = 24 * time.Hour

// Report tells what was done in the last so long, in the caller's repository or in all.
func (c *Control) Report(ctx context.Context, span time.Duration, all bool) (*overview.Report, error) {
	if span <= 0 {
		return nil, problem.New(problem.Usage, "a report must cover some time").WithHint("give one such as 12h or 7d")
	}
	return overview.MakeReport(ctx, c.Store, c.Scope(all), store.At(time.Now().Add(-span)))
}

// Pieces gives the jobs and tasks that some names mean, where a run means its tasks. With no name it gives all of the
// caller's repository, however old.
func (c *Control) Pieces(ctx context.Context, names ...string) (pieces []overview.Piece, err error) {
	if len(names) == 0 {
		return overview.Pieces(ctx, c.Store, c.Scope(false), store.Time{})
	}
	for _, name := range names {
		t, err := c.resolveWork(ctx, name, store.Run, store.Job)
		if err != nil {
			return nil, err
		}
		found, err := overview.PiecesOf(ctx, c.Store, c.Scope(false), t.Subject)
		if err != nil {
			return nil, err
		}
		if t.Task != "" {
			found = slices.DeleteFunc(found, func(p overview.Piece) bool {
				return !strings.EqualFold(p.Task, t.Task) && (p.Try == nil || !strings.EqualFold(p.Try.Of, t.Task))
			})
		}
		if len(found) == 0 {
			_, err := run.GetTask(c.Store, &run.Run{UUID: t.UUID, Name: t.Name}, t.Task) // for its refusal, which suggests an id
			return nil, err
		}
		for _, p := range found {
			if !slices.ContainsFunc(pieces, func(other overview.Piece) bool { return other.Handle == p.Handle }) {
				pieces = append(pieces, p)
			}
		}
	}
	return pieces, nil
}
