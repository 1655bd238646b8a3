package web

import (
	"net/http"
	"slices"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// tasksPerPage bounds a run's table and timeline.
const tasksPerPage = 250

type runView struct {
	*run.Run
	Landing  landing
	Graph    *graphView
	Timeline *timeline
	Shown    []run.Task
	Only     plan.Status // the status to which Shown is narrowed
	// Page counts from 1. Previous and Next are 0 if there is no such page.
	Page, Previous, Next int
}

func (s *Server) run(r *http.Request) (*run.Run, error) {
	subject, err := s.subject(r, store.Run)
	if err != nil {
		return nil, err
	}
	return run.Get(s.store, subject.UUID)
}

func (s *Server) runPage(r *http.Request) (page, error) {
	record, err := s.run(r)
	if err != nil {
		return page{}, err
	}
	v := runView{Run: record, Only: plan.Status(r.URL.Query().Get("status")), Page: 1}
	if r.URL.Query().Has("page") {
		n, err := number(r.URL.Query().Get("page"))
		if err != nil {
			return page{}, err
		}
		v.Page = int(min(max(n, 1), plan.MaxTasks))
	}
	v.Shown = slices.DeleteFunc(slices.Clone(record.Tasks), func(t run.Task) bool { return v.Only != "" && t.Status != v.Only })
	v.Previous, v.Shown = v.Page-1, v.Shown[min((v.Page-1)*tasksPerPage, len(v.Shown)):]
	if len(v.Shown) > tasksPerPage {
		v.Next, v.Shown = v.Page+1, v.Shown[:tasksPerPage]
	}
	if v.Landing, err = s.landing(r.Context(), work.OfRun(record)); err != nil {
		return page{}, err
	}
	if v.Graph, err = s.graph(record); err != nil {
		return page{}, err
	}
	ids := make([]string, len(v.Shown))
	for i, t := range v.Shown {
		ids[i] = t.ID
	}
	attempts, err := run.Timeline(s.store, record.UUID, ids)
	lanes := make([]lane, len(v.Shown))
	for i, t := range v.Shown {
		lanes[i] = lane{Label: t.ID, Link: "/runs/" + record.UUID + "/tasks/" + t.ID, Status: string(t.Status), attempts: attempts[t.ID]}
	}
	v.Timeline = newTimeline(record, lanes)
	return page{"run", record.Name, "runs", v}, err
}

// share is the tasks of one status, as a part of a progress bar. Its lengths are percents.
type share struct {
	Status   plan.Status
	Count    int
	X, Width float64
}

func progress(tasks []run.Task) (shares []share) {
	counts := map[plan.Status]int{}
	for i := range tasks {
		counts[tasks[i].Status]++
	}
	x := 0.0
	for _, status := range []plan.Status{
		plan.Done, plan.Skipped, plan.Checking, plan.Running, plan.Waiting, plan.Failed, plan.Blocked, plan.Stopped, plan.Pending,
	} {
		if n := counts[status]; n > 0 {
			width := 100 * float64(n) / float64(len(tasks))
			shares, x = append(shares, share{status, n, x, width}), x+width
		}
	}
	return shares
}

func (s *Server) stopRun(r *http.Request) (outcome, error) {
	record, err := s.run(r)
	if err != nil {
		return outcome{}, err
	}
	if id := r.PathValue("task"); id != "" {
		task, err := run.StopTask(r.Context(), s.store, record, id)
		if err != nil {
			return outcome{}, err
		}
		return say("Task %s is %s", task.ID, task.Status), nil
	}
	if record, err = run.Stop(r.Context(), s.store, record.UUID); err != nil {
		return outcome{}, err
	}
	return say("%s has ended: %s", record.Name, record.Status), nil
}

func (s *Server) resumeRun(r *http.Request) (outcome, error) {
	return s.goOn(r, run.ResumeSpec{Prompt: typed(r, "prompt")})
}

func (s *Server) recheckTask(r *http.Request) (outcome, error) {
	return s.goOn(r, run.ResumeSpec{Recheck: true})
}

func (s *Server) skipTask(r *http.Request) (outcome, error) {
	return s.goOn(r, run.ResumeSpec{Skip: true})
}

func (s *Server) goOn(r *http.Request, spec run.ResumeSpec) (outcome, error) {
	subject, err := s.subject(r, store.Run)
	if err != nil {
		return outcome{}, err
	}
	spec.Task = r.PathValue("task")
	lock, err := run.Resume(r.Context(), s.store, subject.UUID, spec)
	if err != nil || lock == nil {
		return say("%s has nothing more to do", subject.Name), err
	}
	defer lock.Unlock()
	return say("%s goes on", subject.Name), lock.Start()
}
