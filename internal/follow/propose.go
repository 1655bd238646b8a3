package follow

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/work"
)

// mostRebases bounds how often an issue's work is sent back because its base has moved before it had a pull request.
const mostRebases = 2

// awaitWork is for work that an agent has, outside a round.
func (f *Follower) awaitWork(ctx context.Context, now time.Time) (time.Time, error) {
	f.sight = sight{} // much may happen meanwhile
	if f.issueRead.IsZero() {
		f.issueRead = now // it has just been taken
	}
	if !now.Before(f.issueRead.Add(Paced(issueEvery))) {
		if closed, err := f.endIfIssueClosed(ctx, now); closed || err != nil {
			return now, err
		}
	}
	return f.wait(now.Add(Paced(workEvery)), "waits for the work to end")
}

// endIfIssueClosed stops work that nobody wants any more. It leaves a pull request open.
func (f *Follower) endIfIssueClosed(ctx context.Context, now time.Time) (closed bool, err error) {
	if f.Issue == "" {
		return false, nil
	}
	issue, err := f.Forge.Issue(ctx, f.Issue)
	if err != nil && !problem.Is(err, forge.NotFound) {
		return false, err
	}
	if f.issueRead = now; err == nil && issue.State != forge.Closed {
		return false, nil
	}
	if err := f.Verbs.Stop(ctx, f.Key()); err != nil {
		return false, err
	}
	failpoint.Hit("follow.stopped")
	return true, f.end(ctx, IssueClosed, "its issue has been closed: %s", f.Issue)
}

// hasNewWork reports that the person has revised the work since it was pushed.
func (f *Follower) hasNewWork(standing work.Standing) bool {
	return standing.Waits() && f.work.Stage == work.Succeeded && standing.Tip != f.proposed
}

// propose pushes work that has ended, and opens its pull request if it has none.
func (f *Follower) propose(ctx context.Context, now time.Time, standing work.Standing) (time.Time, error) {
	if closed, err := f.endIfIssueClosed(ctx, now); closed || err != nil {
		return now, err
	}
	if f.work.Stage != work.Succeeded {
		return now, f.end(ctx, NotProposed, "%s has no pull request, since it has ended as %s", f.Name(), f.work.Outcome)
	}
	if f.work.Empty() {
		return now, f.end(ctx, Unchanged, "its agent has changed nothing, so there is no pull request")
	}
	if err := f.say("pushes the work"); err != nil {
		return now, err
	}
	var update string
	if f.URL != "" {
		update = string(standing.Delivery.URL)
	}
	landed, err := f.Verbs.Propose(ctx, f.Key(), update)
	failpoint.Hit("follow.proposed")
	switch {
	case problem.Is(err, land.NotOpen): // since the last look; a round finds out what has become of it
		_, err := f.round(ctx, now, standing, now)
		return now.Add(Paced(ProbeEvery)), err
	case err != nil:
		return f.afterRefusal(ctx, now, err)
	case landed.How != work.PullRequest:
		return now, f.end(ctx, Merged, "%s already has the work", landed.Base)
	}
	f.Log("pushed to " + string(landed.URL))
	f.URL, f.sight, f.proposed = string(landed.URL), sight{}, standing.Tip
	return now, f.save()
}

func (f *Follower) afterRefusal(ctx context.Context, now time.Time, cause error) (time.Time, error) {
	p := problem.Of(cause)
	_, transient := forge.Transient(cause)
	switch {
	case transient, ctx.Err() != nil, slices.Contains([]problem.Code{problem.LockBusy, problem.JobRunning, forge.Missing, forge.LoggedOut}, p.Code),
		p.Code.ExitStatus() == problem.Usage.ExitStatus():
		return now, cause
	case errors.Is(cause, land.ErrUnreachable):
		return now, &forge.TransientError{Message: p.Message}
	}
	standing, err := f.work.Standing(ctx, f.Store)
	if err != nil {
		return now, err
	}
	refusal := standing.Refusal
	if f.URL != "" || f.Rebases == mostRebases || refusal == nil || refusal.Next == nil || !slices.Equal(refusal.Next.Flags, []string{"--rebase"}) {
		return now, f.end(ctx, NotProposed, "%s", p.Sentence())
	}
	f.Rebases++
	if err := f.say("sends the work back, since it no longer fits its base"); err != nil {
		return now, err
	}
	_, task, _ := strings.Cut(refusal.Next.Target, "/")
	return now, f.Verbs.Rebase(ctx, work.Key(f.Work.UUID, task))
}
