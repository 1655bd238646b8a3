package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

type jobView struct {
	*job.Job
	Run      *run.Run // that it works for
	Prompt   string
	Landing  landing
	Launched []launchView // the latest first
	Log      *logView     // nil in a refresh
}

type launchView struct {
	job.Launch
	Number int // 0 for the worktree's setup
}

func (s *Server) job(r *http.Request) (*job.Job, error) {
	subject, err := s.subject(r, store.Job)
	if err != nil {
		return nil, err
	}
	return s.jobs.Get(r.Context(), subject.UUID)
}

func (s *Server) jobPage(r *http.Request) (page, error) {
	j, err := s.job(r)
	if problem.Is(err, problem.UnknownName) {
		return s.workerJobPage(r, err)
	}
	if err != nil {
		return page{}, err
	}
	v, section := jobView{Job: j}, "jobs"
	if owner := j.Spec.Owner.Run; owner != "" {
		// A worker has a run's jobs but no record of the run.
		if v.Run, err = run.Peek(s.store, owner); err != nil && !problem.Is(err, problem.UnknownName) {
			return page{}, err
		}
		section = "runs"
	}
	if v.Prompt, err = s.jobs.Prompt(j.UUID); err != nil {
		return page{}, err
	}
	if v.Landing, err = s.landing(r.Context(), work.OfJob(j)); err != nil {
		return page{}, err
	}
	launches := 0
	for _, l := range j.History {
		view := launchView{Launch: l}
		if !l.Setup {
			launches++
			view.Number = launches
		}
		v.Launched = append(v.Launched, view)
	}
	slices.Reverse(v.Launched)
	if !refreshing(r) {
		v.Log, err = readLog(j, r.URL.Query())
	}
	return page{"job", j.Name, section, v}, err
}

// workerJobPage shows a job of a run on a cluster, of which this machine has no record.
func (s *Server) workerJobPage(r *http.Request, unknown error) (page, error) {
	j, err := run.FindWorkerJob(s.store, r.PathValue("name"))
	if err != nil || j == nil {
		return page{}, cmp.Or(err, unknown)
	}
	v := struct {
		*run.WorkerJob
		Output string
	}{WorkerJob: j}
	if !refreshing(r) {
		v.Output, _, err = j.Log(r.Context(), s.store)
	}
	return page{"worker-job", j.Task, "runs", v}, err
}

func (s *Server) stopJob(r *http.Request) (outcome, error) {
	subject, err := s.subject(r, store.Job)
	if err != nil {
		return outcome{}, err
	}
	return s.endJob(r.Context(), subject.UUID)
}

func (s *Server) endJob(ctx context.Context, uuid string) (outcome, error) {
	j, err := s.jobs.Stop(ctx, uuid)
	if err != nil {
		return outcome{}, err
	}
	result := outcome{j.Name + " has ended: " + j.Summary(), j.Warnings()}
	if j.CleanupIncomplete {
		result.Warnings = append(result.Warnings, "some of its processes may be left; try again with: oarlock gc")
	}
	return result, nil
}

func (s *Server) resumeJob(r *http.Request) (outcome, error) {
	j, err := s.job(r)
	if err != nil {
		return outcome{}, err
	}
	if j.Spec.Owner.Run != "" {
		return outcome{}, problem.New(problem.Usage, "%s works for a run, which decides when it goes on", j.Name).WithHint("resume the run")
	}
	spec := job.ResumeSpec{Prompt: typed(r, "prompt"), Fresh: r.Form.Has("fresh")}
	if budget := r.Form.Get("budget"); budget != "" {
		if spec.BudgetUSD, err = strconv.ParseFloat(budget, 64); err != nil || !(spec.BudgetUSD > 0 && spec.BudgetUSD < 1e9) {
			return outcome{}, problem.New(problem.InvalidInput, "%.40q is not a budget", budget).WithHint("give dollars, such as 2.50")
		}
	}
	resumed, err := s.jobs.Resume(r.Context(), j.UUID, spec)
	return outcome{resumed.Message, resumed.Warnings}, err
}
