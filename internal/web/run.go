package web

import (
	"net/http"
	"slices"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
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
	Agents   []string // that an added task may have
	Shown    []board.Task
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
	v.Shown = slices.DeleteFunc(slices.Clone(record.Tasks), func(t board.Task) bool { return v.Only != "" && t.Status != v.Only })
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
	v.Agents = agentNames(record)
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

// agentNames lists the agents that have worked in a run, and then the other kinds.
func agentNames(r *run.Run) (names []string) {
	note := func(name string) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, t := range r.Tasks {
		note(string(t.Agent))
	}
	for _, k := range run.KnownKinds() {
		note(string(k.Kind))
	}
	return names
}

// share is the tasks of one status, as a part of a progress bar. Its lengths are percents.
type share struct {
	Status   plan.Status
	Count    int
	X, Width float64
}

func progress(tasks []board.Task) (shares []share) {
	r := run.Run{Tasks: tasks}
	x := 0.0
	for _, status := range []plan.Status{
		plan.Done, plan.Skipped, plan.Dropped, plan.Passed, plan.Checking, plan.Running, plan.Waiting, plan.Failed, plan.Blocked, plan.Stopped, plan.Pending,
	} {
		if n := r.Count(status); n > 0 {
			width := 100 * float64(n) / float64(len(tasks))
			shares, x = append(shares, share{status, n, x, width}), x+width
		}
	}
	return shares
}
