package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
)

// A task's page shows so many attempts in full, and so much of each output.
const (
	attemptsShown = 10
	outputShown   = 16 << 10
)

type taskView struct {
	*run.TaskDetail
	Of       *run.Run
	Spec     plan.Task
	Timeline *timeline
	Tries    []attemptView // the latest first
	Earlier  int           // attempts that are left out
	Landing  landing
	Diff     *diffView // nil in a refresh
}

type attemptView struct {
	board.Attempt
	Status string
	Proof  *proofView
}

type proofView struct {
	board.StepJob
	Output string
}

func (s *Server) taskPage(r *http.Request) (page, error) {
	record, err := s.run(r)
	if err != nil {
		return page{}, err
	}
	task, err := run.GetTask(s.store, record, r.PathValue("task"))
	if err != nil {
		return page{}, err
	}
	p, err := run.Plan(s.store, record.UUID)
	if err != nil {
		return page{}, err
	}
	v := taskView{TaskDetail: task, Of: record, Earlier: max(len(task.History)-attemptsShown, 0)}
	if i := slices.IndexFunc(p.Tasks, func(t plan.Task) bool { return strings.EqualFold(t.ID, task.ID) }); i >= 0 {
		v.Spec = p.Tasks[i]
	}
	var lanes []lane
	for _, a := range task.History[v.Earlier:] {
		view := attemptView{Attempt: a, Status: string(task.Status)}
		if a.Failure != nil {
			view.Status = string(plan.Failed)
		} else if a.Number != task.Latest().Number {
			view.Status = "ended"
		}
		if view.Proof, err = s.proof(r.Context(), a); err != nil {
			return page{}, err
		}
		v.Tries = append(v.Tries, view)
		lanes = append(lanes, lane{
			Label: fmt.Sprint("Attempt ", a.Number), Link: fmt.Sprint("#attempt-", a.Number), Status: view.Status, attempts: []board.Attempt{a},
		})
	}
	slices.Reverse(v.Tries)
	v.Timeline = newTimeline(record, lanes)
	if v.Landing, err = s.taskLanding(r.Context(), record, task.ID); err != nil {
		return page{}, err
	}
	if v.Landing.Work != nil && !refreshing(r) {
		v.Diff = s.diff(r.Context(), v.Landing.Work, "")
		v.Diff.show(r.Context(), v.Diff.Files[:min(len(v.Diff.Files), filesPerPage)])
	}
	return page{"task", record.Name + "/" + task.ID, "runs", v}, nil
}

// proof is the attempt's latest proof with its output, or nil.
func (s *Server) proof(ctx context.Context, a board.Attempt) (*proofView, error) {
	step := board.LastJob(a.Jobs, board.StepProof)
	if step == nil {
		return nil, nil
	}
	v := &proofView{StepJob: *step}
	j, err := s.jobs.Get(ctx, step.UUID)
	switch {
	case err == nil:
		v.Output, err = j.Output(outputShown)
	case problem.Is(err, problem.UnknownName): // not started yet, or on another machine
		err = nil
		if a.Failure != nil && a.Failure.Step == board.StepProof {
			v.Output = a.Failure.Output
		}
	}
	return v, err
}
