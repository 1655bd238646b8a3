package web

import (
	"cmp"
	"net/http"
	"slices"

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
