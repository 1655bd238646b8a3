package overview

import (
	"context"
	"fmt"
	"slices"

	"oarlock/internal/delivery"
	"oarlock/internal/follow"
	"oarlock/internal/job"
	"oarlock/internal/next"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// PullRequest is work whose follower is at work, or has left it to the person.
type PullRequest struct {
	// The work. For a task these are its run's, but for the name.
	Type store.SubjectType `json:"type"`
	UUID string            `json:"uuid"`
	Name string            `json:"name"`
	Task store.Text        `json:"task"`
	Repo store.Text        `json:"repo"`

	URL       store.Text      `json:"url"` // null until it is opened
	Checks    delivery.Checks `json:"checks"`
	Round     int             `json:"round"`
	LastRound int             `json:"lastRound"`
	Merge     bool            `json:"merge"`

	Follower store.Text `json:"follower"` // the job's uuid; null once that has ended
	Doing    string     `json:"doing"`
}

// Progress is its checks and its round in a few words.
func (p PullRequest) Progress() string {
	switch {
	case p.URL == "":
		return ""
	case p.Checks == delivery.NoChecks:
		return fmt.Sprintf("no checks, round %d of %d", p.Round, p.LastRound)
	}
	return fmt.Sprintf("checks %s, round %d of %d", p.Checks, p.Round, p.LastRound)
}

// Follows reports a job that is listed as the follower of a pull request.
func (o *Overview) Follows(job string) bool {
	return slices.ContainsFunc(o.PullRequests, func(p PullRequest) bool { return string(p.Follower) == job })
}

// readFollowed comes before any need is worked out, since a follower answers for its work.
func (g gatherer) readFollowed(ctx context.Context) error {
	// A follower that has died answers for nothing.
	if _, err := g.jobs.List(ctx, job.Filter{Repo: g.repo, Alone: true, Live: true}); err != nil {
		return err
	}
	all, err := store.Get(g.store, func(tx *store.Tx) ([]follow.Following, error) { return follow.List(tx, g.repo) })
	for i, f := range all {
		g.followed[f.Key()], g.followed[f.Job] = &all[i], &all[i]
	}
	return err
}

// isFollower reports a job that follows a pull request, and whose end, if it has ended, is told as that of its work.
func (g gatherer) isFollower(j *job.Job) bool {
	f := g.followed[j.UUID]
	return f != nil && f.Job == j.UUID && (!j.Status.Ended() || f.Ended() != nil)
}

// isFollowed reports that a follower will push whatever the work has that is new.
func (g gatherer) isFollowed(key string) bool {
	f := g.followed[key]
	return f != nil && f.Key() == key && f.AtWork()
}

// followerNeed is why the follower of some work has left it to the person, or nil. That lasts until the work changes or arrives.
func (g gatherer) followerNeed(key, commit string, d *delivery.Record) *Need {
	f := g.followed[key]
	if f == nil || f.Key() != key || d == nil {
		return nil
	}
	o := f.Ended()
	if !o.NeedsPerson() || o.Commit != commit || d.State != delivery.Open && d.State != delivery.None {
		return nil
	}
	need := newNeed(PullRequestStuck, f.Work, o.Time, o.Text, g.stepAfter(f, o.Ending))
	if o.Ending == follow.Ready {
		need.Kind, need.Action = ReadyToMerge, "merge it at "+f.URL
	}
	need.Task, need.URL, need.Follower = store.Text(f.Task), store.Text(f.URL), f.Job
	return &need
}

func (g gatherer) stepAfter(f *follow.Following, ending follow.Ending) *next.Step {
	name := work.Key(g.handle(f.Work), f.Task)
	switch {
	case ending == follow.Ready:
		return nil
	case f.URL == "":
		return next.Do("resume", name, "--prompt", "TEXT")
	case ending == follow.BudgetSpent:
		return next.Do("resume", name, "--from-pr", "--budget", "USD")
	case f.JobName == "":
		return next.Do("land", name, "--pr", "--follow")
	}
	return next.Do("resume", g.handle(store.Subject{Type: store.Job, UUID: f.Job, Name: f.JobName, Repo: f.Work.Repo}))
}

// addPullRequests lists the work that is followed, and adds the needs that followers have left.
func (g gatherer) addPullRequests(ctx context.Context) error {
	var listed, over []*follow.Following
	for key, f := range g.followed {
		if key == f.Key() && (f.AtWork() || f.Ended().NeedsPerson()) {
			listed = append(listed, f)
		}
	}
	slices.SortFunc(listed, func(a, b *follow.Following) int { return a.Number - b.Number })
	works := make([]*work.Work, len(listed))
	for i, f := range listed {
		works[i], _ = work.Find(ctx, g.store, f.Work, "") // gc may have taken it meanwhile
	}
	if err := g.surveyAll(ctx, slices.Clone(works)); err != nil {
		return err
	}
	for i, f := range listed {
		commit, d := follow.Standing(works[i], f.Task)
		if d == nil {
			continue
		}
		p := PullRequest{
			Type: f.Work.Type, UUID: f.Work.UUID, Name: f.Name(), Task: store.Text(f.Task), Repo: store.Text(f.Work.Repo),
			URL: d.URL, Checks: d.Checks, Round: d.Round, LastRound: f.LastRound(), Merge: f.Merge, Follower: store.Text(f.Job), Doing: f.Doing,
		}
		if !f.AtWork() {
			need := g.followerNeed(f.Key(), commit, d)
			if need == nil {
				if commit != f.Outcome.Commit || d.State.Arrived() { // a drop may be undone, and a pull request reopened
					over = append(over, f)
				}
				continue
			}
			if f.InRound { // the need tells of the work's failure, and has the step that continues the round
				g.NeedsYou = slices.DeleteFunc(g.NeedsYou, func(n Need) bool {
					return n.Kind == Failed && n.UUID == need.UUID && (n.Type == store.Job || n.Task != "" && (f.Task == "" || n.Task == need.Task))
				})
			}
			g.add(*need)
			p.Follower, p.Doing = "", "waits for you"
		}
		if p.URL != "" || f.AtWork() {
			g.PullRequests = append(g.PullRequests, p)
		}
	}
	if len(over) == 0 {
		return nil
	}
	return g.store.Write(func(tx *store.Tx) error { return follow.Retire(tx, over) })
}

// dropDismissedPullRequests leaves out those that neither a follower nor the person has to see to.
func (g gatherer) dropDismissedPullRequests(context.Context) error {
	g.PullRequests = slices.DeleteFunc(g.PullRequests, func(p PullRequest) bool {
		return p.Follower == "" && !slices.ContainsFunc(g.NeedsYou, func(n Need) bool { return n.URL == p.URL })
	})
	return nil
}
