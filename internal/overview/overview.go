// Package overview answers "who needs me?", and gathers what is at work beside that.
// The terminal, the dashboard and notifications all show this one value.
package overview

import (
	"context"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/cost"
	"oarlock/internal/fleet"
	"oarlock/internal/follow"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/limit"
	"oarlock/internal/next"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// Overview is what `status --json` prints.
type Overview struct {
	NeedsYou []Need         `json:"needsYou"`
	Agents   []agent.Record `json:"agents"` // the live ones
	// Jobs and Runs are those that have not ended, the latest that have, and those that NeedsYou names.
	// A plan's jobs are left to its run.
	Jobs []*job.Job `json:"jobs"`
	Runs []run.Run  `json:"runs"`
	// PullRequests are those that are followed, or that a follower has left to the person.
	PullRequests []PullRequest `json:"pullRequests"`
	Limits       []limit.Limit `json:"limits"`
	Fleet        fleet.Record  `json:"fleet"`
}

// So much of what has ended is read, which keeps the time of Gather the same however long the history.
const (
	recentJobs = 10
	recentRuns = 5
	// Older ones come up as these are dismissed.
	unseenJobs = 50
	unseenRuns = 20
)

// Gather reads the overview of one repository, or of all for nil. Like any read, it notices deaths.
func Gather(ctx context.Context, s *store.Store, repo *string) (*Overview, error) {
	if err := claim.Refresh(ctx, s, repo); err != nil {
		return nil, err
	}
	return newGatherer(s, repo).gather(ctx)
}

func newGatherer(s *store.Store, repo *string) gatherer {
	return gatherer{
		Overview: &Overview{NeedsYou: []Need{}, PullRequests: []PullRequest{}}, store: s, jobs: supervisor.New(s), repo: repo,
		survey: func(ctx context.Context, works []*work.Work) ([]work.Standing, error) {
			return work.Survey(ctx, s, works)
		},
		standings: map[string]work.Standing{}, soleName: map[string]bool{}, followed: map[string]*follow.Following{},
	}
}

func (g gatherer) gather(ctx context.Context) (*Overview, error) {
	// Jobs come before agents, since a job that is found dead ends its agent.
	for _, step := range []func(context.Context) error{
		g.readFollowed, g.addJobs, g.addRuns, g.addPullRequests, g.addAgents, g.addLetters, g.addCleanups, g.addLimits, g.addFleet, g.dropDismissed,
		g.dropDismissedPullRequests, g.surveyListed,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(g.NeedsYou, byUrgency)
	slices.SortStableFunc(g.Jobs, func(a, b *job.Job) int { return a.StartTime.Compare(b.StartTime.Time) })
	slices.SortStableFunc(g.Runs, func(a, b run.Run) int { return a.StartTime.Compare(b.StartTime.Time) })
	return g.Overview, nil
}

type gatherer struct {
	*Overview
	store *store.Store
	jobs  *supervisor.Jobs
	repo  *string
	only  []string // if not nil, the ended jobs and runs to look at, in place of the newest

	survey    work.Surveyor
	standings map[string]work.Standing     // by uuid
	soleName  map[string]bool              // by uuid
	followed  map[string]*follow.Following // by the work's key, and by the follower's uuid
}

func (g gatherer) add(needs ...Need) { g.NeedsYou = append(g.NeedsYou, needs...) }

func (g gatherer) addLimits(context.Context) (err error) {
	g.Limits, err = store.Get(g.store, limit.InForce)
	return err
}

func (g gatherer) addFleet(context.Context) (err error) {
	g.Fleet, err = store.Get(g.store, func(tx *store.Tx) (fleet.Record, error) { return fleet.Read(tx, g.repo) })
	if err != nil || g.Fleet.Problem == "" || len(g.Fleet.Queue) == 0 {
		return err
	}
	first := g.Fleet.Queue[0]
	about := store.Subject{Type: store.Job, UUID: first.Job, Name: first.Name, Repo: string(first.Repo)}
	g.add(newNeed(Settings, about, first.Since, "no agent starts until this is fixed: "+string(g.Fleet.Problem), next.Do("doctor", "")))
	return nil
}

// Queued reports a job that is listed in the fleet's queue.
func (o *Overview) Queued(job string) bool {
	return slices.ContainsFunc(o.Fleet.Queue, func(w fleet.Waiter) bool { return w.Job == job })
}

// job reads a job into the overview, unless it is there.
func (g gatherer) job(ctx context.Context, uuid string) (*job.Job, error) {
	if i := slices.IndexFunc(g.Jobs, func(j *job.Job) bool { return j.UUID == uuid }); i >= 0 {
		return g.Jobs[i], nil
	}
	j, err := g.jobs.Get(ctx, uuid)
	if err == nil {
		g.Jobs = append(g.Jobs, j)
	}
	return j, err
}

// run reads a run into the overview, unless it is there.
func (g gatherer) run(uuid string) (*run.Run, error) {
	if i := slices.IndexFunc(g.Runs, func(r run.Run) bool { return r.UUID == uuid }); i >= 0 {
		return &g.Runs[i], nil
	}
	r, err := run.Get(g.store, uuid)
	if err == nil {
		g.Runs = append(g.Runs, *r)
	}
	return r, err
}

// Spend adds up the cost of the listed jobs and runs. It is nil if none reported one.
func (o *Overview) Spend() *float64 {
	var total *float64
	for _, j := range o.Jobs {
		total = cost.Sum(total, j.Usage().CostUSD)
	}
	for i := range o.Runs {
		total = cost.Sum(total, o.Runs[i].CostUSD)
	}
	return total
}
