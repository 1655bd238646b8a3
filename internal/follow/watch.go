package follow

import (
	"cmp"
	"context"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	"oarlock/internal/round"
	"oarlock/internal/work"
)

// mergeTries allows for a merge that the forge refuses only because another has just moved the base.
const mergeTries = 3

// watch is a step for work that has a pull request. A quiet one costs no request but its share of the probe.
func (f *Follower) watch(ctx context.Context, now time.Time, standing work.Standing) (time.Time, error) {
	p, err := latestProbe(ctx, f.Store, f.Forge, f.URL, now)
	switch {
	case err != nil:
		return now, err
	case p.Trouble != "":
		return f.wait(p.Due, "waits: "+p.Trouble)
	case f.InRound || !f.Tried:
		return f.round(ctx, now, standing, p.Due)
	case f.latest == nil:
		if err := f.probeAlone(ctx, now); err != nil {
			return now, err
		}
	}
	if summary, asked := p.Seen[f.URL]; asked && p.Time.After(f.read) {
		if summary != nil {
			f.see(*summary, p.Time)
		} else if err := f.probeAlone(ctx, now); err != nil { // the follower that took the probe may have another login
			return now, err
		}
	}
	if err := round.Observe(ctx, f.Store, f.Work, f.Task, f.summary(now)); err != nil {
		return now, err
	}
	if f.open() && !f.isSettled() {
		if wake, err := f.awaitRest(ctx, now); err != nil || !wake.IsZero() {
			return wake, err
		}
	} else if v := f.verdict(now, standing); f.open() && !v.merge && v.ending == "" {
		return f.wait(p.Due, v.text)
	}
	// Whatever follows is done on what the forge says now. Its own merge closes the issue too, so that comes first.
	if f.open() {
		if closed, err := f.endIfIssueClosed(ctx, now); closed || err != nil {
			return now, err
		}
	}
	return f.round(ctx, now, standing, p.Due)
}

// probeAlone is for a pull request that has just changed, and cannot wait for the shared probe.
func (f *Follower) probeAlone(ctx context.Context, now time.Time) error {
	summaries, err := f.Forge.Probe(ctx, []string{f.URL})
	if err != nil {
		return err
	}
	summary, found := summaries[f.URL]
	if !found {
		return problem.New(forge.NotFound, "%s is gone, or hidden from this login", f.URL).WithHint("check the address and: gh auth status")
	}
	f.see(summary, now)
	return nil
}

// awaitRest gives the time at which to look again, or zero once a burst of changes is over.
func (f *Follower) awaitRest(ctx context.Context, now time.Time) (time.Time, error) {
	if rests := f.restsAt(); !now.Before(rests) && f.read.Before(rests) {
		if err := f.probeAlone(ctx, now); err != nil {
			return now, err
		}
	}
	if rests := f.restsAt(); now.Before(rests) && f.open() {
		return f.wait(rests, "waits for the pull request to rest")
	}
	return time.Time{}, nil
}

// verdict is judge, with what only the follower knows.
func (f *Follower) verdict(now time.Time, standing work.Standing) verdict {
	if !f.open() {
		return verdict{}
	}
	v := f.judge(now, f.Merge)
	switch {
	case !v.merge:
	case standing.Waits():
		return verdict{ending: Ready, text: "its checks have passed; it was not merged, since not all of the work is pushed"}
	case f.Merging != f.latest.Head:
	case now.Sub(f.MergeTime) < Paced(mergeTime):
		return verdict{text: "waits for the merge"}
	default:
		return verdict{ending: Ready, text: "its checks have passed, but the forge has not carried out the merge that it agreed to"}
	}
	return v
}

