package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/overview"
	"oarlock/internal/run"
	"oarlock/internal/work"
)

// status answers what `status --json` prints where the dashboard was started, or with ?all what `status --all --json` does.
func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	repo := s.options.Repo
	if r.URL.Query().Has("all") {
		repo = nil
	}
	o, err := func() (*overview.Overview, error) {
		defer s.renders.takeTurn()()
		return overview.Gather(r.Context(), s.store, repo)
	}()
	if err != nil {
		writeProblem(w, httpStatus(err), err)
		return
	}
	writeJSON(w, http.StatusOK, o)
}

// agentsShown keeps a repository's jobs and runs within reach. The most urgent agents come first.
const agentsShown = 50

type overviewView struct {
	*overview.Overview
	Needs                       []needView
	Repos                       []*repoView
	Working, LiveJobs, LiveRuns int
}

type needView struct {
	overview.Need
	Label, Look string
	Landing     landing  // if the need is to land
	Run         *run.Run // if the need is a run's
	ShowRepo    bool
}

type repoView struct {
	Repo, Folder string
	Agents       []agent.Record
	MoreAgents   int
	Jobs         []*job.Job
	Runs         []run.Run
}

func (s *Server) overviewPage(r *http.Request) (page, error) {
	o, err := s.watcher.Gather(r.Context(), nil)
	if err != nil {
		return page{}, err
	}
	v := overviewView{Overview: o}
	in := func(repo string) *repoView {
		if i := slices.IndexFunc(v.Repos, func(r *repoView) bool { return r.Repo == repo }); i >= 0 {
			return v.Repos[i]
		}
		v.Repos = append(v.Repos, &repoView{Repo: repo, Folder: git.Folder(repo)})
		return v.Repos[len(v.Repos)-1]
	}
	byUrgency(o.Agents)
	for _, a := range o.Agents {
		if o.Queued(string(a.Job)) {
			continue
		}
		repo := in(string(a.Repo))
		if len(repo.Agents) < agentsShown {
			repo.Agents = append(repo.Agents, a)
		} else {
			repo.MoreAgents++
		}
		v.Working += oneIf(a.Activity == agent.Working)
	}
	jobs, runs := map[string]*job.Job{}, map[string]*run.Run{}
	for _, j := range slices.Backward(o.Jobs) {
		if o.Queued(j.UUID) || o.Follows(j.UUID) {
			continue
		}
		repo := in(j.Repo)
		jobs[j.UUID], repo.Jobs = j, append(repo.Jobs, j)
		v.LiveJobs += oneIf(!j.Status.Ended())
	}
	for _, r := range slices.Backward(o.Runs) {
		repo := in(r.Subject().Repo)
		runs[r.UUID], repo.Runs = &r, append(repo.Runs, r)
		v.LiveRuns += oneIf(r.Status.Live())
	}
	for _, repo := range v.Repos {
		slices.SortStableFunc(repo.Jobs, func(a, b *job.Job) int { return oneIf(a.Status.Ended()) - oneIf(b.Status.Ended()) })
		slices.SortStableFunc(repo.Runs, func(a, b run.Run) int { return oneIf(b.Status.Live()) - oneIf(a.Status.Live()) })
	}
	slices.SortFunc(v.Repos, func(a, b *repoView) int {
		return cmp.Or(oneIf(b.Repo == s.homeRepo())-oneIf(a.Repo == s.homeRepo()), strings.Compare(a.Repo, b.Repo))
	})
	for _, n := range o.NeedsYou {
		label, look := describeNeed(n.Kind)
		need := needView{Need: n, Label: label, Look: look, Run: runs[n.UUID], ShowRepo: len(v.Repos) > 1}
		switch {
		case n.Kind != overview.ReadyToLand && n.Kind != overview.LandRefused:
		case need.Run != nil:
			need.Landing = s.landingOf(work.OfRun(need.Run))
		case jobs[n.UUID] != nil:
			need.Landing = s.landingOf(work.OfJob(jobs[n.UUID]))
		}
		v.Needs = append(v.Needs, need)
	}
	if err := s.addStandings(r.Context(), v.Needs); err != nil {
		return page{}, err
	}
	title := "Overview"
	if len(v.Needs) > 0 {
		title = fmt.Sprintf("(%d) Overview", len(v.Needs))
	}
	return page{"overview", title, "overview", v}, nil
}

// addStandings starts no git, since the watcher has just surveyed the same work.
func (s *Server) addStandings(ctx context.Context, needs []needView) error {
	var works []*work.Work
	var landings []*landing
	for i := range needs {
		if l := &needs[i].Landing; l.Work != nil {
			works, landings = append(works, l.Work), append(landings, l)
		}
	}
	standings, err := s.watcher.Survey(ctx, works)
	for i, standing := range standings {
		landings[i].Standing = standing
	}
	return err
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func describeNeed(kind overview.Kind) (label, look string) {
	known := map[overview.Kind]struct{ label, look string }{
		overview.Permission:       {"asks for permission", "needs-input"},
		overview.Question:         {"asks you", "question"},
		overview.Pick:             {"waits for your pick", "question"},
		overview.Message:          {"wrote to you", "message"},
		overview.Blocked:          {"is blocked", "blocked"},
		overview.IdleHolder:       {"waits for an idle agent", "waiting"},
		overview.Interrupted:      {"was interrupted", "lost"},
		overview.Lost:             {"was lost", "lost"},
		overview.Failed:           {"failed", "failed"},
		overview.Refused:          {"lacked a permission", "blocked"},
		overview.Unsealed:         {"has work that is not sealed", "failed"},
		overview.LandRefused:      {"could not land", "failed"},
		overview.ReadyToLand:      {"is ready to land", "landed"},
		overview.PullRequestStuck: {"has a pull request that is stuck", "failed"},
		overview.ReadyToMerge:     {"is ready to merge", "landed"},
		overview.Cleanup:          {"left something behind", "needs-input"},
		overview.Settings:         {"waits for config.yaml", "blocked"},
		overview.Undone:           {"has lost an edit", "failed"},
	}[kind]
	return cmp.Or(known.label, string(kind)), cmp.Or(known.look, "needs-input")
}

// Resumable reports that the next step is a plain resume. A spent budget or a full context takes a choice, on the job's page.
func (n needView) Resumable() bool {
	if n.Kind == overview.Failed && n.Run != nil {
		return !n.Run.Status.Live() && n.Run.Halt == nil
	}
	return n.Next != nil && n.Next.Verb == "resume" && n.Next.Target != "" && len(n.Next.Flags) == 0
}
