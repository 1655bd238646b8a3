package overview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/next"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func (g gatherer) addRuns(ctx context.Context) error {
	unended, err := run.List(g.store, run.Filter{Repo: g.repo, Unended: true})
	if err != nil {
		return err
	}
	if g.Runs, err = run.List(g.store, run.Filter{Repo: g.repo, Limit: recentRuns}); err != nil {
		return err
	}
	for _, r := range unended {
		if !slices.ContainsFunc(g.Runs, func(other run.Run) bool { return other.UUID == r.UUID }) {
			g.Runs = append(g.Runs, r)
		}
		if err := g.addUnendedRunNeeds(ctx, &r); err != nil {
			return err
		}
	}
	recent := len(g.Runs)
	err = g.addUnseen(ctx, unseen{"runs", run.Unseen, unseenRuns, g.addEndedRuns, run.MarkSeen})
	g.Runs = append(g.Runs[:recent], slices.DeleteFunc(g.Runs[recent:], func(r run.Run) bool { return !g.hasNeeds(r.UUID) })...)
	return err
}

func (g gatherer) addEndedRuns(ctx context.Context, uuids []string) (stable []string, err error) {
	listed := len(g.Runs)
	for _, uuid := range uuids {
		// One may have been collected meanwhile.
		if _, err := g.run(uuid); err != nil && !problem.Is(err, problem.UnknownName) {
			return nil, err
		}
	}
	if err := g.surveyListed(ctx); err != nil {
		return nil, err
	}
	for i := range g.Runs {
		if r := &g.Runs[i]; slices.Contains(uuids, r.UUID) {
			g.add(g.endedRunNeeds(ctx, r)...)
			if !g.isDropped(work.OfRun(r)) {
				g.add(g.pickNeeds(r)...)
			}
			if i >= listed && !g.isFollowed(r.UUID) { // a recent landing may yet be undone, and a follower may end
				stable = append(stable, r.UUID)
			}
		}
	}
	return stable, nil
}

func (g gatherer) addUnendedRunNeeds(ctx context.Context, r *run.Run) error {
	if r.Status != board.Interrupted {
		// A failed task is worth a look while the others continue.
		g.add(g.failedTaskNeeds(ctx, r, g.handle(r.Subject()))...)
		g.add(g.pickNeeds(r)...)
		return nil
	}
	since, err := g.lastEvent(r.UUID, "", r.StartTime)
	g.add(newNeed(Interrupted, r.Subject(), since,
		fmt.Sprintf("its controller died with %d of %s done", r.Count(plan.Done), text.Count(len(r.WithoutLosers()), "task")), next.Do("resume", g.handle(r.Subject()))))
	return err
}

func (g gatherer) endedRunNeeds(ctx context.Context, r *run.Run) []Need {
	name, w := g.handle(r.Subject()), work.OfRun(r)
	switch unsealed := slices.IndexFunc(r.Tasks, func(t board.Task) bool { return t.Unsealed && t.Status != plan.Failed && t.Status != plan.Dropped }); {
	case g.isDropped(w):
		return nil
	case r.Status == board.Stopped && unsealed >= 0:
		t := r.Tasks[unsealed]
		return []Need{newNeed(Unsealed, r.Subject(), r.EndTime, fmt.Sprintf("some of the work of task %s is only in %s", t.ID, t.Worktree), next.Do("resume", name))}
	case r.Status == board.Stopped:
		return nil
	case g.isDelivered(w) && !slices.ContainsFunc(r.Tasks, func(t board.Task) bool {
		// A run may open its pull request by itself, so that says nothing of the person having seen a failure.
		return t.FailedAt(board.StepQuestion) || t.Status == plan.Failed && (t.Unsealed || g.standings[r.UUID].Delivery.State == delivery.Open)
	}):
		return nil
	case r.Halt != nil:
		return []Need{newNeed(Failed, r.Subject(), r.EndTime, fmt.Sprintf("%s: %s", r.Halt.Code, r.Halt.Message), next.Do("show", name))}
	case r.Status == board.Failed && r.Count(plan.Failed) > 0:
		return g.failedTaskNeeds(ctx, r, name)
	case r.Status == board.Failed:
		return []Need{newNeed(Failed, r.Subject(), r.EndTime, "not all of its tasks are done", next.Do("resume", name))}
	}
	return g.landingNeeds(w, name, fmt.Sprintf("%s done on %s", text.Count(r.Count(plan.Done), "task"), r.Branch))
}

// failedTaskNeeds has one for each task that waits for an answer, and then those of the other failed tasks.
func (g gatherer) failedTaskNeeds(ctx context.Context, r *run.Run, name string) (needs []Need) {
	var failed []board.Task
	excused := r.Excused()
	for _, t := range r.Tasks {
		switch {
		case t.FailedAt(board.StepQuestion):
			question := strings.TrimPrefix(string(t.Reason), string(board.StepQuestion)+": ")
			need := newNeed(Question, r.Subject(), t.EndTime, "task "+t.ID+": "+question, next.Do("resume", name+"/"+t.ID, "--prompt", "ANSWER"))
			need.Task = store.Text(t.ID)
			needs = append(needs, need)
		case t.Status == plan.Failed && !excused(t):
			failed = append(failed, t)
		}
	}
	return append(needs, g.failureNeeds(ctx, r, name, failed)...)
}

// failureNeeds tells of failed tasks in one need, and in another of the tool calls that the latest was refused.
func (g gatherer) failureNeeds(ctx context.Context, r *run.Run, name string, failed []board.Task) []Need {
	if len(failed) == 0 {
		return nil
	}
	latest := slices.MaxFunc(failed, func(a, b board.Task) int { return a.EndTime.Compare(b.EndTime.Time) })
	since := latest.EndTime
	if r.EndTime.After(since.Time) {
		since = r.EndTime
	}
	need := newNeed(Failed, r.Subject(), since, fmt.Sprintf("task %s: %s", latest.ID, latest.Reason), next.Do("show", name))
	if len(failed) == 1 {
		need.Task = store.Text(latest.ID)
	} else {
		need.Text = fmt.Sprintf("%d tasks failed; %s", len(failed), need.Text)
	}
	j, err := g.jobs.Get(ctx, string(latest.Job))
	if err != nil || len(j.Last().Refusals) == 0 { // it may have failed before it had a job
		return []Need{need}
	}
	refused := newNeed(Refused, r.Subject(), since, "task "+latest.ID+" "+refusalText(j.Last().Refusals), next.Do("show", j.UUID[:8]))
	refused.Task = store.Text(latest.ID)
	return []Need{need, refused}
}

// pickNeeds has one for each set of rivals among which the person must choose.
func (g gatherer) pickNeeds(r *run.Run) (needs []Need) {
	for _, passed := range r.Picks() {
		name, of := g.handle(r.Subject()), passed[0].Try.Of
		var ids []string
		for _, t := range passed {
			ids = append(ids, t.ID)
		}
		since := slices.MaxFunc(r.Rivals(of), func(a, b board.Task) int { return a.EndTime.Compare(b.EndTime.Time) }).EndTime
		need := newNeed(Pick, r.Subject(), since, fmt.Sprintf("task %s: pick among the rivals that have passed: %s", of, strings.Join(ids, ", ")), next.Do("review", name+"/"+of))
		need.Task = store.Text(ids[0])
		needs = append(needs, need)
	}
	return needs
}