// round reads the pull request and answers whatever is new. If nothing is, it acts on the verdict, or waits until the next probe.
func (f *Follower) round(ctx context.Context, now time.Time, standing work.Standing, nextProbe time.Time) (time.Time, error) {
	f.InRound = true
	if err := f.Store.Write(f.saveProgress); err != nil {
		return now, err
	}
	failpoint.Hit("follow.round")
	r, err := round.Do(ctx, f.Store, f.Work, round.Options{
		Task: f.Task, Forge: f.Forge, Limit: f.LastRound(), Retry: !f.Tried,
		Progress: func(line string) { _ = f.say(line) }, // a fault of the store shows in the round itself
	})
	if err != nil || ctx.Err() != nil {
		return now, cmp.Or(err, ctx.Err())
	}
	failpoint.Hit("follow.answered")
	for _, warning := range r.Warnings {
		f.Log("warning: " + warning)
	}
	if r.Withheld > f.withheld {
		f.withheld = r.Withheld
		f.Log("warning: " + forge.Withheld(r.Withheld, f.URL))
	}
	if r.Outcome == round.Nothing {
		// A kill may have come between the end of a round and its telling.
		record, err := round.Load(f.Store, f.Work, f.Task)
		if err != nil {
			return now, err
		}
		if last := record.Last; last != nil && last.Outcome == round.Unchanged && last.Round > f.Told {
			r = last
		}
	}
	switch r.Outcome {
	case round.Transient:
		return now, &forge.TransientError{RetryAt: r.RetryAt, Message: r.Message}
	case round.Merged:
		return now, f.end(ctx, Merged, "%s is merged", f.URL)
	case round.Closed:
		return now, f.end(ctx, Closed, "%s was closed without a merge", f.URL)
	}
	f.Tried, f.Told, f.InRound = true, r.Round, r.Outcome == round.Failed || r.Outcome == round.BudgetSpent
	if r.Outcome.NeedsPerson() {
		return now, f.giveUp(ctx, r)
	}
	if err := f.Store.Write(f.saveProgress); err != nil {
		return now, err
	}
	if r.Outcome == round.Waiting && f.latest != nil {
		return f.wait(now.Add(Paced(ProbeEvery)), r.Message)
	} else if r.Outcome != round.Nothing {
		f.Log(r.Message)
		f.sight = sight{}
		return now, nil
	}
	f.settled = r.Seen
	f.see(r.Seen.Summary, now)
	if err := round.Observe(ctx, f.Store, f.Work, f.Task, f.summary(now)); err != nil {
		return now, err
	}
	switch v := f.verdict(now, standing); {
	case f.hasNewWork(standing):
		return now, nil
	case v.merge:
		return f.merge(ctx, now)
	case v.ending != "":
		return now, f.end(ctx, v.ending, "%s", v.text)
	default:
		return f.wait(nextProbe, v.text)
	}
}

// giveUp is for a round that needs the person.
func (f *Follower) giveUp(ctx context.Context, r *round.Result) error {
	if r.Hint != "" {
		f.Log(string(r.Hint))
	}
	switch r.Outcome {
	case round.Unchanged:
		return f.end(ctx, Unchanged, "%s", r.Message)
	case round.RoundsSpent:
		return f.end(ctx, RoundsSpent, "%s", r.Message)
	case round.BudgetSpent:
		return f.end(ctx, BudgetSpent, "%s; once it has more, follow it again with: oarlock resume %s", r.Message, f.JobName)
	default:
		return f.end(ctx, Stuck, "%s", r.Message)
	}
}

func (f *Follower) merge(ctx context.Context, now time.Time) (time.Time, error) {
	head := f.latest.Head
	err := f.Forge.Merge(ctx, f.URL, head)
	failpoint.Hit("follow.merged")
	switch {
	case problem.Is(err, forge.HeadMoved):
		f.sight = sight{}
		return now, nil
	case problem.Is(err, forge.Unmergeable) || problem.Is(err, forge.Refused) && !isTransient(err):
		if f.merges++; f.merges < mergeTries {
			return f.wait(RetryTime(now, f.merges, time.Time{}), "waits: "+err.Error())
		}
		return now, f.end(ctx, Ready, "its checks have passed; %s", err)
	case err != nil:
		return now, err
	}
	f.Merging, f.MergeTime, f.sight = head, now, sight{}
	return now, f.save()
}

func isTransient(err error) bool {
	_, transient := forge.Transient(err)
	return transient
}
