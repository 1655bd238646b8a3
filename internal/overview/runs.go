package overview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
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
	unseenRun := func(tx *store.Tx, repo *string, limit, offset int) ([]string, error) {
		return store.Column[string](tx, "SELECT uuid FROM runs WHERE dismissed < end_time AND (?1 IS NULL OR repo = ?1) ORDER BY end_time DESC LIMIT ?2 OFFSET ?3", repo, limit, offset)
	}
	return g.addUnseen(store.Run, unseenRun, unseenRuns, func(uuids []string) (settled []string, err error) {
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
				needs := g.endedRunNeeds(ctx, r)
				// A recent landing may yet be undone.
				if g.add(needs...); len(needs) == 0 && i >= listed {
					settled = append(settled, r.UUID)
				}
			}
		}
		g.Runs = slices.DeleteFunc(g.Runs, func(r run.Run) bool { return slices.Contains(settled, r.UUID) })
		return settled, nil
	})
}

func (g gatherer) addUnendedRunNeeds(ctx context.Context, r *run.Run) error {
	if r.Status != run.Interrupted {
		// A failed task is worth a look while the others go on.
		g.add(g.failedTaskNeeds(ctx, r, g.handle(r.Subject()))...)
		return nil
	}
	since, err := g.lastEvent(r.UUID, "", r.StartTime)
	g.add(newNeed(Interrupted, r.Subject(), since,
		fmt.Sprintf("its controller died with %d of %s done", r.Count(plan.Done), text.Count(len(r.Tasks), "task")), "oarlock resume "+g.handle(r.Subject())))
	return err
}

func (g gatherer) endedRunNeeds(ctx context.Context, r *run.Run) []Need {
	name, w := g.handle(r.Subject()), work.OfRun(r)
	switch unsealed := slices.IndexFunc(r.Tasks, func(t run.Task) bool { return t.Unsealed && t.Status != plan.Failed }); {
	case r.Status == run.Stopped && unsealed >= 0:
		t := r.Tasks[unsealed]
		return []Need{newNeed(Unsealed, r.Subject(), r.EndTime, fmt.Sprintf("some of the work of task %s is only in %s", t.ID, t.Worktree), "oarlock resume "+name)}
	case r.Status == run.Stopped:
		return nil
	case g.isDelivered(w) && !slices.ContainsFunc(r.Tasks, func(t run.Task) bool { return t.FailedAt(run.StepQuestion) || t.Unsealed && t.Status == plan.Failed }):
		return nil
	case r.Halt != nil:
		return []Need{newNeed(Failed, r.Subject(), r.EndTime, fmt.Sprintf("%s: %s", r.Halt.Code, r.Halt.Message), "oarlock show "+name)}
	case r.Status == run.Failed && r.Count(plan.Failed) > 0:
		return g.failedTaskNeeds(ctx, r, name)
	case r.Status == run.Failed:
		return []Need{newNeed(Failed, r.Subject(), r.EndTime, "not all of its tasks are done", "oarlock resume "+name)}
	}
	return g.landingNeeds(w, name, fmt.Sprintf("%s done on %s", text.Count(r.Count(plan.Done), "task"), r.Branch))
}

// failedTaskNeeds has one for each task that waits for an answer, and then those of the other failed tasks.
func (g gatherer) failedTaskNeeds(ctx context.Context, r *run.Run, name string) (needs []Need) {
	var failed []run.Task
	for _, t := range r.Tasks {
		switch {
		case t.FailedAt(run.StepQuestion):
			question := strings.TrimPrefix(string(t.Reason), string(run.StepQuestion)+": ")
			need := newNeed(Question, r.Subject(), t.EndTime, "task "+t.ID+": "+question, "oarlock resume "+name+"/"+t.ID+" --prompt ANSWER")
			need.Task = store.Text(t.ID)
			needs = append(needs, need)
		case t.Status == plan.Failed:
			failed = append(failed, t)
		}
	}
	return append(needs, g.failureNeeds(ctx, r, name, failed)...)
}

// failureNeeds tells of failed tasks in one need, and in another of the tool calls that the latest was refused.
func (g gatherer) failureNeeds(ctx context.Context, r *run.Run, name string, failed []run.Task) []Need {
	if len(failed) == 0 {
		return nil
	}
	latest := slices.MaxFunc(failed, func(a, b run.Task) int { return a.EndTime.Compare(b.EndTime.Time) })
	since := latest.EndTime
	if r.EndTime.After(since.Time) {
		since = r.EndTime
	}
	need := newNeed(Failed, r.Subject(), since, fmt.Sprintf("task %s: %s", latest.ID, latest.Reason), "oarlock show "+name)
	if len(failed) == 1 {
		need.Task = store.Text(latest.ID)
	} else {
		need.Text = fmt.Sprintf("%d tasks failed; %s", len(failed), need.Text)
	}
	j, err := g.jobs.Get(ctx, string(latest.Job))
	if err != nil || len(j.Last().Refusals) == 0 { // it may have failed before it had a job
		return []Need{need}
	}
	refused := newNeed(Refused, r.Subject(), since, "task "+latest.ID+" "+refusalText(j.Last().Refusals), "oarlock show "+j.UUID[:8])
	refused.Task = store.Text(latest.ID)
	return []Need{need, refused}
}
