package intake

import (
	"context"
	"maps"
	"slices"
	"time"

	"oarlock/internal/delivery"
	"oarlock/internal/follow"
	"oarlock/internal/overview"
	"oarlock/internal/round"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/work"
)

// count is how the issues that were taken stand.
type count struct {
	open       []string // the names of the runs that count toward MaxOpen
	unproposed int      // those that are on their way to a pull request
}

// issueWork is an issue's run, with its follower if it has one.
type issueWork struct {
	taken
	*work.Work
	following *follow.Following
}

// tend finishes the takes that were cut off, follows again the failed runs that the person has resumed, and counts.
func (in *Intake) tend(ctx context.Context, now time.Time) (c count, err error) {
	all, err := in.readWork(ctx)
	if err != nil {
		return c, err
	}
	if err := in.probeUnfollowed(ctx, all, now); err != nil {
		return c, err
	}
	works, uuids := make([]*work.Work, len(all)), make([]string, len(all))
	for i, w := range all {
		works[i], uuids[i] = w.Work, w.UUID
	}
	standings, err := work.Survey(ctx, in.Store, works)
	if err != nil || len(all) == 0 {
		return c, err
	}
	needs, err := overview.NeedsOf(ctx, in.Store, &in.Repo, uuids)
	if err != nil {
		return c, err
	}
	for i, w := range all {
		state, f := standings[i].Delivery.State, w.following
		if state.Arrived() {
			if err := (taken{w.url, merged, w.run}).save(in.Store); err != nil {
				return c, err
			}
			continue
		}
		followed := f != nil && f.AtWork()
		if w.wasResumed() && state == delivery.None {
			if err := in.follow(ctx, w.Run, w.url); err != nil {
				return c, err
			}
			followed = true
		}
		if followed && f.URL == "" {
			c.unproposed++
		}
		if followed || w.Run.EndTime.IsZero() || state == delivery.Open || slices.ContainsFunc(needs, func(n overview.Need) bool {
			return n.UUID == w.UUID && n.Kind != overview.Cleanup
		}) {
			c.open = append(c.open, w.Name)
		}
	}
	return c, nil
}

// wasResumed reports a run that has been given another go since its follower gave up on it.
func (w issueWork) wasResumed() bool {
	if w.following == nil || w.following.URL != "" {
		return false
	}
	o := w.following.Ended()
	return o != nil && o.Ending.GaveUp() && (w.Stage == work.AtWork || w.Run.Status == board.Succeeded && w.EndTime.After(o.Time.Time))
}

func (in *Intake) readWork(ctx context.Context) (all []issueWork, err error) {
	issues, err := unfinished(in.Store, in.Repo, in.Label)
	if err != nil {
		return nil, err
	}
	for _, t := range issues {
		if t.stage == starting {
			if err := in.finishTaking(ctx, t); err != nil {
				return nil, err
			}
			return in.readWork(ctx)
		}
		r, err := run.Get(in.Store, t.run)
		if err != nil {
			return nil, err
		}
		f, err := follow.Of(in.Store, t.run)
		if err != nil {
			return nil, err
		}
		all = append(all, issueWork{t, work.OfRun(r), f})
	}
	return all, nil
}

// probeUnfollowed finds out what has become of the pull requests that were left to the person. Nothing else would free their places.
func (in *Intake) probeUnfollowed(ctx context.Context, all []issueWork, now time.Time) error {
	left := make(map[string]*work.Work)
	for _, w := range all {
		if f := w.following; f != nil && f.URL != "" && !f.AtWork() && (f.Ended() == nil || f.Ended().Ending != follow.Closed) {
			left[f.URL] = w.Work
		}
	}
	if len(left) == 0 || now.Before(in.nextProbe) {
		return nil
	}
	summaries, err := in.Forge.Probe(ctx, slices.Sorted(maps.Keys(left)))
	if err != nil {
		return err
	}
	in.nextProbe = now.Add(follow.Paced(follow.ProbeEvery))
	for url, summary := range summaries {
		if err := round.Observe(ctx, in.Store, left[url].Subject, "", summary); err != nil {
			return err
		}
	}
	return nil
}
