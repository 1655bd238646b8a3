package overview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/next"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func (g gatherer) addJobs(ctx context.Context) (err error) {
	if g.Jobs, err = g.jobs.List(ctx, job.Filter{Repo: g.repo, Alone: true, Limit: recentJobs}); err != nil {
		return err
	}
	for _, j := range g.Jobs {
		if !j.Unwatched {
			continue
		}
		since, err := g.lastEvent(j.UUID, job.EventUnwatched, j.Last().StartTime)
		if err != nil {
			return err
		}
		g.add(newNeed(Interrupted, j.Subject(), since, "its shim has died, so nothing enforces its limits", next.Do("resume", "", "--all")))
	}
	recent := len(g.Jobs)
	err = g.addUnseen(ctx, unseen{"jobs", supervisor.Unseen, unseenJobs, g.addEndedJobs, supervisor.MarkSeen})
	g.Jobs = append(g.Jobs[:recent], slices.DeleteFunc(g.Jobs[recent:], func(j *job.Job) bool { return !g.hasNeeds(j.UUID) })...)
	return err
}

func (g gatherer) addEndedJobs(ctx context.Context, uuids []string) (stable []string, err error) {
	jobs, err := g.jobs.List(ctx, job.Filter{UUIDs: uuids})
	var works []*work.Work
	for _, j := range jobs {
		works = append(works, work.OfJob(j))
	}
	if err := cmp.Or(err, g.noteSoleNames(uuids), g.surveyAll(ctx, works)); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		g.add(g.endedJobNeeds(j)...)
		recent := slices.ContainsFunc(g.Jobs, func(listed *job.Job) bool { return listed.UUID == j.UUID })
		if !recent {
			g.Jobs = append(g.Jobs, j)
		}
		if (!recent || j.Worktree == nil) && !g.isFollowed(j.UUID) { // a recent landing may yet be undone, and a follower may end
			stable = append(stable, j.UUID)
		}
	}
	return stable, nil
}

// noteSoleNames finds, in one query, those of the jobs whose name nothing else has had.
func (g gatherer) noteSoleNames(uuids []string) error {
	sole, err := store.ReadColumn[string](g.store, `SELECT uuid FROM jobs j WHERE uuid IN (SELECT value FROM json_each(?))
			AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = j.name AND rowid <> j.rowid)
			AND NOT EXISTS (SELECT 1 FROM runs WHERE name = j.name)
			AND NOT EXISTS (SELECT 1 FROM agents WHERE name = j.name AND job IS NOT j.uuid)`, store.JSON(uuids))
	for _, uuid := range sole {
		g.soleName[uuid] = true
	}
	return err
}

func (g gatherer) endedJobNeeds(j *job.Job) (needs []Need) {
	name, w := g.handle(j.Subject()), work.OfJob(j)
	hasWork := w != nil && (!g.standings[j.UUID].Empty || w.Unsealed != "")
	if g.isFollower(j) || g.isDropped(w) || hasWork && g.isDelivered(w) && j.Question == "" {
		return nil
	}
	if !hasWork && !g.named(j.Subject(), j.Repo) {
		return nil // the person has started it again
	}
	add := func(kind Kind, what string, step *next.Step) {
		needs = append(needs, newNeed(kind, j.Subject(), j.EndTime, what, step))
	}
	resume := j.NextStep()
	if resume != nil {
		resume.Target = name
	}
	switch {
	case j.Status == job.Lost:
		add(Lost, joinText(j.Summary(), j.Evidence), resume)
	case j.Status == job.Stopped && j.Interrupted:
		add(Interrupted, joinText(j.Summary(), j.Evidence), resume)
	case j.Reason == reason.Unsealed:
	case j.Status == job.Failed:
		add(Failed, joinText(j.Summary(), cmp.Or(j.Fix, ownError(j))), resume)
	case j.Question != "":
		add(Question, j.Question, resume)
	}
	if w != nil {
		needs = append(needs, g.landingNeeds(w, name, "its work is on "+w.Branch)...)
	}
	if refusals := j.Last().Refusals; len(refusals) > 0 {
		add(Refused, refusalText(refusals), next.Do("show", name))
	}
	return needs
}

// ownError is what a job that runs oarlock itself has failed with.
func ownError(j *job.Job) string {
	if j.Spec.Purpose == "" {
		return ""
	}
	output, _ := j.Output(4 << 10) // it has failed all the same
	if _, said, ok := strings.Cut("\n"+text.LastLines(strings.TrimSpace(output), 1), "\noarlock: "); ok {
		return text.Line(said, 300)
	}
	return ""
}

func joinText(first, second string) string { return strings.TrimSuffix(first+"; "+second, "; ") }

func refusalText(refusals []adapter.Refusal) string {
	first := refusals[0]
	return fmt.Sprintf("was refused %s; %s would allow %s: %s", text.Count(len(refusals), "tool call"), first.Flag, first.Tool, text.Line(first.Input, 200))
}

// addCleanups adds each job and run for which a release has failed.
func (g gatherer) addCleanups(ctx context.Context) error {
	resources, err := store.Get(g.store, (*store.Tx).Unreleased)
	told := map[string]bool{}
	for _, r := range resources {
		if g.repo != nil && string(r.Repo) != *g.repo || told[r.Owner] {
			continue
		}
		told[r.Owner] = true
		var owner store.Subject
		if j, err := g.job(ctx, r.Owner); err == nil {
			owner = j.Subject()
		} else if run, err := g.run(r.Owner); err == nil {
			owner = run.Subject()
		} else {
			continue // doctor reports a resource with no owner
		}
		g.add(newNeed(Cleanup, owner, r.Time, fmt.Sprintf("its %s could not be removed: %s", r.Kind, r.Failure), next.Do("gc", "")))
	}
	return err
}
